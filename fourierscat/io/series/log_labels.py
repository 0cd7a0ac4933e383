"""Timed labels for logs, whose starts and ends are in each log's own time."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.facts import BACKGROUND
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.notes import Notes
from fourierscat.io.numbers import BadNumber
from fourierscat.io.series.cases import Series
from fourierscat.io.series.clocks import to_seconds
from fourierscat.io.series.log_clocks import DATE, NUMBER, Clock, unit_in, zone_of
from fourierscat.io.table import Table

_DAY = 86_400
# The forms of a label's times. Two parts are hours and minutes, unless the log has no time of day.
_OWN = "plain numbers"
_SECONDS = "numbers with a unit"
_TWO_PARTS = "12:30"
_THREE_PARTS = "12:30:00"
_DATE = "dates"
_ZONED = "dates with a zone"


def times_in_logs(table: Table, at: int) -> tuple[Array, str]:
    """Return a column's times, with NaN for an empty cell, and the form that they have."""
    if not table.has_cell(at, r".*\d[-/:]\d.*|\d+\.\d+\.\d.*"):
        unit = unit_in(table.header[at])
        return table.numbers(at) * (unit or 1), _SECONDS if unit else _OWN
    cells = np.array(table.text(at), object)
    rows = np.flatnonzero(cells != "")
    times = np.full(len(cells), np.nan)
    try:
        times[rows], _ = to_seconds(cells[rows].tolist())
    except BadNumber as bad:
        raise table.error(rows[bad.index], str(bad)) from None
    first = cells[rows[0]]
    if re.match(r"\d+:", first):
        return times, _TWO_PARTS if re.fullmatch(r"\d+:\d\d", first) else _THREE_PARTS
    return times, _ZONED if zone_of(first) else _DATE


def spans_in_logs(
    table: Table, start_at: int, end_at: int, is_duration: bool
) -> tuple[Array, Array, str]:
    starts, form = times_in_logs(table, start_at)
    ends, end_form = times_in_logs(table, end_at)
    if end_form != form and not (
        is_duration and form in (_DATE, _ZONED, _THREE_PARTS) and end_form in (_SECONDS, _OWN)
    ):
        names = f"{table.header[start_at]} and {table.header[end_at]}"
        raise InputError(f"{table.path} has {names} in different units or forms; write them alike")
    if is_duration:
        return starts, starts + ends, form
    is_overnight = (
        (ends < starts) & (form in (_TWO_PARTS, _THREE_PARTS)) & (starts - ends > _DAY / 2)
    )
    return starts, ends + _DAY * is_overnight, form


def _in_own_time(label: Annotation, clock: Clock, first: float) -> Array:
    """Return a label's start and end as the log's clock has them. It began at `first`."""
    span = np.array([label.start, label.end])
    form = label.time_form
    offset = clock.offset_seconds
    if clock.kind == NUMBER and form == _OWN:
        return span
    if clock.kind == NUMBER and clock.seconds and form not in (_DATE, _ZONED):
        return span / (60 if form == _TWO_PARTS else 1) / clock.seconds
    if clock.kind != NUMBER and form in (_TWO_PARTS, _THREE_PARTS):
        span += (first + offset) // _DAY * _DAY - offset
        return span + (_DAY if span[1] < first else 0)
    if clock.kind == DATE and form == _DATE:
        return span - offset
    if clock.kind == DATE and form == _ZONED and clock.zone is not None:
        return span
    (start,) = clock.written(np.array([first]))
    raise InputError(f"{label.where}: write times as {label.file} does, which starts at {start}")


def with_timed_labels(log: Series, annotations: Sequence[Annotation], notes: Notes) -> Series:
    """Give each row of one file its label. Rows that no label covers are background."""
    if len(log.names) > 1:
        raise InputError(f"{log.files[0]} holds several logs, so timed labels could mean any")
    times = log.times[0] if log.times else None
    times = np.arange(log.cases[0].shape[1]) if times is None else times
    clock = (log.clocks[0] if log.clocks else None) or Clock()
    labels = np.full(len(times), BACKGROUND, object)
    owners = np.full(len(times), -1)
    for number, each in enumerate(annotations):
        is_covered = np.ones(len(times), bool)
        if each.end < np.inf:
            start, end = _in_own_time(each, clock, times[0])
            is_covered = (start <= times) & (times < end)
            if np.count_nonzero(np.diff(is_covered, prepend=False) & is_covered) > 1:
                raise InputError(f"{each.where}: the clock of {each.file} passes this time twice")
        if not is_covered.any():
            first, last = clock.written(times[[0, -1]])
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
        notes.add(f"Rows that no label covers are the class {BACKGROUND}, in", log.files[0])
    return replace(log, step_labels=[labels])
