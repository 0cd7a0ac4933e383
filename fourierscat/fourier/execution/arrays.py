"""Arithmetic that serves NumPy arrays and PyTorch tensors alike."""

import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array

#: A NumPy array or a PyTorch tensor. Its first axis runs over a batch of single-channel signals.
Values: TypeAlias = Any


def namespace(values: Values) -> Any:
    return np if isinstance(values, np.ndarray) else sys.modules["torch"]


def like(values: Values, constants: Array) -> Values:
    """Put `constants` where `values` are."""
    return namespace(values).asarray(constants, device=values.device)


def zeros(values: Values, *shape: int) -> Values:
    """Return float64 zeros of `shape` for each signal of `values`."""
    xp = namespace(values)
    return xp.zeros((len(values), *shape), dtype=xp.float64, device=values.device)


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
