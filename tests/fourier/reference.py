"""Scattering straight from the equations: dense filters, full-length FFTs, float64."""

from itertools import pairwise

import numpy as np

REACH = 24  # bands, past which no ripple that is tested has any weight


def bank(n, J, Q, epsilon, wavelet="morlet"):
    """Return `(centre, width, gain on all n bins)` for each filter."""
    k = np.arange(n)
    omega = 2 * np.pi * k / n
    filters = []
    for i in range(J * Q):
        mu = np.pi / 2 * (2 ** (-1 / Q) + 1) * 2 ** (-i / Q)
        sigma = np.sqrt(3) * (1 - 2 ** (-1 / Q)) * 2 ** (-i / Q)
        if wavelet == "morlet":
            shape = np.exp(-((omega - mu) ** 2) / (2 * sigma**2))
            gain = shape * (1 - np.exp(-omega * mu / sigma**2))
        else:
            order = round(mu**2 / sigma**2 / 2)
            with np.errstate(divide="ignore"):
                shape = gain = np.exp(order * (np.log(omega / mu) + (1 - (omega / mu) ** 2) / 2))
        filters.append((mu, sigma, gain * ((shape > epsilon) & (k >= 1) & (k <= n // 2))))
    return filters


def fade_length(n, longest=480):
    return min(longest, n / 50)


def prepare(x, boundary, normalize, padding, fade=480):
    x = np.asarray(x, float)
    norm = {"rms": x.std(), "l1": np.abs(x).sum(), None: 1}[normalize]
    if boundary == "periodic":
        return x / norm
    x = (x - x.mean()) / norm
    fade = fade_length(len(x), fade)
    ramp = (1 - np.cos(np.pi * np.minimum((np.arange(len(x)) + 0.5) / fade, 1))) / 2
    x *= ramp * ramp[::-1]
    return np.concatenate([x, np.zeros(padding)])


def blurred(signal, deviation, delay=0):
    omega = 2 * np.pi * np.fft.fftfreq(len(signal))
    gain = np.exp(-((omega * deviation) ** 2) / 2 - 1j * omega * delay)
    return np.fft.ifft(np.fft.fft(signal) * gain).real


def exponent(nonlinearity):
    return {"power": 2, "modulus": 1}.get(nonlinearity, nonlinearity)


def lost_to(fade, p):
    return fade * round(1 - np.mean(np.sin(np.pi / 2 * np.arange(0.5, 1e4) / 1e4) ** (2 * p)), 9)


def ripples(J_fr, Q_fr, epsilon):
    """Yield each filter along the bands: its cycles per band, its stride and its taps."""
    filters = [(0, np.sqrt(3) / 2**J_fr)]
    filters += [(way * mu, sigma) for mu, sigma, _ in bank(4, J_fr, Q_fr, 0) for way in (1, -1)]
    for mu, sigma in filters:
        lags = np.arange(-REACH, REACH + 1)
        bell = np.exp(-((lags * sigma) ** 2) / 2)
        bell *= (bell > epsilon) * sigma / np.sqrt(2 * np.pi)
        wave = np.exp(1j * mu * lags)
        yield mu / (2 * np.pi), int(1 / sigma), bell * (wave - bool(mu) * wave @ bell / bell.sum())


def joint_envelopes(x, J, Q, J_fr, Q_fr=1, clip=None, paths="envelope", **options):
    """Yield as `envelopes` does, with the second layer as a convolution of the whole scalogram."""
    p, epsilon = exponent(options.get("nonlinearity", "power")), options.get("epsilon", 1e-4)
    first = list(envelopes(x, J[:1], Q[:1], **options))
    yield from first
    rates = bank(len(x), J[1], Q[1], epsilon)
    spreads = np.array([spread for _, spread, _ in first])
    scalogram = np.array(
        [
            envelope if clip is None else without_ends(envelope, spread, 1 / rates[-1][1], clip, p)
            for _, spread, envelope in first
        ]
    )
    n_rows = len(first) + 2 * REACH
    for j, (mu, sigma, gain) in enumerate(rates):
        is_heard = (mu < 4 / spreads) | (paths == "all")
        spectrum = np.fft.fft2(scalogram * is_heard[:, None], (n_rows, len(x)))
        for scale, stride, taps in ripples(J_fr, Q_fr, epsilon):
            response = np.fft.ifft2(spectrum * np.outer(np.fft.fft(taps, n_rows), gain))[REACH:]
            way = f"{'up' if scale > 0 else 'down'}{abs(scale) * Q[0]:.3g}" if scale else "flat"
            for i in np.flatnonzero(is_heard)[::stride]:
                yield (i, j, way), np.hypot(spreads[i], 1 / sigma), np.abs(response[i]) ** p


def without_ends(envelope, spread, slowest, clip, p):
    """Take off a step at each end of a `clip` of (samples, fade), as high as the envelope there."""
    n, fade = clip
    lost = lost_to(fade, p)
    evened = envelope.copy()
    for direction in 1, -1:
        shapes = np.zeros((2, len(envelope)))
        for shape, n_spreads in zip(shapes, [4, 16]):
            span = int(np.ceil(min(n_spreads * slowest, n - 2 * lost)))
            falling = np.cos(np.pi / 2 * (np.arange(span) + 0.5) / span) ** 2
            shape[:n][::direction][:span] = falling
        probe, step = (blurred(shape, fade / 5, direction * lost) for shape in shapes)
        evened -= envelope @ probe / probe.sum() * blurred(step, spread / np.sqrt(2))
    return evened


def envelopes(
    x, J, Q, nonlinearity="power", paths="envelope", epsilon=1e-4, wavelet="morlet", clip=None
):
    """Yield `(filter indices, spread, envelope)` for every path. A `clip` has ends to even out."""
    wavelets = np.broadcast_to(wavelet, len(J))
    banks = [bank(len(x), j, q, epsilon, each) for j, q, each in zip(J, Q, wavelets)]

    def descend(signal, path, widths):
        spectrum = np.fft.fft(signal)
        for i, (mu, sigma, gain) in enumerate(banks[len(path)]):
            if path and paths == "envelope" and mu >= 4 * widths[-1]:
                continue
            envelope = np.abs(np.fft.ifft(spectrum * gain)) ** exponent(nonlinearity)
            spread = np.sqrt(sum(w**-2 for w in (*widths, sigma)))
            yield (*path, i), spread, envelope
            if len(path) + 1 < len(banks):
                if clip is not None:
                    slowest = max(1 / each[-1][1] for each in banks[1:])
                    envelope = without_ends(envelope, spread, slowest, clip, exponent(nonlinearity))
                yield from descend(envelope, (*path, i), (*widths, sigma))

    return descend(x, (), ())


def smooth(envelope, width):
    omega = 2 * np.pi * np.fft.fftfreq(len(envelope))
    phi = np.exp(-((omega * width / 2) ** 2) / 2)
    return np.fft.ifft(np.fft.fft(envelope) * phi).real


def scattering(x, J, Q, boundary="taper", normalize="rms", padding=None, fade=480, **options):
    """Return raw coefficients by column name."""
    n = len(x)
    out = {"S0": np.mean(x), "V0": np.var(x)}
    signal = prepare(x, boundary, normalize, n if padding is None else padding, fade)
    clip = None if boundary == "periodic" else (n, fade_length(n, fade))
    spreads = {(): 0}
    p = exponent(options.get("nonlinearity", "power"))
    walk = joint_envelopes if "J_fr" in options else envelopes
    for path, spread, envelope in walk(signal, J, Q, clip=clip, **options):
        order = len(path) - isinstance(path[-1], str)
        name, spreads[path] = "_".join(map(str, (order, *path))), spread
        if clip is None:
            steady = duration = n
        elif p != 2:
            steady, duration = n - 2 * lost_to(clip[1], p) + (2 - p) * spread, n + 7 * spread
        else:
            steady = (
                n
                - 5 / 4 * clip[1]
                - (len(path) > 1) * (0.55 * spreads[path[: order - 1]] + spread / 4)
            )
            duration = n + 7 * spread
        out["S" + name] = envelope.sum() / steady
        out["V" + name] = (
            envelope.var()
            if clip is None
            else (envelope**2).sum() / duration - (envelope.sum() / duration) ** 2
        )
        out["max" + name] = envelope.max()
    return out


def _rises_above_its_parents(name, expected):
    """Whether a path keeps over 1e-4 of its first envelope's amplitude, whose rounding it has."""
    path = name.split("_")[1:]
    if path and not path[-1].isdigit():  # a joint path, which has many parents
        return True
    keys = ["_".join([str(order), *path[:order]]) for order in range(1, len(path) + 1)]
    kept = [
        expected["S" + child] / (expected["V" + parent] + expected["S" + parent] ** 2 + 1e-300)
        for parent, child in pairwise(keys)
    ]
    return np.prod(kept) > 1e-8


def relative_errors(transformer, row, expected, rms=1.0):
    """Return each column's error and its table row, for coefficients above the rounding floor."""
    table = transformer.feature_table()
    audible = np.array([_rises_above_its_parents(name, expected) for name in table["name"]])
    expected = np.array([expected[name] for name in table["name"]])
    counted = table["order"] == 0
    for symbol in set(table["invariant"]):
        for order in range(1, table["order"].max() + 1):
            here = (table["invariant"] == symbol) & (table["order"] == order)
            if transformer.nonlinearity == "power":
                floor = (1e-4 * rms) ** (2**order * (2 if symbol == "V" else 1))
            else:
                floor = 1e-3 * expected[here].max(initial=0)
            counted |= here & (expected > floor) & (audible | (order < 3 and symbol != "max"))
    return np.abs(row[counted] / expected[counted] - 1), table[counted]
