"""Labelled cases, from any of the layouts that `train`, `evaluate` and `compare` accept."""

import hashlib
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fourierscat.errors import InputError
from fourierscat.io.annotations import Annotation, read_annotations, recording_beside
from fourierscat.io.audio import AudioFile
from fourierscat.io.files import AUDIO_SUFFIXES, find_files, suffix_of
from fourierscat.io.labels import LabelRow, read_labels
from fourierscat.io.series import Series, labels_from_folders, load_series
from fourierscat.learn.labels import encode
from fourierscat.signals import Array, Clip, Signals, as_signals, samples_of, take

_SHORTEST_SELECTION = 0.05  # seconds, so that a point label holds some sound


@dataclass(frozen=True, eq=False)
class Labelled:
    """Cases with one label, name and group each. A group is never split between folds."""

    cases: Signals
    labels: Array
    names: list[str]
    groups: Array
    folds: Array | None = None
    is_test: Array | None = None
    channel_names: list[str] | None = None
    files: list[str] = field(default_factory=list)  # everything that was read

    @classmethod
    def of(
        cls, X: Any, y: Any, *, groups: Any = None, folds: Any = None, **rest: Any
    ) -> "Labelled":
        """Wrap cases from Python. Identical cases join one group."""
        cases = as_signals(X)
        classes, encoded = encode(y, len(cases))
        names = [str(case) if isinstance(case, Path) else str(i) for i, case in enumerate(cases)]
        twins = _identical(cases)
        rest.setdefault("names", names)
        for index, twin in enumerate(twins):
            if encoded[index] != encoded[twin] and isinstance(cases[index], Path):
                raise InputError(
                    f"{rest['names'][twin]} and {rest['names'][index]} are the same recording, "
                    f"labelled {classes[encoded[twin]]} and {classes[encoded[index]]}"
                )
        if groups is not None:  # one graph of cases and given groups
            given = len(cases) + encode(groups, len(cases), "groups")[1]
            edges = np.tile(np.arange(len(cases)), 2), np.concatenate([twins, given])
            graph = coo_array((np.ones(len(edges[0])), edges), shape=(given.max() + 1,) * 2)
            twins = connected_components(graph, directed=False)[1][: len(cases)]
        folds = None if folds is None else encode(folds, len(cases), "folds")[1]
        return cls(cases, classes[encoded], groups=twins, folds=folds, **rest)

    @property
    def is_audio(self) -> bool:
        return isinstance(self.cases[0], Path | Clip)

    def subset(self, rows: Array) -> "Labelled":
        names = [self.names[row] for row in rows]
        cases, labels, groups = take(self.cases, rows), self.labels[rows], self.groups[rows]
        return Labelled(cases, labels, names, groups, None, None, self.channel_names, self.files)

    def apart_from(self, test: Array) -> Array:
        """Return the cases that share no group with `test`."""
        return np.flatnonzero(~np.isin(self.groups, self.groups[test]))


def _identical(cases: Signals) -> Array:
    """Return, for each case, the first that has the same bytes."""
    sizes = [os.path.getsize(c) if isinstance(c, Path) and c.is_file() else None for c in cases]
    is_shared = Counter(sizes)
    first: dict[Any, int] = {}

    def key(index: int, case: Any) -> Any:
        if not isinstance(case, Path):
            return hashlib.sha256(np.ascontiguousarray(samples_of(case)).data).digest()
        if not sizes[index] or is_shared[sizes[index]] == 1 or not os.access(case, os.R_OK):
            return index
        with open(case, "rb") as file:
            return hashlib.file_digest(file, "sha256").digest()

    return np.array(
        [first.setdefault(key(*numbered), numbered[0]) for numbered in enumerate(cases)]
    )


def load_labelled(
    path: str | os.PathLike, *, window: float | None = None, **series_options: Any
) -> Labelled:
    """Read a folder of classes, a label table, annotations or a series file (docs/formats.md).

    Annotations shorter than `window` seconds take in their surroundings.
    """
    path = Path(path)
    if path.is_dir():
        return _from_folder(path, window, series_options)
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if suffix_of(path) in (".xlsx", ".xls", ".ods"):
        raise InputError(f'{path} is a spreadsheet; save it as "CSV UTF-8"')
    if suffix_of(path) in (".csv", ".tsv", ".txt"):
        if (annotations := read_annotations(path)) is not None:
            return _from_annotations(annotations, [str(path)], window)
        if (rows := read_labels(path)) is not None:
            return _from_rows(path, rows)
    try:
        return _from_series(path, [load_series(path, **series_options)], [str(path)])
    except InputError as error:
        if "neither" not in str(error):
            raise
        raise InputError(
            f"{error}; a table of recordings needs columns named file and label"
        ) from None


def _from_folder(folder: Path, window: float | None, series_options: dict[str, Any]) -> Labelled:
    table = folder / "labels.csv"
    if table.is_file() and (rows := read_labels(table)) is not None:
        return _from_rows(table, rows)
    if recordings := find_files([folder], AUDIO_SUFFIXES):
        texts = [text for text in find_files([folder], {".txt"}) if recording_beside(text)]
        if annotations := [each for text in texts for each in read_annotations(text) or []]:
            return _from_annotations(annotations, texts, window)
        labels = labels_from_folders(folder, recordings)
        if labels is None:
            raise InputError(
                f"{folder} needs one subfolder per class, a labels.csv, or annotations"
            )
        return Labelled.of(recordings, labels, files=recordings)
    halves = [
        sorted(folder.glob(f"*_{half}.ts")) or sorted(folder.glob(f"*_{half}.tsv"))
        for half in ("TRAIN", "TEST")
    ]
    if all(len(found) == 1 for found in halves):
        files = [str(found[0]) for found in halves]
        return _from_series(folder, [load_series(file, **series_options) for file in files], files)
    series = load_series(folder, **series_options)
    return _from_series(folder, [series], series.names)


def _from_rows(path: Path, rows: list[LabelRow]) -> Labelled:
    files = [str(row.file) for row in rows]
    return Labelled.of(
        files,
        [row.label for row in rows],
        groups=[row.group or f"\0{row.line}" for row in rows],
        folds=rows[0].fold and [row.fold for row in rows],
        is_test=rows[0].split and np.array([row.split == "test" for row in rows]),
        names=[f"{file} (line {row.line})" for file, row in zip(files, rows)],
        files=[str(path), *files],
    )


def _from_series(path: Path, parts: list[Series], files: list[str]) -> Labelled:
    labels = [part.labels for part in parts if part.labels is not None]
    if len(labels) < len(parts):
        raise InputError(f"{path} has no labels")
    if len(parts) == 1:
        found = Labelled.of(parts[0].cases, labels[0], names=parts[0].names, files=files)
        return replace(found, channel_names=parts[0].channel_names)
    is_test = np.repeat([False, True], list(map(len, labels)))
    return Labelled.of(
        [*parts[0].cases, *parts[1].cases], np.concatenate(labels), is_test=is_test, files=files
    )


def _from_annotations(
    annotations: list[Annotation], texts: list[str], window: float | None
) -> Labelled:
    by_file: dict[Path, list[Annotation]] = {}
    for each in sorted(set(annotations), key=lambda a: (a.file, a.start, a.end, a.label)):
        by_file.setdefault(each.file, []).append(each)
    if not by_file:
        raise InputError(f"{texts[0]} has no selections")
    ordered = [each for found in by_file.values() for each in found]
    files = list(by_file)
    group_of = dict(zip(files, _identical(list(files))))
    return Labelled.of(
        [clip for file, found in by_file.items() for clip in _cut_out(file, found, window)],
        [each.label for each in ordered],
        groups=[group_of[each.file] for each in ordered],
        names=[f"{each.file} at {each.start:.2f} s" for each in ordered],
        files=[*texts, *map(str, files)],
    )


def _cut_out(path: Path, annotations: list[Annotation], window: float | None) -> Iterator[Clip]:
    starts, ends, labels = (
        np.array([getattr(a, k) for a in annotations]) for k in ("start", "end", "label")
    )
    spans = []
    for start, end, label in zip(starts, ends, labels):
        # A call is heard against its surroundings, which stop where another label's begins.
        spare, other = (
            max(max(window or 0, _SHORTEST_SELECTION) - (end - start), 0) / 2,
            labels != label,
        )
        earliest = min(ends[other & (starts < start)].max(initial=0), start)
        latest = max(starts[other & (ends > end)].min(initial=np.inf), end)
        spans.append((max(start - spare, earliest), min(end + spare, latest)))
    pieces: list[list[Array]] = [[] for _ in spans]
    with AudioFile(path) as file:
        first, last = np.round(np.array(spans).T * file.rate).astype(int)
        at = 0
        for chunk in file.chunks(mix=True):
            for index in np.flatnonzero((first < at + chunk.shape[1]) & (last >= at)):
                stop = max(last[index], first[index] + 1) - at
                pieces[index].append(chunk[:, max(first[index] - at, 0) : stop].copy())
            at += chunk.shape[1]
    file.warn()
    for annotation, parts in zip(annotations, pieces):
        if annotation.start >= at / file.rate:
            raise InputError(
                f"{path} ends at {at / file.rate:.2f} s, "
                f"before a selection at {annotation.start:g} s"
            )
        yield Clip(np.concatenate(parts, axis=1), file.rate)
