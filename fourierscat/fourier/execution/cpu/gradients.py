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
from fourierscat.fourier.execution.cpu.aliasing import ALIAS_SHARE, ALIAS_WORK_LENGTH, alias_on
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
    """Paths of one order that share an exact grid."""

    steps: Any
    starts: Array  # of each support, among the parents' bins
    weights: Array  # (paths, bins)
    grids: Any
    grid_choices: Array  # (paths, 3): which of `grids` to try in turn
    ffts: tuple[int, int]
    exponent: float


class Summary(NamedTuple):
    """What is kept of each signal's envelopes, or else the gradients of that."""

    mean: Values  # (signals, paths)
    variance: Values
    spectrum: Values  # (signals, paths, bins): the start of the real FFT on the exact grid


@compiled(reorder=True, allocates=False)
def summarise(parents: Array, bands: Bands, work: Array, out: Summary, grids_used: Array) -> None:
    band, matrix, response, envelope, spectrum = work[0], work[1], work[2], work[3], work[4]
    alias_work = work[5]
    _clear(alias_work, 0, ALIAS_WORK_LENGTH)
    _clear(band, 0, 2 * bands.steps[0].grid)
    for at in np.ndindex(out.mean.shape):
        step = bands.steps[at[1]]
        count, energy = _filter(parents[at[0]], bands, at[1], band)
        # A modulus turns sharply at its zeros, so its gradient aliases far more than its value.
        for choice in bands.grid_choices[at[1], 0 if bands.exponent == 2 else 2 :]:
            grid = bands.grids[choice]
            alias = 0.0
            if grid.n < step.grid and energy > SILENT_POWER:
                alias = alias_on(grid.n, band, count, energy, step.order == 1, alias_work)
            if alias >= ALIAS_SHARE:
                continue
            out.mean[at], out.variance[at] = _square(grid, bands, energy, work)
            if alias * energy**2 <= ALIAS_SHARE * out.variance[at]:
                break
        grids_used[at] = choice
        bins = out.spectrum[at]
        if len(bins):
            n_values = min(len(bins), 2 * (grid.n // 2 + 1))
            forward_real(grid, bands.ffts, envelope, matrix, response, n_values // 2, spectrum)
            _fill(bins, spectrum, n_values, step.grid / grid.n)


@compiled(reorder=True, inline=True, inner=True)
def _square(grid: Any, bands: Bands, energy: float, work: Array) -> tuple[float, float]:
    """Write the band's envelope, and return its mean and variance."""
    band, matrix, response, envelope = work[0], work[1], work[2], work[3]
    centre = work.dtype.type(energy ** (bands.exponent / 2))  # near the mean: little then cancels
    first = second = 0.0
    for row in range(grid.rows):
        points = envelope[row * grid.width : (row + 1) * grid.width]
        inverse_row(grid, row, bands.ffts[0], band, matrix, response)
        rectify(response, work.dtype.type(1), bands.exponent, points)
        sums = sums_about(points, 0, len(points), centre)
        first += sums[0]
        second += sums[1]
    return centre + first / grid.n, max(second / grid.n - (first / grid.n) ** 2, 0)


@compiled(reorder=True, allocates=False)
def differentiate(
    parents: Array,
    bands: Bands,
    work: Array,
    mean: Array,
    grids_used: Array,
    of: Summary,
    of_parents: Array,
) -> None:
    """Add to the parents' gradient, given those of what `summarise` wrote."""
    inverse = bands.ffts[0]
    band, matrix, response = work[0], work[1], work[2]
    of_spectrum, of_spectrum_matrix, of_envelope, of_rows = work[3], work[4], work[5], work[6]
    real = work.dtype.type
    exact = bands.steps[0].grid
    _clear(band, 0, 2 * exact)
    _clear(of_envelope, 0, 2 * exact)
    for at in np.ndindex(mean.shape):
        grid = bands.grids[grids_used[at]]
        count, _ = _filter(parents[at[0]], bands, at[1], band)
        n_values = min(of.spectrum.shape[2], 2 * (grid.n // 2 + 1))
        if n_values:
            _fill(of_spectrum[: 2 * grid.n], of.spectrum[at], n_values, exact / grid.n)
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
        bins = finish_rows(grid, inverse, of_rows, matrix)
        of_support = of_parents[at[0], 2 * bands.starts[at[1]] :]
        _add_filtered(bins, grid, bands.weights[at[1], :count], bands.exponent, of_support)


@compiled(inline=True, inner=True)
def _filter(parents: Array, bands: Bands, path: int, band: Array) -> tuple[int, float]:
    """Write a path's band, and return its number of bins and its energy."""
    step = bands.steps[path]
    support = parents[2 * bands.starts[path] :]
    count = step.count
    if step.order > 1 and step.coarse_grids[0] < step.grid:
        # A parent on a coarse grid leaves its highest bins empty.
        while count and support[2 * count - 2] == 0 and support[2 * count - 1] == 0:
            count -= 1
    _clear(band, 2 * count, 2 * bands.weights.shape[1])
    return count, weigh_support(support, bands.weights[path], 1.0, count, band)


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
def _add_filtered(bins: Array, grid: Any, weights: Array, factor: float, out: Array) -> None:
    """Filter the conjugate of `bins`, which lie in rows of the grid's width, with gaps between."""
    scale = bins.dtype.type(factor)
    for row in range(grid.rows):
        first = row * grid.width
        source = bins[2 * row * (grid.width + ROW_GAP) :]
        gains = weights[first : first + grid.width]
        target = out[2 * first :]
        for k in range(len(gains)):
            gain = gains[index(k)] * scale
            target[index(2 * k)] += source[index(2 * k)] * gain
            target[index(2 * k + 1)] -= source[index(2 * k + 1)] * gain


@compiled(inline=True, inner=True)
def _fill(target: Array, source: Array, n: int, factor: float) -> None:
    """Write `n` values of `source`, times `factor`, and then zeros."""
    gain = target.dtype.type(factor)
    for i in range(n):
        target[index(i)] = source[index(i)] * gain
    _clear(target, n, len(target))


@compiled(inline=True, inner=True)
def _clear(values: Array, begin: int, end: int) -> None:
    for i in range(begin, end):
        values[index(i)] = 0
