"""What a table says of one recording, or of one stretch of it."""

import math
import os
from dataclasses import dataclass, field
from pathlib import Path

from fourierscat.io.notes import Notes


@dataclass(frozen=True)
class Annotation:
    """A blank `label` is an unknown sound. `where` is the table and line that say all this."""

    file: Path
    start: float = 0.0  # seconds into the file
    end: float = math.inf
    label: str = ""
    group: str | None = None
    fold: str | None = None
    split: str | None = None
    time_form: str = ""  # for a log: how the times were written
    channels: tuple[int, ...] = ()  # counted from 0; none means the mix of all
    next_file: Path | None = None  # in which the selection ends
    overrun: float = 0.0  # seconds into that one
    #: Editors go by a file's header, which a time-expanded recording slows down.
    is_timed_by_header: bool = False
    where: str = field(default="", compare=False)


@dataclass
class Labels:
    """All that some tables say. `empty` recordings were listened to, and hold nothing."""

    layout: str = ""
    is_timed: bool = False
    annotations: list[Annotation] = field(default_factory=list)
    empty: list[Annotation] = field(default_factory=list)
    tables: list[Path] = field(default_factory=list)
    notes: Notes = field(default_factory=Notes)
    #: Recordings in which what has no label was not listened to, and so is not background.
    in_part: set[Path] = field(default_factory=set)

    def joined_with(self, other: "Labels") -> "Labels":
        self.notes.extend(other.notes)
        wholly = {
            os.path.realpath(file)
            for each in (self, other)
            for file in each.recordings - each.in_part
        }
        return Labels(
            f"{self.layout}, and {other.layout}",
            self.is_timed or other.is_timed,
            self.annotations + other.annotations,
            self.empty + other.empty,
            self.tables + other.tables,
            self.notes,
            {file for file in self.in_part | other.in_part if os.path.realpath(file) not in wholly},
        )

    @property
    def recordings(self) -> set[Path]:
        files = {file for each in self.annotations for file in (each.file, each.next_file) if file}
        return files.union(each.file for each in self.empty)

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(each.label for each in self.annotations if each.label))
