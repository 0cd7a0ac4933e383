"""What a fitted classifier of feature rows offers."""

from typing import Protocol

import numpy as np

from fourierscat.core.samples import Array


class Head(Protocol):
    def scores(self, values: Array) -> Array:
        """Return `(rows, classes)` scores that can be averaged over windows. 0 is no evidence."""

    def probabilities(self, scores: Array) -> Array:
        """Turn scores into probabilities, without changing their order."""


class Votes:
    """For classifiers that give probabilities: scores are their excess over chance."""

    def probabilities(self, scores: Array) -> Array:
        return np.maximum(scores + 1 / scores.shape[1], 0)


def are_finite(arrays: list[Array], shape: tuple[int, ...], dtype: type = np.float64) -> bool:
    """Whether arrays from a file are as a head needs them. Compiled code will trust them."""
    return all(
        array.shape == shape and array.size and array.dtype == dtype and np.isfinite(array).all()
        for array in arrays
    )
