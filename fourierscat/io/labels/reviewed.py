"""Clips that were sorted by ear, as labels of the moments that they were cut from.

A clip is too short to show its background, and may hold other calls beside the one that was judged.
So a model learns from the recording itself, in which all that was not judged is unknown.
"""

import json
import math
import os
import re
from collections.abc import Collection
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from fourierscat.core.errors import InputError
from fourierscat.io.files import RECEIPT_SUFFIX
from fourierscat.io.labels.annotation import Annotation, Labels

LISTING = f".clips{RECEIPT_SUFFIX}"
_CLIP_NAME = re.compile(r"_at_\d{5,}\.\d\ds")
_MARGIN = 0.1  # seconds beside a judged call that are still its own
_LONGEST = 1e9  # seconds: an end of infinity would make a label untimed


@dataclass(frozen=True)
class Origin:
    """Where a clip came from. Times are seconds in the recording."""

    clip: str  # its path in the folder, as it was written
    paths: list[str]  # of the recording: counted from the folder, and in full
    n_bytes: int  # of the recording
    clip_start: float
    start: float
    end: float

    def recording_near(self, folder: Path) -> Path | None:
        """The clips may have been moved with the recording, or without it."""
        paths = (Path(os.path.normpath(folder.resolve() / path)) for path in self.paths)
        return next((p for p in paths if p.is_file() and p.stat().st_size == self.n_bytes), None)

    def as_line(self) -> bytes:
        return json.dumps(asdict(self)).encode() + b"\n"


def read_origins(folder: Path) -> list[Origin]:
    listing = folder / LISTING
    lines = listing.read_bytes().split(b"\n")[:-1] if listing.exists() else []
    try:
        return [Origin(**json.loads(line)) for line in lines]
    except (TypeError, ValueError):
        raise InputError(f"{listing}, which lists the clips, is damaged; delete it") from None


def in_their_recordings(labels: Labels, folder: Path, layout: str | None) -> Labels:
    """Return a folder's labels with each clip as a timed label, if it is a folder of clips."""
    if labels.tables:
        return labels
    origins = {Path(each.clip).name: each for each in read_origins(folder)}
    if not any(each.file.name in origins for each in labels.annotations):
        if layout is None and all(_CLIP_NAME.search(each.file.stem) for each in labels.annotations):
            raise InputError(
                f"{folder} holds clips, but not the hidden file {LISTING} that says where they are "
                "from. Copy it from the folder that they were written in, or pass --layout "
                "folders to take them as whole recordings, from which a detector learns less"
            )
        return labels
    annotations = []
    for each in labels.annotations:
        origin = origins.get(each.file.name)
        if origin is None:
            labels.notes.add("Labelled as a whole, as they are not among the clips", each.file)
            annotations.append(each)
            continue
        if (recording := origin.recording_near(folder)) is not None:
            annotations.append(replace(each, file=recording, start=origin.start, end=origin.end))
            continue
        remark = "Moved or changed, so only their clips are used, and fewer calls may be found"
        labels.notes.add(remark, origin.paths[-1])
        start, end = origin.start - origin.clip_start, origin.end - origin.clip_start
        annotations.append(replace(each, start=start, end=end))
    judged = {each.file for each in annotations if each.end < math.inf}
    name = "sorted clips, as timed labels of their recordings"
    return replace(labels, annotations=annotations, is_timed=True, layout=name, in_part=judged)


def with_the_rest_unknown(
    annotations: list[Annotation], files: Collection[Path]
) -> list[Annotation]:
    """Add an unknown sound between the labels of each of these recordings."""
    latest: dict[Path, float] = {}
    unknown = []

    def add(like: Annotation, start: float, end: float) -> None:
        if end - start > _MARGIN:
            where = "all but the judged moment of each clip"
            unknown.append(replace(like, start=start, end=end, label="", where=where))

    own = sorted((each for each in annotations if each.file in files), key=lambda each: each.start)
    for each in own:
        add(each, latest.get(each.file, -_MARGIN) + _MARGIN, each.start - _MARGIN)
        latest[each.file] = max(latest.get(each.file, 0), each.end)
    for file, each in {each.file: each for each in own}.items():
        add(each, latest[file] + _MARGIN, _LONGEST)
    return annotations + unknown
