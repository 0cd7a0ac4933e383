"""Series in delimited text: a long table, a UCR table, or one case to a file."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.io.columns import Columns
from fourierscat.io.files import suffix_of
from fourierscat.io.text import (
    LABEL_NAMES,
    Table,
    as_key,
    find_row,
    is_missing,
    is_number,
    read_table,
    read_text,
)
from fourierscat.signals import Array

_CASE_NAMES = ("case", "caseid", "series", "seriesid", "instance", "id")
_TIME_NAMES = ("time", "timestamp", "times", "timems", "step", "timestep", "t")


@dataclass(frozen=True, eq=False)
class Series:
    """Cases with what their file says of them. `cases` is one array if their shapes agree."""

    cases: Any
    labels: Array | None
    names: list[str]
    channel_names: list[str] | None = None


def numbered(n_cases: int) -> list[str]:
    return [str(index) for index in range(n_cases)]


def read_delimited(path: str | os.PathLike) -> Series:
    text = read_text(path)
    table = read_table(path, [_CASE_NAMES, _TIME_NAMES], text)
    if table is not None:
        return _read_long(table)
    if suffix_of(path) == ".tsv":
        return _read_ucr(path, text)
    case, channel_names = read_case(path, text)
    return Series([case], None, [os.fspath(path)], channel_names)


def _read_ucr(path: str | os.PathLike, text: str) -> Series:
    """Read the UCR archive's layout: a label, and then one channel's values."""
    table = _below_the_titles(path, text, first_value=1)
    rows = list(table.rows())
    for line, cells in rows:
        if not cells[0]:
            raise table.error(line, "the label is missing")
    cases = [table.numbers(line, cells[1:])[np.newaxis] for line, cells in rows]
    return Series(cases, np.array([cells[0] for _, cells in rows]), numbered(len(cases)))


def _below_the_titles(path: str | os.PathLike, text: str, first_value: int) -> Table:
    """Find a table of numbers, whose header is optional. Only titles and a header are skipped."""

    def is_data(cells: list[str]) -> bool:
        values = [cell.replace("−", "-") for cell in cells[first_value:] if not is_missing(cell)]
        n_numbers = sum(map(is_number, values))
        is_dated = re.match(r"\d+[-/:]\d", cells[0]) is not None
        return as_key(cells[0]) not in _TIME_NAMES + LABEL_NAMES and 2 * (
            n_numbers + is_dated
        ) > len(values)

    # Beside a semicolon or a tab, a comma is a decimal one.
    other = next(
        (mark for mark in ";\t" if re.search(rf'\d[ "]*{mark}[ "]*[-+\d]', text[:8192])), None
    )
    found = find_row(path, text, is_data, other or ",|")
    if found is None:
        raise InputError(f"{path} has neither case and time columns, nor rows of plain numbers")
    delimiter, line, first = found
    *above, body = text.split("\n", line - 1)
    headings = list(Table(path, delimiter, [], "\n".join(above), 1).rows())
    # pandas heads unnamed columns 0, 1, 2.
    counting = [str(index) for index in range(len(first) - (first[0] == ""))]
    if len(counting) > 1 and first[-len(counting) :] == counting and "." in body[:8192]:
        return Table(path, delimiter, first, body.partition("\n")[2], line + 1)
    while headings and headings[-1][0] == line - 1 and len(headings[-1][1]) >= len(first):
        cells = headings[-1][1]
        if as_key(cells[0]) in _TIME_NAMES + LABEL_NAMES or not any(map(is_number, cells)):
            break
        line, body = headings.pop()[0], f"{above[line - 2]}\n{body}"  # a row with a bad value
    header = next((cells for _, cells in headings[::-1] if as_key("".join(cells))), [])
    if len(header) == 1 and len(first) == 2 and delimiter == "," and "." not in body:
        raise InputError(
            f"{path}, line {line}: under one heading, {','.join(first)!r} may be one number or "
            "two; use a decimal point, or name both columns"
        )
    return Table(path, delimiter, header if len(header) >= len(first) else [], body, line)


def read_case(path: str | os.PathLike, text: str) -> tuple[Array, list[str] | None]:
    """Read one case: a row per step and a column per channel, under an optional header."""
    table = _below_the_titles(path, text, first_value=0)
    columns = Columns(table)
    if table.header:
        keys = [as_key(heading) for heading in table.header]
        kept = [at for at, key in enumerate(keys) if key and key not in _TIME_NAMES + LABEL_NAMES]
    else:
        kept = [at for at in range(columns.width) if not columns.is_empty(at)]
    if not kept:
        raise InputError(f"{path} has no channel columns")
    values = np.array([columns.numbers(at) for at in kept])
    return values, [table.header[at] for at in kept] if table.header else None


def _read_long(table: Table) -> Series:
    case_at, time_at, label_at = map(table.find, (_CASE_NAMES, _TIME_NAMES, LABEL_NAMES))
    assert case_at is not None and time_at is not None
    # A column with no heading is a spreadsheet's margin, or the index that pandas writes.
    channels = [
        at
        for at, name in enumerate(table.header)
        if name and at not in (case_at, time_at, label_at)
    ]
    if not channels:
        raise InputError(f"{table.path} has no channel columns beside case, time and label")
    columns = Columns(table)
    names, case_of = columns.categories(case_at)
    if "" in names:
        raise columns.error((case_of == names.index("")).argmax(), "the case is missing")
    times = _times(columns, time_at)
    order = np.lexsort([times, case_of])
    is_same_case = np.diff(case_of[order]) == 0
    for row in order[1:][is_same_case & (np.diff(times[order]) == 0)][:1]:
        raise columns.error(
            row, f"case {names[case_of[row]]} has time {columns.text(time_at)[row]} twice"
        )
    values = np.array([columns.numbers(at)[order] for at in channels])
    cases = np.split(values, np.flatnonzero(~is_same_case) + 1, axis=1)
    labels = None if label_at is None else _labels(columns, label_at, names, case_of)
    return Series(cases, labels, names, [table.header[at] for at in channels])


def _times(columns: Columns, at: int) -> Array:
    try:
        times = columns.numbers(at)
    except InputError:
        if is_number(columns.text(at)[0]):
            raise
        cells, which = columns.categories(at)
        distinct = np.empty(len(cells))
        for index, cell in enumerate(cells):
            try:
                moment = datetime.fromisoformat(cell)
            except ValueError:
                cause = f"the time {cell!r} is neither a number nor like 2026-01-31 23:59:59"
                raise columns.error((which == index).argmax(), cause) from None
            distinct[index] = (moment.replace(tzinfo=moment.tzinfo or UTC)).timestamp()
        times = distinct[which]
    if not np.isfinite(times).all():
        raise columns.error(np.isfinite(times).argmin(), "the time is missing")
    return times


def _labels(columns: Columns, at: int, names: list[str], case_of: Array) -> Array | None:
    """Return each case's label, which may be on all of its rows or only on some."""
    labels, label_of = columns.categories(at)
    rows = np.flatnonzero(np.array(labels)[label_of] != "")
    if not len(rows):
        return None
    labelled, first = np.unique(case_of[rows], return_index=True)
    for case in np.setdiff1d(case_of, labelled)[:1]:
        raise columns.error((case_of == case).argmax(), f"case {names[case]} has no label")
    chosen = label_of[rows[first]]
    for row in rows[label_of[rows] != chosen[case_of[rows]]][:1]:
        both = f"{labels[chosen[case_of[row]]]!r} and {labels[label_of[row]]!r}"
        raise columns.error(row, f"case {names[case_of[row]]} is labelled both {both}")
    return np.array(labels)[chosen]
