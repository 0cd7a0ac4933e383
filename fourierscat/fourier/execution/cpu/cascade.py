"""The cascade on the processor: one walk down the tree of paths, each while it is in cache.

Indices are unsigned, which spares numba the test for negative ones and lets loops vectorise.
Complex arrays are seen as pairs of reals.
"""

import math
from typing import Any

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.signals import Array
from fourierscat.fourier.execution.cpu.fftw import execute, pointer_at
from fourierscat.fourier.execution.cpu.split_fft import address, analyse, in_time_order, respond
from fourierscat.fourier.execution.plan import BAND, CHILDREN, FRAMES, MEAN, PEAK, SILENT, SPECTRUM

_RUN = 2048  # terms summed in the working precision before they join a float64 total
_BLUR_REACH = 6  # deviations, past which a Gaussian is below float32's rounding
_SLICES = 24  # of a grid's bins, in which a band's energy is looked at
_ALIAS_SHARE = 0.01  # of V: what a coarse grid may cost if all its aliases were to add up


@compiled(reorder=True)
def moments(samples: Array, mean: Array, variance: Array) -> None:
    for row in range(len(samples)):
        x = samples[row]
        first, total, squares = np.float64(x[0]), 0.0, 0.0
        for i in range(len(x)):
            total += x[i] - first
        centre = first + total / len(x)
        for i in range(len(x)):
            squares += (x[i] - centre) ** 2
        mean[row], variance[row] = centre, squares / len(x)


@compiled()
def spectra(
    samples: Array,
    offset: Array,
    gain: Array,
    fade: Array,
    lead: int,
    buffer: Array,
    fft: tuple[int, int],
    out: Array,
) -> None:
    n = samples.shape[1]
    buffer[:lead] = 0
    buffer[lead + n :] = 0
    inside = buffer[lead : lead + n]
    for row in range(len(samples)):
        x, centre, factor = samples[row], offset[row], gain[row]
        for i in range(n):
            inside[i] = (x[i] - centre) * factor
        for i in range(len(fade)):
            inside[i] *= fade[i]
            inside[n - 1 - i] *= fade[i]
        execute(fft[0], fft[1], address(buffer, 0), address(out[row], 0))


@compiled(reorder=True, inline=True)
def _filter(
    spectrum: Array, start: int, weights: Array, weights_at: int, count: int, gain: Any, band: Array
) -> float:
    """Write the filtered bins to the start of `band`, and return their energy."""
    energy = 0.0
    for begin in range(0, count, _RUN):
        run = gain - gain
        for k in range(begin, min(begin + _RUN, count)):
            weight = weights[index(weights_at + k)] * gain
            real = spectrum[index(2 * (start + k))] * weight
            imaginary = spectrum[index(2 * (start + k) + 1)] * weight
            band[index(2 * k)], band[index(2 * k + 1)] = real, imaginary
            run += real * real + imaginary * imaginary
        energy += run
    return energy


@compiled(reorder=True)
def _worst_alias(band: Array, count: int, n: int, energy: float, work: Array) -> float:
    """Estimate what a grid of `n` points could add to a squared envelope's mean, if that were 1.

    Four bins alias when k1 + k2 - k3 - k4 = n. Each slice of the band is taken as one tone, and
    all their phases as agreeing.
    """
    zero, size = band[0] - band[0], n / _SLICES
    amplitudes = pointer_at(address(work, _SLICES), work)  # with zeros on both sides
    for i in range(_SLICES):
        begin, end = min(int(i * size), count), min(int((i + 1) * size), count)
        total = zero
        for k in range(2 * begin, 2 * end):
            total += band[index(k)] * band[index(k)]
        amplitudes[i] = np.sqrt(total)
    pairs = pointer_at(address(work, 3 * _SLICES + 1), work)
    for k in range(2 * _SLICES + 1):
        total = zero
        for i in range(_SLICES):
            total += amplitudes[i] * amplitudes[k - i]
        pairs[k] = total / energy
    alias = zero
    for i in range(_SLICES):  # bins lie anywhere in their slices, so neighbours count too
        high = i + _SLICES
        alias += pairs[i] * max(pairs[high - 1], pairs[high], pairs[high + 1])
    return 2 * alias


@compiled(reorder=True, inline=True)
def _rectify(response: Array, n: int, gain: Any, power: bool, envelope: Array, at: int) -> None:
    for i in range(n):
        real, imaginary = response[index(2 * i)], response[index(2 * i + 1)]
        squared = (real * real + imaginary * imaginary) * gain
        envelope[index(at + i)] = squared if power else np.sqrt(squared)


@compiled(reorder=True, inline=True)
def _sums(values: Array, begin: int, end: int, centre: Any) -> tuple[float, float]:
    """Return the sums of `values - centre` and of its square."""
    first = second = 0.0
    for start in range(begin, end, _RUN):
        run_first = run_second = centre - centre
        for i in range(start, min(start + _RUN, end)):
            deviation = values[index(i)] - centre
            run_first += deviation
            run_second += deviation * deviation
        first += run_first
        second += run_second
    return first, second


@compiled()
def _crossfaded_sums(
    envelope: Array, at: int, n: int, begin: float, end: float, ramp: float, one: Any
) -> tuple[float, float]:
    """Return `_sums` about one for a block's share, the envelope being zero outside it.

    Neighbouring blocks have other grids, so their shares must blend smoothly.
    """
    inner_begin = max(math.ceil(begin + ramp), 0)
    inner_end = max(min(math.ceil(end - ramp), n), inner_begin)
    first, second = _sums(envelope, at + inner_begin, at + inner_end, one)
    n_outside = n - (inner_end - inner_begin)
    first, second = first - n_outside, second + n_outside
    for low, high in (
        (max(math.ceil(begin - ramp), 0), inner_begin),
        (inner_end, min(math.ceil(end + ramp), n)),
    ):
        for i in range(low, high):
            value, depth = envelope[index(at + i)], min(i - begin, end - i) / ramp
            share = (0.5 + 0.5 * math.sin(0.5 * math.pi * depth)) * value
            first += share
            second += share * (value - 2.0)
    return first, second


@compiled(reorder=True)
def _largest(values: Array, begin: int, end: int) -> float:
    """Return the maximum of non-negative values, whose bits order them and vectorise better."""
    bits = values.view(np.int32)
    stride = values.itemsize // 4
    top = np.int32(0)
    if stride == 1:
        for i in range(begin, end):
            top = max(top, bits[index(i)])
        return float(np.int32(top).view(np.float32))
    return float(values[begin:end].max()) if begin < end else 0.0


@compiled()
def _peak(envelope: Array, n: int, begin: int, end: int) -> float:
    """Return the maximum between grid points too, from a parabola through each high summit."""
    peak = 0.0
    for start in range(begin, end, 256):
        stop = min(start + 256, end)
        high = 0.8 * peak
        if _largest(envelope, start, stop) <= high:
            continue
        for i in range(start, stop):
            here = envelope[i]
            if here > high:
                before, after = envelope[i - 1 if i else n - 1], envelope[i + 1 if i + 1 < n else 0]
                bend = 2 * here - before - after
                is_summit = before <= here >= after and bend > 0
                peak = max(peak, here + (after - before) ** 2 / (8 * bend) if is_summit else here)
                high = 0.8 * peak
    return peak


@compiled()
def _integrate(
    envelope: Array, n: int, edges: Array, spacing: float, gain: float, out: Array
) -> None:
    """Integrate between `edges`, each grid point standing for the cell around it."""
    zero = envelope[0] - envelope[0]
    for frame in range(len(out)):
        begin, end = edges[frame] / spacing + 0.5, edges[frame + 1] / spacing + 0.5
        first, last = int(begin), int(end)
        if first == last:
            total = envelope[first % n] * (end - begin)
        else:
            total = envelope[first] * (first + 1 - begin) + envelope[last % n] * (end - last)
            total += _sums(envelope, first + 1, last, zero)[0]
        out[frame] = total * spacing * gain


@compiled()
def _hand_back(bins: Array, at: int, count: int, gain: float, out: Array, out_at: int) -> None:
    for i in range(2 * count):
        out[index(2 * out_at + i)] = bins[index(2 * at + i)] * gain


@compiled(reorder=True, inline=True)
def _decay(x: Any, real: Any) -> Any:
    """Return exp(-x) to within 1e-5, for x up to 18, in a form that vectorises as exp does not."""
    u = x * real(1 / 32)
    root = real(1) - u * (real(1) - u * (real(1 / 2) - u * (real(1 / 6) - u * real(1 / 24))))
    for _ in range(5):
        root *= root
    return root


@compiled(reorder=True, inline=True)
def _remove_ends(spectrum: Array, at: int, n_bins: int, ends: Array, blur: float) -> None:
    """Take off an envelope's steps at the signal's start and stop (see `ends.py`)."""
    real, row = spectrum.dtype.type, ends.shape[2]
    n_bins = min(n_bins, row // 2)
    bins = pointer_at(address(spectrum, 2 * at), spectrum)
    probes = pointer_at(address(ends, 0), spectrum)
    steps = pointer_at(address(ends, 2 * row), spectrum)
    start = stop = real(0)
    for i in range(2 * n_bins):
        start += probes[i] * bins[i]
        stop += probes[row + i] * bins[i]
    rate = real(blur * blur / 2)
    for i in range(2 * min(n_bins, int(_BLUR_REACH / blur) + 1)):
        k = real(np.int32(i) >> np.int32(1))
        bins[i] -= _decay(rate * k * k, real) * (start * steps[i] + stop * steps[row + i])


@compiled()
def cascade(
    roots: Array,
    length: int,
    steps: Array,
    first_step: int,
    last_step: int,
    weights: Array,
    power: bool,
    interior: tuple[int, int],
    edges: Array,
    ends: Array,
    entry_points: tuple[int, int],
    grids: Array,
    choices: Array,
    scratch: Array,
    outputs: tuple[Array, Array, Array, Array, Array, Array, Array],
) -> None:
    """Run the steps from `first_step`, which is of order 1, to `last_step` on each root spectrum.

    Each envelope is brought to unit size before it is squared again, and its true size is carried
    in float64: an eighth power would leave the range of float32.
    """
    mean, variance, peak, beyond, frames, bands, spectra = outputs
    band, matrix, response, envelope = scratch[0], scratch[1], scratch[2], scratch[3]
    spectrum = scratch[4:].ravel()  # one row per order: the current ancestors' spectra
    row_bins = scratch.shape[1] // 2
    real = weights.dtype.type
    whole = interior[1] - interior[0] == length
    size, points = np.ones(len(scratch)), np.full(len(scratch), length)
    work = np.zeros(5 * _SLICES + 2, weights.dtype)
    filled = row_bins  # bins of `band` that may not be zero

    for signal in range(len(roots)):
        root = roots[signal]
        for s in range(first_step, last_step):
            step = steps[s]
            order, count, n, wanted = step.order, step.count, step.grid, step.wanted
            above, size[order], points[order] = size[order - 1], 0.0, n
            if count == 0 or above == 0:
                continue
            gain = real(1 / points[order - 1])
            if order == 1:
                energy = _filter(root, step.start, weights, step.weights_at, count, gain, band)
            else:
                start = (order - 2) * row_bins + step.start
                energy = _filter(spectrum, start, weights, step.weights_at, count, gain, band)
            filled = max(filled, count)
            if wanted & BAND:
                _hand_back(band, 0, count, above, bands[signal], step.band_at)
            if energy < SILENT:
                continue
            scale = size[order] = energy * above * above if power else math.sqrt(energy) * above
            if power and whole:
                mean[signal, s] = scale  # Parseval
                if wanted & ~BAND == MEAN:
                    continue

            for i in range(2 * count, 2 * filled):
                band[index(i)] = 0
            filled = count
            is_kept = wanted & (PEAK | FRAMES | CHILDREN | SPECTRUM) != 0
            for attempt in range(2):
                grid = grids[choices[s, attempt]]
                n, rows, width = grid.n, grid.rows, grid.width
                spacing, first, second = length / n, 0.0, 0.0
                begin, end = interior[0] / spacing, interior[1] / spacing
                for row in range(rows):
                    at = row * width * is_kept
                    respond(grid, row, entry_points[0], band, matrix, response)
                    _rectify(response, width, real(1 / energy), power, envelope, at)
                    if whole:
                        sums = _sums(envelope, at, at + width, real(1))
                    else:
                        span = (begin - row) / rows, (end - row) / rows, step.ramp / spacing / rows
                        sums = _crossfaded_sums(envelope, at, width, *span, real(1))
                    first, second = first + sums[0], second + sums[1]
                centre, spread = 1 + first / n, second / n - (first / n) ** 2
                at, n_bins, measured = (order - 1) * row_bins, min(step.bins, n // 2 + 1), spread
                if wanted & (CHILDREN | SPECTRUM):
                    target = address(spectrum, 2 * at)
                    analyse(grid, entry_points, envelope, matrix, response, n_bins, target)
                if wanted & SPECTRUM:
                    kept = min(step.spectrum_bins, n_bins)
                    _hand_back(spectrum, at, kept, scale / n, spectra[signal], step.spectrum_at)
                    measured = (
                        2 * _sums(spectrum, 2 * (at + kept), 2 * (at + n_bins), real(0))[1] / n**2
                    )
                    beyond[signal, s] = measured * scale * scale
                allowed = _ALIAS_SHARE * (min(measured, 1.0) if power else 1.0)
                if n == step.grid or _worst_alias(band, count, n, energy, work) < allowed:
                    break
            if wanted & CHILDREN:
                _remove_ends(spectrum, at, n_bins, ends, step.blur)
            if not (power and whole):
                mean[signal, s] = centre * scale
            variance[signal, s] = spread * scale * scale
            if wanted & (PEAK | FRAMES):
                in_time_order(grid, envelope, response)
            if wanted & PEAK:
                low, high = int(begin), min(int(end) + 1, n)
                top = _peak(response, n, low, high) if n < length else _largest(response, low, high)
                peak[signal, s] = scale * top
            if wanted & FRAMES:
                _integrate(response, n, edges, spacing, scale, frames[signal, step.frames_at])
