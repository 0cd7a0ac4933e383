"""`scattering.cascade`, compiled: filter, square, measure and transform, and the walk over them.

The walk is depth first, so that each path is finished while it is in cache. Complex arrays are
seen as pairs of reals. Indices are unsigned, which spares numba the test for negative ones and
lets loops vectorise.
"""

import math
from typing import Any, NamedTuple

from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.aliasing import ALIAS_SHARE, alias_on
from fourierscat.fourier.execution.cpu.evening import remove_ends
from fourierscat.fourier.execution.cpu.reductions import (
    crossfaded_sums,
    integrate,
    largest,
    peak,
    rectify,
    sums_about,
    weigh_support,
)
from fourierscat.fourier.execution.cpu.smoothing import leave, residual_power, smooth
from fourierscat.fourier.execution.cpu.split_fft import forward_real, in_time_order, inverse_row
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import SILENT_POWER


class Tree(NamedTuple):
    """A plan, with its FFTs."""

    steps: Array
    weights: Array
    taps: Array
    high_pass: Array
    exponent: float
    grids: Array
    grid_choices: Array  # (steps, 3): which of `grids` to try in turn. The last is exact
    ffts: tuple[int, int]  # FFTW's entry points: complex, and real


class Extent(NamedTuple):
    """A segment: its buffer's length, and the positions from `begin` to `end` that count."""

    length: int
    is_whole: bool
    begin: int
    end: int
    frame_edges: Array
    ends: Array


class Scratch(NamedTuple):
    """One thread's memory."""

    band: Array
    matrix: Array
    response: Array
    envelope: Array
    spectra: Array  # a row per order from 1: those of the current path and its ancestors
    sizes: Array  # the same paths' true sizes, from order 0
    grids: Array  # and the lengths of the FFTs that gave their spectra
    n_filled: Array  # one number: the bins of `band` that may not be zero
    alias_work: Array
    envelopes: Array  # a row per signal, shared by all threads: the spectra that joint steps mix


@compiled(allocates=False)
def cascade(
    signals: Array,
    tree: Tree,
    span: tuple[int, int],
    extent: Extent,
    scratch: Scratch,
    out: Outputs,
    extras: bool | None,
) -> None:
    """Take each signal's spectrum through a `span` of steps, of which the first is of order 1.

    `extras` is None if only S and V are wanted. numba then leaves the rest uncompiled, which
    shortens a new user's first run.
    """
    for signal in range(len(signals)):
        for number in range(span[0], span[1]):
            if tree.steps[number].count == 0:  # as for half the paths of a very short clip
                continue
            order = tree.steps[number].order
            parent = signals[signal] if order == 1 else scratch.spectra[order - 2]
            follow_path((signal, number), parent, order - 1, tree, extent, scratch, out, extras)


@compiled(inline=True, inner=True)
def follow_path(
    at: tuple[int, int],
    parent: Array,
    parent_order: int,
    tree: Tree,
    extent: Extent,
    scratch: Scratch,
    out: Outputs,
    extras: bool | None,
) -> None:
    """Take one step, for one signal.

    Each envelope is brought to unit size before it is squared again, and its true size is carried
    in float64: an eighth power would leave the range of float32.
    """
    signal, number = at
    step = tree.steps[number]
    scratch.sizes[step.order] = 0.0  # if it is silent, so are its children
    parent_size = scratch.sizes[parent_order]
    parent_grid = scratch.grids[parent_order] if parent_order else step.parent_grid
    count = min(step.count, parent_grid // 2 + 1 - step.start) if parent_order else step.count
    if count <= 0 or parent_size == 0:
        return

    support = parent[2 * step.start :]
    gains = tree.weights[step.weights_at :]
    energy = weigh_support(support, gains, 1 / parent_grid, count, scratch.band)
    _clear_past(count, scratch)
    if step.wanted.band:
        _hand_back(scratch.band, count, parent_size, out.bands[signal, step.band_at :])
    if energy < SILENT_POWER:
        return
    size = energy * parent_size * parent_size
    if tree.exponent != 2:
        size = (math.sqrt(energy) * parent_size) ** tree.exponent
    scratch.sizes[step.order] = size

    is_steady = count == 1 and not (step.needs_spectrum or step.needs_time_order)
    if extent.is_whole and (is_steady or (tree.exponent == 2 and not step.needs_envelope)):
        out.invariants.mean[at] = size  # by Parseval (equation 25)
    else:
        _follow_envelope(at, energy, tree, extent, scratch, out, extras)


@compiled(inline=True, inner=True)
def _follow_envelope(
    at: tuple[int, int],
    energy: float,
    tree: Tree,
    extent: Extent,
    scratch: Scratch,
    out: Outputs,
    extras: bool | None,
) -> None:
    """Square, transform and measure a band: on a coarse grid, unless that could alias."""
    number = at[1]
    step = tree.steps[number]
    spectrum = scratch.spectra[step.order - 1]
    for attempt in range(3):
        grid = tree.grids[tree.grid_choices[number, attempt]]
        alias = 0.0
        if grid.n < step.grid:
            count = scratch.n_filled[0]
            alias = alias_on(
                grid.n, scratch.band, count, energy, step.order == 1, scratch.alias_work
            )
        if alias >= ALIAS_SHARE:
            continue
        mean, variance = _square(step, grid, energy, tree, extent, scratch)
        n_bins = _transform(step, grid, tree, scratch) if step.needs_spectrum else 0
        if step.wanted.smooth or step.wanted.residual:
            variance = residual_power(spectrum, n_bins, tree.high_pass[step.order]) / grid.n**2
        if grid.n == step.grid or tree.exponent != 2 or alias < ALIAS_SHARE * variance:
            break
    scratch.grids[step.order] = grid.n
    if tree.exponent == 2 and extent.is_whole:
        mean = 1.0  # exactly, by Parseval
    _measure(step, at, mean, variance, scratch, out)
    if extras is not None:
        if step.needs_time_order:
            _measure_in_time(step, grid, at, extent, scratch, out)
        _hand_back_spectrum(step, grid, at, n_bins, variance, tree, extent, scratch, out)
    if step.has_children:
        remove_ends(spectrum, n_bins, extent.ends, step.blur)
    if step.is_mixed:
        waiting = scratch.envelopes[at[0], 2 * step.envelope_at :]
        to_series = spectrum.dtype.type(scratch.sizes[step.order] / grid.n)
        for i in range(2 * n_bins):
            waiting[index(i)] = spectrum[index(i)] * to_series


@compiled(inline=True, inner=True)
def _clear_past(count: int, scratch: Scratch) -> None:
    for i in range(2 * count, 2 * scratch.n_filled[0]):
        scratch.band[index(i)] = 0
    scratch.n_filled[0] = count


@compiled(inline=True, inner=True)
def _square(
    step: Any, grid: Any, energy: float, tree: Tree, extent: Extent, scratch: Scratch
) -> tuple[float, float]:
    """Write the band's envelope at unit size (equations 10 and 23), a row of its grid at a time.

    Return its mean and variance (24 and 13), which are summed while each row is in cache.
    """
    real = tree.weights.dtype.type
    keeps_envelope = step.needs_spectrum or step.needs_time_order
    first = second = 0.0
    for row in range(grid.rows):
        offset = row * grid.width if keeps_envelope else 0
        points = scratch.envelope[offset : offset + grid.width]
        inverse_row(grid, row, tree.ffts[0], scratch.band, scratch.matrix, scratch.response)
        rectify(scratch.response, real(1 / energy), tree.exponent, points)
        if extent.is_whole:
            sums = sums_about(points, 0, len(points), real(1))
        else:
            sums = _sums_inside(points, step, grid, row, extent)
        first += sums[0]
        second += sums[1]
    return 1 + first / grid.n, second / grid.n - (first / grid.n) ** 2


@compiled(inline=True, inner=True)
def _sums_inside(
    points: Array, step: Any, grid: Any, row: int, extent: Extent
) -> tuple[float, float]:
    """Return the sums about 1 of a block's share of one row."""
    spacing = extent.length / grid.n
    begin = (extent.begin / spacing - row) / grid.rows
    end = (extent.end / spacing - row) / grid.rows
    return crossfaded_sums(points, begin, end, step.ramp / spacing / grid.rows)


@compiled(inline=True, inner=True)
def _measure(
    step: Any, at: tuple[int, int], mean: float, variance: float, scratch: Scratch, out: Outputs
) -> None:
    """Write a path's S and V, at its true size."""
    size = scratch.sizes[step.order]
    out.invariants.mean[at] = mean * size
    out.invariants.dispersion[at] = variance * size * size


@compiled(inline=True, inner=True)
def _measure_in_time(
    step: Any, grid: Any, at: tuple[int, int], extent: Extent, scratch: Scratch, out: Outputs
) -> None:
    """Write what is wanted of a path that needs its envelope in order."""
    size = scratch.sizes[step.order]
    envelope = scratch.response
    in_time_order(grid, scratch.envelope, envelope)
    spacing = extent.length / grid.n
    begin = int(extent.begin / spacing)
    end = min(int(extent.end / spacing) + 1, grid.n)
    if step.wanted.max:
        top = peak(envelope, grid.n, begin, end) if spacing > 1 else largest(envelope, begin, end)
        out.invariants.max[at] = top * size
    if step.wanted.frames:
        frames = out.frames[at[0], step.frames_at]
        integrate(envelope, grid.n, extent.frame_edges, spacing, size, scratch.matrix, frames)


@compiled(inline=True, inner=True)
def _transform(step: Any, grid: Any, tree: Tree, scratch: Scratch) -> int:
    """Write the envelope's spectrum, for its children, and return how many bins hold anything."""
    spectrum = scratch.spectra[step.order - 1]
    n_bins = min(step.bins, grid.n // 2 + 1)
    forward_real(
        grid, tree.ffts, scratch.envelope, scratch.matrix, scratch.response, n_bins, spectrum
    )
    return n_bins


@compiled(inline=True, inner=True)
def _hand_back_spectrum(
    step: Any,
    grid: Any,
    at: tuple[int, int],
    n_bins: int,
    residual: float,
    tree: Tree,
    extent: Extent,
    scratch: Scratch,
    out: Outputs,
) -> None:
    """Write what is wanted of an envelope's spectrum: all, what phi keeps, or what it leaves."""
    size = scratch.sizes[step.order]
    spectrum = scratch.spectra[step.order - 1]
    if step.wanted.spectrum:
        _hand_back(spectrum, n_bins, size / grid.n, out.spectra[at[0], step.spectrum_at :])
    if step.wanted.smooth:
        low_bins = out.low_bins[at[0], step.smooth_at]
        smooth(spectrum, n_bins, tree.high_pass[step.order], 1 / grid.n, low_bins)
        out.sizes[at] = size
    if step.wanted.residual:
        if not extent.is_whole and residual > 0:
            residual *= _share_of_residual(step, grid, n_bins, residual, tree, extent, scratch)
        out.residuals[at] = residual * size * size


@compiled(inner=True)
def _share_of_residual(
    step: Any, grid: Any, n_bins: int, power: float, tree: Tree, extent: Extent, scratch: Scratch
) -> float:
    """Return how much of the `power` that phi leaves lies within a block's interior."""
    spectrum = scratch.spectra[step.order - 1]
    gain = 2 / (grid.n * math.sqrt(power))
    leave(spectrum, n_bins, tree.high_pass[step.order], gain, scratch.band)
    _clear_past(n_bins, scratch)
    total = 0.0
    for row in range(grid.rows):
        inverse_row(grid, row, tree.ffts[0], scratch.band, scratch.matrix, scratch.response)
        points = scratch.envelope[: grid.width]
        for i in range(grid.width):
            points[index(i)] = scratch.response[index(2 * i)]
        first, second = _sums_inside(points, step, grid, row, extent)
        total += second + 2 * first + grid.width
    return max(total, 0.0) / grid.n


@compiled(inner=True)
def _hand_back(bins: Array, count: int, gain: float, out: Array) -> None:
    for k in range(count):
        out[index(k)] = complex(bins[index(2 * k)] * gain, bins[index(2 * k + 1)] * gain)
