"""How much is happening in a window of sound."""

from functools import lru_cache

import numpy as np
import scipy.fft

from fourierscat.core.signals import Array, Clip

_FRAME_SECONDS = 0.02
_CYCLES_PER_FRAME = 12  # of the band's highest frequency, so that a low band has bins enough
_SKIRT = 0.9  # a model's lowest filter hears down to this share of its centre
_LOWEST_HERTZ = 200
_NARROWEST_BAND = 4  # bins: fewer would flicker in plain noise as if something had happened
#: Steady noise stays below this contrast, in decibels.
NOISE_CONTRAST = 7.0
CLEAR_CONTRAST = 13.0
_TRILL_ALLOWANCE = 0.6  # brings noise to the same contrast under both measures
_LEAKAGE = 1e-5  # of the mean power: under this, a band flickers with what leaks from a loud one


@lru_cache(maxsize=16)
def _analysis(rate: float, band: tuple[float, float] | None) -> tuple[Array, Array]:
    """Return a frame's taper, and the matrix that averages its bins in third-octave bands."""
    lowest, highest = band or (_LOWEST_HERTZ, np.inf)
    seconds = max(_FRAME_SECONDS, _CYCLES_PER_FRAME / highest)
    n = scipy.fft.next_fast_len(max(round(seconds * rate), 32), real=True)
    first = max(2, int(_SKIRT * lowest * n / rate) if band else round(lowest * n / rate))
    edges = [first if band else min(first, n // 4)]
    last = round(min(highest * n / rate, n // 2))
    while (edge := max(edges[-1] + _NARROWEST_BAND, round(edges[-1] * 2 ** (1 / 3)))) <= last:
        edges.append(edge)
    if band and edges[0] < n // 2 and (len(edges) == 1 or last >= edges[-1] + _NARROWEST_BAND):
        edges.append(min(max(last, edges[0] + _NARROWEST_BAND), n // 2))
    low, high, bins = np.array(edges[:-1]), np.array(edges[1:]), np.arange(n // 2 + 1)[:, None]
    bands = ((low <= bins) & (bins < high)) / (high - low)
    return np.hanning(n).astype(np.float32), bands.astype(np.float32)


def _band_powers(tapered_frames: Array, bands: Array) -> Array:
    spectra = scipy.fft.rfft(tapered_frames)
    return (spectra.real**2 + spectra.imag**2) @ bands


def contrast(clip: Clip, band: tuple[float, float] | None) -> float:
    """Return by how many decibels the most prominent sound exceeds its own band's usual level.

    It listens between the two frequencies of `band`, or with None to all but rumble.
    """
    taper, bands = _analysis(clip.rate, band)
    n_frames = clip.samples.shape[1] // len(taper)
    samples = clip.samples[0]
    if len(clip.samples) > 1:  # a channel that the model does not use may hold anything
        samples = clip.samples[np.isfinite(clip.samples).all(axis=1)].mean(axis=0)
    if n_frames < 4 or not bands.size or not (size := float(samples.max()) - float(samples.min())):
        return 0.0
    frames = samples[: n_frames * len(taper)].reshape(n_frames, -1) - np.float32(samples[0])
    power = _band_powers(frames.astype(np.float32, copy=False) * (taper / np.float32(size)), bands)
    # Above a codec's cut-off there is only its own rounding, which comes and goes.
    power += _LEAKAGE * power.mean() + 1e-20
    is_live, ceiling = frames.max(axis=1) > frames.min(axis=1), np.inf
    if not is_live.all():
        # Against a dropout, plain noise would be an event, so digital silence is left out. A sound
        # that has no other background must then stand above the bands on both sides of it.
        power = power[is_live | (is_live.sum() < 4)]
        level = np.pad(power.mean(axis=0), 2, mode="edge")
        ceiling = np.maximum(level[:-4], level[4:])
    smooth = (power[:-2] + power[1:-1] + power[2:]) / 3
    event = smooth.max(axis=0) / np.minimum(_quantile(smooth, 0.4), ceiling)
    # A trill that never stops has no moment that stands out, but it has gaps.
    trill = _quantile(power, 0.85) / _quantile(power, 0.25) * _TRILL_ALLOWANCE
    return float(10 * np.log10(max(event.max(), trill.max(), 1)))


def band_peaks(cells: Array, rate: float) -> Array:
    """Return the highest power, over 60 ms, in each third-octave band of each row of samples."""
    taper, bands = _analysis(rate, None)
    n_frames = cells.shape[1] // len(taper)
    if n_frames < 3:
        return np.zeros((len(cells), 0))
    frames = cells[:, : n_frames * len(taper)].reshape(len(cells), n_frames, -1)
    power = _band_powers(frames * taper, bands)
    smooth = power[:, :-2] + power[:, 1:-1] + power[:, 2:]
    mean_power = 3 * (taper @ taper) * cells.var(axis=1)  # a hum may lie below all the bands
    return smooth.max(axis=1) + _LEAKAGE * mean_power[:, None]


def _quantile(values: Array, share: float) -> Array:
    at = round(share * (len(values) - 1))
    return np.partition(values, at, axis=0)[at]


def presence(contrasts: Array) -> Array:
    """Return how far a window's evidence counts: hardly in noise, fully for a clear sound."""
    return np.interp(contrasts, [NOISE_CONTRAST, CLEAR_CONTRAST], [0.01, 1])


def prominence(contrasts: Array) -> Array:
    """Return a window's weight among those of its recording: its amplitude over the background."""
    return 10 ** (np.minimum(contrasts, 60) / 20)
