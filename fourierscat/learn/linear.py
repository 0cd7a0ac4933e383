"""A fitted ridge or logistic regression as plain arrays."""

from dataclasses import dataclass, replace

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.calibration import softmax
from fourierscat.learn.heads import are_finite
from fourierscat.learn.standardizer import standardize


@dataclass(frozen=True, eq=False)
class LinearHead:
    mean: Array
    gain: Array
    coefficients: Array  # (features, classes), on standardised features
    intercepts: Array
    farthest: float  # the largest mean square of a standardised training row

    def scores(self, values: Array) -> Array:
        standard, trust = _standardize_with_trust(values, self.mean, self.gain, self.farthest)
        return (standard @ self.coefficients + self.intercepts) * trust

    def probabilities(self, scores: Array) -> Array:
        return softmax(scores)

    def sharpened(self, factor: float) -> "LinearHead":
        return replace(
            self, coefficients=self.coefficients * factor, intercepts=self.intercepts * factor
        )

    def check(self, n_features: int, n_classes: int) -> None:
        if not (
            are_finite([self.mean, self.gain], (n_features,))
            and are_finite([self.coefficients], (n_features, n_classes))
            and are_finite([self.intercepts], (n_classes,))
            and 0 < self.farthest < np.inf
        ):
            raise InputError("its linear classifier does not fit its features")


@compiled()
def _standardize_with_trust(
    values: Array, mean: Array, gain: Array, farthest: float
) -> tuple[Array, Array]:
    """A row's trust falls where it is farther out than any training row.

    A linear score grows without bound there, and silence would be some class beyond all doubt.
    """
    standard, distances = standardize(values, mean, gain)
    trust = np.ones((len(values), 1))
    for row in range(len(values)):
        if distances[row] > farthest:
            trust[row, 0] = farthest / distances[row]
    return standard, trust
