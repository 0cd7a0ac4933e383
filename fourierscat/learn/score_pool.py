"""The one rule by which the scores of a case's parts give the case's own."""

import numpy as np

from fourierscat.core.samples import Array


class ScorePool:
    """A case's scores are the weighted mean of its parts', each scaled by its evidence."""

    def __init__(self, n_cases: int, n_classes: int) -> None:
        self._sums = np.zeros((n_cases, n_classes))
        self._weights = np.zeros(n_cases)

    def add(self, cases: Array, scores: Array, weights: Array, evidence: Array | float = 1) -> None:
        """Take more parts. `cases` says whose each is, in ascending order."""
        present, starts = np.unique(cases, return_index=True)
        self._sums[present] += np.add.reduceat((weights * evidence)[:, None] * scores, starts)
        self._weights[present] += np.add.reduceat(weights, starts)

    def means(self) -> Array:
        return self._sums / self._weights[:, None]
