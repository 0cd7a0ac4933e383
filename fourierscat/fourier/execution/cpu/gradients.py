"""Envelopes' moments and spectra, and the gradients of those, for PyTorch on the processor.

These are the steps of `pytorch/envelopes.py`, taken a row of a grid at a time while it is in cache.
Complex arrays are seen as pairs of reals.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import Values
from fourierscat.fourier.execution.cpu.reductions import rectify, sums_about, weigh_support
from fourierscat.fourier.execution.cpu.split_fft import (
    ROW_GAP,
    add_row,
    finish_rows,
    forward_real,
    inverse_row,
)
from fourierscat.fourier.execution.plan import SILENT_POWER

N_WORK_ROWS = 7


class Bands(NamedTuple):
    """Paths that share a grid."""

    starts: Array  # of each support, among the parents' bins
    counts: Array
    weights: Array  # (paths, bins)
    grids: Array  # the one `GRID`
    ffts: tuple[int, int]
    exponent: float


class Summary(NamedTuple):
    """What is kept of each signal's envelopes, or else the gradients of that."""

    mean: Values  # (signals, paths)
    variance: Values
    spectrum: Values  # (signals, paths, bins): the start of the real FFT


@compiled(reorder=True, allocates=False)
def summarise(parents: Array, bands: Bands, work: Array, out: Summary) -> None:
    grid = bands.grids[0]
    band, matrix, response, envelope, spectrum = work[0], work[1], work[2], work[3], work[4]
    real = work.dtype.type
    n_values = out.spectrum.shape[2]
    _clear(band, 0, 2 * grid.n)
    for at in np.ndindex(out.mean.shape):
        energy = _filter(parents[at[0]], bands, at[1], band)
        centre = real(energy ** (bands.exponent / 2))  # near the mean, so that little cancels
        first = second = 0.0
        for row in range(grid.rows):
            points = envelope[row * grid.width : (row + 1) * grid.width]
            inverse_row(grid, row, bands.ffts[0], band, matrix, response)
            rectify(response, real(1), bands.exponent, points)
            sums = sums_about(points, 0, len(points), centre)
            first += sums[0]
            second += sums[1]
        out.mean[at] = centre + first / grid.n
        out.variance[at] = max(second / grid.n - (first / grid.n) ** 2, 0)
        if n_values:
            forward_real(grid, bands.ffts, envelope, matrix, response, n_values // 2, spectrum)
            _copy(spectrum, out.spectrum[at], n_values)


@compiled(reorder=True, allocates=False)
def differentiate(
    parents: Array, bands: Bands, work: Array, mean: Array, of: Summary, of_parents: Array
) -> None:
    """Add to the parents' gradient, given those of what `summarise` wrote."""
    grid = bands.grids[0]
    inverse = bands.ffts[0]
    band, matrix, response = work[0], work[1], work[2]
    of_spectrum, of_spectrum_matrix, of_envelope, of_rows = work[3], work[4], work[5], work[6]
    real = work.dtype.type
    n_values = of.spectrum.shape[2]
    _clear(band, 0, 2 * grid.n)
    _clear(of_spectrum, 0, 2 * grid.n)
    _clear(of_envelope, 0, 2 * grid.width)
    for at in np.ndindex(mean.shape):
        _filter(parents[at[0]], bands, at[1], band)
        _copy(of.spectrum[at], of_spectrum, n_values)
        of_mean = real(of.mean[at] / grid.n)
        of_deviation = real(of.variance[at] * 2 / grid.n)
        for row in range(grid.rows):
            inverse_row(grid, row, inverse, band, matrix, response)
            if n_values:
                inverse_row(grid, row, inverse, of_spectrum, of_spectrum_matrix, of_envelope)
            _weigh(
                response, grid.width, bands.exponent, mean[at], of_mean, of_deviation, of_envelope
            )
            add_row(grid, row, inverse, response, of_rows)
        _add_to_parent(finish_rows(grid, inverse, of_rows, matrix), bands, at[1], of_parents[at[0]])


@compiled(inline=True, inner=True)
def _filter(parents: Array, bands: Bands, path: int, band: Array) -> float:
    count = bands.counts[path]
    _clear(band, 2 * count, 2 * bands.weights.shape[1])
    return weigh_support(parents[2 * bands.starts[path] :], bands.weights[path], 1.0, count, band)


@compiled(reorder=True, inner=True)
def _weigh(
    response: Array,
    n: int,
    exponent: float,
    mean: Any,
    of_mean: Any,
    of_deviation: Any,
    of_envelope: Array,
) -> None:
    """Turn a response into the conjugate of its gradient, less the factor `exponent`.

    The conjugate lets an inverse FFT stand for a forward one.
    """
    is_power = exponent == 2
    is_modulus = exponent == 1
    half = response.dtype.type(exponent / 2)
    silent = response.dtype.type(SILENT_POWER)
    for i in range(n):
        real = response[index(2 * i)]
        imaginary = response[index(2 * i + 1)]
        power = envelope = real * real + imaginary * imaginary
        if not is_power:
            power = max(power, silent)
            envelope = np.sqrt(power) if is_modulus else power**half
        total = of_mean + of_deviation * (envelope - mean) + of_envelope[index(2 * i)]
        if not is_power:
            total *= envelope / power
        response[index(2 * i)] = real * total
        response[index(2 * i + 1)] = -imaginary * total


@compiled(inline=True, inner=True)
def _add_to_parent(bins: Array, bands: Bands, path: int, of_parents: Array) -> None:
    """Filter the conjugate of `bins`, which lie in rows of the grid's width, with gaps between."""
    grid = bands.grids[0]
    exponent = bins.dtype.type(bands.exponent)
    for row in range(grid.rows):
        first = row * grid.width
        source = bins[2 * row * (grid.width + ROW_GAP) :]
        gains = bands.weights[path, first:]
        target = of_parents[2 * (bands.starts[path] + first) :]
        for k in range(min(grid.width, bands.counts[path] - first)):
            gain = gains[index(k)] * exponent
            target[index(2 * k)] += source[index(2 * k)] * gain
            target[index(2 * k + 1)] -= source[index(2 * k + 1)] * gain


@compiled(inline=True, inner=True)
def _copy(source: Array, target: Array, n: int) -> None:
    for i in range(n):
        target[index(i)] = source[index(i)]


@compiled(inline=True, inner=True)
def _clear(values: Array, begin: int, end: int) -> None:
    for i in range(begin, end):
        values[index(i)] = 0
