"""A table in delimited text: its header, its rows, and its columns as text or as numbers."""

import os
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import pyarrow.compute as pc

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.io.delimited import Cells, as_texts, split
from fourierscat.io.numbers import BadNumber, first_match, shows_decimal_mark, to_numbers
from fourierscat.io.text import as_key, read_text

DELIMITERS = ";\t|,"
#: How far down a header may lie, under titles and an instrument's settings.
LINES_TO_SEARCH = 200
_HEAD_CHARACTERS = 2**22  # enough to hold those lines, without copying a large text
_NUMERALS = dict.fromkeys(map(ord, f"0123456789+-./:eETZ {DELIMITERS}"))


@dataclass(frozen=True, eq=False)
class Table:
    """The rows `kept` of a grid, under a `header` that may be empty."""

    path: str | os.PathLike
    delimiter: str
    header: list[str]
    grid: Cells
    kept: Array
    _is_decimal: dict[str, bool] = field(default_factory=dict)

    @classmethod
    def of(
        cls, path: str | os.PathLike, delimiter: str, header: list[str], grid: Cells, first_row: int
    ) -> "Table":
        """Keep the rows from `first_row` that hold anything, and that are not the header again."""
        rows = first_row + np.flatnonzero(grid.is_filled[:, first_row:].any(axis=0))
        table = cls(path, delimiter, header, grid, rows)
        if not header:
            return table
        is_too_wide = grid.is_filled[len(header) :, rows].any(axis=0)
        if is_too_wide.any():
            row = is_too_wide.argmax()
            n_values = len(grid.texts(rows[row : row + 1])[0])
            raise table.error(
                row,
                f"{n_values} values under {len(header)} headings; give each column a heading, "
                f"and put quotes around a value that holds {delimiter!r}",
            )
        return table._without_repeated_headers() if len(header) > 1 else table

    def _without_repeated_headers(self) -> "Table":
        """Files that were joined end to end keep their headers."""
        at = next(at for at, heading in enumerate(self.header) if heading)
        suspects = self._rows_starting(at, self.header[at])
        texts = self.grid.texts(self.kept[suspects]) if len(suspects) else []
        repeats = [row for row, cells in zip(suspects, texts) if cells == self.header]
        return replace(self, kept=np.delete(self.kept, repeats)) if repeats else self

    def __len__(self) -> int:
        return len(self.kept)

    def where(self, row: Any) -> str:
        return f"{self.path}, line {self.grid.lines[self.kept[row]]}"

    def error(self, row: Any, cause: str) -> InputError:
        return InputError(f"{self.where(row)}: {cause}")

    @cached_property
    def keys(self) -> list[str]:
        return list(map(as_key, self.header))

    def find(self, keys: Collection[str]) -> int | None:
        """Return the column under the first of `keys` that heads one."""
        for key in keys:
            if self.keys.count(key) > 1:
                heading = self.header[self.keys.index(key)]
                raise InputError(f"{self.path} has two columns named {heading!r}")
            if key in self.keys:
                return self.keys.index(key)
        return None

    def named(self, name: str, option: str) -> int:
        """Return the column that a user named with this option."""
        at = self.header.index(name) if name in self.header else self.find([as_key(name)])
        if at is None:
            raise InputError(f"{self.path} has no column {name!r} for {option}; {self.listing()}")
        return at

    def listing(self) -> str:
        headings = ", ".join(filter(None, self.header))
        return f"its columns are {headings}" if headings else "its columns have no headings"

    def cells(self, at: int) -> Any:
        return self.grid.column(at, self.kept)

    def text(self, at: int) -> list[str]:
        return as_texts(self.cells(at))

    def is_empty(self, at: int) -> bool:
        return not self._has_values[at]

    def filled_keys(self) -> list[str]:
        return [key for key, has_values in zip(self.keys, self._has_values) if has_values]

    @cached_property
    def _has_values(self) -> Any:
        return self.grid.is_filled.take(self.kept, axis=1).any(axis=1).tolist()

    def has_cell(self, at: int, pattern: str) -> bool:
        return first_match(self.cells(at), pattern) is not None

    def _rows_starting(self, at: int, text: str) -> Array:
        matches = pc.starts_with(self.cells(at), text)
        return np.from_dlpack(pc.indices_nonzero(matches)).astype(int)

    def categories(self, at: int) -> tuple[list[str], Array]:
        """Return a column's distinct cells, in order of appearance, and each row's index there."""
        encoded = self.cells(at).dictionary_encode()
        return as_texts(encoded.dictionary), np.from_dlpack(encoded.indices)

    def numbers(self, at: int) -> Array:
        """Return a column's numbers, with NaN for those that are missing."""
        try:
            return to_numbers(self.cells(at), self.delimiter, self._is_decimal_mark)
        except BadNumber as bad:
            column = f" (column {self.header[at]})" if self.header else ""
            raise self.error(bad.index, f"{bad}{column}") from None

    def matrix(self, first_column: int) -> Array:
        """Return the numbers of all columns from this one on, as `(rows, columns)`."""
        width = self.grid.width - first_column
        cells = self.grid.cells_of(self.kept, first_column)
        try:
            numbers = to_numbers(cells, self.delimiter, self._is_decimal_mark)
        except BadNumber as bad:
            raise self.error(bad.index // width, str(bad)) from None
        return numbers.reshape(-1, width).copy()  # Arrow's own memory is read-only

    def _is_decimal_mark(self, mark: str) -> bool:
        if mark not in self._is_decimal:
            self._is_decimal[mark] = shows_decimal_mark(self.grid.cells, mark)
        return self._is_decimal[mark]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row's number among those kept, and its cells, as many as the header's."""
        for row, cells in enumerate(self.grid.texts(self.kept)):
            yield row, cells + [""] * (len(self.header) - len(cells))


@dataclass(frozen=True)
class Header:
    delimiter: str
    line: int
    cells: list[str]


def first_lines(text: str) -> list[str]:
    return text[:_HEAD_CHARACTERS].split("\n", LINES_TO_SEARCH)[:LINES_TO_SEARCH]


def glance(line: str, delimiter: str) -> list[str]:
    """Cut a line roughly, which is enough to choose a delimiter or to know a header."""
    return [cell.strip().strip('"') for cell in line.split(None if delimiter == " " else delimiter)]


def find_header(text: str, accept: Callable[[Collection[str]], bool]) -> Header | None:
    """Return the first row whose headings, folded by `as_key`, `accept` takes."""
    lines = first_lines(text)
    # Rows of numbers, which are most rows, are passed over without being cut up.
    bare = "\n".join(lines).translate(_NUMERALS).split("\n")
    for number, line in compress(enumerate(lines, 1), bare):
        delimiters = sorted((mark for mark in DELIMITERS if mark in line), key=line.count)
        for delimiter in reversed(delimiters):
            cells = glance(line, delimiter)
            if accept(set(map(as_key, cells))):
                return Header(delimiter, number, cells)
    return None


def table_under(path: str | os.PathLike, text: str, header: Header, quoting: bool = True) -> Table:
    body = text.split("\n", header.line - 1)[-1]
    grid = split(path, body, header.delimiter, quoting=quoting, first_line=header.line)
    return Table.of(path, header.delimiter, grid.texts(np.zeros(1, int))[0], grid, 1)


def read_table(path: str | os.PathLike, required: Collection[Collection[str]]) -> Table | None:
    """Read a table whose header has one key from each of `required`, skipping any title above."""
    text = read_text(path)
    header = find_header(text, lambda keys: all(not set(keys).isdisjoint(r) for r in required))
    return None if header is None else table_under(path, text, header)
