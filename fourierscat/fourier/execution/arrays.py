"""The little that lets one piece of code serve NumPy arrays and PyTorch tensors."""

import sys
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.signals import Array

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


@dataclass(frozen=True, eq=False)
class Moments:
    """The mean and variance of `count` samples. Adding pools the samples."""

    count: float
    mean: Values
    variance: Values

    def __add__(self, other: "Moments") -> "Moments":
        share = other.count / (self.count + other.count)
        step = other.mean - self.mean
        variance = (1 - share) * self.variance + share * (other.variance + (1 - share) * step**2)
        return Moments(self.count + other.count, self.mean + share * step, variance)

    def scaled(self, gain: Values) -> "Moments":
        return Moments(self.count, self.mean * gain, self.variance * gain * gain)

    @cached_property
    def deviation(self) -> Values:
        return nonzero_or_one(self.variance) ** 0.5 * (self.variance > 0)
