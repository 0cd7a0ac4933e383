"""Timed labels for logs, whose starts and ends are in each log's own time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.notes import Notes
from fourierscat.io.numbers import BadNumber
from fourierscat.io.series.cases import Series
from fourierscat.io.series.clocks import DATED, to_seconds
from fourierscat.io.series.log_clocks import TIME_OF_DAY
from fourierscat.io.table import Table

_REST = "background"
_DAY = 86_400


def times_in_logs(table: Table, at: int) -> Array:
    """Return a column of numbers, dates or times of day, with NaN for an empty cell."""
    if not table.has_cell(at, f"(?:{DATED}).*"):
        return table.numbers(at)
    cells = np.array(table.text(at), object)
    rows = np.flatnonzero(cells != "")
    times = np.full(len(cells), np.nan)
    try:
        times[rows], _ = to_seconds(cells[rows].tolist())
    except BadNumber as bad:
        raise table.error(rows[bad.index], str(bad)) from None
    return times


def with_timed_labels(log: Series, annotations: Sequence[Annotation], notes: Notes) -> Series:
    """Give each row of one file its label. Rows that no label covers are background."""
    if len(log.names) > 1:
        raise InputError(f"{log.files[0]} holds several logs, so timed labels could mean any")
    times = log.times[0] if log.times else None
    times = np.arange(log.cases[0].shape[1]) if times is None else times
    clock = log.clocks[0] if log.clocks else None
    labels = np.full(len(times), _REST, object)
    owners = np.full(len(times), -1)
    for number, each in enumerate(annotations):
        is_next_day = clock and clock.kind == TIME_OF_DAY and each.end < times[0]
        start, end = np.array([each.start, each.end]) + (_DAY if is_next_day else 0)
        is_covered = (start <= times) & (times < end) if end < np.inf else np.ones(len(times), bool)
        if not is_covered.any():
            first, last = clock.written(times[[0, -1]]) if clock else times[[0, -1]]
            raise InputError(
                f"{each.where}: this covers no row of {each.file}, which runs from {first} to "
                f"{last}"
            )
        clashes = is_covered & (owners >= 0) & (labels != each.label)
        if np.count_nonzero(clashes) > 1:  # one row may be both an end and a start
            other = annotations[owners[clashes][0]].where
            raise InputError(
                f"{each.where}: this overlaps {other}, and a log has one state at a time"
            )
        labels[is_covered] = each.label
        owners[is_covered] = number
    if (owners < 0).any():
        notes.add(f"Rows that no label covers are the class {_REST}, in", log.files[0])
    return replace(log, step_labels=[labels])
