"""Detections, written as Raven selection tables and Audacity label tracks."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass

from fourierscat.io.files import atomic_write
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.text import as_inert_text

RAVEN_HEADER = (
    "Selection", "View", "Channel", "Begin Time (s)", "End Time (s)",
    "Low Freq (Hz)", "High Freq (Hz)", "Species", "Probability",
)  # fmt: skip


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
        extra = ["Begin Path", "File Offset (s)"] if several_files else []
        yield [*RAVEN_HEADER, *extra]
        for number, each in enumerate(selections, 1):
            found = each.annotation
            times = (f"{each.before + time:.6f}" for time in (found.start, found.end))
            band = (f"{hertz:.1f}" for hertz in each.band)
            extra = [os.path.abspath(found.file), f"{found.start:.6f}"] if several_files else []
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
