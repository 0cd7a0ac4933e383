"""The space in which features are compared, and how far apart the classes lie in it."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator
from scipy.spatial.distance import pdist, squareform

from fourierscat.core.samples import Array
from fourierscat.learn.standardizer import Standardizer

_FARTHEST = 5.0  # deviations, so that a column which hardly varies cannot outweigh the rest
_ABOVE_ROUNDING = 10  # times what rounding moves a column, for it to count as varying
_SHUFFLES = 200
_CHANCE = 0.05


@dataclass(frozen=True, eq=False)
class Space:
    """Standardised columns, and the unchanged cases as `points` among them.

    `between` is the RMS distance between two classes' means, or 0 if there is none to be seen.
    `within` is that between two cases of one class.
    """

    standardizer: Standardizer
    points: Array
    between: float
    within: float
    is_like_chance: bool  # whether shuffled labels often lie as far apart

    @classmethod
    def of(
        cls, values: Array, rounded: Array, resolutions: Array, labels: Array, rng: Generator
    ) -> "Space":
        """`rounded` holds the features of the same cases, after a change as small as rounding."""
        weights = np.ones(len(values))
        unit_gain = Standardizer.of(values, weights).gain
        rounding = np.abs(rounded - values).mean(axis=0) * unit_gain
        resolutions = np.where(_ABOVE_ROUNDING * rounding > 1, np.inf, resolutions)
        standardizer = Standardizer.of(values, weights, resolutions)
        points = _place(values, standardizer)

        squares = squareform(pdist(points, "sqeuclidean"))
        between, within = _squared_distances(squares, labels)
        shuffled = (rng.permutation(labels) for _ in range(_SHUFFLES))
        by_chance = [_squared_distances(squares, each)[0] for each in shuffled]
        bar = float(np.quantile(by_chance, 1 - _CHANCE))
        is_like_chance = between < bar and not math.isclose(between, bar)
        return cls(
            standardizer, points, math.sqrt(max(between, 0)), math.sqrt(within), is_like_chance
        )

    def moves(self, changed: Array) -> Array:
        """Return how far each case has moved, in distances between classes."""
        steps = _place(changed, self.standardizer) - self.points
        return np.linalg.norm(steps, axis=1) / self.between


def _place(values: Array, standardizer: Standardizer) -> Array:
    return np.clip(standardizer(values), -_FARTHEST, _FARTHEST)


def _squared_distances(squares: Array, labels: Array) -> tuple[float, float]:
    """Return the mean square between classes' means, and that between cases of one class.

    The means of a few cases lie apart by chance alone. But two cases of different classes are
    farther apart than two of one class, in mean square, by just the distance of the true means.
    """
    members = (labels == np.unique(labels)[:, np.newaxis]).astype(float)
    counts = members.sum(axis=1)
    n_pairs = np.outer(counts, counts) - np.diag(counts)
    by_classes = members @ squares @ members.T / n_pairs
    is_same = np.eye(len(counts), dtype=bool)
    within = by_classes[is_same].mean()
    return by_classes[~is_same].mean() - within, within
