"""The one parser of delimited text. Arrow splits it, and ragged rows are padded."""

import os
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.io.text import as_typed

_LONGEST_ROW_BYTES = 2**26
_TAIL_CHARACTERS = 2**22  # enough to hold the last line, without copying a large text
_WIDE_SPACES = "\u00a0\u2009\u202f\u3000"
_MOST_PADDING = 2**26  # cells, past those that the text holds


@dataclass(frozen=True, eq=False)
class Cells:
    """Every row of a text, empty ones too. `cells` is one Arrow array, column after column."""

    cells: Any
    width: int
    lines: Array  # the line of the file on which each row starts

    @cached_property
    def is_filled(self) -> Array:
        """Which cells hold anything, as `(columns, rows)`."""
        return np.from_dlpack(pc.binary_length(self.cells)).reshape(self.width, -1) > 0

    def column(self, at: int, rows: Array) -> Any:
        """Return a column's cells in ascending `rows`, as an Arrow array."""
        cells = self.cells.slice(at * len(self.lines), len(self.lines))
        if len(rows) and rows[-1] - rows[0] + 1 == len(rows):
            return cells.slice(int(rows[0]), len(rows))
        return _take(cells, rows)

    def cells_of(self, rows: Array, first_column: int = 0) -> Any:
        """Return the cells of these rows, row after row, as an Arrow array."""
        columns = np.arange(first_column, self.width) * len(self.lines)
        return _take(self.cells, (rows[:, None] + columns).ravel())

    def texts(self, rows: Array) -> list[list[str]]:
        """Return these rows, without the empty cells at their ends."""
        cells = as_texts(self.cells_of(rows))
        found = [cells[at : at + self.width] for at in range(0, len(cells), self.width)]
        for row in found:
            while row and not row[-1]:
                row.pop()
        return found


def as_texts(cells: Any) -> list[str]:
    return list(map(as_typed, cells.to_pylist()))


def _take(cells: Any, indices: Array) -> Any:
    # Built from a buffer, because `pyarrow.array` imports pandas, which takes longer than the job.
    buffer = pa.py_buffer(np.ascontiguousarray(indices, np.int64))
    return cells.take(pa.Array.from_buffers(pa.int64(), len(indices), [None, buffer]))


def split(
    path: str | os.PathLike, text: str, delimiter: str, *, quoting: bool = True, first_line: int = 1
) -> Cells:
    """Split text into trimmed cells. A space as `delimiter` stands for any run of blanks.

    Without `quoting`, a quotation mark is an ordinary character, unless a pair encloses a cell.
    """
    text = text if text.endswith("\n") else text + "\n"
    if delimiter == " ":
        text = re.sub(r"(?m)^ | $", "", re.sub(r"[ \t]+", " ", text))
    has_quotes = '"' in text
    if has_quotes and quoting and delimiter != " " and ' "' in text:
        text = _quoted_cell(delimiter).sub(r'"\1\2', text)
    try:
        cells, width = _split_ragged(text, delimiter, quoting and has_quotes)
    except pa.ArrowInvalid as error:
        _check_quotes(path, text, delimiter, first_line)
        raise InputError(f"cannot read {path} as a table: {error}") from None
    lines = first_line + np.arange(len(cells) // width)
    if has_quotes and len(lines) < text.count("\n"):
        _check_quotes(path, text, delimiter, first_line)
        breaks = np.from_dlpack(pc.count_substring(cells, "\n")).reshape(width, -1).sum(axis=0)
        lines += np.cumsum(breaks) - breaks
    # Trimming takes longer than splitting, and most large tables need none.
    if any(space in text for space in _WIDE_SPACES):
        cells = pc.utf8_trim_whitespace(cells)
    elif has_quotes or any(space in text for space in " \t" if space != delimiter):
        cells = pc.ascii_trim_whitespace(cells)
    if has_quotes and not quoting:
        cells = pc.replace_substring_regex(cells, r'^"([^"]*)"$', r"\1")
    return Cells(cells, width, lines)


def _split_ragged(text: str, delimiter: str, quoting: bool) -> tuple[Any, int]:
    """Return all cells, column after column, and the width of the widest row."""
    last_line = text[-_TAIL_CHARACTERS:].rstrip("\n").rpartition("\n")[2]
    usual_width = re.sub(r'"[^"]*"' if quoting else "^$", "", last_line).count(delimiter) + 1
    odd_rows: list[Any] = []

    def set_aside(row: Any) -> str:
        odd_rows.append(row)
        return "skip"

    even = _split_even(text, delimiter, quoting, usual_width, set_aside)
    if not odd_rows:
        return even, usual_width

    n_even = len(even) // usual_width
    n_rows = n_even + len(odd_rows)
    width = max(usual_width, *(row.actual_columns for row in odd_rows))
    if width * n_rows > len(text) + _MOST_PADDING:
        raise pa.ArrowInvalid(f"one row has {width:,} cells, far more than the others")
    padded = "".join(f"{r.text}{delimiter * (width - r.actual_columns)}\n" for r in odd_rows)
    # One more row, of empty cells, pads the even rows.
    odd = _split_even(f"{padded}{delimiter * (width - 1)}\n", delimiter, quoting, width, None)
    if len(odd) != width * (len(odd_rows) + 1):
        raise pa.ArrowInvalid("a quotation mark is never closed")
    is_odd = np.zeros(n_rows, bool)
    is_odd[[row.number - 1 for row in odd_rows]] = True
    sources = np.full((width, n_rows), len(even) + len(odd) - 1)
    sources[:usual_width, ~is_odd] = np.arange(len(even)).reshape(usual_width, -1)
    sources[:, is_odd] = len(even) + np.arange(len(odd)).reshape(width, -1)[:, :-1]
    return _take(pa.concat_arrays([even, odd]), sources.ravel()), width


def _split_even(text: str, delimiter: str, quoting: bool, width: int, on_odd_row: Any) -> Any:
    names = list(map(str, range(width)))
    table = pyarrow.csv.read_csv(
        pa.py_buffer(text.encode()),
        pyarrow.csv.ReadOptions(
            column_names=names, use_threads=False, block_size=_LONGEST_ROW_BYTES
        ),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            quote_char='"' if quoting else False,
            newlines_in_values=quoting,
            ignore_empty_lines=False,
            invalid_row_handler=on_odd_row,
        ),
        pyarrow.csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
        ),
    )
    chunks = [chunk for column in table.columns for chunk in column.chunks]
    return pa.concat_arrays(chunks) if chunks else pa.nulls(0, pa.large_string())


def _quoted_cell(delimiter: str) -> re.Pattern:
    """Match a cell that opens with a quotation mark: what it holds, and its closing mark."""
    return re.compile(rf'(?<![^{re.escape(delimiter)}\n]) *+"((?:[^"]++|"")*+)("?)')


def _check_quotes(path: str | os.PathLike, text: str, delimiter: str, first_line: int) -> None:
    """Refuse a stray quotation mark that would swallow the rows after it."""
    cell_end = re.compile(rf" *[{re.escape(delimiter)}\n]")
    for cell in _quoted_cell(delimiter).finditer(text):
        content, closing = cell.groups()
        is_closed = closing and cell_end.match(text, cell.end())
        is_ditto = content[:1] in (delimiter, "\n") and delimiter in content
        if "\n" in content and (is_ditto or not is_closed):
            line = first_line + text.count("\n", 0, cell.start())
            raise InputError(f"{path}, line {line}: a quotation mark is never closed")
