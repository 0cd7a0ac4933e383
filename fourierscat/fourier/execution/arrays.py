"""The little that lets one piece of code serve NumPy arrays and PyTorch tensors."""

import sys
from typing import Any, TypeAlias

import numpy as np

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
