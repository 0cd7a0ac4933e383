"""Finding the recording that a table means, by the table's own name or by a path in it."""

import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path, PureWindowsPath

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.wording import listed
from fourierscat.io.files import AUDIO_SUFFIXES, is_hidden, suffix_of

_DEPTH_SEARCHED = 3
#: What may follow a recording's name in its table's. After `_` or `-`, a number is another take.
_ADDITION = re.compile(
    r"(?<!\d)\.|\.(?!\d)| ?\(|[_ -]+(?![\d_ -]|(take|part|mic|ch|channel|rec|seg)[_ -]?\d)"
)
_USUAL_WORDS = re.compile(
    r"table\W?\d*|selections?|annotations?|labels?|birdnet|results|txt|csv|tsv|_"
)


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _folded_parts(path: Path) -> list[str]:
    return list(map(_folded, Path(os.path.abspath(path)).parts))


def _recordings_under(folder: Path, depth: int) -> Iterator[Path]:
    for root, subfolders, names in os.walk(folder):
        is_deepest = len(Path(root).parts) - len(folder.parts) + 1 >= depth
        subfolders[:] = [] if is_deepest else [name for name in subfolders if not is_hidden(name)]
        for name in names:
            if suffix_of(name) in AUDIO_SUFFIXES and not is_hidden(name):
                yield Path(root, name)


class Recordings:
    """The recordings among `files` or, if there are none, those in `folder` or next to it."""

    def __init__(self, folder: Path, files: Iterable[str] = ()) -> None:
        self._folder = folder
        self._given = list(map(Path, files))
        self._entries: dict[Path, dict[str, list[str]]] = {}

    @cached_property
    def _all(self) -> list[Path]:
        parent = Path(os.path.normpath(self._folder / os.pardir))
        return sorted(
            self._given
            or list(_recordings_under(self._folder, _DEPTH_SEARCHED))
            or _recordings_under(parent, _DEPTH_SEARCHED)
        )

    @cached_property
    def _index(self) -> dict[tuple[str, str], list[Path]]:
        """Recordings by their stem, together with nothing, their folder, or one name above them."""
        index: dict[tuple[str, str], list[Path]] = {}
        for path in self._all:
            folders = _folded_parts(path)[:-1]
            for place in {"", "/".join(folders), *folders}:
                index.setdefault((_folded(path.stem), place), []).append(path)
        return index

    @cached_property
    def _places(self) -> set[str]:
        return {place for _, place in self._index}

    def named_like(self, table: Path) -> Path | None:
        """Return the recording whose name starts this table's, as `dawn.wav` for `dawn_JS.txt`."""
        name = _folded(table.name)
        folders = _folded_parts(table)[:-1]
        for end in reversed([at for at in range(1, len(name)) if _ADDITION.match(name, at)]):
            stem = name[:end]
            if (stem, "") in self._index:
                found = self._index.get((stem, "/".join(folders))) or self._nearest(stem, folders)
                return _one_format(found, name[end:], table) if found else None
        return None

    def _nearest(self, stem: str, folders: list[str]) -> list[Path]:
        """Return the recordings of this stem that have the most folder names in common.

        A folder's name that some recordings have, as 2025 or a site's, rules out all others.
        """
        sharing = (self._index.get((stem, place)) for place in ["", *folders])
        required = self._places.intersection(folders)
        candidates = min(filter(None, sharing), key=len)
        candidates = [path for path in candidates if required.issubset(_folded_parts(path))]
        shared = [len(set(folders).intersection(_folded_parts(path))) for path in candidates]
        most = max(shared, default=0)
        return [path for path, count in zip(candidates, shared) if count == most]

    def at_path(self, table: Path, written: str) -> Path | None:
        """Follow a path from the table's folder, even one that was typed on Windows."""
        if os.path.isfile(table.parent / written):
            return table.parent / written
        windows = PureWindowsPath(written)
        # Of a path from another machine, the longest tail that exists here is meant.
        for start in range(1, len(windows.parts)) if windows.anchor else [0]:
            *folders, name = windows.parts[start:] or [""]
            # It may lead into another season's folder, next to the table's own.
            n_levels = _DEPTH_SEARCHED if windows.anchor and folders else 1
            for level in range(n_levels):
                base = Path(os.path.normpath(table.parent / Path(*[os.pardir] * level)))
                if (folder := self._descend(base, folders)) is not None:
                    found = self._child(folder, name)
                    if found is not None and os.path.isfile(found):
                        return found
                    if folders and not os.path.samefile(folder, table.parent):
                        return None  # its folder is here, and it is not
        return None

    def _descend(self, folder: Path, names: list[str]) -> Path | None:
        for name in names:
            if (child := self._child(folder, name)) is None:
                return None
            folder = child
        return folder

    def _child(self, folder: Path, name: str) -> Path | None:
        if os.path.exists(folder / name):
            return folder / name
        if folder not in self._entries:
            entries = self._entries[folder] = {}
            for entry in os.listdir(folder) if os.path.isdir(folder) else []:
                entries.setdefault(_folded(entry), []).append(entry)
        matches = self._entries[folder].get(_folded(name), [])
        return folder / matches[0] if len(matches) == 1 else None

    def by_name(self, table: Path, written: str, may_have_moved: bool) -> Path | None:
        """Return the one recording whose path ends as this does, with or without its extension.

        One that `may_have_moved` needs only the name, unless its old folder is here too.
        """
        *folders, name = map(_folded, PureWindowsPath(written).parts or [""])
        stem, suffix = os.path.splitext(name) if suffix_of(name) in AUDIO_SUFFIXES else (name, "")
        in_folder = self._index.get((stem, folders[-1] if folders else ""), [])
        found = [p for p in in_folder if _folded_parts(p)[-len(folders) - 1 : -1] == folders]
        if not found and may_have_moved and folders:
            found = [path for path in in_folder if _folded(path.parent.name) == folders[-1]]
        if not found and may_have_moved and folders and folders[-1] not in self._places:
            found = self._index.get((stem, ""), [])
        if len(found) > 1 and may_have_moved:
            nearest = set(self._nearest(stem, _folded_parts(table)[:-1]))
            found = [path for path in found if path in nearest] or found
        found = [path for path in found if suffix in ("", suffix_of(path))]
        return _one_format(found, suffix, table) if found else None


def is_plain_match(table: Path, recording: Path) -> bool:
    """Whether a table's name adds to its recording's only the words that programs add."""
    rest = _folded(table.name).removeprefix(_folded(recording.stem))
    return not re.search(r"\w", _USUAL_WORDS.sub("", rest.removeprefix(suffix_of(recording))))


def _one_format(paths: list[Path], rest_of_name: str, table: Path) -> Path:
    """Of one recording in several formats, take the one named, or else a lossless one."""
    if len({path.parent for path in paths}) > 1:
        raise InputError(
            f"{table} could mean any of {listed(paths)}; "
            "put it beside its recording, or give the recording's path in it"
        )

    def rank(path: Path) -> tuple[bool, bool]:
        suffix = suffix_of(path)
        return not rest_of_name.startswith(suffix), suffix not in (".wav", ".flac")

    return min(paths, key=rank)
