"""Sensor series, from the formats in which they usually come."""

import os
import re
import zipfile
import zlib
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.io.files import find_files, suffix_of
from fourierscat.io.series_tables import Series, numbered, read_case, read_delimited
from fourierscat.io.text import (
    Table,
    as_key,
    read_text,
)
from fourierscat.signals import Array, as_signals

SERIES_SUFFIXES = frozenset([".ts", ".tsv", ".npz", ".csv", ".txt"])


def read_series(path: str | os.PathLike, *, interpolate: bool = False) -> tuple[Any, Array | None]:
    """Return the cases and labels in a `.ts`, UCR `.tsv`, `.npz` or long CSV file, or a folder.

    `X` is `(cases, channels, time)`, or a list of `(channels, time)` arrays if lengths differ.
    `y` holds the labels as typed, or is None. Missing values at the end make a case shorter.
    Anywhere else they are an error, unless `interpolate` fills them linearly.
    """
    series = load_series(path, interpolate=interpolate)
    return series.cases, series.labels


def load_series(
    path: str | os.PathLike, *, interpolate: bool = False, needed: Any = None
) -> Series:
    """Like `read_series`. `needed(series)` gives the only channels in which a gap matters."""
    if os.path.isdir(path):
        series = _read_folder(Path(path))
    elif suffix_of(path) == ".ts":
        series = _read_ts(path)
    elif suffix_of(path) == ".npz":
        series = _read_npz(path)
    elif suffix_of(path) in SERIES_SUFFIXES:
        series = read_delimited(path)
    else:
        raise InputError(f"{path} is not a folder, nor a {', '.join(sorted(SERIES_SUFFIXES))} file")
    if not len(series.cases):
        raise InputError(f"{path} holds no cases")
    cases = series.cases
    if not (isinstance(cases, np.ndarray) and np.isfinite(cases).all()):
        for name, case in zip(series.names, cases):
            if len(case) != len(cases[0]):
                raise InputError(
                    f"{path}: case {name} has {len(case)} channels; the first has {len(cases[0])}"
                )
        channels = range(len(cases[0])) if needed is None else needed(series)
        cases = [
            _close_gaps(case, f"{path}: case {name}", channels, series.channel_names, interpolate)
            for name, case in zip(series.names, cases)
        ]
        if len({case.shape for case in cases}) == 1:
            cases = np.stack(cases)
    return Series(cases, series.labels, series.names, series.channel_names)


def _close_gaps(
    case: Array, name: str, channels: Any, channel_names: list[str] | None, interpolate: bool
) -> Array:
    if case.size and np.isfinite(case).all():
        return case
    present = np.flatnonzero(~np.isnan(case[channels]).all(axis=0))
    if not len(present):
        raise InputError(f"{name} holds no values")
    case = case[:, : present[-1] + 1].copy()
    for channel in channels:
        values, known = case[channel], np.isfinite(case[channel])
        where = f"{name}, channel {channel_names[channel] if channel_names else channel}"
        if np.isinf(values).any() or not known.any():
            raise InputError(f"{where} holds {'infinity' if known.any() else 'no finite values'}")
        if not known.all() and not interpolate:
            raise InputError(
                f"{where} has a gap at step {known.argmin()}; "
                "ask for interpolation (--interpolate) to fill it"
            )
        values[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), values[known])
    return case


def _stack_channels(channels: list[Array]) -> Array:
    case = np.full((len(channels), max(map(len, channels))), np.nan)
    for row, values in zip(case, channels):
        row[: len(values)] = values
    return case


def _read_ts(path: str | os.PathLike) -> Series:
    text = read_text(path)
    start = re.search(r"^\s*@data[ \t]*$", text, re.IGNORECASE | re.MULTILINE)
    if start is None:
        raise InputError(f"{path} has no @data line, so it is not a .ts file")
    tags = {
        tag.lower(): words.split()
        for tag, words in re.findall(r"^\s*@(\w+)(.*)$", text[: start.start()], re.MULTILINE)
    }
    is_on = {tag for tag, words in tags.items() if words and words[0].lower() == "true"}
    if "timestamps" in is_on:
        raise InputError(f"{path} has time stamps, which are not supported; use a long CSV table")
    has_labels = bool(is_on & {"classlabel", "targetlabel"})
    declared = {word.casefold() for word in tags.get("classlabel", [])[1:]}
    table = Table(path, ",", [], "", 0)
    cases, labels, first_line = [], [], text.count("\n", 0, start.end()) + 1
    for number, line in enumerate(text[start.end() :].split("\n"), first_line):
        line = line.strip()
        if not line or line[0] in "#%":
            continue
        if has_labels:
            line, _, label = line.rpartition(":")
            labels.append(label.strip())
            if not line or "," in label or (declared and labels[-1].casefold() not in declared):
                raise table.error(number, f"it ends in {label[-30:]!r}, not in a declared label")
        channels = [table.numbers(number, part.split(",")) for part in line.split(":")]
        cases.append(_stack_channels(channels))
    return Series(cases, np.array(labels) if has_labels else None, numbered(len(cases)))


def _read_npz(path: str | os.PathLike) -> Series:
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            arrays = {name.lower(): archive[name] for name in archive if name.lower() in ("x", "y")}
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"cannot read {path} as NPZ: {error}") from None
    if "x" not in arrays:
        raise InputError(f"{path} needs an array named X and, for labels, one named y")
    cases, labels = as_signals(arrays["x"]), arrays.get("y")
    if not isinstance(cases, np.ndarray) or (
        labels is not None and labels.shape != cases.shape[:1]
    ):
        raise InputError(f"{path}: X must hold numbers, and y one label for each of its rows")
    if labels is not None and labels.dtype.kind == "S":
        labels = np.char.decode(labels)
    return Series(cases, labels, numbered(len(cases)))


def align_channels(
    case: Array, names: list[str] | None, wanted: list[str] | None, where: Any
) -> Array:
    """Put named channels in the order of `wanted`. Unnamed ones are taken as they come."""
    if names is None or wanted is None or names == wanted:
        return case
    keys, wanted_keys = list(map(as_key, names)), list(map(as_key, wanted))
    if Counter(keys) != Counter(wanted_keys) or len(set(keys)) < len(keys):
        raise InputError(f"{where} has channels {', '.join(names)}; expected {', '.join(wanted)}")
    return case[[keys.index(key) for key in wanted_keys]]


def _read_folder(folder: Path) -> Series:
    files = find_files([folder], {".csv"})
    cases, channel_names = [], None
    for file in files:
        case, names = read_case(file, read_text(file))
        channel_names = channel_names or names
        cases.append(align_channels(case, names, channel_names, file))
    return Series(cases, labels_from_folders(folder, files), files, channel_names)


def labels_from_folders(folder: str | os.PathLike, files: list[str]) -> Array | None:
    """Return the subfolder of `folder` that each file is under, or None if none is in one."""
    parts = [Path(file).relative_to(folder).parts for file in files]
    loose = [file for file, part in zip(files, parts) if len(part) == 1]
    if len(loose) == len(files):
        return None
    if loose:
        raise InputError(
            f"{loose[0]} is in no class's subfolder; move it into one, or out of {folder}"
        )
    return np.array([part[0] for part in parts])
