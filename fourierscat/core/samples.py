"""The samples of one signal, `(channels, time)`, and what is done with its channels."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from fourierscat.core.errors import InputError
from fourierscat.core.wording import counted

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Clip:
    """Samples that carry their own rate, and so can stand wherever an audio file can.

    Attributes
    ----------
    samples : array
        `(time,)` or `(channels, time)`.
    rate : float
        In Hz.
    """

    samples: Array
    rate: float


def samples_of(case: Array | Clip) -> Array:
    return case.samples if isinstance(case, Clip) else case


def as_floats(samples: Array) -> Array:
    """Return contiguous float32 where that holds every value, and float64 otherwise."""
    narrow = samples.itemsize <= (4 if samples.dtype.kind == "f" else 2)
    return np.ascontiguousarray(samples, np.float32 if narrow else np.float64)


def check_finite(
    samples: Array, name: str, rows: Array | None = None, channels: Array | None = None
) -> None:
    """Name the first NaN or infinity of one case, among `rows`, which hold these `channels`."""
    rows = np.arange(len(samples)) if rows is None else rows
    for row, channel in zip(rows, rows if channels is None else channels):
        bad = np.flatnonzero(~np.isfinite(samples[row]))
        if len(bad):
            what = "NaN" if np.isnan(samples[row, bad[0]]) else "infinity"
            raise InputError(f"{name} holds {what} in channel {channel}, at sample {bad[0]}")


def rate_of(case: Array | Clip) -> float | None:
    return case.rate if isinstance(case, Clip) else None


def mix_down(samples: Array) -> Array:
    """Return the mean of the channels, as one channel."""
    return samples if samples.shape[-2] == 1 else samples.mean(axis=-2, keepdims=True)


def finite_channels(samples: Array) -> Array:
    """Leave out channels that hold NaN, as one that a model does not use may."""
    if len(samples) == 1:
        return samples
    is_finite = np.isfinite(samples).all(axis=1)
    return samples[is_finite] if is_finite.any() and not is_finite.all() else samples


def channel_rows(n_given: int, n_fitted: int, needed: Array, name: str) -> Array:
    """Say where the `needed` channels lie in a case that has all fitted channels, or just those."""
    if n_given == n_fitted:
        return needed
    if n_given == len(needed):
        return np.arange(n_given)
    message = f"{name} has {counted(n_given, 'channel')}; this model was trained on {n_fitted}"
    if len(needed) < n_fitted:
        message += f", and also accepts just the {len(needed)} it needs"
    raise InputError(message)
