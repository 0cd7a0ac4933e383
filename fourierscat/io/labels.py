"""Tables that give each recording a label and, optionally, a group, a fold or a split."""

import os
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PureWindowsPath

from fourierscat.errors import InputError
from fourierscat.io.text import LABEL_NAMES, Table, read_table

FILE_NAMES = ("file", "filename", "filepath", "path")
_SPLITS = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation", "dev"], "train"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(frozen=True)
class LabelRow:
    line: int
    file: Path
    label: str
    group: str | None
    fold: str | None
    split: str | None


def read_labels(path: str | os.PathLike) -> list[LabelRow] | None:
    """Return the rows, each file once and known to exist, or None if there is no such header."""
    table = read_table(path, [FILE_NAMES, LABEL_NAMES])
    if table is None:
        return None
    _entries.cache_clear()
    columns = [table.find(n) for n in (FILE_NAMES, LABEL_NAMES, ["group"], ["fold"], ["split"])]
    rows: dict[str, LabelRow] = {}
    for line, cells in table.rows():
        file, label, group, fold, split = (None if at is None else cells[at] for at in columns)
        for name, value in ("file", file), ("label", label), ("fold", fold), ("split", split):
            if value == "":
                raise table.error(line, f"the {name} is missing")
        assert file and label
        if split is not None and split.casefold() not in _SPLITS:
            raise table.error(line, f"the split is {split!r}; expected train or test")
        row = LabelRow(
            line,
            locate(table, line, file),
            unicodedata.normalize("NFC", label),
            group or None,
            fold and fold.removesuffix(".0").removesuffix(",0"),
            split and _SPLITS[split.casefold()],
        )
        earlier = rows.setdefault(os.path.realpath(row.file), row)
        for name in "label", "group", "fold", "split":
            if getattr(earlier, name) != getattr(row, name):
                raise table.error(
                    line,
                    f"{file} has the {name} {getattr(row, name)!r} here and "
                    f"{getattr(earlier, name)!r} on line {earlier.line}",
                )
    if not rows:
        raise InputError(f"{path} has no rows under its header")
    _check_spelling(table, list(rows.values()))
    return list(rows.values())


def _check_spelling(table: Table, rows: list[LabelRow]) -> None:
    """Catch `Robin` beside `robin`. In a letter or two, though, case may be the point."""
    seen: dict[str, LabelRow] = {}
    for row in rows:
        earlier = seen.setdefault(" ".join(row.label.casefold().split()), row)
        if earlier.label != row.label and len(row.label) > 2:
            raise table.error(
                row.line,
                f"the label {row.label!r} differs from {earlier.label!r} on line {earlier.line} "
                "only in case or spacing; spell them alike, or make them clearly different",
            )


def locate(table: Table, line: int, written: str) -> Path:
    """Find a file that a table names, beside the table, even if the name was typed on Windows."""
    folder = Path(table.path).parent
    if not written:
        raise table.error(line, "the file is missing")
    if os.path.isfile(folder / written):
        return folder / written
    windows = PureWindowsPath(written)
    # Of a path from another machine, the longest tail that exists here is meant.
    starts = range(1, len(windows.parts)) if windows.anchor else [0]
    for start in starts:
        found: Path | None = folder
        for part in windows.parts[start:]:
            found = found and _child(found, part)
        if found is not None and found.is_file():
            return found
    raise table.error(line, f"there is no file {written}; paths count from the table's folder")


def _child(folder: Path, name: str) -> Path | None:
    if os.path.exists(folder / name):
        return folder / name
    matches = _entries(folder).get(_folded(name), [])
    return folder / matches[0] if len(matches) == 1 else None


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


@lru_cache(maxsize=1024)
def _entries(folder: Path) -> dict[str, list[str]]:
    entries: dict[str, list[str]] = {}
    for name in os.listdir(folder) if folder.is_dir() else []:
        entries.setdefault(_folded(name), []).append(name)
    return entries
