"""Finding a table of numbers in a file: its delimiter, its header, and what lies above them."""

import os
import re
from itertools import islice

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.io.delimited import Cells, split
from fourierscat.io.notes import QUOTED_CHARACTERS, Notes
from fourierscat.io.series.clocks import DATED
from fourierscat.io.series.headings import are_units, has_role
from fourierscat.io.table import DELIMITERS, LINES_TO_SEARCH, Table, first_lines, glance
from fourierscat.io.text import as_key, is_missing, is_number

_ROWS_THAT_SHOW_THE_FORM = 7
# A table may be very wide, and the start of its lines shows its form.
_MOST_COLUMNS_SEARCHED = 64
_LINE_START_CHARACTERS = 1024
_TEXT_START_CHARACTERS = 8192
_BATCH_ENDS = [4, 16]  # most tables have values in their first rows, so later ones are rarely read

Body = list[list[str]]


class NotSeries(InputError):
    """The file is of another kind altogether, such as a note or a table of labels."""


def _is_value(cell: str) -> bool:
    return is_number(cell) or re.match(DATED, cell) is not None


def _choose_delimiter(text: str) -> str:
    """Return the delimiter that cuts the most numbers out of some rows well below any title."""
    with_digits = filter(re.compile(r"\d").search, reversed(first_lines(text)))
    lines = [
        line[:_LINE_START_CHARACTERS] for line in islice(with_digits, _ROWS_THAT_SHOW_THE_FORM)
    ]
    present = [mark for mark in DELIMITERS if 2 * sum(mark in line for line in lines) >= len(lines)]

    def count_numbers(delimiter: str) -> int:
        return sum(is_number(cell) for line in lines for cell in glance(line, delimiter))

    # On a tie the comma loses: beside a semicolon or a tab, it is a decimal one.
    has_spaces = any(re.search(r"\S\s+\S", line) for line in lines)
    if set(present) - {","}:
        candidates = present
    elif has_spaces:
        candidates = [",", " "]
    else:
        candidates = [","]
    return max(candidates, key=count_numbers) if len(candidates) > 1 else candidates[0]


def _value_columns(last_rows: Body, first_column: int) -> list[int]:
    """Return the columns in which most of the last rows have a value."""
    last: Body = []
    for row in filter(None, reversed(last_rows)):
        if any(map(_is_value, row[first_column:])):
            last.append(row)
        elif last and not all(map(is_missing, row)):
            break  # the header, above which the settings may hold numbers too
    counts = [
        sum(at < len(row) and _is_value(row[at]) for row in last)
        for at in range(first_column, min(max(map(len, last), default=0), _MOST_COLUMNS_SEARCHED))
    ]
    enough = min(len(last) // 2 + 1, max(counts, default=0))
    return [at for at, count in enumerate(counts, first_column) if count >= enough]


def _first_rows(grid: Cells, first_column: int) -> Body | None:
    """Return the rows down to the first that has values where those further down have theirs."""
    has_values = grid.is_filled[first_column:].any(axis=0)
    filled = np.flatnonzero(has_values)[:LINES_TO_SEARCH]
    columns = _value_columns(grid.texts(filled[-_ROWS_THAT_SHOW_THE_FORM:]), first_column)
    if not columns:
        return None
    rows: Body = []
    for batch in np.split(np.arange(filled[-1] + 1), _BATCH_ENDS):
        for row in grid.texts(batch):
            rows.append(row)
            given = [row[at] for at in columns if at < len(row) and not is_missing(row[at])]
            if given and all(map(_is_value, given)):
                return rows
    return None


def _is_faulty_row(row: list[str], width: int) -> bool:
    """Whether a row just above the values is one of them, with a value missing or mistyped."""
    if not row or has_role(row):
        return False
    has_no_words = not re.search(r"[^\W\d]", "".join(row)) and re.search(r"\d", "".join(row))
    is_wide = len(row) >= width
    return all(map(is_missing, row)) or bool(is_wide and (has_no_words or any(map(_is_value, row))))


def _is_numbered_header(row: list[str], text: str) -> bool:
    """pandas heads unnamed columns 0, 1, 2, perhaps after an index or a label."""
    is_titled = row[0] == "" or has_role(row[:1])
    numbers = row[1:] if is_titled else row
    first = 1 if is_titled and numbers[:1] == ["1"] else 0
    is_count = numbers == list(map(str, range(first, first + len(numbers))))
    return len(numbers) > 1 and is_count and "." in text


def _is_r_header(above: list[str], first: list[str], text: str, delimiter: str) -> bool:
    """R's `write.table` numbers the rows from 1, and gives that column no heading."""
    is_unmistakable = delimiter != "," or text.startswith('"')
    return len(above) + 1 == len(first) > 1 and first[0] == "1" and is_unmistakable


def _check_headerless(table: Table, text: str) -> None:
    """Refuse what only looks like plain rows of numbers."""
    if table.delimiter == "," and "." not in text and re.search(r"\d,0\d", text):
        raise InputError(
            f"{table.path} seems to have decimal commas and commas between its values; "
            "use a decimal point, or semicolons"
        )
    first, *others = table.grid.texts(table.kept[:_ROWS_THAT_SHOW_THE_FORM])
    is_count = len(first) > 1 and all(cell.isdecimal() and len(cell) < 10 for cell in first)
    is_count = is_count and (np.diff(list(map(int, first))) == 1).all()
    if is_count and len(others) > 2 and all("." in cell for row in others for cell in row):
        raise table.error(0, "these numbers may be headings or values; write names, or 1.0 for 1")


def _header_row(above: Body, width: int) -> int | None:
    """Return the last row that is wide enough, and is not the units of the row above it."""
    found = None
    for index in reversed(range(len(above))):
        row = above[index]
        is_heading = bool(as_key("".join(row)))
        if is_heading and len(row) >= width:
            gives_units = found == index + 1 and are_units(above[index + 1])
            if found is None or gives_units or (has_role(row) and not any(map(_is_value, row))):
                found = index
            if has_role(row):
                break
        elif found is not None and not row:
            heads_units = index and has_role(above[index - 1]) and are_units(above[found])
            if not heads_units:
                break
    return found


def table_of_numbers(
    path: str | os.PathLike, text: str, notes: Notes, first_column: int = 0
) -> Table:
    """Read rows that hold numbers from `first_column` on. The header is optional."""
    delimiter = _choose_delimiter(text)
    grid = split(path, text, delimiter)
    rows = _first_rows(grid, min(first_column, grid.width - 1))
    if rows is None:
        raise NotSeries(f"{path} has no rows of plain numbers")
    first = len(rows) - 1
    width = len(rows[first])
    if _is_numbered_header(rows[first], text[:_TEXT_START_CHARACTERS]):
        header_row: int | None = first
        first += 1
    else:
        while first and _is_faulty_row(rows[first - 1], width):
            first -= 1
        header_row = _header_row(rows[:first], width)
    if header_row is None and first and rows[first - 1]:
        if _is_r_header(rows[first - 1], rows[first], text, delimiter):
            header_row = first - 1
            rows[header_row].insert(0, "")
        # Too narrow for the values, but meant as their header: `Table` will say so.
        elif len(rows[first - 1]) > 1 and has_role(rows[first - 1]):
            header_row = first - 1
        elif (len(rows[first - 1]), width, delimiter) == (1, 2, ",") and "." not in text:
            raise InputError(
                f"{path}, line {grid.lines[first]}: under one heading, {','.join(rows[first])!r} "
                "may be one number or two; use a decimal point, or name both columns"
            )
    for index in range(first):
        if index != header_row and as_key("".join(rows[index])):
            notes.leave_out(
                "as titles or units", repr(delimiter.join(rows[index])[:QUOTED_CHARACTERS])
            )
    table = Table.of(path, delimiter, [] if header_row is None else rows[header_row], grid, first)
    if header_row is None and not first_column:
        _check_headerless(table, text)
    return table
