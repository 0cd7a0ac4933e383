"""What a user, or a trained model, says about how data is to be read."""

import unicodedata
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.facts import HEADINGS
from fourierscat.io.notes import Notes
from fourierscat.io.table import Table
from fourierscat.io.text import as_key


@dataclass(frozen=True, eq=False)
class ModelChannels:
    """The channels that a model was trained on, and those of them that it needs."""

    count: int
    names: list[str] | None
    needed: Array
    #: The columns of the label and the group, if they had to be named for training.
    columns: Mapping[str, str | None] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Choices:
    """`facts` are those that will be used. The others are not checked, and are named as unused."""

    layout: str | None = None
    label_column: str | None = None
    group_column: str | None = None
    channels: Sequence[str] | None = None
    interpolate: bool = False
    model: ModelChannels | None = None
    facts: Collection[str] = tuple(HEADINGS)
    regression: bool = False  # whether labels are numbers
    #: Whether series are logs, which are to be cut: they may have gaps, and a label for each row.
    as_logs: bool = False

    @classmethod
    def of(cls, *, channels: Sequence[str | int] | None = None, **rest: Any) -> "Choices":
        """Take a caller's arguments, in which a channel may be a number."""
        if channels is None:
            return cls(**rest)
        names = [channels] if isinstance(channels, str) else list(map(str, channels))
        if not names or len(set(names)) < len(names):
            raise InputError(f"channels must name one or more, each once; got {channels!r}")
        return cls(channels=[unicodedata.normalize("NFC", name) for name in names], **rest)

    def chosen(self, fact: str) -> str | None:
        return {"label": self.label_column, "group": self.group_column}.get(fact)

    def remembered(self, table: Table, fact: str) -> int | None:
        """Return the column that gave a model this fact, if the table has it and none is chosen."""
        name = self.model and self.model.columns.get(fact)
        return table.find([as_key(name)]) if name and self.chosen(fact) is None else None

    def fact_columns(
        self, table: Table, more_labels: Sequence[str] = (), filled_elsewhere: Collection[str] = ()
    ) -> dict[str, int]:
        """Return the column of each fact that a table gives.

        An empty column yields to the next, unless other tables show that it is the one in use.
        """
        columns = {
            fact: table.named(name, f"--{fact}-column")
            for fact in self.facts
            if (name := self.chosen(fact)) is not None
        }
        for fact in self.facts:
            if (own := self.remembered(table, fact)) is not None:
                columns[fact] = own
            keys = [*HEADINGS[fact], *(more_labels if fact == "label" else ())]
            found = (table.find([key]) for key in keys)
            filled = (
                at
                for at in found
                if at is not None and at not in columns.values()
                if table.keys[at] in filled_elsewhere or not table.is_empty(at)
            )
            if fact not in columns and (at := next(filled, None)) is not None:
                columns[fact] = at
        return columns


def note_fact_columns(table: Table, columns: dict[str, int], notes: Notes) -> None:
    """Say which column gave a fact, where its heading does not."""
    for fact, at in columns.items():
        if table.keys[at] != fact:
            notes.add(f"Each {fact} is from the column", table.header[at])
