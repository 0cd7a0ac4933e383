"""Which column of a table of series is its clock, and the order of its rows."""

import re
from typing import Any

import numpy as np
import pyarrow as pa

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.notes import Notes
from fourierscat.io.numbers import BadNumber
from fourierscat.io.series.clocks import DATED, is_near, to_seconds
from fourierscat.io.series.headings import (
    is_clock,
    is_in_seconds,
    is_part_of_clock,
    is_t,
    may_count,
)
from fourierscat.io.table import Table
from fourierscat.io.text import NUMBER, is_missing, is_number

_USUAL_KEYS = ("time", "timestamp", "times", "timems", "timestep")


def find_clocks(table: Table, columns: list[int], case_of: Array) -> tuple[int | None, list[int]]:
    """Return the one of `columns` that orders the rows, if any, and all that only count them."""
    headings = table.header or [""] * table.grid.width
    parts = [at for at in columns if is_part_of_clock(headings[at])]
    named = [at for at in columns if is_clock(headings[at]) and not table.is_empty(at)]
    if parts:
        parts += [at for at in named if "second" in table.keys[at]]
        named = [at for at in named if at not in parts]
    named.sort(key=lambda at: (table.keys[at] not in _USUAL_KEYS, table.keys[at] == "date"))
    dated = [at for at in columns if at not in named and _is_dated(table, at)]
    has_clock = bool(named or dated)
    counters = {
        at: steps
        for at in columns
        if may_count(headings[at]) and not (has_clock and is_t(headings[at]))
        if (steps := _counting_steps(table, at, case_of)) is not None
    }
    # A count of rows says where they lie in the file, and a count of steps when they happened.
    ordering = [at for at, steps in counters.items() if steps.all()]
    ordering.sort(key=lambda at: not re.match("t|step|cycle", table.keys[at]))
    steps_first = [at for at in ordering if table.keys[at] == "step"]
    usual = [at for at in named if table.keys[at] in _USUAL_KEYS]
    candidates = [*usual, *steps_first, *named, *dated, *ordering]
    return next(iter(candidates), None), [*named, *dated, *counters, *parts]


def _is_dated(table: Table, at: int) -> bool:
    return re.match(DATED, table.cells(at)[0].as_py()) is not None


def _counting_steps(table: Table, at: int, case_of: Array) -> Array | None:
    """Return a column's steps within cases, if they are those of a clock and not of a sensor."""
    try:
        values = table.numbers(at)
    except InputError:
        return None
    if not np.isfinite(values).all():
        return None

    def steps_in(order: Array) -> Array:
        return np.diff(values[order])[np.diff(case_of[order]) == 0]

    as_given = steps_in(np.argsort(case_of, kind="stable"))
    rising = steps_in(np.lexsort([values, case_of]))
    is_even = len(rising) and rising.all() and is_near(rising, rising[0]).all()
    if is_t(table.header[at]) and "T" in table.header[at]:
        return rising if is_even and values.min() == 0 else None
    is_sorted = max((as_given >= 0).sum(), (as_given <= 0).sum()) == len(as_given)
    heading = table.header[at]
    if table.keys[at] in ("t", "ts", "tms") or is_t(heading) or is_in_seconds(heading):
        return rising if rising.any() and (is_sorted or is_even) else None
    is_count = not (values % 1).any() and rising.any() and (is_sorted or rising.all())
    if not (is_even or is_count):
        return None
    # A device's counter wraps around, so only a count of steps may put rows in another order.
    gives_order = is_sorted or re.match("step|cycle", table.keys[at])
    return rising if gives_order else np.zeros_like(rising)


def read_times(table: Table, at: int, case_of: Array, from_first: bool = True) -> Array:
    """Return each row's time. A time of day takes its day from a `date` column, if there is one.

    With `from_first`, times too fine for a float are counted from the first, to keep their order.
    """
    if is_number(table.cells(at)[0].as_py()):
        times = table.numbers(at)
        if not np.isfinite(times).all():
            raise table.error(np.isfinite(times).argmin(), "the time is missing")
        is_too_fine = np.abs(times).max() > 2**53  # as nanoseconds since 1970 are, for a float
        exact = _ticks(table, at, "int64", True) if is_too_fine and from_first else None
        return times if exact is None else exact
    for kind in "timestamp[ns]", pa.timestamp("ns", "UTC"):
        if (nanoseconds := _ticks(table, at, kind, from_first)) is not None:
            return nanoseconds / 1e9
    cells, which = table.categories(at)
    date_at = table.find(["date"])
    if date_at not in (None, at) and re.match(r"\d+:", cells[0]):
        assert date_at is not None
        cells = [f"{date} {time}" for date, time in zip(table.text(date_at), table.text(at))]
        which = np.arange(len(cells))
    try:
        seconds, period = to_seconds(["" if is_missing(cell) else cell for cell in cells])
    except BadNumber as bad:
        raise table.error((which == bad.index).argmax(), str(bad)) from None
    times = seconds[which]
    if period is not None:  # a log may run past midnight
        by_case = np.argsort(case_of, kind="stable")
        times[by_case] = np.unwrap(times[by_case], period=period)
    return times


def _ticks(table: Table, at: int, kind: Any, from_first: bool) -> Array | None:
    try:
        ticks = np.from_dlpack(table.cells(at).cast(kind).cast("int64"))
    except ValueError:
        return None
    return (ticks - ticks[0] if from_first else ticks).astype(float)


def order_of_cases(table: Table, at: int, names: list[str], case_of: Array) -> tuple[Array, Array]:
    """Return a long table's rows by case and then by time, and their times."""
    times = read_times(table, at, case_of)
    order = np.lexsort([times, case_of])
    is_repeat = (np.diff(case_of[order]) == 0) & (np.diff(times[order]) == 0)
    if is_repeat.any():
        row = order[is_repeat.argmax() + 1]
        raise table.error(row, f"case {names[case_of[row]]} has time {table.text(at)[row]} twice")
    return order, times[order]


def order_of_one_case(table: Table, at: int, notes: Notes) -> tuple[Array, Array | None]:
    """Return a log's rows by time, and their times. Its clock may be coarse, or unreadable."""
    rows = np.arange(len(table))
    try:
        times = read_times(table, at, np.zeros_like(rows))
    except InputError as error:
        if table.has_cell(at, f"{NUMBER}|(?:{DATED}).*") and table.has_cell(at, r"\pL[^\d]*"):
            raise  # some rows have a time, and another a word such as Total
        notes.add("Rows keep the file's order, as their times cannot be read", error)
        return rows, None
    steps = np.diff(times)
    if (steps >= 0).all():
        return rows, times
    n_distinct = len(np.unique(times))
    if (steps <= 0).all() or n_distinct == len(times):
        notes.add("Rows were put in order of time", table.path)
        order = rows[::-1] if (steps <= 0).all() else np.argsort(times)
        return order, times[order]
    goes_back = int((steps < 0).argmax()) + 1
    if any(_tells_runs_apart(table, other, steps < 0) for other in range(len(table.header))):
        raise table.error(
            goes_back,
            "the time starts again; if the file holds several cases, "
            "name the column that tells them apart `case`, or cut it with --window and "
            "--group-column",
        )
    notes.add("Rows keep the file's order, though the time goes back", table.where(goes_back))
    return rows, times


def _tells_runs_apart(table: Table, at: int, restarts: Array) -> bool:
    """Whether a column changes just where the time starts again, as a run's number would."""
    return np.array_equal(np.diff(table.categories(at)[1]) != 0, restarts)
