"""Sensor series, from the formats in which they usually come."""

import io
import os
import re
import zipfile
import zlib
from collections import Counter
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.io.files import find_files, suffix_of
from fourierscat.io.text import (
    Table,
    as_key,
    find_row,
    is_missing,
    is_number,
    read_table,
    read_text,
)
from fourierscat.signals import Array, as_signals

SERIES_SUFFIXES = frozenset([".ts", ".tsv", ".npz", ".csv", ".txt"])
CASE_NAMES = ("case", "caseid", "series", "seriesid", "instance", "id")
TIME_NAMES = ("time", "timestamp", "times", "timems", "step", "timestep", "t")
LABEL_NAMES = ("label", "class", "species", "target")


@dataclass(frozen=True, eq=False)
class Series:
    """Cases with what their file says of them. `cases` is one array if their shapes agree."""

    cases: Any
    labels: Array | None
    names: list[str]
    channel_names: list[str] | None = None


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
        series = _read_delimited(path)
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


def _numbered(n_cases: int) -> list[str]:
    return [str(index) for index in range(n_cases)]


def _floats(cells: list[str], table: Table, line: int) -> Array:
    try:
        return np.array(cells, float)
    except ValueError:
        return np.array([table.number(line, cell.strip()) for cell in cells])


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
        channels = [_floats(part.split(","), table, number) for part in line.split(":")]
        cases.append(_stack_channels(channels))
    return Series(cases, np.array(labels) if has_labels else None, _numbered(len(cases)))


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
    return Series(cases, labels, _numbered(len(cases)))


def _read_delimited(path: str | os.PathLike) -> Series:
    text = read_text(path)
    table = read_table(path, [CASE_NAMES, TIME_NAMES], text)
    if table is not None:
        return _read_long(table)
    if suffix_of(path) != ".tsv":
        case, channel_names = _read_case(path, text)
        return Series([case], None, [os.fspath(path)], channel_names)
    # The UCR archive's layout: a label, and then one channel's values.
    found = find_row(path, text, lambda cells: len(cells) > 1 and is_number(cells[1]))
    if found is None:
        raise InputError(
            f"{path} has neither rows of a label and values, nor case and time columns"
        )
    table = Table(path, found[0], [], text.split("\n", found[1] - 1)[-1], found[1])
    rows = list(table.rows())
    cases = [_floats(cells[1:], table, line)[np.newaxis] for line, cells in rows]
    return Series(cases, np.array([cells[0] for _, cells in rows]), _numbered(len(cases)))


def _times(table: Table, lines: list[int], cells: list[str]) -> Array:
    try:
        times = _floats(cells, table, 0)
    except InputError:
        times = np.empty(len(cells))
        for row, cell in enumerate(cells):
            try:
                times[row] = datetime.fromisoformat(cell).timestamp()
            except (ValueError, OverflowError, OSError):
                cause = f"the time {cell!r} is neither a number nor like 2026-01-31 23:59:59"
                if is_number(cells[0]) and is_number(cell):
                    continue
                raise table.error(lines[row], cause) from None
    if not np.isfinite(times).all():
        raise table.error(lines[np.isfinite(times).argmin()], "the time is missing")
    return times


def _column(table: Table, lines: list[int], cells: list[str]) -> Array:
    try:
        return np.array(cells, float)
    except ValueError:
        pass
    with_point = next((cell for cell in cells if "." in cell), None)
    for line, cell in zip(lines, cells):
        if with_point and "," in cell:
            raise table.error(
                line, f"{cell!r} has a comma and {with_point!r} a point; write numbers one way"
            )
    return np.array([table.number(line, cell) for line, cell in zip(lines, cells)])


def _columns(table: Table) -> tuple[list[int], list[list[str]]]:
    rows = list(table.rows())
    if not rows:
        raise InputError(f"{table.path} has no rows of values")
    width = len(table.header) or max(len(cells) for _, cells in rows)
    padded = (cells + [""] * (width - len(cells)) for _, cells in rows)
    return [line for line, _ in rows], [list(column) for column in zip(*padded)]


def _read_long(table: Table) -> Series:
    case_at, time_at, label_at = map(table.find, (CASE_NAMES, TIME_NAMES, LABEL_NAMES))
    assert case_at is not None and time_at is not None
    # A column with no heading is a spreadsheet's margin, or the index that pandas writes.
    channels = [
        index
        for index, heading in enumerate(table.header)
        if heading and index not in (case_at, time_at, label_at)
    ]
    if not channels:
        raise InputError(f"{table.path} has no channel columns beside case, time and label")
    lines, columns = _columns(table)
    times = _times(table, lines, columns[time_at])
    values = np.array([_column(table, lines, columns[index]) for index in channels])
    rows_of: dict[str, list[int]] = {}
    for row, name in enumerate(columns[case_at]):
        if not name:
            raise table.error(lines[row], "the case is missing")
        rows_of.setdefault(name, []).append(row)

    cases, labels = [], []
    for name, rows in rows_of.items():
        ordered = np.array(rows)[np.argsort(times[rows], kind="stable")]
        repeats = ordered[1:][np.diff(times[ordered]) == 0]
        if len(repeats):
            when = columns[time_at][repeats[0]]
            raise table.error(lines[repeats[0]], f"case {name} has time {when} twice")
        cases.append(values[:, ordered])
        if label_at is not None:
            labels.append(_one_label(table, name, [(lines[r], columns[label_at][r]) for r in rows]))
    if any(labels) and not all(labels):
        name = list(rows_of)[labels.index("")]
        raise table.error(lines[rows_of[name][0]], f"case {name} has no label")
    names = [table.header[index] for index in channels]
    return Series(cases, np.array(labels) if any(labels) else None, list(rows_of), names)


def _one_label(table: Table, name: str, cells: list[tuple[int, str]]) -> str:
    label = next((cell for _, cell in cells if cell), "")
    for line, cell in cells:
        if cell and cell != label:
            raise table.error(line, f"case {name} is labelled both {label!r} and {cell!r}")
    return label


def _read_case(path: str | os.PathLike, text: str) -> tuple[Array, list[str] | None]:
    """Read one case: a row per step and a column per channel, under an optional header."""

    def is_numeric(cells: list[str]) -> bool:
        # The first cell may be a date.
        return any(map(is_number, cells)) and all(
            is_number(cell.replace("−", "-")) or is_missing(cell)
            for cell in cells[len(cells) > 1 :]
        )

    found = find_row(path, text.replace(",", ".") if ";" in text[:4096] else text, is_numeric)
    if found is None:
        raise InputError(
            f"{path} has neither case and time columns, nor rows of numbers for a single case"
        )
    delimiter, line, first = found
    if re.match(r"[^,\n]*\t", text.split("\n", line)[line - 1].replace(",", ".")):
        delimiter = "\t"
    *above, body = text.split("\n", line - 1)
    headings = [cells for _, cells in Table(path, delimiter, [], "\n".join(above), 1).rows()]
    if len(headings) and len(headings[-1]) == 1 and len(first) == 2 and "." not in body:
        raise InputError(
            f"{path}, line {line}: under one heading, {','.join(first)!r} may be one number or two; "
            "use a decimal point, or name both columns"
        )
    header = headings[-1] if headings and len(headings[-1]) >= len(first) else []
    table = Table(path, delimiter, header, body, line)
    keys = [as_key(heading) for heading in header]
    kept = [index for index, key in enumerate(keys) if key and key not in TIME_NAMES + LABEL_NAMES]
    try:
        values = np.loadtxt(io.StringIO(body), delimiter=delimiter, comments=None, ndmin=2).T
        if header and len(values) != len(header):
            raise ValueError
        values = values[kept] if header else values
    except ValueError:
        lines, columns = _columns(table)
        if not header:
            kept = [index for index, column in enumerate(columns) if any(column)]
        values = np.array([_column(table, lines, columns[index]) for index in kept])
    if not len(values):
        raise InputError(f"{path} has no channel columns")
    return values, [header[index] for index in kept] if header else None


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
        case, names = _read_case(file, read_text(file))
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
