"""The row of units that some loggers write under the headings."""

import re
from typing import Any

from fourierscat.core.errors import InputError
from fourierscat.io.series.clocks import DATED
from fourierscat.io.table import Table
from fourierscat.io.text import as_key, is_missing, is_number


def units_of(table: Table, channels: list[int]) -> dict[str, str]:
    """Return the unit of each of these columns that has one, by its heading."""
    if not table.header or not table.kept[0]:
        return {}
    (above,) = table.grid.texts(table.kept[:1] - 1)
    is_of_values = any(is_number(cell) or re.match(DATED, cell) for cell in above)
    cells = {table.header[at]: above[at] for at in channels if at < len(above)}
    if is_of_values or any(as_key(name) == as_key(cell) for name, cell in cells.items()):
        return {}
    return {name: cell for name, cell in cells.items() if not is_missing(cell)}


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
