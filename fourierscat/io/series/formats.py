"""From one file of series, or from many, to one collection of cases."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.wording import listed
from fourierscat.io.choices import Choices
from fourierscat.io.facts import settle, split_in_name
from fourierscat.io.files import OTHER_KINDS, SERIES_SUFFIXES, TEXT_SUFFIXES, find_files, suffix_of
from fourierscat.io.folders import Folders, same_classes
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.channels import match_channels
from fourierscat.io.series.npz import read_npz
from fourierscat.io.series.parquet import parquet_as_text
from fourierscat.io.series.preamble import NotSeries
from fourierscat.io.series.tables import read_delimited, read_in_parts
from fourierscat.io.series.ts import is_ts, read_ts
from fourierscat.io.series.units import check_units
from fourierscat.io.text import read_text, text_in_parts

_SCRAP_RATIO = 10  # a series this many times shorter than a case is a few numbers in a note
_PART = 2**22  # characters
NOT_SERIES = "as files that hold no series"


def read_file(path: str | os.PathLike, choices: Choices, is_alone: bool = True) -> Series:
    suffix = suffix_of(path)
    if suffix not in SERIES_SUFFIXES:
        raise InputError(f"{path} is not a folder, nor a {', '.join(sorted(SERIES_SUFFIXES))} file")
    if suffix == ".npz":
        series = read_npz(path, choices)
    elif suffix == ".parquet":
        series = read_delimited(path, "".join(parquet_as_text(path, _PART)), choices, False)
    else:
        text = read_text(path)
        if suffix == ".ts" or is_ts(text):
            series = read_ts(path, text)
        else:
            series = read_delimited(path, text, choices, is_alone)
    if not len(series.cases):
        raise InputError(f"{path} holds no cases")
    if not isinstance(series.cases, np.ndarray):
        for name, case in zip(series.names, series.cases):
            if len(case) != series.n_channels:
                raise InputError(
                    f"{path}: case {name} has {len(case)} channels; "
                    f"the first has {series.n_channels}"
                )
    for fact in choices.facts:
        if choices.chosen(fact) is not None and not series.has(fact):
            raise InputError(
                f"{path} has no column {choices.chosen(fact)!r} with one value for each case, "
                f"as --{fact}-column needs"
            )
    return replace(series, files=[os.fspath(path)])


def read_log_in_parts(path: str | os.PathLike, choices: Choices) -> Iterator[Series]:
    """Yield a file's logs, a bounded number of rows at a time if it is a table."""
    suffix = suffix_of(path)
    if suffix not in (".parquet", *TEXT_SUFFIXES):
        yield read_file(path, choices)
        return
    texts = parquet_as_text(path, _PART) if suffix == ".parquet" else text_in_parts(path, _PART)
    yield from read_in_parts(path, texts, choices)


def read_folder(folder: Path, choices: Choices) -> Series:
    notes = Notes()
    return read_among(folder, find_files([folder], notes=notes), choices, notes)


def read_among(folder: Path, files: list[str], choices: Choices, notes: Notes) -> Series:
    """Read the series among a folder's files, and note the rest."""
    halves = _archive_halves(folder, files)
    usable = halves or [file for file in files if suffix_of(file) in SERIES_SUFFIXES]
    others = sorted(set(files) - set(usable))
    notes.leave_out("as not the two halves of the split" if halves else OTHER_KINDS, *others)
    parts = _read_each(usable, choices, bool(halves), notes)
    if not parts:
        raise InputError(f"{folder} holds no recordings and no series. {' '.join(notes.lines())}")

    folders = Folders.of(folder, list(parts))
    splits = folders.splits or {file: split_in_name(Path(file)) or "" for file in parts}
    if folders.classes and not _prefers_own_labels(folders, parts, choices):
        labelled, facts = folders.facts(notes)
        return join([parts[file] for file in labelled], facts, folders.layout, notes)
    is_split = {splits.get(file) for file in parts} == {"train", "test"}
    facts = {"split": [splits[file] for file in parts]} if is_split else {}
    layout = "files of series, split by their names" if is_split else "files of series"
    return join(list(parts.values()), facts, layout, notes)


def _archive_halves(folder: Path, files: list[str]) -> list[str]:
    """The archives put `NAME_TRAIN` and `NAME_TEST` in a folder, often in several formats."""
    for suffix in ".ts", ".tsv", ".txt":
        halves = [
            [file for file in files if file.endswith(half + suffix) and Path(file).parent == folder]
            for half in ("_TRAIN", "_TEST")
        ]
        if all(len(found) == 1 for found in halves):
            return [found[0] for found in halves]
    return []


def _read_each(
    files: list[str], choices: Choices, are_alone: bool, notes: Notes
) -> dict[str, Series]:
    """Beside CSV files, another kind counts only if it has their channels: it may be a note."""
    parts: dict[str, Series] = {}
    for file in sorted(files, key=lambda file: suffix_of(file) != ".csv"):
        first = next(iter(parts.values()), None)
        is_optional = bool(first and suffix_of(first.files[0]) == ".csv" != suffix_of(file))
        try:
            part = read_file(file, choices, are_alone)
            if is_optional and first:
                _check_alike(part, first)
            parts[file] = part
        except NotSeries:
            notes.leave_out(NOT_SERIES, file)
        except InputError:
            if not is_optional:
                raise
            notes.leave_out("as unlike the CSV files", file)
    return dict(sorted(parts.items()))


def _check_alike(part: Series, first: Series) -> None:
    _channel_order(part, first)
    is_scrap = _SCRAP_RATIO * part.cases[0].shape[1] < first.cases[0].shape[1]
    if is_scrap or (part.channel_names and not first.channel_names):
        raise InputError(f"{part.files[0]} is unlike {first.files[0]}")


def _prefers_own_labels(folders: Folders, parts: dict[str, Series], choices: Choices) -> bool:
    """Choose between the folders' names and the labels inside the files."""
    if choices.layout == "folders" or not all(part.has("label") for part in parts.values()):
        return False
    if choices.label_column or choices.layout == "table" or not folders.has_classes:
        return True
    if choices.as_logs:  # whose rows say more than a folder can
        return True
    own = [label for part in parts.values() for label in part.facts["label"]]
    by_folder = [folders.classes.get(file) for file, part in parts.items() for _ in part.names]
    if same_classes(own, by_folder):
        return False
    raise InputError(
        f"{folders.root} can be read in two ways: with its folders as the classes "
        f"({listed(dict.fromkeys(folders.classes.values()))}; --layout folders), or with the "
        f"labels inside its files ({listed(dict.fromkeys(own))}; --layout table)"
    )


def _channel_order(part: Series, first: Series) -> list[int]:
    """Match named channels by name. Unnamed ones are taken as they come."""
    names = part.channel_names
    wanted = first.channel_names
    if part.n_channels != first.n_channels:
        raise InputError(
            f"{part.files[0]} has channels {listed(names or range(part.n_channels))}, and "
            f"{first.files[0]} has {listed(wanted or range(first.n_channels))}; "
            "--channels picks those to use"
        )
    if names is None or wanted is None or names == wanted:
        return list(range(part.n_channels))
    return match_channels(wanted, names, part.files[0])


def join(parts: Sequence[Series], facts: dict[str, list[str]], layout: str, notes: Notes) -> Series:
    """Join the cases of several files. `facts` has a value per file, and outranks their own."""
    first = next((part for part in parts if part.channel_names), parts[0])
    cases = []
    names = []
    by_case: dict[str, Any] = {"times": [], "clocks": [], "step_labels": []}
    units: dict[str, str] = {}
    for part in parts:
        check_units(part.units, part.files[0], units, "an earlier file")
        units |= part.units
        cases += [*part.with_channels(_channel_order(part, first), None).cases]
        is_one = len(part.names) == 1
        names += [part.files[0] if is_one else f"{part.files[0]}: {name}" for name in part.names]
        for name, values in by_case.items():
            values += getattr(part, name) or [None] * len(part.names)
        notes.extend(part.notes)

    counts = [len(part.names) for part in parts]
    joined: dict[str, Any] = {fact: np.repeat(facts[fact], counts).tolist() for fact in facts}
    for fact in dict.fromkeys(fact for part in parts for fact in part.facts):
        if fact in facts:
            notes.leave_out(f"as each {fact} is given from outside", f"the files' own {fact}s")
            continue
        values = [v for part in parts for v in part.facts.get(fact, [""] * len(part.names))]
        if any(isinstance(value, str) for value in values):
            values = settle(fact, list(map(str, values)), names.__getitem__, notes)
        joined[fact] = values
    has_columns = all(part.has_columns for part in parts)
    files = [part.files[0] for part in parts]
    has_step_labels = any(part.step_labels for part in parts)
    if has_step_labels and "label" in facts:
        notes.leave_out("as each label is given from outside", "the files' own labels")
    if not has_step_labels or "label" in facts:
        del by_case["step_labels"]
    has_numbers = all(part.has_numbers for part in parts)
    return Series(
        cases,
        names,
        layout,
        joined,
        first.channel_names,
        has_columns=has_columns,
        notes=notes,
        files=files,
        has_numbers=has_numbers,
        units=units,
        **by_case,
    )
