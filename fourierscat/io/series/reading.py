"""Reading series: from a path to cases that hold only channels, and have no gaps."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.choices import Choices
from fourierscat.io.series.cases import Series
from fourierscat.io.series.channels import choose_channels
from fourierscat.io.series.clocks import uneven_steps
from fourierscat.io.series.formats import read_file, read_folder


def read_series(
    path: str | os.PathLike,
    *,
    interpolate: bool = False,
    channels: Sequence[str | int] | None = None,
    label_column: str | None = None,
) -> tuple[Any, Array | None]:
    """Read the cases and labels in a `.ts`, UCR, `.npz`, CSV or Parquet file, or in a folder.

    Missing values at the end make a case shorter. A `DataWarning` names what was left out.

    Parameters
    ----------
    path : path
        The file or folder. docs/formats.md gives the layouts.
    interpolate : bool
        Whether to fill other missing values linearly. Otherwise they are an error.
    channels : names or numbers, optional
        Those to read, by name or, where they have none, by number.
    label_column : str, optional
        The heading of the column that holds the labels.

    Returns
    -------
    X : array or list
        `(cases, channels, time)`, or a list of `(channels, time)` arrays if lengths differ.
    y : array or None
        `(cases,)` labels, as typed.
    """
    choices = Choices.of(
        label_column=label_column, channels=channels, interpolate=interpolate, facts=["label"]
    )
    series = load_series(path, choices)
    series.notes.warn(path)
    return series.cases, series.labels


def load_series(path: str | os.PathLike, choices: Choices) -> Series:
    read = read_folder if os.path.isdir(path) else read_file
    return finish(read(Path(path), choices), choices, path)


def finish(series: Series, choices: Choices, path: str | os.PathLike) -> Series:
    """Take what a format's reader gave to cases that hold only channels, and have no gaps."""
    series = choose_channels(series, choices, path)
    if choices.as_logs:  # whose gaps are met as they are cut
        return series
    for case, step in uneven_steps(series.times or []).items():
        remark = "Time steps are uneven, and are read as if even"
        series.notes.add(remark, f"case {series.names[case]} ({step})")
    cases = _stacked(series.cases)
    if isinstance(cases, np.ndarray) and np.isfinite(cases).all():
        return replace(series, cases=cases)
    names = (n if n.startswith(os.fspath(path)) else f"{path}: case {n}" for n in series.names)
    cases = [_close_gaps(case, n, series, choices.interpolate) for n, case in zip(names, cases)]
    return replace(series, cases=_stacked(cases))


def _stacked(cases: Any) -> Any:
    is_even = isinstance(cases, np.ndarray) or len({case.shape for case in cases}) == 1
    return np.asarray(cases) if is_even else cases


def _close_gaps(case: Array, name: str, series: Series, interpolate: bool) -> Array:
    if case.size and np.isfinite(case).all():
        return case
    present = np.flatnonzero(~np.isnan(case).all(axis=0))
    if not len(present):
        raise InputError(f"{name} holds no values")
    case = case[:, : present[-1] + 1].copy()
    for channel, values in zip(series.channel_names or range(len(case)), case):
        known = np.isfinite(values)
        where = f"{name}, channel {channel}"
        if np.isinf(values).any() or not known.any():
            raise InputError(f"{where} holds {'infinity' if known.any() else 'no finite values'}")
        if not known.all() and not interpolate:
            raise InputError(
                f"{where} has a gap at step {known.argmin()}; "
                "ask for interpolation (--interpolate) to fill it"
            )
        values[~known] = np.interp(np.flatnonzero(~known), np.flatnonzero(known), values[known])
    return case
