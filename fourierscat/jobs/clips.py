"""A folder of short sounds to check by ear. Once it is sorted, it is DATA for the next model."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip
from fourierscat.io.audio import AudioFile
from fourierscat.io.files import is_hidden
from fourierscat.io.labels.reviewed import LISTING, Origin, read_origins
from fourierscat.io.spans import as_wav, cut_spans
from fourierscat.jobs.runner.job import Inputs

_SHORTEST_CLIP = 3.0  # seconds: an ear, like a detector, needs a call's surroundings
_PADDING = 0.5
_LONGEST_NAME = 80


class ClipFolder:
    """Making one refuses a folder that holds anything but an earlier run's clips, as they were."""

    def __init__(self, folder: str | os.PathLike, overwrite: bool, inputs: Inputs) -> None:
        self.folder = Path(folder)
        real = self.folder.resolve()
        if self.folder.exists() and not self.folder.is_dir():
            raise InputError(f"cannot write clips in {folder}: it is not a folder")
        if not real.parent.is_dir():
            raise InputError(f"cannot write clips in {folder}: there is no folder {real.parent}")
        for each in inputs:
            if real.is_relative_to(Path(each).resolve()) or Path(each).resolve().is_relative_to(
                real
            ):
                raise InputError(
                    f"cannot write clips in {folder}: they would be among the input {each}"
                )
        self._overwrite = overwrite
        self._earlier_clips()

    def _earlier_clips(self) -> list[Path]:
        listed = {each.clip for each in read_origins(self.folder)}
        present = {
            path.relative_to(self.folder).as_posix(): path
            for path in self.folder.rglob("*")
            if path.is_file() and not is_hidden(path.name)
        }
        if present and present.keys() != listed and not self._overwrite:
            raise InputError(
                f"will not write clips in {self.folder}: it holds other files, or has been sorted. "
                "Choose another folder, or pass --overwrite"
            )
        return [path for name, path in present.items() if name in listed]

    def write(self, found: Iterable[tuple[str, Array, list[str]]]) -> int:
        """Take each file with its `(start, end)` spans and their subfolders. Return the count."""
        for path in self._earlier_clips():
            path.unlink()
            with suppress(OSError):
                path.parent.rmdir()  # if that left it empty
        self.folder.mkdir(exist_ok=True)
        names: set[str] = set()
        # Each name is listed before its file exists, so that a stopped job leaves no stranger.
        with open(self.folder / LISTING, "wb", buffering=0) as listing:
            for file, spans, subfolders in found:
                paths = _paths_from(self.folder, file)
                clip_starts = clip_spans(spans)[:, 0].tolist()
                for index, clip in with_surroundings(file, spans):
                    start, end = spans[index].tolist()
                    path = self._free_name(subfolders[index], Path(file).stem, start, names)
                    name = path.relative_to(self.folder).as_posix()
                    n_bytes = os.path.getsize(file)
                    origin = Origin(name, paths, n_bytes, clip_starts[index], start, end)
                    listing.write(origin.as_line())
                    path.write_bytes(as_wav(clip))
                    names.add(path.name)
        return len(names)

    def _free_name(self, subfolder: str, stem: str, start: float, taken: set[str]) -> Path:
        """A clip is known by its name, in whichever subfolder it ends up."""
        folder = self.folder / _as_name(subfolder) if subfolder else self.folder
        folder.mkdir(exist_ok=True)
        name = f"{_as_name(stem)}_at_{start:08.2f}s"
        paths = (
            folder / (f"{name}_{copy}.wav" if copy > 1 else f"{name}.wav") for copy in count(1)
        )
        return next(path for path in paths if not (path.name in taken or os.path.lexists(path)))


def _paths_from(folder: Path, file: str) -> list[str]:
    in_full = os.path.abspath(file)
    with suppress(ValueError):  # on Windows, no relative path leads to another drive
        return [os.path.relpath(in_full, folder.resolve()), in_full]
    return [in_full]


def clip_spans(spans: Array) -> Array:
    spare = np.maximum((_SHORTEST_CLIP - np.diff(spans)) / 2, _PADDING)
    return np.maximum(spans + spare * [-1, 1], 0)


def with_surroundings(file: str | os.PathLike, spans: Array) -> Iterator[tuple[int, Clip]]:
    if len(spans):
        with AudioFile(file) as audio:
            yield from cut_spans(audio, clip_spans(spans))


def _as_name(text: str) -> str:
    """Keep a user's text from leaving the folder, or from being a name that a system refuses."""
    name = re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", text)[:_LONGEST_NAME].rstrip(". ")
    return re.sub(r"^(\.|$)", "_", name)
