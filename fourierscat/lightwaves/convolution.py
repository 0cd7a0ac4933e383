"""Convolution and pooling, in vectors. `transform`, at the end, is the way in.

A path is one kernel at one dilation on one input, and a group is the paths that share the last two.
A kernel is 2 on three of nine taps and -1 on the rest, so its output is 3 * (those three) - (all
nine), and the nine-tap sum serves every kernel of a group. Outputs are pooled as they are made.
The level kernel has no such three, and so is the only one that hears a constant.

The lanes hold several cases under one kernel (across cases), or one case under several kernels
(across kernels), or some steps of one case (across steps). All add in the same order, and so give
the same bits; on a flat stretch they give exactly zero.
"""

from typing import Any, NamedTuple

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.lightwaves.lanes import (
    LANES,
    VECTOR_BYTES,
    add_exact_product,
    address_of,
    advance,
    load,
    load_one,
    magnitude,
    splat,
    store,
    where_above,
)
from fourierscat.lightwaves.statistics import MOST_STEPS_ALONE, mixed_statistic

N_TAPS = 9
CENTRE_TAP = N_TAPS // 2
N_STATISTICS = 4  # of each level
SPAN_PARTS = 16
MOST_TERMS = 9  # channels that one input may sum
GROUP = np.dtype(
    [
        ("n_terms", "i4"),
        ("rows", "i4", MOST_TERMS),  # the channels summed, among those loaded
        ("signs", "f4", MOST_TERMS),
        ("differenced", "i4"),
        ("dilation", "i4"),
        ("span", "i4", 2),  # the steps that are pooled, in `SPAN_PARTS` of a case
        ("start_path", "i4"),
        ("stop_path", "i4"),
    ]
)
# Outputs this small beside a case's largest value are rounding, and do not count as positive.
_LEVEL_1_ROUNDING = np.float32(2.0**-20)
_LEVEL_2_ROUNDING = np.float32(2.0**-17)
_LARGEST_VALUE = 1e30  # two levels of nine taps must stay inside float32
_COST_ACROSS_CASES = 0.7  # what a vector of cases costs beside a vector of kernels


class Paths(NamedTuple):
    """The paths to compute, group after group."""

    groups: Array  # of `GROUP`
    offsets: Array  # (paths, 3): the taps that are 2, counted from the centre
    lifts: Array  # (paths,): what those taps have over the others, which is 3 or 0
    masks: Array  # (taps, paths + MOST_LANES): 1 at those taps, and 0 at the rest
    thresholds: Array  # (paths + MOST_LANES,)
    n_levels: Array  # (paths,)
    columns: Array  # (paths, statistics of both levels): where each goes, or -1
    has_mixed_statistics: bool


class _Channels(NamedTuple):
    """Standardised cases. Each row starts with a copy of its first step, for differences."""

    values: Array  # (channels, steps * width), with each step's cases side by side
    peaks: Array  # (channels, LANES): each case's largest magnitude
    n_steps: int


class _Buffers(NamedTuple):
    """Working memory, as addresses: passing those on costs no reference counting."""

    level_1_input: int
    nine_tap_sums: int  # of `level_1_input`
    level_2_input: int
    masks: int  # (taps, LANES), of the kernels in the lanes
    statistics: int  # (statistics of both levels, LANES)


class _Kernels(NamedTuple):
    """What the lanes convolve with: one kernel's `offsets` across cases, or else `masks`."""

    across_cases: bool
    dilation: int
    offsets: tuple[int, int, int]
    lift: Any
    masks: int


@compiled(inline=True)
def pooled_steps(first_part: int, last_part: int, n_steps: int) -> tuple[int, int]:
    """Round a span outwards, so that it holds a step of the shortest case."""
    return first_part * n_steps // SPAN_PARTS, (last_part * n_steps + SPAN_PARTS - 1) // SPAN_PARTS


@compiled(inline=True, inner=True)
def _sum_nine_taps(centre: int, stride: int) -> Any:
    left = load(centre, -4 * stride) + load(centre, -3 * stride) + load(centre, -2 * stride)
    middle = load(centre, -stride) + load(centre, 0) + load(centre, stride)
    right = load(centre, 2 * stride) + load(centre, 3 * stride) + load(centre, 4 * stride)
    return left + middle + right


@compiled(inline=True, inner=True)
def _sum_three_taps(centre: int, kernels: _Kernels, lanes_share_input: bool) -> Any:
    """Sum, in each lane, the taps at which its kernel is 2."""
    stride = kernels.dilation if lanes_share_input else kernels.dilation * LANES
    if kernels.across_cases:
        a, b, c = kernels.offsets
        return load(centre, a * stride) + load(centre, b * stride) + load(centre, c * stride)
    total = splat(0)
    for tap in range(N_TAPS):
        offset = (tap - CENTRE_TAP) * stride
        value = load_one(centre, offset) if lanes_share_input else load(centre, offset)
        total = add_exact_product(total, value, load(kernels.masks, tap * LANES))
    return total


@compiled(inline=True, inner=True)
def _convolve(buffers: _Buffers, kernels: _Kernels, level: int, t: int) -> Any:
    """Return each lane's output at step `t` of a level."""
    if level == 2:  # each path has an input of its own here, so no sums are shared
        centre = advance(buffers.level_2_input, t * LANES)
        nine = _sum_nine_taps(centre, kernels.dilation * LANES)
        three = _sum_three_taps(centre, kernels, lanes_share_input=False)
    elif kernels.across_cases:
        centre = advance(buffers.level_1_input, t * LANES)
        nine = load(buffers.nine_tap_sums, t * LANES)
        three = _sum_three_taps(centre, kernels, lanes_share_input=False)
    else:
        centre = advance(buffers.level_1_input, t)
        nine = load_one(buffers.nine_tap_sums, t)
        three = _sum_three_taps(centre, kernels, lanes_share_input=True)
    return splat(kernels.lift) * three - nine


@compiled(inline=True, inner=True)
def _store_statistics(buffers: _Buffers, level: int, statistics: tuple) -> None:
    first_slot = (level - 1) * N_STATISTICS
    for index in range(N_STATISTICS):
        store(buffers.statistics, (first_slot + index) * LANES, statistics[index])


@compiled(inline=True, inner=True)
def _pool_paper(
    buffers: _Buffers, kernels: _Kernels, level: int, n_steps: int, threshold: Any
) -> None:
    """Store a level's ppv, max, run and min. Level 1 leaves every second magnitude for level 2."""
    zero = splat(0)
    one = splat(1)
    count = run = longest_run = largest = zero
    smallest = splat(np.inf)
    for t in range(n_steps):
        output = _convolve(buffers, kernels, level, t)
        count = count + where_above(output, threshold, one, zero)
        run = where_above(output, threshold, run + one, zero)
        longest_run = where_above(run, longest_run, run, longest_run)
        size = magnitude(output)
        largest = where_above(size, largest, size, largest)
        smallest = where_above(smallest, size, size, smallest)
        if level == 1:  # an odd step's store is overwritten by the next, or cleared
            store(buffers.level_2_input, (t + 1) // 2 * LANES, size)
    length = splat(n_steps)
    _store_statistics(buffers, level, (count / length, largest, longest_run / length, smallest))


@compiled(inline=True, inner=True)
def _pool_mixed(
    buffers: _Buffers, kernels: _Kernels, steps: tuple[int, int], threshold: Any
) -> None:
    """Store level 1's ppv, excess, run and centre, over some of the steps."""
    begin, end = steps
    zero = splat(0)
    one = splat(1)
    half = splat(0.5)
    count = run = longest_run = excess = position = position_sum = zero
    for t in range(begin, end):
        output = _convolve(buffers, kernels, 1, t)
        count = count + where_above(output, threshold, one, zero)
        run = where_above(output, threshold, run + one, zero)
        longest_run = where_above(run, longest_run, run, longest_run)
        excess = excess + where_above(output, threshold, output - threshold, zero)
        position_sum = position_sum + where_above(output, threshold, position, zero)
        position = position + one
    length = splat(end - begin)
    centre = where_above(count, zero, (position_sum / count + half) / length, half)
    _store_statistics(buffers, 1, (count / length, excess / length, longest_run / length, centre))


@compiled(inline=True, inner=True)
def _pool_levels(
    buffers: _Buffers,
    kernels: _Kernels,
    steps: tuple[int, int],
    threshold: Any,
    peak: Any,
    n_levels: int,
    has_mixed_statistics: bool,
) -> None:
    """Store every statistic of the paths in the lanes. `peak` bounds their input."""
    threshold = threshold + peak * splat(_LEVEL_1_ROUNDING)
    if has_mixed_statistics:
        _pool_mixed(buffers, kernels, steps, threshold)
        return
    _, n_steps = steps  # the paper pools them all
    _pool_paper(buffers, kernels, 1, n_steps, threshold)
    if n_levels == 2:
        n_halved = (n_steps + 1) // 2
        store(buffers.level_2_input, n_halved * LANES, splat(0))
        _pool_paper(buffers, kernels, 2, n_halved, peak * splat(_LEVEL_2_ROUNDING))


@compiled(inline=True, inner=True)
def _prepare_input(group: Any, channels: _Channels, width: int, buffers: _Buffers) -> Any:
    """Write a group's input and its nine-tap sums, for `width` cases. Return its terms' peaks."""
    size = channels.n_steps * width
    total = buffers.level_1_input
    peak = splat(0)
    for term in range(group.n_terms):
        row = group.rows[term]
        sign = splat(group.signs[term])
        values = advance(address_of(channels.values), row * channels.values.shape[1] + width)
        for i in range(0, size, LANES):
            value = load(values, i)
            if group.differenced:
                value = value - load(values, i - width)
            store(total, i, sign * value if term == 0 else load(total, i) + sign * value)
        peaks = advance(address_of(channels.peaks), row * LANES)
        peak = peak + (load_one(peaks, 0) if width == 1 else load(peaks, 0))
    store(total, size, splat(0))  # whole vectors overshoot a single case's end
    for i in range(0, size, LANES):
        store(buffers.nine_tap_sums, i, _sum_nine_taps(advance(total, i), group.dilation * width))
    return peak


@compiled(inner=True)
def _run_across_cases(
    paths: Paths, channels: _Channels, buffers: _Buffers, statistics: Array, out: Array
) -> None:
    """Fill a row of `out` for each of the loaded cases, one path at a time."""
    is_mixed = paths.has_mixed_statistics
    for index in range(len(paths.groups)):
        group = paths.groups[index]
        peak = _prepare_input(group, channels, LANES, buffers)
        steps = pooled_steps(group.span[0], group.span[1], channels.n_steps)
        for path in range(group.start_path, group.stop_path):
            offsets = paths.offsets[path, 0], paths.offsets[path, 1], paths.offsets[path, 2]
            kernel = _Kernels(True, group.dilation, offsets, paths.lifts[path], 0)
            threshold = splat(paths.thresholds[path])
            _pool_levels(buffers, kernel, steps, threshold, peak, paths.n_levels[path], is_mixed)
            _copy_cases(statistics, paths.columns, path, out)


@compiled(inline=True, inner=True)
def _copy_cases(statistics: Array, columns: Array, path: int, out: Array) -> None:
    """Put one path's statistics in their columns. Each lane is a row of `out`."""
    for slot in range(columns.shape[1]):
        column = columns[path, slot]
        if column >= 0:
            for lane in range(len(out)):
                out[lane, np.uint32(column)] = statistics[slot, lane]


@compiled(inner=True)
def _run_across_kernels(
    paths: Paths, channels: _Channels, buffers: _Buffers, statistics: Array, out: Array
) -> None:
    """Fill the one row of `out` for a single loaded case, a vector of paths at a time."""
    is_mixed = paths.has_mixed_statistics
    for index in range(len(paths.groups)):
        group = paths.groups[index]
        peak = _prepare_input(group, channels, 1, buffers)
        steps = pooled_steps(group.span[0], group.span[1], channels.n_steps)
        kernels = _Kernels(False, group.dilation, (0, 0, 0), np.float32(3), buffers.masks)
        # Lanes past the group's end compute the next group's kernels for nothing.
        for first in range(group.start_path, group.stop_path, LANES):
            n_paths = min(LANES, group.stop_path - first)
            n_levels = 1
            for lane in range(n_paths):
                n_levels = max(n_levels, paths.n_levels[first + lane])
            for tap in range(N_TAPS):
                mask = load(address_of(paths.masks), tap * paths.masks.shape[1] + first)
                store(buffers.masks, tap * LANES, mask)
            threshold = load(address_of(paths.thresholds), first)
            _pool_levels(buffers, kernels, steps, threshold, peak, n_levels, is_mixed)
            _copy_paths(statistics, paths.columns, first, n_paths, out)


@compiled(inline=True, inner=True)
def _copy_paths(statistics: Array, columns: Array, first: int, n_paths: int, out: Array) -> None:
    """Put one case's statistics in their columns. Each lane is a path, counted from `first`."""
    for lane in range(n_paths):
        for slot in range(columns.shape[1]):
            column = columns[first + lane, slot]
            if column >= 0:
                out[0, np.uint32(column)] = statistics[slot, lane]


@compiled(allocates=False, inner=True)
def _run_across_steps(
    paths: Paths, channels: _Channels, buffers: _Buffers, outputs: Array, out: Array
) -> None:
    """Fill the one row of `out` with mixed statistics, a vector of one path's steps at a time."""
    for index in range(len(paths.groups)):
        group = paths.groups[index]
        store(address_of(outputs), 0, _prepare_input(group, channels, 1, buffers))
        rounding = outputs[0] * _LEVEL_1_ROUNDING
        begin, end = pooled_steps(group.span[0], group.span[1], channels.n_steps)
        for path in range(group.start_path, group.stop_path):
            a = paths.offsets[path, 0] * group.dilation
            b = paths.offsets[path, 1] * group.dilation
            c = paths.offsets[path, 2] * group.dilation
            lift = splat(paths.lifts[path])
            for t in range(begin, end, LANES):
                centre = advance(buffers.level_1_input, t)
                three = load(centre, a) + load(centre, b) + load(centre, c)
                store(address_of(outputs), t - begin, lift * three - load(buffers.nine_tap_sums, t))
            threshold = paths.thresholds[path] + rounding
            for slot in range(N_STATISTICS):
                column = paths.columns[path, slot]
                if column >= 0:
                    out[0, np.uint32(column)] = mixed_statistic(
                        slot, outputs, end - begin, threshold
                    )


@compiled(inner=True)
def _load_cases(cases: Array, rows: Array, scaling: Array, width: int, channels: _Channels) -> bool:
    """Standardise `rows` of the cases into `channels`. Return whether all values are in range."""
    values = channels.values
    is_in_range = True
    for row in range(len(rows)):
        mean = scaling[row, 0]
        gain = scaling[row, 1]
        for lane in range(len(cases)):
            peak = np.float32(0)
            # An unsigned index spares numba its test for a negative one.
            for t in range(cases.shape[2]):
                value = (cases[lane, np.uint64(rows[row]), t] - mean) * gain
                is_in_range &= abs(value) < _LARGEST_VALUE
                values[row, np.uint64((t + 1) * width + lane)] = value
                peak = max(peak, abs(np.float32(value)))
            values[row, lane] = values[row, width + lane]
            channels.peaks[row, lane] = peak
    return is_in_range


@compiled(inline=True, inner=True)
def _break_even_cases(groups: Array, n_paths: int) -> float:
    """Return the number of cases above which one vector of them beats taking them one by one."""
    n_vectors = 0
    for index in range(len(groups)):
        n_in_group = groups[index].stop_path - groups[index].start_path
        n_vectors += (n_in_group + LANES - 1) // LANES
    return _COST_ACROSS_CASES * n_paths / n_vectors


@compiled(inline=True, inner=True)
def _allocate(groups: Array, n_steps: int, statistics: Array) -> tuple[Array, _Buffers]:
    """Return a block of zeros and the buffers in it. The gaps between them pad the convolution."""
    dilation = 0
    for index in range(len(groups)):
        dilation = max(dilation, groups[index].dilation)
    overshoot = 2 * LANES  # whole vectors are loaded and stored past a series' end
    padding = CENTRE_TAP * dilation * LANES + overshoot
    span = n_steps * LANES + padding
    slack = 2 * LANES  # aligning the start moves everything by up to a vector
    memory = np.zeros(padding + 3 * span + N_TAPS * LANES + slack, np.float32)
    start = advance(address_of(memory), padding)
    start += -start % VECTOR_BYTES  # so that no vector lies across two cache lines
    buffers = _Buffers(
        level_1_input=start,
        nine_tap_sums=advance(start, span),
        level_2_input=advance(start, 2 * span),
        masks=advance(start, 3 * span),
        statistics=address_of(statistics),
    )
    return memory, buffers


@compiled()
def transform(cases: Array, rows: Array, scaling: Array, path_fields: tuple, out: Array) -> int:
    """Fill `out` from `rows` of equal-length cases. Return -1, or where a bad value stopped it.

    `scaling` has a mean and a gain for each of `rows`. `path_fields` is `tuple(paths)`: numba takes
    0.6 µs longer to accept a named tuple, which is 2 % of a pruned model's time for one case.
    """
    paths = Paths(*path_fields)
    n_steps = cases.shape[2]
    break_even = _break_even_cases(paths.groups, len(paths.n_levels))
    width = LANES if len(cases) > break_even else 1
    statistics = np.empty((2 * N_STATISTICS, LANES), np.float32)
    memory, buffers = _allocate(paths.groups, n_steps, statistics)
    channels = _Channels(
        values=np.zeros((len(rows), (n_steps + 1) * width + LANES), np.float32),
        peaks=np.zeros((len(rows), LANES), np.float32),
        n_steps=n_steps,
    )

    start = 0
    while start < len(cases):
        if width == LANES and len(cases) - start <= break_even:
            width = 1
            memory[:] = 0  # a single case's padding lies where several cases' values were
        stop = min(start + width, len(cases))
        if not _load_cases(cases[start:stop], rows, scaling, width, channels):
            return start
        if width == LANES:
            _run_across_cases(paths, channels, buffers, statistics, out[start:stop])
        elif paths.has_mixed_statistics and n_steps <= MOST_STEPS_ALONE:
            outputs = np.empty(n_steps + LANES, np.float32)
            _run_across_steps(paths, channels, buffers, outputs, out[start:stop])
        else:
            _run_across_kernels(paths, channels, buffers, statistics, out[start:stop])
        start = stop
    return -1 if memory[0] == 0 else start  # reading `memory` keeps it alive while addresses use it
