"""Cases of series, with all that their files say of them."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.io.notes import Notes
from fourierscat.io.series.log_clocks import Clock


@dataclass(frozen=True, eq=False)
class Series:
    """`cases` are `(channels, time)` arrays, or one array of them all.

    `facts` gives each case's label, group, fold and split, as far as they are known, and `times`
    each case's clock, if the file has one. With `has_columns`, the channels were columns of a
    table, where other things may lie among them.
    """

    cases: Any
    names: list[str]
    layout: str
    facts: dict[str, Any] = field(default_factory=dict)
    channel_names: list[str] | None = None
    times: list[Array | None] | None = None
    has_columns: bool = False
    notes: Notes = field(default_factory=Notes)
    files: list[str] = field(default_factory=list)
    has_numbers: bool = False  # whether the file says that its labels are a regression's
    units: dict[str, str] = field(default_factory=dict)  # by channel, where a row gives them
    clocks: list[Clock | None] | None = None  # what each case's times mean
    step_labels: list[Array | None] | None = None  # of logs

    @property
    def labels(self) -> Array | None:
        return np.asarray(self.facts["label"]) if "label" in self.facts else None

    def has(self, fact: str) -> bool:
        return fact in self.facts or (fact == "label" and self.step_labels is not None)

    @property
    def n_channels(self) -> int:
        return len(self.cases[0])

    def with_channels(self, rows: Any, names: list[str] | None) -> "Series":
        if list(rows) == list(range(self.n_channels)):
            return replace(self, channel_names=names)
        if isinstance(self.cases, np.ndarray):
            return replace(self, cases=self.cases[:, rows], channel_names=names)
        return replace(self, cases=[case[rows] for case in self.cases], channel_names=names)


def numbered(n_cases: int) -> list[str]:
    return [str(index) for index in range(n_cases)]
