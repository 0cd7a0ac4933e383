"""Arithmetic that serves NumPy arrays and PyTorch tensors alike."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np
import scipy.fft

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array

#: A NumPy array or a PyTorch tensor. Its first axis runs over a batch of single-channel signals.
Values: TypeAlias = Any

_LARGEST_KEPT = 2**18  # bytes


def namespace(values: Values) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def fft_for(values: Values) -> Any:
    return scipy.fft if isinstance(values, np.ndarray) else namespace(values).fft


def like(values: Values, constants: Array) -> Values:
    """Put `constants` where `values` are. They must not be written to."""
    if isinstance(values, np.ndarray):
        return constants
    if constants.nbytes > _LARGEST_KEPT:
        return sys.modules["torch"].tensor(np.array(constants), device=values.device)
    return _on_device(constants.tobytes(), constants.dtype.str, constants.shape, values.device)


@lru_cache(maxsize=512)
def _on_device(data: bytes, dtype: str, shape: tuple[int, ...], device: Any) -> Values:
    """Each copy to a device waits for all work before it, so the latest constants stay there."""
    torch = sys.modules["torch"]
    with torch.inference_mode(False):
        return torch.tensor(np.frombuffer(data, dtype).reshape(shape), device=device)


def like_in_precision(values: Values, constants: Array) -> Values:
    """Do as `like` does, for numbers that are not to raise the precision of `values`."""
    if values.real.itemsize == 4:
        constants = constants.astype(np.complex64 if np.iscomplexobj(constants) else np.float32)
    return like(values, constants)


def zeros(values: Values, *shape: int, dtype: str = "float64") -> Values:
    """Return zeros of `shape` for each signal of `values`."""
    xp = namespace(values)
    return xp.zeros((len(values), *shape), dtype=getattr(xp, dtype), device=values.device)


def joined(parts: Sequence[Values], axis: int) -> Values:
    """Concatenate, but copy nothing if there is only one part."""
    return parts[0] if len(parts) == 1 else namespace(parts[0]).concat(list(parts), axis=axis)


def as_dtype(values: Values, dtype: Any) -> Values:
    """`dtype` is a name, or that of other values of the same kind."""
    if isinstance(values, np.ndarray):
        return values.astype(dtype, copy=False)
    return values.to(getattr(namespace(values), dtype) if isinstance(dtype, str) else dtype)


def to_numpy(values: Values) -> Array:
    return values if isinstance(values, np.ndarray) else values.detach().cpu().numpy()


def nonzero_or_one(values: Values) -> Values:
    """Make `values` safe to divide by, or to take the root of, where a signal is silent."""
    return values + (values == 0)


def squared_modulus(values: Values) -> Values:
    if isinstance(values, np.ndarray):
        return values.real**2 + values.imag**2
    return (values.real * values.real).addcmul(values.imag, values.imag)  # one pass fewer


def count_twins(bins: Array, length: int) -> Array:
    """Return how often each bin of a real FFT counts in Parseval's sum (equation 28).

    All but the first and Nyquist's have a twin at their negative frequency.
    """
    return np.where((bins == 0) | (2 * bins == length), 1.0, 2.0)


def one_sided_power(bins: Values, first_bin: int, length: int) -> Values:
    """Return Parseval's sum over some bins of a real FFT of `length`, from `first_bin` on."""
    twins = count_twins(np.arange(first_bin, first_bin + bins.shape[-1]), length)
    return (squared_modulus(bins) * like(bins, twins)).sum(axis=-1)


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of `count` samples."""

    count: int
    mean: Values
    variance: Values

    def pooled_with(self, other: "Moments") -> "Moments":
        share = other.count / (self.count + other.count)
        step = other.mean - self.mean
        variance = (1 - share) * self.variance + share * (other.variance + (1 - share) * step**2)
        return Moments(self.count + other.count, self.mean + share * step, variance)

    @cached_property
    def deviation(self) -> Values:
        # The root is taken of 1 where a signal is silent, or its gradient would be infinite.
        return nonzero_or_one(self.variance) ** 0.5 * (self.variance > 0)


@dataclass(frozen=True, eq=False)
class Level(Moments):
    """The moments of a signal's own samples, and their L1 norm if it is needed."""

    absolute_sum: Values = 0.0

    def followed_by(self, other: "Level") -> "Level":
        both = self.pooled_with(other)
        return Level(both.count, both.mean, both.variance, self.absolute_sum + other.absolute_sum)
