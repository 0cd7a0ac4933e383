"""Cells to numbers, with a decimal point or a decimal comma, and never a guess between them."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from fourierscat.core.samples import Array
from fourierscat.io.text import MISSING, NUMBER

_MARKS = {",": "comma", ".": "point"}
_FIRST_LOOK = 256  # cells, which nearly always settle a question without reading the rest


class BadNumber(ValueError):
    """The cell at `index` is not a number, or could be either of two."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(cause)
        self.index = index


def first_match(cells: Any, pattern: str) -> int | None:
    """Return the index of the first cell that the pattern matches whole."""
    for looked_at in cells.slice(0, _FIRST_LOOK), cells:
        found = pc.indices_nonzero(pc.match_substring_regex(looked_at, f"^(?:{pattern})$"))
        if len(found):
            return found[0].as_py()
        if len(cells) <= _FIRST_LOOK:
            break
    return None


def shows_decimal_mark(cells: Any, mark: str) -> bool:
    """Whether any cell has this mark where it cannot separate thousands, as in `0,5` or `12,25`."""
    mark = re.escape(mark)
    forms = rf"(0?|\d{{4,}}){mark}\d+|\d+{mark}(\d\d?|\d{{4,}}|\d*[eE][+-]?\d+)"
    return first_match(cells, f"[-+−]?({forms})") is not None


def to_numbers(cells: Any, delimiter: str, is_decimal_mark: Callable[[str], bool]) -> Array:
    """Convert an Arrow array of trimmed cells. A missing value is NaN.

    `is_decimal_mark` says whether the rest of their table shows a mark to be a decimal one.
    """
    try:
        numbers = cells.cast(pa.float64())
        marks = "" if delimiter == "," else "."
    except pa.ArrowInvalid:
        numbers = _convert_typed(cells)
        marks = ",."
    for mark in marks:
        _check_thousands(cells, mark, delimiter, is_decimal_mark)
    return np.from_dlpack(numbers)


def _convert_typed(cells: Any) -> Any:
    missing = "|".join(map(re.escape, MISSING))
    plain = pc.replace_substring_regex(cells, f"(?i)^({missing})$", "nan")
    plain = pc.replace_substring(plain, "−", "-")
    is_valid = pc.match_substring_regex(plain, f"(?i)^({NUMBER}|[+-]?(nan|inf|infinity))$")
    invalid = pc.indices_nonzero(pc.invert(is_valid))
    if len(invalid):
        index = invalid[0].as_py()
        raise BadNumber(index, f"{cells[index].as_py()!r} is not a plain number")
    with_comma = first_match(cells, ".*,.*")
    with_point = None if with_comma is None else first_match(cells, r".*\..*")
    if with_comma is not None and with_point is not None:
        raise BadNumber(
            with_comma,
            f"{cells[with_comma].as_py()!r} has a comma and {cells[with_point].as_py()!r} a point; "
            "write numbers one way, with no thousands separators",
        )
    return pc.replace_substring(plain, ",", ".").cast(pa.float64())


def _check_thousands(
    cells: Any, mark: str, delimiter: str, is_decimal_mark: Callable[[str], bool]
) -> None:
    """Refuse `1,012` or `1.012` where it may as well be a thousand and twelve."""
    index = first_match(cells, f".*{re.escape(mark)}.*")
    if index is None or shows_decimal_mark(cells, mark) or is_decimal_mark(mark):
        return
    if first_match(cells, rf"[-+−]?[1-9]\d{{0,2}}{re.escape(mark)}\d{{3}}") is None:
        return
    # Decimal commas are the reason for semicolons, so there either mark may be the usual one.
    is_usual = mark == "." or delimiter == ";"
    has_hundreds = delimiter == ";" and first_match(cells, r"-?[1-9]\d\d") is not None
    if not is_usual or has_hundreds or is_decimal_mark("." if mark == "," else ","):
        raise BadNumber(
            index,
            f"the {_MARKS[mark]} in {cells[index].as_py()!r} may mark thousands or decimals; "
            "write numbers with no thousands separators and with decimal points",
        )
