"""Convolution and pooling, eight at a time.

A kernel is 2 on three of nine taps and -1 on the rest, so its output is 3 * (those three) - (all
nine), and the nine-tap sum serves every kernel of a group. The lanes hold either eight cases under
one kernel (`across_cases`), or one case under eight kernels. Both add in the same order, and so
give the same bits; on a flat stretch both give exactly zero.
"""

from typing import Any

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.signals import Array
from fourierscat.lightwaves.lanes import (
    LANES,
    add_exact_product,
    load,
    load_one,
    magnitude,
    splat,
    store,
    where_above,
)

N_STATISTICS = 4
MOST_TERMS = 9
GROUP = np.dtype(
    [
        ("n_terms", "i4"),
        ("rows", "i4", MOST_TERMS),  # the channels summed, among those loaded
        ("signs", "f4", MOST_TERMS),
        ("differenced", "i4"),
        ("dilation", "i4"),
        ("first_path", "i4"),
        ("last_path", "i4"),
    ]
)
# Outputs this small beside a case's largest value are rounding, and do not count as positive.
_ROUNDING_1, _ROUNDING_2 = np.float32(2.0**-20), np.float32(2.0**-17)
_LARGEST = 1e30  # two levels of nine taps must stay inside float32
_CASES_PER_KERNEL = 0.7  # what a vector of cases costs beside a vector of kernels


@compiled(inline=True)
def _nine(at: int, step: int) -> Any:
    first = load(at, -4 * step) + load(at, -3 * step) + load(at, -2 * step)
    second = load(at, -step) + load(at, 0) + load(at, step)
    return first + second + (load(at, 2 * step) + load(at, 3 * step) + load(at, 4 * step))


@compiled(inline=True)
def _three(at: int, step: int, taps: Any, across_cases: bool, one_lane: bool) -> Any:
    """Sum each lane's three taps: by their offsets, or by the masks at `taps[3]`."""
    if across_cases:
        return load(at, taps[0] * step) + load(at, taps[1] * step) + load(at, taps[2] * step)
    total = splat(0)
    for tap in range(9):
        value = load_one(at, (tap - 4) * step) if one_lane else load(at, (tap - 4) * step)
        total = add_exact_product(total, value, load(taps[3], tap * LANES))
    return total


@compiled(inline=True)
def _pool(
    source: int,
    sums: int,
    n: int,
    dilation: int,
    taps: Any,
    threshold: Any,
    across_cases: bool,
    level: int,
    extremes: bool,
    halved: int,
    out: int,
) -> None:
    """Write four statistics of one level's `n` outputs, and every second magnitude to `halved`.

    They are ppv, max, run and min if `extremes`, and otherwise ppv, excess, run and centre.
    """
    one_lane = level == 1 and not across_cases
    width = 1 if one_lane else LANES
    zero, one = splat(0), splat(1)
    count = run = longest = second = position = zero
    fourth = splat(np.inf) if extremes else zero
    for t in range(n):
        at = source + 4 * t * width
        if level == 2:
            nine = _nine(at, dilation * width)
        else:
            nine = load_one(sums, t) if one_lane else load(sums, t * width)
        value = splat(3) * _three(at, dilation * width, taps, across_cases, one_lane) - nine
        count = count + where_above(value, threshold, one, zero)
        run = where_above(value, threshold, run + one, zero)
        longest = where_above(run, longest, run, longest)
        if extremes:
            size = magnitude(value)
            second = where_above(size, second, size, second)
            fourth = where_above(fourth, size, size, fourth)
            if level == 1:  # an odd step's store is overwritten by the next, or cleared
                store(halved, (t + 1 >> 1) * LANES, size)
        else:
            second = second + where_above(value, threshold, value - threshold, zero)
            fourth = fourth + where_above(value, threshold, position, zero)
            position = position + one
    length = splat(n)
    if not extremes:
        second = second / length
        fourth = where_above(count, zero, (fourth / count + splat(0.5)) / length, splat(0.5))
    store(out, 0, count / length)
    store(out, LANES, second)
    store(out, 2 * LANES, longest / length)
    store(out, 3 * LANES, fourth)


@compiled(inline=True)
def _both_levels(
    at: Any, n: int, dilation: int, taps: Any, threshold: Any, peak: Any, depth: int, across: bool
) -> None:
    """Pool `depth` levels of the paper's statistics, or if that is 0, one level of the others."""
    source, sums, halved, out = at
    threshold = threshold + peak * splat(_ROUNDING_1)
    if depth == 0:
        _pool(source, sums, n, dilation, taps, threshold, across, 1, False, halved, out)
        return
    _pool(source, sums, n, dilation, taps, threshold, across, 1, True, halved, out)
    if depth == 2:
        half, out = n + 1 >> 1, out + 4 * N_STATISTICS * LANES
        store(halved, half * LANES, splat(0))
        _pool(halved, 0, half, dilation, taps, peak * splat(_ROUNDING_2), across, 2, True, 0, out)


@compiled(inline=True)
def _prepare(group: Any, channels: Any, size: int, width: int, source: int, sums: int) -> None:
    """Write a group's input and its nine-tap sums. `channels` is an address and a row length."""
    first, row_length = channels
    for term in range(group.n_terms):
        row, sign = first + 4 * row_length * group.rows[term], splat(group.signs[term])
        for i in range(0, size, LANES):
            value = load(row, i) - load(row, i - width) if group.differenced else load(row, i)
            store(source, i, load(source, i) + sign * value if term else sign * value)
    store(source, size, splat(0))  # whole vectors overshoot a single case's end
    for i in range(0, size, LANES):
        store(sums, i, _nine(source + 4 * i, group.dilation * width))


@compiled()
def _run_groups(
    program: Any,
    channels: Array,
    peaks: Array,
    n: int,
    across_cases: bool,
    scratch: Any,
    out: Array,
) -> None:
    """Compute every path for the cases loaded in `channels`, which are the rows of `out`."""
    groups, taps, masks, thresholds, depths, columns = program
    source, sums, halved, results, lane_masks = scratch
    at = source, sums, halved, np.intp(results.ctypes.data)
    width, peaks_at = LANES if across_cases else 1, np.intp(peaks.ctypes.data)
    loaded = np.intp(channels.ctypes.data) + 4 * width, channels.shape[1]
    for g in range(len(groups)):
        group = groups[g]
        _prepare(group, loaded, n * width, width, source, sums)
        peak = splat(0)
        for term in range(group.n_terms):
            row = group.rows[term] * LANES
            peak = peak + (load(peaks_at, row) if across_cases else load_one(peaks_at, row))
        if across_cases:
            for path in range(group.first_path, group.last_path):
                offsets = taps[path, 0], taps[path, 1], taps[path, 2], 0
                threshold = splat(thresholds[path])
                _both_levels(at, n, group.dilation, offsets, threshold, peak, depths[path], True)
                for slot in range(columns.shape[1]):
                    column = columns[path, slot]
                    if column >= 0:
                        for case in range(len(out)):
                            out[case, np.uint32(column)] = results[slot, case]
            continue
        for first in range(group.first_path, group.last_path, LANES):
            n_paths, depth = min(LANES, group.last_path - first), 0
            for lane in range(n_paths):
                depth = max(depth, depths[first + lane])
            for tap in range(9):  # lanes past the group's end compute their neighbours' for nothing
                store(
                    lane_masks,
                    tap * LANES,
                    load(np.intp(masks.ctypes.data), tap * masks.shape[1] + first),
                )
            threshold = load(np.intp(thresholds.ctypes.data), first)
            _both_levels(
                at, n, group.dilation, (0, 0, 0, lane_masks), threshold, peak, depth, False
            )
            for lane in range(n_paths):
                for slot in range(columns.shape[1]):
                    column = columns[first + lane, slot]
                    if column >= 0:
                        out[0, np.uint32(column)] = results[slot, lane]


@compiled()
def _load(
    cases: Array, rows: Array, scaling: Array, width: int, channels: Array, peaks: Array
) -> bool:
    """Interleave standardised cases, after a copy of their first step. Say if all are finite."""
    finite = True
    for row in range(len(rows)):
        mean, gain = scaling[row, 0], scaling[row, 1]
        for lane in range(len(cases)):
            peak = np.float32(0)
            for t in range(cases.shape[2]):
                value = (cases[lane, np.uint64(rows[row]), t] - mean) * gain
                finite &= abs(value) < _LARGEST
                channels[row, np.uint64((t + 1) * width + lane)] = value
                peak = max(peak, abs(np.float32(value)))
            channels[row, lane], peaks[row, lane] = channels[row, width + lane], peak
    return finite


@compiled()
def transform(
    cases: Array,
    rows: Array,
    scaling: Array,
    groups: Array,
    taps: Array,
    masks: Array,
    thresholds: Array,
    depths: Array,
    columns: Array,
    out: Array,
) -> int:
    """Fill `out` from `rows` of equal-length cases. Return -1, or where a bad value stopped it."""
    n, program = cases.shape[2], (groups, taps, masks, thresholds, depths, columns)
    n_vectors, padding = 0, 0
    for g in range(len(groups)):
        n_vectors += (groups[g].last_path - groups[g].first_path + LANES - 1) // LANES
        padding = max(padding, (4 * groups[g].dilation + 2) * LANES)
    fewest_across = _CASES_PER_KERNEL * len(depths) / n_vectors
    most_width = LANES if len(cases) > fewest_across else 1

    # One block of zeros: the source, its sums and the halved level, with padding between them.
    span = n * LANES + padding
    memory = np.zeros(padding + 3 * span + 11 * LANES, np.float32)
    source = (np.intp(memory.ctypes.data) + 4 * padding + 31) // 32 * 32
    results = np.empty((2 * N_STATISTICS, LANES), np.float32)
    scratch = source, source + 4 * span, source + 8 * span, results, source + 12 * span
    channels = np.zeros((len(rows), (n + 1) * most_width + LANES), np.float32)
    peaks = np.zeros((len(rows), LANES), np.float32)

    start, width = 0, most_width
    while start < len(cases):
        if width > 1 and len(cases) - start <= fewest_across:
            width, memory[:] = 1, 0
        stop = min(start + width, len(cases))
        if not _load(cases[start:stop], rows, scaling, width, channels, peaks):
            return start
        _run_groups(program, channels, peaks, n, width > 1, scratch, out[start:stop])
        start = stop
    return -1 if memory[0] == 0 else start  # reading `memory` keeps it alive while addresses use it
