"""A table with a row per step: its cases, their facts, its clock and its channels."""

import os
import re
from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.choices import Choices, note_fact_columns
from fourierscat.io.facts import settle
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.channels import (
    CONSTANT,
    COUNTS,
    NOT_CHOSEN,
    distinct,
    match_channels,
    wanted_names,
)
from fourierscat.io.series.headings import (
    CASE_KEYS,
    FACT_KEYS,
    is_index,
    is_long_header,
)
from fourierscat.io.series.log_clocks import Clock, column_of_logs, order_of_logs, restarting_count
from fourierscat.io.series.times import find_clocks, order_of_cases, order_of_one_case
from fourierscat.io.series.units import units_of
from fourierscat.io.table import Table
from fourierscat.io.text import NUMBER, as_key, is_missing, is_number

#: A cell that was meant as a number, whether or not it is a plain one.
_NUMERAL = r"[^\pL]*\pN.*"
_CHANGING = "as columns that change within the case"
_CUT = " (train --window cuts a log)"
_SUMMARY_WORDS = ("total", "totals", "sum", "mean", "average", "grandtotal")


def read_steps(
    table: Table, text: str, choices: Choices, notes: Notes, first_line: int = 1
) -> Series:
    """Read a row per step and a column per channel: one case, or one per value of `case`."""
    if not len(table):
        raise InputError(f"{table.path} has no rows of values")
    fact_columns = choices.fact_columns(table)
    case_at = _case_column(table)
    if case_at is None and (choices.as_logs or choices.model):
        case_at = _log_column(table, fact_columns, choices, notes)
    if case_at is None:
        _check_last_row(table)
    names, case_of = _cases(table, case_at, notes)
    taken = {case_at, *fact_columns.values()}
    label_at = fact_columns.pop("label", None) if choices.as_logs else None
    facts = _facts(table, fact_columns, names, case_of, case_at is not None, choices, notes)

    columns = [at for at in range(len(table.header) or table.grid.width) if at not in taken]
    clock_at, clocks = find_clocks(table, columns, case_of)
    if clock_at is None and choices.as_logs:
        clock_at = restarting_count(table, columns)
        clocks += [] if clock_at is None else [clock_at]
    channels = _channel_columns(table, columns, clock_at, clocks, case_of, choices, notes)
    order, times = _in_order(table, clock_at, case_at, names, case_of, choices, notes)
    values = np.empty((len(channels), len(order)))
    for row, at in zip(values, channels):
        row[:] = table.numbers(at)[order]
    labels = None if label_at is None else _labels_of_rows(table, label_at, choices, notes)[order]
    if clock_at is None and case_at is None:
        gaps = _empty_rows(table, text, first_line)
        values = np.insert(values, gaps, np.nan, axis=1)
        labels = None if labels is None else np.insert(labels, gaps, labels[0])
    starts = np.flatnonzero(np.diff(case_of[order])) + 1
    headings = distinct(table.header)
    clock = Clock.of(table, clock_at) if clock_at is not None else None
    return Series(
        np.split(values, starts, axis=1),
        names,
        "one case, a row per step" if case_at is None else "a long table, a row per step",
        facts,
        [headings[at] for at in channels] if headings else None,
        None if times is None else [*np.split(times, starts)],
        has_columns=True,
        notes=notes,
        units=units_of(table, channels),
        clocks=[clock] * len(names),
        step_labels=None if labels is None else [*np.split(labels, starts)],
    )


def naming_the_logs(table: Table, choices: Choices, notes: Notes) -> Choices:
    """Fix the column that tells logs apart, which a part with one log alone would not show."""
    if not len(table) or _case_column(table) is not None:
        return choices
    at = _log_column(table, choices.fact_columns(table), choices, notes)
    return replace(choices, group_column=None if at is None else table.header[at])


def _log_column(table: Table, facts: dict[str, int], choices: Choices, notes: Notes) -> int | None:
    """Return the column that tells one machine's log from another's, if there is one."""
    remembered = choices.remembered(table, "group")
    if not choices.as_logs or remembered is not None:
        return remembered
    if "group" in facts:
        return facts["group"]
    columns = [at for at in range(len(table.header)) if at not in facts.values()]
    clock_at, counts = find_clocks(table, columns, np.zeros(len(table), int))
    if clock_at is None:
        clock_at = counts[0] if counts else restarting_count(table, columns)
    found = None if clock_at is None else column_of_logs(table, columns, clock_at)
    if found is not None:
        notes.add("Logs are told apart by the column", _name(table, found))
    return found


def _in_order(
    table: Table,
    clock_at: int | None,
    case_at: int | None,
    names: list[str],
    case_of: Array,
    choices: Choices,
    notes: Notes,
) -> tuple[Array, Array | None]:
    """Return the rows by case and then by time, and their times."""
    if clock_at is None:
        if not choices.as_logs:
            _check_cases_are_together(table, names, case_of)
        return np.argsort(case_of, kind="stable"), None
    if table.keys[clock_at : clock_at + 1] != ["time"]:
        notes.add("The time is from the column", _name(table, clock_at))
    if choices.as_logs:
        return order_of_logs(table, clock_at, case_of, notes)
    if case_at is None:
        return order_of_one_case(table, clock_at, notes)
    return order_of_cases(table, clock_at, names, case_of)


def _labels_of_rows(table: Table, at: int, choices: Choices, notes: Notes) -> Array:
    """Where a row has none, it has NaN or "" for a label."""
    note_fact_columns(table, {"label": at}, notes)
    if choices.regression:
        return table.numbers(at)
    values, value_of = _settled_categories(table, at, "label", notes)
    return np.array(values, object)[value_of]


def _check_cases_are_together(table: Table, names: list[str], case_of: Array) -> None:
    goes_back = np.diff(case_of) < 0
    if goes_back.any():
        row = goes_back.argmax() + 1
        cause = f"case {names[case_of[row]]} comes again, and no time column gives the order"
        raise table.error(row, f"{cause}; give each case a name of its own, or add one")


def _check_last_row(table: Table) -> None:
    *before, last = table.grid.texts(table.kept[-2:])
    for cell in last:
        if as_key(cell) in _SUMMARY_WORDS and not (before and cell in before[0]):
            raise table.error(-1, f"the row {cell!r} is not a step of the series; delete it")


def _name(table: Table, at: int) -> str:
    return table.header[at] if table.header and table.header[at] else f"column {at + 1}"


def _case_column(table: Table) -> int | None:
    at = table.find(CASE_KEYS)
    if at is None or table.keys[at] != "id":
        return at
    # This may also number the rows, or be a motor's direct current.
    ids, _ = table.categories(at)
    is_measured = table.has_cell(at, r"-?\d*[.,]\d*[1-9]\d*")
    return None if is_measured or len(ids) == len(table) or not is_long_header(table.keys) else at


def _cases(table: Table, at: int | None, notes: Notes) -> tuple[list[str], Array]:
    """Return the cases' names, in order of appearance, and each row's case."""
    if at is None:
        return [os.fspath(table.path)], np.zeros(len(table), int)
    return _settled_categories(table, at, "case", notes)


def _settled_categories(table: Table, at: int, fact: str, notes: Notes) -> tuple[list[str], Array]:
    cells, which = table.categories(at)
    given = [index for index, cell in enumerate(cells) if cell or fact == "case"]

    def where(index: int) -> str:
        return table.where((which == given[index]).argmax())

    for index, name in zip(given, settle(fact, [cells[i] for i in given], where, notes)):
        cells[index] = name
    position: dict[str, int] = {}
    merged = np.array([position.setdefault(cell, len(position)) for cell in cells])
    return list(position), merged[which]


def _facts(
    table: Table,
    columns: dict[str, int],
    names: list[str],
    case_of: Array,
    is_long: bool,
    choices: Choices,
    notes: Notes,
) -> dict[str, list[str]]:
    """Return each case's facts, which may be on all of its rows or only on some."""
    facts = {}
    for fact, at in columns.items():
        if fact == "label" and choices.regression:
            numbers, value_of = np.unique(table.numbers(at), return_inverse=True)
            values = ["" if np.isnan(each) else repr(each) for each in numbers.tolist()]
        else:
            values, value_of = _settled_categories(table, at, fact, notes)
        if not is_long and len(set(values) - {""}) > 1:
            notes.leave_out(_CHANGING + (_CUT if fact == "label" else ""), table.header[at])
            continue
        rows = np.flatnonzero(np.array(values)[value_of] != "")
        given, first = np.unique(case_of[rows], return_index=True)
        chosen = np.full(len(names), len(values))
        chosen[given] = value_of[rows[first]]
        disagrees = value_of[rows] != chosen[case_of[rows]]
        if disagrees.any():
            row = rows[disagrees.argmax()]
            both = f"{values[chosen[case_of[row]]]!r} and {values[value_of[row]]!r}"
            way_out = "; --window cuts a log whose label changes" if fact == "label" else ""
            raise table.error(
                row, f"case {names[case_of[row]]} has as its {fact} both {both}{way_out}"
            )
        if fact != "group" and len(given) < len(names):
            case = chosen.argmax()
            raise table.error((case_of == case).argmax(), f"case {names[case]} has no {fact}")
        facts[fact] = np.array([*values, ""])[chosen].tolist()
    note_fact_columns(table, {fact: columns[fact] for fact in facts}, notes)
    return facts


def _channel_columns(
    table: Table,
    columns: list[int],
    clock_at: int | None,
    clocks: list[int],
    case_of: Array,
    choices: Choices,
    notes: Notes,
) -> list[int]:
    """Return which of `columns` are channels, and note why each of the others is not."""
    wanted = wanted_names(choices)
    if wanted is not None and table.header:
        headings = distinct(table.header)
        channels = match_channels(wanted, headings, table.path)
        known = set(choices.model.names or ()) if choices.model else set()
        others = [at for at in columns if at not in (*channels, clock_at)]
        unknown = [at for at in others if not table.is_empty(at) and headings[at] not in known]
        for at in unknown if choices.model else ():
            if table.header[at] in wanted:
                raise InputError(
                    f"{table.path} has more than one column {table.header[at]!r}, which the model "
                    "reads; rename or delete the wrong one"
                )
        notes.leave_out(NOT_CHOSEN, *(headings[at] or _name(table, at) for at in unknown))
        return channels
    channels = []
    for at in columns:
        reason = COUNTS if at in clocks else _why_no_channel(table, at, case_of)
        is_margin = not any(table.header[at : at + 1]) and table.is_empty(at)
        if reason is None:
            channels.append(at)
        elif at != clock_at and not is_margin:
            notes.leave_out(reason, _name(table, at))
    if not channels:
        raise InputError(f"{table.path} has no columns of plain numbers; {table.listing()}")
    return channels


def _why_no_channel(table: Table, at: int, case_of: Array) -> str | None:
    if table.is_empty(at):
        return "as empty columns"
    if table.header and (not table.header[at] or is_index(table.header[at])):
        return COUNTS if table.header[at] or at == 0 else "as columns with no heading"
    if table.header and table.keys[at] in (FACT_KEYS | set(CASE_KEYS)) - {"id"}:
        return "as further labels or names of cases"
    if is_number(table.cells(at)[0].as_py()) or table.has_cell(at, f"−?{NUMBER}"):
        return None
    cells, which = table.categories(at)
    if all(map(is_missing, cells)):
        return None  # a sensor that failed, which is reported as a gap
    if not table.has_cell(at, _NUMERAL):
        return "as columns of text"
    n_pairs = len(np.unique(case_of * len(cells) + which))
    return CONSTANT if n_pairs == case_of.max() + 1 < len(table) else None


def _empty_rows(table: Table, text: str, first_line: int) -> Array:
    """Return before which rows lies one with no values: with no clock to say otherwise, a gap."""
    rows = np.setdiff1d(np.arange(table.kept[0], table.kept[-1]), table.kept, assume_unique=True)
    is_double_spaced = (np.diff([*table.kept, len(table.grid.lines)]) > 1).all()
    if is_double_spaced or not len(rows):
        return rows[:0]
    lines = text.split("\n")
    empty_row = re.compile(rf'[ "]*{re.escape(table.delimiter)}\W*')
    if table.grid.width == 1:  # only here is a blank line how a missing value looks
        empty_row = re.compile('("")?')
    is_gap = [
        bool(empty_row.fullmatch(lines[line - first_line])) for line in table.grid.lines[rows]
    ]
    return np.searchsorted(table.kept, rows[is_gap])
