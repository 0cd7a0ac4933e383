"""One check and one form for a collection of signals."""

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fourierscat.core.data_frames import column_names, is_data_frame, with_columns
from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from fourierscat.core.samples import Array, Clip, check_finite, rate_of, samples_of
from fourierscat.core.sources import Source
from fourierscat.core.wording import counted

# Shapes like these are a signal with time down its rows, as soundfile and pandas give it.
_FEWEST_STEPS = 3
_TRANSPOSED_RATIO = 50
_FEWEST_CASES_IN_A_COLUMN = 400


Case: TypeAlias = Array | Clip | Path | Source
#: A `(cases, channels, time)` array, or a list of cases whose arrays are `(channels, time)`.
Signals: TypeAlias = Array | list[Case]


def as_signals(X: Any) -> Signals:
    """Check the shape and type of `X`. Values are checked where they are read."""
    if type(X) is np.ndarray and X.ndim == 3 and X.dtype.kind == "f" and X.size:
        return _check_channels(X, "X")
    if isinstance(X, str | os.PathLike | Clip):
        raise InputError("X must be a collection of cases; put a single recording in a list")
    if hasattr(X, "tocsr"):
        raise InputError("X is a sparse matrix; signals must be dense arrays")
    if not isinstance(X, Sequence):
        X = _as_array(X)
        if X.ndim == 2 and X.shape[1] == 1 and len(X) and isinstance(X[0, 0], str | os.PathLike):
            X = X[:, 0]  # a table with one column of paths
        if X.ndim != 1 or X.dtype.kind not in "OU":
            return _as_stack(X)
    if len(X) == 0:
        raise InputError("X holds no cases")
    if np.isscalar(X[0]) and not isinstance(X[0], str):
        return _as_stack(np.asarray(X))
    if (names := column_names(X)) is not None:
        X = with_columns(X, names, allow_more=False)
    return [as_case(case, f"case {index}") for index, case in enumerate(X)]


def _as_stack(X: Array) -> Array:
    if X.ndim not in (2, 3):
        raise InputError(
            f"X has shape {X.shape}; expected (cases, time) or (cases, channels, time). "
            "Reshape your data: one signal x is x[np.newaxis]"
        )
    if len(X) == 0:
        raise InputError("X holds no cases")
    if X.size == 0:
        raise InputError(
            f"case 0 is empty: 0 feature(s) (shape={X.shape}) while a minimum of 1 is required."
        )
    if X.ndim == 2 and X.shape[1] == 1 and len(X) >= _FEWEST_CASES_IN_A_COLUMN:
        raise InputError(
            f"X has shape {X.shape}, which is {len(X):,} cases of one step (n_features = 1); "
            "time must be the last axis, so one signal x is x.T"
        )
    return _check_channels(_as_numbers(X if X.ndim == 3 else X[:, np.newaxis], "X"), "X")


def as_case(case: Any, name: str) -> Case:
    if isinstance(case, Source):
        return case
    if isinstance(case, str | os.PathLike):
        return Path(case)
    if isinstance(case, Clip):
        rate = check_positive(f"the rate of {name}", case.rate, MAX_SAMPLE_RATE)
        return Clip(as_samples(case.samples, name), rate)
    return as_samples(case, name)


def as_samples(case: Any, name: str) -> Array:
    """Return one signal as `(channels, time)`. A DataFrame has a row per step."""
    try:
        samples = _data_frame_samples(case) if is_data_frame(case) else _as_array(case)
    except ValueError:
        raise InputError(f"the channels of {name} differ in length") from None
    if samples.ndim not in (1, 2):
        raise InputError(f"{name} has shape {samples.shape}; expected (time,) or (channels, time)")
    if samples.size == 0:
        raise InputError(f"{name} is empty")
    return _check_channels(_as_numbers(np.atleast_2d(samples), name), name)


def _data_frame_samples(frame: Any) -> Array:
    """Columns that have numbers for names go in the order of those."""
    is_numbered = np.asarray(frame.columns).dtype.kind in "iu"
    return _as_array(frame.sort_index(axis=1) if is_numbered else frame).T


def _as_array(values: Any) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(float), np.nan)
    return np.asarray(values)


def _as_numbers(values: Array, name: str) -> Array:
    if values.dtype.kind == "c":
        raise InputError(f"Complex data not supported: {name} must be real")
    if values.dtype.kind in "fiub":
        return values
    try:
        if values.dtype.kind in "mM" or hasattr(values.flat[0], "timestamp"):
            raise ValueError("it holds times, which are no channel")
        return values.astype(np.float64)
    except ValueError as error:
        raise InputError(f"{name} must hold numbers: {error}") from None


def _check_channels(samples: Array, name: str) -> Array:
    if samples.shape[-2] > MAX_CHANNELS:
        raise InputError(
            f"{name} has {samples.shape[-2]:,} channels, past the limit of {MAX_CHANNELS:,}; "
            "time must be the last axis"
        )
    n_channels, n_steps = samples.shape[-2:]
    if n_steps <= _FEWEST_STEPS and n_channels >= _TRANSPOSED_RATIO * n_steps:
        raise InputError(
            f"{name} has shape {samples.shape}, which is {n_channels:,} channels of "
            f"{counted(n_steps, 'step')}; time must be the last axis, so transpose it"
        )
    return samples


def check_all_finite(signals: Signals) -> None:
    """Files are checked as they are decoded."""
    for index, case in enumerate(signals):
        if isinstance(case, np.ndarray | Clip) and not np.isfinite(samples_of(case)).all():
            check_finite(samples_of(case), f"case {index}")


def take(signals: Signals, indices: Sequence[int] | Array) -> Signals:
    if isinstance(signals, np.ndarray):
        return signals[np.asarray(indices)]
    return [signals[index] for index in indices]


def equal_shapes(
    signals: Signals, max_values: int, multiple: int = 1
) -> Iterator[list[int] | range]:
    """Group cases that can be stacked: up to `max_values` numbers, in whole multiples of cases."""
    groups: dict[Any, Any] = {}
    if isinstance(signals, np.ndarray):
        groups[signals[0].size, None] = range(len(signals))
    else:
        for index, case in enumerate(signals):
            if not isinstance(case, np.ndarray | Clip):
                yield [index]
                continue
            samples = samples_of(case)
            key = samples.size, samples.shape, samples.dtype, rate_of(case)
            groups.setdefault(key, []).append(index)
    for (size, *_), indices in groups.items():
        step = max(1, max_values // size // multiple) * multiple
        yield from (indices[start : start + step] for start in range(0, len(indices), step))
