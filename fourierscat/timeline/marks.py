"""What is known to sound in one recording: when, or only that it does."""

import math
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array


@dataclass(frozen=True, eq=False)
class Marks:
    """A mark with no end is somewhere in the recording. A label of None is an unknown sound.

    Unless a class is marked without a time, it is absent wherever it is not marked.
    """

    starts: Array
    ends: Array
    labels: list[Any]

    @classmethod
    def of(cls, entries: Any, name: str) -> "Marks":
        """Take labels and `(start, end, label)` triples."""
        if isinstance(entries, Marks):
            return entries
        rows = [_as_triple(entry, name) for entry in entries]
        starts, ends = (np.array([row[at] for row in rows], float) for at in (0, 1))
        return cls(starts, ends, [label for _, _, label in rows])

    @property
    def is_timed(self) -> Array:
        return np.isfinite(self.ends)

    @property
    def known(self) -> list[Any]:
        """The distinct labels."""
        return [label for label in dict.fromkeys(self.labels) if label is not None]

    def covers(self, starts: Array, ends: Array) -> Iterator[tuple[Any, slice]]:
        """Yield each timed mark's label, and the windows, in order, that hold enough of it.

        That is half of the mark or half of the window, whichever is less.
        """
        for index in np.flatnonzero(self.is_timed):
            start = self.starts[index]
            end = self.ends[index]
            needed = min(end - start, ends[0] - starts[0]) / 2
            first = np.searchsorted(ends, start + needed)
            last = np.searchsorted(starts, end - needed, side="right")
            yield self.labels[index], slice(first, last)


def _as_triple(entry: Any, name: str) -> tuple[float, float, Any]:
    if not isinstance(entry, tuple | list):
        return 0.0, math.inf, _checked_label(entry)
    try:
        start, end, label = entry
        if 0 <= float(start) <= float(end):
            return float(start), float(end), _checked_label(label)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"{name} has {entry!r}, which is neither a label nor (start, end, label) in seconds"
    )


def _checked_label(label: Any) -> Any:
    is_blank = label is None or label == "" or (isinstance(label, float) and math.isnan(label))
    return None if is_blank else label


def as_marks(y: Any, n_cases: int) -> list[Marks] | None:
    """Return each case's marks, or None if `y` is one label per case."""
    if (isinstance(y, np.ndarray) and y.dtype.kind != "O") or not isinstance(y, Collection):
        return None
    entries = list(y)
    if not entries or not all(isinstance(each, Marks | list | set | frozenset) for each in entries):
        return None
    if len(entries) != n_cases:
        raise InputError(f"y has {len(entries)} entries; it needs one for each of {n_cases} cases")
    marks = [Marks.of(each, f"case {index}") for index, each in enumerate(entries)]
    is_plain = all(
        len(each.known) == len(each.labels) == 1 and not each.is_timed[0] for each in marks
    )
    return None if is_plain and all(isinstance(each, list) for each in entries) else marks
