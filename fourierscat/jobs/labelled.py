"""Labelled cases, from any of the layouts that `train`, `evaluate` and `compare` accept."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip
from fourierscat.core.signals import Signals, as_signals, take
from fourierscat.core.wording import counted, listed
from fourierscat.io.choices import Choices
from fourierscat.io.data import Data, read_data
from fourierscat.io.facts import SPLITS, spelling_key
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.notes import Notes
from fourierscat.io.text import is_number
from fourierscat.jobs.groups import (
    by_stem,
    first_identical,
    given_groups,
    groups_by_recording,
    joined_groups,
)
from fourierscat.jobs.log_cases import Asked, LogCases, cut_logs, groups_of_windows
from fourierscat.jobs.sensor_checks import Logging, note_wild_values
from fourierscat.learn.targets import as_numbers, as_objects, encode
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.marks import Marks, as_marks

_MANY_NUMBERS = 20


@dataclass(frozen=True, eq=False)
class Labelled:
    """Cases with one label, name and group each. A group is never split between folds.

    Where labels are timed, the cases are excerpts. There, and where a recording has several labels,
    `whole` is the same data by recording, and each of its labels is that recording's `Marks`.

    Attributes
    ----------
    cases : array or list
        `(cases, channels, time)`, or a list of `(channels, time)` arrays, paths or `Clip`s.
    labels : array
        `(cases,)`.
    names : list
        One for each case.
    groups : array
        `(cases,)`.
    """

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
    whole: "Labelled | None" = None
    has_groups: bool = False  # whether the user gave any
    is_regression: bool = False  # whether the labels are numbers to estimate
    logging: Logging = field(default_factory=Logging)  # of series
    # For windows of logs:
    cutting: Cutting | None = None
    first_rows: Array | None = None  # counted through all logs
    has_stretches: bool = False  # whether the groups are only stretches of time

    @classmethod
    def of(
        cls, X: Any, y: Any, *, groups: Any = None, folds: Any = None, **rest: Any
    ) -> "Labelled":
        """Wrap cases `X` and `(cases,)` labels `y` from Python. Identical cases join one group."""
        cases = as_signals(X)
        if (marks := as_marks(y, len(cases))) is not None:
            numbered = cls.of(cases, np.zeros(len(cases)), groups=groups, folds=folds, **rest)
            return replace(numbered, labels=as_objects(marks))
        rest.setdefault("has_groups", groups is not None)
        if rest.get("is_regression"):
            y = as_numbers(y, len(cases), rest.get("names"))
        classes, encoded = encode(y, len(cases))
        names = [str(case) if isinstance(case, Path) else str(i) for i, case in enumerate(cases)]
        twins = first_identical(cases)
        rest.setdefault("names", names)
        for index, twin in enumerate(twins):
            if encoded[index] != encoded[twin] and isinstance(cases[index], Path):
                raise InputError(
                    f"{rest['names'][twin]} and {rest['names'][index]} are the same recording, "
                    f"labelled {classes[encoded[twin]]} and {classes[encoded[index]]}"
                )
        groupings = [twins, by_stem(cases, rest.get("notes", Notes()))]
        if groups is not None:
            groupings.append(encode(groups, len(cases), "groups")[1])
        folds = None if folds is None else encode(folds, len(cases), "folds")[1]
        return cls(cases, classes[encoded], groups=joined_groups(groupings), folds=folds, **rest)

    @property
    def is_audio(self) -> bool:
        return self.whole is not None or isinstance(self.cases[0], Path | Clip)

    @property
    def marks(self) -> list[Marks] | None:
        return list(self.labels) if isinstance(self.labels[0], Marks) else None

    @property
    def needs_detector(self) -> bool:
        """Whether the labels are timed, or several to a case, or all the same."""
        return not self.is_regression and (
            self.whole is not None or self.marks is not None or len(set(self.labels.tolist())) == 1
        )

    def as_learned_by(self, has_detector: bool) -> "Labelled":
        return self.whole if self.whole is not None and has_detector else self

    def subset(self, rows: Array) -> "Labelled":
        return replace(
            self,
            cases=take(self.cases, rows),
            labels=self.labels[rows],
            names=[self.names[row] for row in rows],
            groups=self.groups[rows],
            recordings=[self.recordings[row] for row in rows] if self.recordings else [],
            first_rows=None if self.first_rows is None else self.first_rows[rows],
            folds=None,
            is_test=None,
            whole=None,
        )

    def apart_from(self, test: Array) -> Array:
        """Return the cases that share no group with `test`, nor lie within a window of it."""
        is_apart = ~np.isin(self.groups, self.groups[test])
        if self.cutting is not None and self.first_rows is not None:
            tested = np.sort(self.first_rows[test])
            reach = 2 * self.cutting.length
            before = np.searchsorted(tested, self.first_rows - reach, side="right")
            is_apart &= before == np.searchsorted(tested, self.first_rows + reach)
        return np.flatnonzero(is_apart)

    def summary(self, in_full: bool = False) -> list[str]:
        """Say in a few lines what was read and what was left out. Long lists are cut short."""
        n_groups = len(np.unique(self.groups))
        groups = f"{n_groups:,}" if n_groups < len(self.labels) else "none, each case stands alone"
        lines = [
            f"Layout: {self.layout}",
            f"Cases: {len(self.labels):,}{self._division()}",
            *([f"Recordings: {len(self.whole.labels):,}"] if self.whole else []),
            *([f"Windows: {self.cutting}"] if self.cutting else []),
            *self._labels(in_full),
            f"Groups: {groups}{', which are stretches of time' if self.has_stretches else ''}",
            f"Channels: {self._channels(in_full)}",
        ]
        return lines + self.notes.lines(in_full)

    def _labels(self, in_full: bool) -> list[str]:
        if self.is_regression:
            return [f"Targets: from {self.labels.min():g} to {self.labels.max():g}"]
        marks = self.marks
        labels = (
            [label for each in marks for label in each.known] if marks else self.labels.tolist()
        )
        sizes = Counter(map(str, labels))
        classes = [f"{label} ({size:,})" for label, size in sizes.most_common()]
        lines = [f"Classes: {len(sizes):,}: {listed(classes, in_full)}"]
        if len(sizes) > _MANY_NUMBERS and all(map(is_number, sizes)):
            lines.append(
                "These classes are all numbers. If they are measurements, pass --regression"
            )
        return lines

    def _division(self) -> str:
        if self.is_test is not None and self.is_test.any():
            return f", of which {self.is_test.sum():,} are the test split"
        return "" if self.folds is None else f", in {counted(self.folds.max() + 1, 'given fold')}"

    def _channels(self, in_full: bool) -> str:
        if self.is_audio:
            return "1, the mix of a recording's unless a selection names its own"
        names = f": {listed(self.channel_names, in_full)}" if self.channel_names else ""
        return f"{len(np.asarray(self.cases[0])):,}{names}"


def load_labelled(
    path: str | os.PathLike,
    *more: str | os.PathLike,
    window: float | Cutting | None = None,
    hop: float | None = None,
    sample_rate: float | None = None,
    cuts_logs: bool = True,
    **choices: Any,
) -> Labelled:
    """Read a folder of classes, a label table, annotations, series or logs (docs/formats.md).

    `more` are further labels of recordings, such as sorted clips, which are joined with the first.
    Annotations shorter than `window` seconds take in their surroundings. Series are cut into
    windows of that length, one every `hop`, unless `cuts_logs` is False. Without a clock or a
    `sample_rate`, those are in steps. `layout`, `label_column`, `group_column`, `channels`,
    `interpolate` and `regression` are the commands' options. The result's `summary` says what was
    read, and a `DataWarning` names what was left out.
    """
    chosen = Choices.of(**choices, as_logs=cuts_logs and window is not None)
    seconds = None if isinstance(window, Cutting) else window
    data = read_data(Path(path), chosen, seconds, list(map(Path, more)))
    is_regression = chosen.regression or bool(data.series and data.series.has_numbers)
    if is_regression and data.by_recording:
        raise InputError(f"a regression needs one number for each recording, and {path} has more")
    common: dict[str, Any] = {
        "channel_names": data.channel_names,
        "files": data.files,
        "source": os.fspath(path),
        "layout": data.layout,
        "notes": data.notes,
        "has_groups": any(data.facts.get("group", ())),
        "is_regression": is_regression,
    }
    if data.series is not None:
        common["logging"] = Logging.of(data.series)
        note_wild_values(data.series, data.notes)
    if data.series is not None and window is not None and chosen.as_logs:
        logs = replace(data.series, notes=data.notes)
        asked = window if isinstance(window, Cutting) else Asked(window, hop, sample_rate)
        found = cut_logs(logs, str(path), chosen, asked, is_regression)
        data.notes.warn(path)
        return _of_logs(data, found, common)
    labelled = _of_cases(data, common)
    data.notes.warn(path)
    return labelled


def _of_cases(data: Data, common: dict[str, Any]) -> Labelled:
    whole = _by_whole_recordings(data, common) if data.by_recording else None
    if whole is not None and not data.recordings:  # several labels, and no times
        return whole
    groupings = [given_groups(data.facts.get("group"), len(data.names))]
    division = _division(data.facts)
    if whole is None:
        return Labelled.of(
            data.cases,
            data.facts["label"],
            groups=groupings[0],
            names=data.names,
            **division,
            **common,
        )
    if division["folds"] is not None:
        division["folds"] = encode(division["folds"], len(data.names))[1]
    return Labelled(
        data.cases,
        np.array(data.facts["label"]),
        data.names,
        joined_groups([*groupings, groups_by_recording(data.recordings)]),
        recordings=[first for first, _ in data.recordings],
        whole=whole,
        **division,
        **common,
    )


def _of_logs(data: Data, found: LogCases, common: dict[str, Any]) -> Labelled:
    given = given_groups(data.facts.get("group"), len(data.names))
    of_logs = joined_groups([given, first_identical(data.cases)])
    division: dict[str, Any] = {
        name: None if own is None else np.asarray(own)[found.logs]
        for name, own in _division(data.facts).items()
    }
    groups, has_stretches = groups_of_windows(
        found, of_logs, common["has_groups"], common["is_regression"]
    )
    if any(own is not None for own in division.values()):  # whole logs are held out as given
        groups = of_logs[found.logs]
        has_stretches = False
    if division["folds"] is not None:
        division["folds"] = encode(division["folds"], len(groups))[1]
    return Labelled(
        found.cases,
        found.labels,
        found.names,
        groups,
        cutting=found.cutting,
        first_rows=found.first_rows,
        has_stretches=has_stretches,
        **division,
        **common,
    )


def _division(facts: Mapping[str, Any]) -> dict[str, Any]:
    is_test = np.array(facts["split"]) == "test" if "split" in facts else None
    return {"folds": facts.get("fold"), "is_test": is_test}


def _by_whole_recordings(data: Data, common: dict[str, Any]) -> Labelled:
    """A recording has the group, fold and split of its rows. One with none is only trained on."""
    files = list(data.by_recording)
    rows = data.by_recording | {each.file: [each] for each in data.empty}
    facts = {}
    for fact in data.facts.keys() - {"label"}:
        spelling = {spelling_key(value): value for value in data.facts[fact]} | (
            SPLITS if fact == "split" else {}
        )
        facts[fact] = [_fact_of(fact, rows[file], spelling, data.notes) for file in files]
    marks = [
        Marks.of([(each.start, each.end, each.label) for each in own], str(file))
        for file, own in data.by_recording.items()
    ]
    division = _division(facts)
    whole = Labelled.of(
        files,
        marks,
        groups=given_groups(facts.get("group"), len(files)),
        is_test=division["is_test"],
        **common,
    )
    if "fold" not in facts:
        return whole
    names, folds = encode(facts["fold"], len(files))
    return replace(whole, folds=folds - 1 if names[0] == "" else folds)  # -1 is in no fold


def _fact_of(fact: str, rows: list[Annotation], spelling: dict[str, str], notes: Notes) -> str:
    typed = (getattr(each, fact) for each in rows)
    values = sorted({spelling.get(spelling_key(value), value) for value in typed if value})
    if len(values) > 1:  # "test" sorts first, so such a recording is never trained on
        notes.add(
            f"A detector takes each recording whole, so these have one {fact} each", rows[0].file
        )
    return values[0] if values else ""
