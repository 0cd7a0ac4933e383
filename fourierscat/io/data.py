"""DATA: from a path, in any layout, to cases with their labels."""

import math
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from pathlib import Path
from typing import Any

from fourierscat.core.errors import InputError, check_choice
from fourierscat.io import LAYOUTS
from fourierscat.io.choices import Choices
from fourierscat.io.facts import HEADINGS, is_background, settle
from fourierscat.io.files import (
    AUDIO_SUFFIXES,
    SERIES_SUFFIXES,
    SPREADSHEET_SUFFIXES,
    TEXT_SUFFIXES,
    find_files,
    suffix_of,
)
from fourierscat.io.labels.annotation import Annotation, Labels
from fourierscat.io.labels.excerpts import Excerpts, in_real_time
from fourierscat.io.labels.layouts import Survey
from fourierscat.io.labels.recordings import Recordings
from fourierscat.io.labels.reviewed import in_their_recordings, with_the_rest_unknown
from fourierscat.io.labels.sheets import identify
from fourierscat.io.labels.tables import read_sheets
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.formats import join, read_among, read_file
from fourierscat.io.series.log_labels import with_timed_labels
from fourierscat.io.series.preamble import NotSeries
from fourierscat.io.series.reading import finish

_REPEATS = "Counted once, as they repeat another selection"
_SAME_SELECTION = 0.8  # the share of their joint length that two have in common


@dataclass(frozen=True, eq=False)
class Data:
    """Cases with their `facts`. `recordings` are those in which each excerpt starts and ends.

    With timed labels, or several to a recording, `by_recording` has each one's annotations, which
    may be none. With several, the cases are those recordings, and each label is the first.
    """

    cases: Any
    names: list[str]
    facts: dict[str, Any]
    layout: str
    files: list[str]
    notes: Notes
    channel_names: list[str] | None = None
    recordings: list[tuple[Path, Path]] = field(default_factory=list)
    by_recording: dict[Path, list[Annotation]] = field(default_factory=dict)
    empty: list[Annotation] = field(default_factory=list)  # with the facts of those that have none
    series: Series | None = None  # if the cases are series, all that is known of them


def read_data(
    path: Path, choices: Choices, window: float | None, more: Sequence[Path] = ()
) -> Data:
    """`more` are further labels of recordings, to join with the first."""
    check_choice("layout", choices.layout, [None, *LAYOUTS])
    notes = Notes()
    found, *others = (
        _from_folder(each, choices, notes) if each.is_dir() else _from_file(each, choices)
        for each in (path, *more)
    )
    for other_path, other in zip(more, others):
        if isinstance(found, Series) or isinstance(other, Series):
            raise InputError(
                f"to join the series of {path} and {other_path}, put them in one folder"
            )
        found = found.joined_with(other)
    if more and isinstance(found, Labels):
        found = _with_common_facts(found)
    if isinstance(found, Series):
        data = _of_series(found, path, choices)
    else:
        notes.extend(found.notes)
        data = _of_labels(found, path, choices, window, notes)
    if "fold" in data.facts and "test" in data.facts.get("split", ()):
        data.notes.leave_out("as there is a test split", "the folds")
    if "group" in data.facts:
        alone = (name for name, group in zip(data.names, data.facts["group"]) if not group)
        data.notes.add("With no group given, these stand alone", *alone)
    return replace(data, notes=data.notes.within(path) if path.is_dir() else data.notes)


def _from_folder(folder: Path, choices: Choices, notes: Notes) -> Labels | Series:
    files = find_files([folder], notes=notes)
    survey = Survey(folder, files, choices)
    labels = survey.labels()
    if labels is None:
        return read_among(folder, files, choices, notes)
    survey.note_unused(labels, notes)
    return in_their_recordings(labels, folder, choices.layout)


def _with_common_facts(labels: Labels) -> Labels:
    """Cases with no split are for training, and folds count only if all cases have one."""
    every = [*labels.annotations, *labels.empty]
    has_split = any(each.split is not None for each in every)
    has_folds = all(each.fold is not None for each in every)

    def completed(each: Annotation) -> Annotation:
        split = "train" if has_split and each.split is None else each.split
        return replace(each, split=split, fold=each.fold if has_folds else None)

    annotations, empty = (list(map(completed, own)) for own in (labels.annotations, labels.empty))
    return replace(labels, annotations=annotations, empty=empty)


def _from_file(path: Path, choices: Choices) -> Labels | Series:
    if not path.exists():
        raise InputError(f"{path} does not exist")
    if suffix_of(path) in SPREADSHEET_SUFFIXES:
        raise InputError(f'{path} is a spreadsheet; save it as "CSV UTF-8"')
    if suffix_of(path) in AUDIO_SUFFIXES:
        raise InputError(f"{path} is one recording; give its annotations, or its folder")
    if choices.layout == "folders":
        raise InputError(f"--layout folders needs a folder, and {path} is a file")
    may_be_sheet = suffix_of(path) in TEXT_SUFFIXES and choices.layout != "series"
    if may_be_sheet and (sheet := identify(path, choices)) is not None:
        labels = read_sheets([sheet], Recordings(path.parent), choices)
        if labels.tables:
            return labels
        if not sheet.may_be_series:
            raise InputError(f"{path} names no recording, and none near it has the same name")
    try:
        return read_file(path, choices)
    except NotSeries as error:
        raise InputError(
            f"{error}; a table of recordings needs columns named file and label"
        ) from None


def _of_series(series: Series, path: Path, choices: Choices) -> Data:
    if not series.has("label"):
        raise InputError(
            f"{path} has no labels. It was read as {series.layout}; a long table needs columns "
            "named case, time and label, or --label-column, and a folder one subfolder per class"
            + "".join(f"\n{line}" for line in series.notes.lines())
        )
    series = finish(series, choices, path)
    return Data(
        series.cases,
        series.names,
        series.facts,
        series.layout,
        series.files,
        series.notes,
        series.channel_names,
        series=series,
    )


def _of_labels(
    labels: Labels, path: Path, choices: Choices, window: float | None, notes: Notes
) -> Data:
    annotations = _settled(_with_lists_split(labels, notes), notes)
    files = list(map(str, [*labels.tables, *sorted(labels.recordings)]))
    if annotations and all(suffix_of(each.file) in SERIES_SUFFIXES for each in annotations):
        read = _read_timed_logs if labels.is_timed else _read_listed_series
        series = read(replace(labels, annotations=annotations), choices, notes)
        return replace(_of_series(series, path, choices), files=files)
    if choices.channels is not None:
        raise InputError(f"--channels is for series, and {path} holds recordings")
    if labels.is_timed:
        annotations = with_the_rest_unknown(annotations, labels.in_part)
        return _of_excerpts(replace(labels, annotations=annotations), files, window, notes)
    by_file = _several_labels(annotations, notes) if labels.tables else {}
    annotations = [each[0] for each in by_file.values()] or _once_each(annotations)
    names = [
        f"{each.file} (line {each.where.rpartition(' ')[2]})" if labels.tables else str(each.file)
        for each in annotations
    ]
    cases = [each.file for each in annotations]
    return Data(
        cases, names, _facts(annotations), labels.layout, files, notes, by_recording=by_file
    )


def _read_listed_series(labels: Labels, choices: Choices, notes: Notes) -> Series:
    annotations = _once_each(labels.annotations)
    facts = _facts(annotations)
    the_rest = replace(choices, facts=[fact for fact in choices.facts if fact not in facts])
    parts = [read_file(each.file, the_rest, is_alone=False) for each in annotations]
    return join(parts, facts, labels.layout, notes)


def _read_timed_logs(labels: Labels, choices: Choices, notes: Notes) -> Series:
    if not choices.as_logs:
        raise InputError(f"{labels.tables[0]} has timed labels for logs; give --window to cut them")
    by_file: dict[Path, list[Annotation]] = {each.file: [] for each in labels.empty}
    for each in labels.annotations:
        by_file.setdefault(each.file, []).append(each)
    # A log's rows in the table must agree in all but their labels.
    rows = [replace(each, label="") for each in [*labels.empty, *labels.annotations]]
    facts = _facts(_once_each(rows))
    del facts["label"]
    the_rest = replace(choices, facts=[f for f in choices.facts if f not in (*facts, "label")])
    parts = [
        with_timed_labels(read_file(file, the_rest, is_alone=False), own, notes)
        for file, own in by_file.items()
    ]
    return join(parts, facts, labels.layout, notes)


def _with_lists_split(labels: Labels, notes: Notes) -> Labels:
    """`wren; owl` is two labels of a recording. So is `wren, owl`, if each also stands alone."""
    alone = {each.label.strip() for each in labels.annotations}
    annotations = []
    for each in labels.annotations:
        parts = [part.strip() for part in re.split("[;|]", each.label) if part.strip()]
        by_comma = [part.strip() for part in re.split("[;|,+]", each.label) if part.strip()]
        parts = by_comma if alone.issuperset(by_comma) else parts
        if len(parts) > 1 and labels.tables and suffix_of(each.file) not in SERIES_SUFFIXES:
            notes.add("Read as several labels", repr(each.label))
            annotations += [replace(each, label=part) for part in parts]
        else:
            annotations.append(each)
    return replace(labels, annotations=annotations)


def _several_labels(annotations: list[Annotation], notes: Notes) -> dict[Path, list[Annotation]]:
    """Return each recording's annotations, or nothing if each has one label."""
    by_file: dict[str, dict[str, Annotation]] = {}
    for each in annotations:
        by_file.setdefault(os.path.realpath(each.file), {}).setdefault(each.label, each)
    found = [list(own.values()) for own in by_file.values()]
    several = [own[0].file for own in found if len(own) > 1]
    if not several:
        return {}
    _once_each([replace(each, label="") for each in annotations])  # their other facts must agree
    notes.add("Recordings with several labels", *several)
    return {own[0].file: own for own in found}


def _settled(labels: Labels, notes: Notes) -> list[Annotation]:
    """Give each fact one spelling. Only a timed label may be blank."""
    annotations = labels.annotations
    named = [i for i, each in enumerate(annotations) if each.label or not labels.is_timed]
    changes: list[dict[str, Any]] = [{} for _ in annotations]
    for fact in HEADINGS:
        values = [getattr(annotations[index], fact) for index in named]
        if any(value is not None for value in values):
            texts = [value or "" for value in values]
            settled = settle(fact, texts, lambda at: annotations[named[at]].where, notes)
            for index, value in zip(named, settled):
                changes[index][fact] = value
    return [replace(each, **changed) for each, changed in zip(annotations, changes)]


def _facts(annotations: list[Annotation]) -> dict[str, list[str]]:
    given = [fact for fact in HEADINGS if getattr(annotations[0], fact) is not None]
    return {fact: [getattr(each, fact) for each in annotations] for fact in given}


def _once_each(annotations: list[Annotation]) -> list[Annotation]:
    """A whole file may be listed twice, if both rows agree."""
    first: dict[str, Annotation] = {}
    for each in annotations:
        earlier = first.setdefault(os.path.realpath(each.file), each)
        for fact in HEADINGS:
            if getattr(each, fact) != getattr(earlier, fact):
                raise InputError(
                    f"{each.where}: {each.file} has the {fact} {getattr(each, fact)!r} here, "
                    f"and {getattr(earlier, fact)!r} at {earlier.where}"
                )
    return list(first.values())


def _of_excerpts(labels: Labels, files: list[str], window: float | None, notes: Notes) -> Data:
    by_file: dict[str, dict[tuple, list[Annotation]]] = {}
    for each in labels.annotations:
        found = by_file.setdefault(os.path.abspath(each.file), {})
        same = found.setdefault((each.start, each.end, each.label), [])
        if any(not (each.channels and e.channels) or each.channels == e.channels for e in same):
            notes.add(_REPEATS, each.where)
        else:
            same.append(each)
    empty = [each for each in labels.empty if os.path.abspath(each.file) not in by_file]
    notes.add(
        "Background alone, as recordings with nothing in them", *(each.file for each in empty)
    )

    by_recording: dict[Path, list[Annotation]] = {}
    for file in sorted(by_file):
        in_order = [each for key in sorted(by_file[file]) for each in by_file[file][key]]
        annotations = _without_near_repeats(in_order, notes)
        unknown = (each.where for each in annotations if not each.label)
        notes.add("Not trained on, as unknown sounds with no label", *unknown)
        for one, other in pairwise(annotations):
            is_same = (one.start, one.end, one.channels) == (other.start, other.end, other.channels)
            is_mixed = is_background(one.label) != is_background(other.label)
            if is_mixed and one.label and other.label and other.start < one.end < math.inf:
                notes.add("Labelled both as background and as a call", one.where, other.where)
            if is_same and one.label and one.end < math.inf:
                notes.add("The same sound is trained on under two labels", one.where, other.where)
        by_recording[annotations[0].file] = in_real_time(annotations, notes)
    cases = Excerpts(list(by_recording.values()), window)
    kept = [each for own in by_recording.values() for each in own if each.label]
    if not kept:
        raise InputError(f"{labels.tables[0]} has no selections with a label")
    return Data(
        cases,
        [f"{each.file} at {each.start:.2f} s" for each in kept],
        _facts(kept),
        labels.layout,
        files,
        notes,
        recordings=[(each.file, each.next_file or each.file) for each in kept],
        by_recording=_with_continuations(by_recording) | {each.file: [] for each in empty},
        empty=empty,
    )


def _without_near_repeats(annotations: list[Annotation], notes: Notes) -> list[Annotation]:
    """Two people's boxes around one call are one call."""
    latest: dict[tuple, Annotation] = {}
    kept = []
    for each in annotations:
        earlier = latest.get((each.label, each.channels))
        if earlier is not None and each.end < math.inf:
            shared = min(earlier.end, each.end) - each.start
            if shared > _SAME_SELECTION * (max(earlier.end, each.end) - earlier.start):
                notes.add(_REPEATS, each.where)
                continue
        latest[each.label, each.channels] = each
        kept.append(each)
    return kept


def _with_continuations(by_recording: dict[Path, list[Annotation]]) -> dict[Path, list[Annotation]]:
    """A selection that runs into the next file is marked there too, if that one is annotated."""
    marked = {file: list(own) for file, own in by_recording.items()}
    for own in by_recording.values():
        for each in own:
            if each.overrun and each.next_file in marked:
                marked[each.next_file].append(replace(each, start=0.0, end=each.overrun))
    return marked
