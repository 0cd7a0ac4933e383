"""Counts, lists and tables in messages."""

from collections.abc import Iterable, Sequence
from typing import Any

_MOST_NAMED = 8


def listed(names: Iterable[Any], in_full: bool = False, most: int = _MOST_NAMED) -> str:
    names = list(map(str, names))
    if in_full or len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[:most])} and {len(names) - most:,} more"


def counted(number: int, noun: str) -> str:
    ending = "" if number == 1 else "es" if noun.endswith("s") else "s"
    return f"{number:,} {noun}{ending}"


def aligned(rows: Sequence[Sequence[Any]]) -> str:
    cells = [[" ".join(str(cell).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
