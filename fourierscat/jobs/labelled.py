"""Labelled cases, from any of the layouts that `train`, `evaluate` and `compare` accept."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip, samples_of
from fourierscat.core.signals import Signals, as_signals, take
from fourierscat.core.wording import counted, listed
from fourierscat.io.choices import Choices
from fourierscat.io.data import read_data
from fourierscat.io.notes import Notes
from fourierscat.learn.targets import encode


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
    source: str = "the data"  # what it was read from
    layout: str = "arrays"
    notes: Notes = field(default_factory=Notes)
    recordings: list[Path] = field(default_factory=list)  # that each excerpt is from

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
        if groups is not None:
            twins = _joined([twins, encode(groups, len(cases), "groups")[1]])
        folds = None if folds is None else encode(folds, len(cases), "folds")[1]
        return cls(cases, classes[encoded], groups=twins, folds=folds, **rest)

    @property
    def is_audio(self) -> bool:
        return isinstance(self.cases[0], Path | Clip)

    def subset(self, rows: Array) -> "Labelled":
        return replace(
            self,
            cases=take(self.cases, rows),
            labels=self.labels[rows],
            names=[self.names[row] for row in rows],
            groups=self.groups[rows],
            recordings=[self.recordings[row] for row in rows] if self.recordings else [],
            folds=None,
            is_test=None,
        )

    def apart_from(self, test: Array) -> Array:
        """Return the cases that share no group with `test`."""
        return np.flatnonzero(~np.isin(self.groups, self.groups[test]))

    def summary(self, in_full: bool = False) -> list[str]:
        """Say in a few lines what was read and what was left out. Long lists are cut short."""
        sizes = Counter(map(str, self.labels.tolist()))
        classes = [f"{label} ({size:,})" for label, size in sizes.most_common()]
        n_groups = len(np.unique(self.groups))
        groups = f"{n_groups:,}" if n_groups < len(self.labels) else "none, each case stands alone"
        lines = [
            f"Layout: {self.layout}",
            f"Cases: {len(self.labels):,}{self._division()}",
            f"Classes: {len(sizes):,}: {listed(classes, in_full)}",
            f"Groups: {groups}",
            f"Channels: {self._channels(in_full)}",
        ]
        return lines + self.notes.lines(in_full)

    def _division(self) -> str:
        if self.is_test is not None and self.is_test.any():
            return f", of which {self.is_test.sum():,} are the test split"
        return "" if self.folds is None else f", in {counted(self.folds.max() + 1, 'given fold')}"

    def _channels(self, in_full: bool) -> str:
        if self.is_audio:
            return "1, the mix of a recording's unless a selection names its own"
        names = f": {listed(self.channel_names, in_full)}" if self.channel_names else ""
        return f"{len(np.asarray(self.cases[0])):,}{names}"


def _joined(groupings: Sequence[Array]) -> Array:
    """Return the groups in which cases are together if any of the groupings has them together."""
    n_cases = len(groupings[0])
    # One graph, with a node for each case and for each group of each grouping.
    firsts = np.cumsum([n_cases, *(grouping.max() + 1 for grouping in groupings)])
    cases = np.tile(np.arange(n_cases), len(groupings))
    groups = np.concatenate([first + grouping for first, grouping in zip(firsts, groupings)])
    graph = coo_array((np.ones(len(cases)), (cases, groups)), shape=(firsts[-1],) * 2)
    return connected_components(graph, directed=False)[1][:n_cases]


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
    path: str | os.PathLike, *, window: float | None = None, **choices: Any
) -> Labelled:
    """Read a folder of classes, a label table, annotations or series (docs/formats.md).

    Annotations shorter than `window` seconds take in their surroundings. `layout`, `label_column`,
    `group_column`, `channels` and `interpolate` are the commands' options. The result's `summary`
    says what was read, and a `DataWarning` names what was left out.
    """
    data = read_data(Path(path), Choices.of(**choices), window)
    facts = data.facts
    groupings = [np.arange(len(data.names))]
    if "group" in facts:
        own = [group or f"\0{index}" for index, group in enumerate(facts["group"])]
        groupings.append(np.unique(own, return_inverse=True)[1])
    if data.recordings:
        groupings.append(_by_recording(data.recordings))
    data.notes.warn(path)
    return Labelled.of(
        data.cases,
        facts["label"],
        groups=_joined(groupings),
        folds=facts.get("fold"),
        is_test=np.array(facts["split"]) == "test" if "split" in facts else None,
        names=data.names,
        channel_names=data.channel_names,
        files=data.files,
        source=os.fspath(path),
        layout=data.layout,
        notes=data.notes,
        recordings=[first for first, _ in data.recordings],
    )


def _by_recording(recordings: list[tuple[Path, Path]]) -> Array:
    """Group excerpts by the recording in which they start, and with any in which they end."""
    files = list(dict.fromkeys(file for pair in recordings for file in pair))
    original = dict(zip(files, _identical(list(files))))
    ends = np.array([original[file] for pair in recordings for file in pair])
    # As cases of their own, the two ends of an excerpt are together, and with their recordings.
    return _joined([ends, np.arange(len(ends)) // 2])[::2]
