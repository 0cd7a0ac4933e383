"""Delimited text as people and spreadsheets save it. Every table reader starts here."""

import csv
import io
import os
import re
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from fourierscat.errors import InputError
from fourierscat.signals import Array

LABEL_NAMES = ("label", "class", "species", "target")
_DELIMITERS = ",;\t|"
_LINES_TO_SEARCH = 50
_MISSING = frozenset(["", "?", "na", "n/a", "nan", "null", "#n/a"])
_FORMULA_START = re.compile(r"'*\s*[=+\-@]|'*[\t\r]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.IGNORECASE)


def read_text(path: str | os.PathLike) -> str:
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f'{path}, line {line}: not UTF-8 text; save it as "CSV UTF-8"') from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def as_key(heading: str) -> str:
    """Fold a heading, so that `File Name`, `file_name` and `FILENAME` are one."""
    return re.sub(r"[\W_]+", "", heading.casefold())


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def is_missing(cell: str) -> bool:
    return cell.casefold() in _MISSING


def as_inert_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run. `read_table` takes it off."""
    return "'" + text if _FORMULA_START.match(text) and not is_number(text) else text


def as_typed(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell[:1] == "'" and _FORMULA_START.match(cell, 1) else cell


@dataclass(frozen=True, eq=False)
class Table:
    """A table whose rows start at line `first_line` of `body`'s file. `header` may be empty."""

    path: str | os.PathLike
    delimiter: str
    header: list[str]
    body: str
    first_line: int

    def error(self, line: int, cause: str) -> InputError:
        return InputError(f"{self.path}, line {line}: {cause}")

    def find(self, names: Collection[str]) -> int | None:
        """Return the column under the first of `names` that heads one."""
        keys = list(map(as_key, self.header))
        for name in names:
            if keys.count(name) > 1:
                raise InputError(
                    f"{self.path} has two columns named {self.header[keys.index(name)]!r}"
                )
            if name in keys:
                return keys.index(name)
        return None

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Yield each row that holds anything, with its line number, as wide as the header."""
        width = len(self.header)
        for line, cells in _split(self.body, self.delimiter, self.path, self.first_line):
            if cells == self.header[: len(cells)] and len(cells) > 1:  # two files joined
                continue
            if width and len(cells) > width:
                raise self.error(
                    line,
                    f"{len(cells)} values under {width} headings; "
                    f"a value that holds {self.delimiter!r} needs quotes",
                )
            yield line, cells + [""] * (width - len(cells))

    def parse(self, cell: str) -> float:
        """Read a number, with a decimal point or comma. A missing one is NaN."""
        if is_missing(cell):
            return float("nan")
        plain = cell.replace("−", "-")
        if not is_number(plain):
            raise ValueError(f"{cell!r} is not a plain number")
        if self.delimiter == "," and re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", plain):
            raise ValueError(f"the comma in {cell!r} may mark thousands or decimals; remove it")
        return float(plain.replace(",", "."))

    def number(self, line: int, cell: str) -> float:
        try:
            return self.parse(cell)
        except ValueError as cause:
            raise self.error(line, str(cause)) from None

    def numbers(self, line: int, cells: list[str]) -> Array:
        try:
            return np.array(cells, float)
        except ValueError:
            return np.array([self.number(line, cell.strip()) for cell in cells])


def _split(
    text: str, delimiter: str, path: str | os.PathLike, first_line: int = 1, strict: bool = True
) -> Iterator[tuple[int, list[str]]]:
    """Yield the cells of each row that holds any, without the empty ones at its end."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    line = first_line
    try:
        for row in reader:
            cells = list(map(as_typed, row))
            while cells and not cells[-1]:
                cells.pop()
            if strict and reader.line_num + first_line > line + 1 and _is_unclosed(text, cells):
                raise csv.Error("a quotation mark is never closed")
            if cells:
                yield line, cells
            line = first_line + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}") from None


def _is_unclosed(text: str, cells: list[str]) -> bool:
    return bool(cells) and "\n" in cells[-1] and text.rstrip().endswith(cells[-1][-20:])


def find_row(
    path: str | os.PathLike,
    text: str,
    accept: Callable[[list[str]], bool],
    delimiters: str = _DELIMITERS,
) -> tuple[str, int, list[str]] | None:
    """Return the delimiter, line number and cells of the first row that `accept` takes."""
    head = "\n".join(text[: 2**22].split("\n", _LINES_TO_SEARCH)[:_LINES_TO_SEARCH])
    found = []
    for delimiter in delimiters:
        rows = _split(head, delimiter, path, strict=False)
        try:
            line, cells = next(row for row in rows if accept(row[1]))
        except (StopIteration, InputError):
            continue
        found.append((line, -len(cells), delimiter, cells))
    if not found:
        return None
    line, _, delimiter, cells = min(found, key=lambda row: row[:2])
    return delimiter, line, cells


def read_table(
    path: str | os.PathLike, required: Collection[Collection[str]], text: str | None = None
) -> Table | None:
    """Read a table whose header has one name from each of `required`, skipping any title above."""
    text = read_text(path) if text is None else text

    def is_header(cells: list[str]) -> bool:
        keys = set(map(as_key, cells))
        return all(keys.intersection(names) for names in required)

    found = find_row(path, text, is_header)
    if found is None:
        return None
    delimiter, line, header = found
    return Table(path, delimiter, header, "".join(text.split("\n", line)[line:]), line + 1)
