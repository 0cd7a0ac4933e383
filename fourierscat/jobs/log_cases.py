"""Labelled logs, cut into cases."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.wording import counted
from fourierscat.io.choices import Choices
from fourierscat.io.facts import BACKGROUND
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.log_clocks import Clock
from fourierscat.learn.folds import groups_per_class
from fourierscat.learn.targets import as_numbers, encode
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.logs import LogCutter, LogWindow, Pace

_MOST_VALUES = 2**29
STRETCHES = 5  # of each class
_ROWS = Pace(1, 1)
MODELS_LOGS = "those that the model learned from"


@dataclass(frozen=True)
class Asked:
    """In seconds, or in steps for logs that have neither a clock nor this `rate`."""

    window: float
    hop: float | None
    rate: float | None


@dataclass(frozen=True, eq=False)
class LogCases:
    cases: Array
    labels: Array
    names: list[str]
    logs: Array  # the one that each case is from
    first_rows: Array  # counted through all logs, which lie far apart
    cutting: Cutting


def times_of(series: Series, log: int) -> tuple[Array | None, Clock, Pace]:
    """A log with no clock, or with one that never ticks, goes by its rows."""
    times = series.times[log] if series.times else None
    clock = series.clocks[log] if series.clocks else None
    pace = None if times is None or clock is None else Pace.of([times])
    return (None, Clock(), _ROWS) if pace is None or clock is None else (times, clock, pace)


def seconds_per_step(clock: Clock, pace: Pace) -> float | None:
    return None if clock.seconds is None else pace.step * clock.seconds


def cutting_for(window: float, hop: float | None, step: float | None) -> Cutting:
    """`window` and `hop` are in seconds or, if there is no `step`, in steps."""
    unit = (
        "whole steps, as the log has no clock"
        if step is None
        else f"seconds, and a step is {step:g} s"
    )
    length = round(window / (step or 1))
    n_hop = max(length // 2, 1) if hop is None else round(hop / (step or 1))
    if length < 2 or n_hop < 1 or (step is None and (window % 1 or (hop or 0) % 1)):
        raise InputError(f"a window must hold two rows, and a hop one; they are in {unit}")
    return Cutting(length, n_hop, step)


def check_pace(name: str, step: float | None, cutting: Cutting, whose: str, notes: Notes) -> None:
    if cutting.step_seconds is None:
        return
    if step is None:
        notes.add(f"With no clock, a step is taken to be {cutting.step_seconds:g} s in", name)
    elif not cutting.suits(step):
        raise InputError(
            f"{name} has a row every {step:.4g} s, and {whose} every {cutting.step_seconds:.4g} s; "
            "bring them to one rate, or check for repeated rows and for the clock's unit"
        )


def note_gaps(name: str, cutter: LogCutter, clock: Clock, notes: Notes) -> None:
    if cutter.n_gaps:
        (first,) = clock.written(np.array([cutter.first_gap]))
        gaps = f"{counted(cutter.n_gaps, 'gap')}, the first after {first}"
        notes.add("No window spans a jump in time or a missing value", f"{name} ({gaps})")
    if cutter.n_filled:
        notes.add("Filled in", f"{counted(cutter.n_filled, 'value')} of {name}")
    if cutter.n_off_pace:
        reason = "as their rows come at another rate"
        notes.leave_out(reason, f"{counted(cutter.n_off_pace, 'window')} in log {name}")
    if n_rows := cutter.n_rows - cutter.n_covered:
        reason = "as incomplete, or too few in a row for a window"
        notes.leave_out(reason, f"{counted(n_rows, 'row')} of {name}")


def no_windows(name: Any, cutting: Cutting) -> InputError:
    return InputError(
        f"{name} has no {cutting.length:,} rows in a row without a jump in time or a missing "
        "value, "
        "which a window needs; --interpolate fills missing values"
    )


def cut_logs(
    series: Series, source: str, choices: Choices, asked: Cutting | Asked, is_regression: bool
) -> LogCases:
    """Cut as a trained model did, or as was `asked`."""
    timings = [times_of(series, log) for log in range(len(series.names))]
    steps = [seconds_per_step(clock, pace) for _, clock, pace in timings]
    cutting, whose = _settle_cutting(series, steps, choices, asked)
    kept = []
    origin = n_windows = 0
    for log, (times, clock, pace) in enumerate(timings):
        name = series.names[log]
        if series.cases[log].shape[1] >= cutting.length:
            check_pace(name, steps[log], cutting, whose, series.notes)
        _note_repeats(name, times, series.cases[log], series.notes)
        cutter = LogCutter(cutting, pace, choices.interpolate)
        windows = [*cutter.push(times, series.cases[log]), *cutter.finish()]
        note_gaps(name, cutter, clock, series.notes)
        starts = clock.written(np.array([each.times[0] for each in windows]))
        labels = _labels_of(series, log, windows, is_regression)
        kept += [
            (each.values, label, f"{name} at {start}", log, origin + each.first_row)
            for each, label, start in zip(windows, labels, starts)
            if label is not None
        ]
        if n_unlabelled := labels.count(None):
            reason = (
                "their last row has no number" if is_regression else "no label covers most of each"
            )
            series.notes.leave_out(
                f"as {reason}", f"{counted(n_unlabelled, 'window')} in log {name}"
            )
        n_windows += len(windows)
        origin += cutter.n_rows + 2 * cutting.length
    if not kept:
        raise _no_labels(source, cutting) if n_windows else no_windows(source, cutting)
    cases, labels, names, logs, first_rows = map(list, zip(*kept))
    if not is_regression:
        every = {label for own in series.step_labels or () if own is not None for label in set(own)}
        series.notes.leave_out("as labels too brief for a window", *sorted(every - {"", *labels}))
    y = as_numbers(labels, len(labels), names) if is_regression else np.array(labels)
    return LogCases(np.array(cases), y, names, np.array(logs), np.array(first_rows), cutting)


def _note_repeats(name: str, times: Array | None, values: Array, notes: Notes) -> None:
    if times is not None:
        (rows,) = np.nonzero(np.diff(times) == 0)
        n_repeats = int((values[:, rows] == values[:, rows + 1]).all(axis=0).sum())
        if n_repeats:
            remark = "Used, though they repeat the row before, time and all"
            notes.add(remark, f"{counted(n_repeats, 'row')} of {name}")


def _settle_cutting(
    series: Series, steps: list[float | None], choices: Choices, asked: Cutting | Asked
) -> tuple[Cutting, str]:
    """Also return whose rate it has: a model's, or the longest log's."""
    if isinstance(asked, Cutting):
        cutting = asked
        whose = MODELS_LOGS
    else:
        longest = int(
            np.argmax([case.size if step else 0 for case, step in zip(series.cases, steps)])
        )
        step = steps[longest] or (1 / asked.rate if asked.rate else None)
        columns: dict[str, Any] = {
            "label_column": choices.label_column,
            "group_column": choices.group_column,
        }
        cutting = replace(cutting_for(asked.window, asked.hop, step), **columns)
        whose = series.names[longest]
    n_own = sum(case.size for case in series.cases)
    n_values = n_own // cutting.hop * cutting.length
    if n_values > max(_MOST_VALUES, 2 * n_own):
        raise InputError(f"windows of {cutting}, would hold {n_values:,} values; take a longer hop")
    return cutting, whose


def _labels_of(
    series: Series, log: int, windows: list[LogWindow], is_regression: bool
) -> list[Any]:
    """A window has the label of most of its rows, or the number of its last, or else None."""
    labels = series.step_labels[log] if series.step_labels else None
    if labels is None:
        own = series.facts["label"][log] if "label" in series.facts else ""
        return [None if own == "" else own] * len(windows)
    if not windows:
        return []
    firsts = np.array([each.first_row for each in windows])
    length = len(windows[0].times)
    if is_regression:
        lasts = labels[firsts + length - 1].tolist()
        return [None if each in ("", BACKGROUND) or each != each else each for each in lasts]
    commonest = (Counter(labels[first : first + length]).most_common(1)[0] for first in firsts)
    return [label if label and 2 * count > length else None for label, count in commonest]


def _no_labels(source: str, cutting: Cutting) -> InputError:
    return InputError(
        f"in {source}, no window of {cutting.length:,} rows has a label. A class must cover most "
        "of one, on every row; if the labels are measurements, pass --regression"
    )


def groups_of_windows(
    found: LogCases, groups_of_logs: Array, are_given: bool, is_regression: bool
) -> tuple[Array, bool]:
    """Hold out whole logs or groups where each class is in two, and else stretches of time.

    Also return whether it is stretches.
    """
    groups = groups_of_logs[found.logs]
    y = np.zeros(len(groups), int) if is_regression else encode(found.labels, len(groups))[1]
    n_groups = groups_per_class(y, groups)
    if n_groups.min() > 1 or (
        are_given and np.count_nonzero(n_groups > 1) >= min(2, len(n_groups))
    ):
        return groups, False
    stretches = np.empty(len(y), int)
    for label, size in enumerate(np.bincount(y)):
        stretches[y == label] = label * STRETCHES + np.arange(size) * STRETCHES // size
    return stretches, True
