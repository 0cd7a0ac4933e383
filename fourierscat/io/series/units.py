"""The row of units that some loggers write under the headings."""

import re
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.io.series.headings import are_units
from fourierscat.io.table import Table
from fourierscat.io.text import as_key, is_missing

_MOST_ROWS_BETWEEN = 8  # the header and the values


def units_of(table: Table, channels: list[int]) -> dict[str, str]:
    """Return the unit of each of these columns that has one, by its heading."""
    first = table.kept[0]
    rows = table.grid.texts(np.arange(max(first - _MOST_ROWS_BETWEEN, 0), first))
    keys = [[as_key(cell) for cell in row] for row in rows]
    header = next((at for at, own in enumerate(keys) if _is_header(own, table, channels)), None)
    for row in () if header is None else rows[header + 1 :]:
        is_comment = re.match(r"#|//|%\s*\w", "".join(row[:1]))
        if not is_comment and (are_units(row) or len(row) > max(channels)):
            cells = {table.header[at]: row[at] for at in channels if at < len(row)}
            return {name: cell for name, cell in cells.items() if not is_missing(cell)}
    return {}


def _is_header(keys: list[str], table: Table, channels: list[int]) -> bool:
    return bool(table.header) and all(keys[at : at + 1] == [table.keys[at]] for at in channels)


def check_units(units: dict[str, str], where: Any, expected: dict[str, str], whose: Any) -> None:
    by_key = {as_key(name): unit for name, unit in expected.items()}
    for name, unit in units.items():
        other = by_key.get(as_key(name), unit)
        if _plain(unit) != _plain(other):
            raise InputError(
                f"{name} is in {unit!r} in {where}, and in {other!r} in {whose}; "
                "convert it, or spell the two alike if they are one unit"
            )


def _plain(unit: str) -> str:
    """`[°C]` is `degC`."""
    return re.sub(r"deg(rees?)?|[°º\s()\[\]^]", "", unit.casefold().replace("²", "2"))
