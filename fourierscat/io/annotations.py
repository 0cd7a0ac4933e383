"""Timed labels, as Raven selection tables and Audacity label tracks."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from fourierscat.errors import InputError
from fourierscat.io.files import AUDIO_SUFFIXES, atomic_write, is_hidden, suffix_of
from fourierscat.io.labels import locate
from fourierscat.io.text import (
    LABEL_NAMES,
    Table,
    as_inert_text,
    as_typed,
    is_number,
    read_table,
    read_text,
)

_RAVEN_HEADER = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)",
    "Low Freq (Hz)", "High Freq (Hz)"
)  # fmt: skip
_RAVEN_LABELS = (*LABEL_NAMES, "annotation", "commonname", "speciescode", "calltype")


@dataclass(frozen=True)
class Annotation:
    file: Path
    start: float  # seconds into the file
    end: float
    label: str


def recording_beside(path: str | os.PathLike) -> Path | None:
    """Return the recording whose name starts this file's, as `dawn.wav` for `dawn.Table.1.txt`."""
    path = Path(path)
    matches = [
        name
        for name in os.listdir(path.parent)
        if suffix_of(name) in AUDIO_SUFFIXES
        and not is_hidden(name)
        and re.match(re.escape(Path(name).stem) + r"(\.|[_ -]labels?\.)", path.name, re.IGNORECASE)
    ]
    return path.with_name(max(sorted(matches), key=len)) if matches else None


def read_annotations(path: str | os.PathLike) -> list[Annotation] | None:
    """Read either format, or return None if the file is in neither."""
    text = read_text(path)
    table = read_table(path, [["begintimes"], ["endtimes"]], text)
    if table is not None:
        return _read_raven(table)
    # A line that starts with a backslash gives the frequencies of the label above it.
    lines = [
        (number, line.split("\t", 2))
        for number, line in enumerate(text.split("\n"), 1)
        if line.strip() and not line.startswith("\\")
    ]
    if not lines or len(lines[0][1]) < 2 or not all(is_number(c.strip()) for c in lines[0][1][:2]):
        return None
    if suffix_of(path) != ".txt" or "\t" in "".join(lines[0][1][2:]).strip():
        return None
    table, file = Table(path, "\t", [], "", 0), _recording_for(path)
    return [
        _annotation(table, number, file, *[as_typed(cell) for cell in [*cells, "", ""][:3]])
        for number, cells in lines
    ]


def _recording_for(path: str | os.PathLike) -> Path:
    file = recording_beside(path)
    if file is None:
        raise InputError(f"{path} names no recording, and none beside it has the same name")
    return file


def _annotation(
    table: Table, line: int, file: Path, begin: str, end: str, label: str, offset: str | None = None
) -> Annotation:
    start, stop = table.number(line, begin), table.number(line, end)
    at = start if offset is None else table.number(line, offset)
    if not (0 <= start <= stop < math.inf and 0 <= at < math.inf):
        raise table.error(line, f"{begin!r} to {end!r} is not a stretch of time")
    if not label:
        raise table.error(line, "the label is missing")
    return Annotation(file, at, at + (stop - start), label)


def _read_raven(table: Table) -> list[Annotation]:
    selection, begin, end, offset, named = map(
        table.find,
        (["selection"], ["begintimes"], ["endtimes"], ["fileoffsets"], ["beginpath", "beginfile"]),
    )
    label = table.find(_RAVEN_LABELS)
    if label is None:
        raise InputError(f"{table.path} has no column of labels; name one Annotation or Species")
    assert begin is not None and end is not None
    only_file = _recording_for(table.path) if named is None else None
    views: dict[str, list[tuple[int, list[str]]]] = {}
    for line, cells in table.rows():  # Raven repeats a selection once per view
        views.setdefault(str(line) if selection is None else cells[selection], []).append(
            (line, cells)
        )
    annotations = []
    for rows in views.values():
        line, cells = next((row for row in rows if row[1][label]), rows[0])
        for other_line, other in rows:
            if other[label] not in ("", cells[label]) or other[begin] != cells[begin]:
                raise table.error(
                    other_line, f"it has line {line}'s number but another label or time"
                )
        file = only_file or locate(table, line, cells[named or 0])
        at = None if offset is None else cells[offset]
        annotations.append(
            _annotation(table, line, file, cells[begin], cells[end], cells[label], at)
        )
    if offset is None and len({each.file for each in annotations}) > 1:
        raise InputError(f"{table.path} covers several files, so it needs a File Offset (s) column")
    return annotations


def _write_rows(path: str | os.PathLike, rows: Iterable[Iterable[str]]) -> None:
    with atomic_write(path) as file:
        for row in rows:
            # Neither format has quoting, so a cell must not hold a tab or a line break.
            cells = (as_inert_text(re.sub(r"[^\S ]", " ", cell).replace('"', "”")) for cell in row)
            file.write(("\t".join(cells) + "\n").encode(errors="backslashreplace"))


def write_audacity(path: str | os.PathLike, annotations: Iterable[Annotation]) -> None:
    _write_rows(path, ((f"{a.start:.6f}", f"{a.end:.6f}", a.label) for a in annotations))


@dataclass(frozen=True)
class Selection:
    """An annotation as Raven shows it. `before` is the duration of the files listed earlier."""

    annotation: Annotation
    before: float
    band: tuple[float, float]
    probability: float


def write_raven(
    path: str | os.PathLike, selections: Iterable[Selection], several_files: bool
) -> None:
    def rows() -> Iterable[list[str]]:
        extra = ["Begin Path", "File Offset (s)"] * several_files
        yield [*_RAVEN_HEADER, "Species", "Probability", *extra]
        for number, each in enumerate(selections, 1):
            found = each.annotation
            times = (f"{each.before + time:.6f}" for time in (found.start, found.end))
            band = (f"{hertz:.1f}" for hertz in each.band)
            extra = [os.path.abspath(found.file), f"{found.start:.6f}"] * several_files
            yield [
                str(number),
                "Spectrogram 1",
                "1",
                *times,
                *band,
                found.label,
                f"{each.probability:.4f}",
                *extra,
            ]

    _write_rows(path, rows())
