"""Selecting, fitting, and then correcting the confidence that selecting has inflated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.heads import Head, LinearHead, fit_head
from fourierscat.learn.ridge import deal_folds, fit_sharpness
from fourierscat.learn.selection import SELECTORS, select
from fourierscat.parallel import on_leader
from fourierscat.signals import Array

_N_FOLDS = 4
_FEWEST_CASES, _ENOUGH_HELD_OUT = 12, 100


@dataclass(frozen=True, eq=False)
class Recipe:
    selector: str | None
    n_features: int
    classifier: Any
    rng: np.random.RandomState
    n_threads: int
    comm: Any

    def train(self, dataset: Dataset, y: Array, groups: Array | None) -> tuple[Array, Head, Array]:
        """Return the columns kept, a head for them, and their importances."""
        columns, head, importances = self._fit(dataset, y, groups)
        # Far past the selector's sample, most cases played no part in it and flatter nothing.
        if (
            self.selector is not None
            and isinstance(head, LinearHead)
            and self.n_features < dataset.n_columns
            and _FEWEST_CASES <= len(y) <= 2 * SELECTORS[self.selector][1]
        ):
            factor = self._correction(dataset, y, groups)
            coefficients, intercepts = head.coefficients * factor, head.intercepts * factor
            head = replace(head, coefficients=coefficients, intercepts=intercepts)
        return columns, head, importances

    def _fit(self, dataset: Dataset, y: Array, groups: Array | None) -> tuple[Array, Head, Array]:
        row_y = y[dataset.cases]
        columns = select(dataset, row_y, self.selector, self.n_features, self.rng, self.comm)
        seed = self.rng.randint(2**31)

        def fit() -> tuple[Head, Array]:
            values = dataset.values(columns)
            return fit_head(self.classifier, values, y, dataset, groups, seed, self.n_threads)

        return columns, *on_leader(fit, self.comm)

    def _correction(self, dataset: Dataset, y: Array, groups: Array | None) -> float:
        """Return the factor that makes scores honest on cases that the selector has not seen.

        Columns picked from thousands fit even random labels, under leave-one-out too.
        """
        folds = deal_folds(y, np.arange(len(y)) if groups is None else groups, _N_FOLDS)
        scores, labels = [], []
        for fold in range(folds.max() + 1):
            is_held = (folds == fold) & np.isin(y, y[folds != fold])
            train, held = np.flatnonzero(~is_held), np.flatnonzero(is_held)
            if not len(held):
                continue
            try:
                inner_groups = None if groups is None else groups[train]
                columns, head, _ = self._fit(dataset.subset(train), y[train], inner_groups)
            except InputError:  # all that varied was held out
                continue
            unseen = dataset.subset(held)
            scores.append(unseen.pool(head.scores(unseen.values(columns))))
            labels.append(y[held])
            if sum(map(len, labels)) >= _ENOUGH_HELD_OUT:
                break
        return fit_sharpness(np.vstack(scores), np.concatenate(labels)) if scores else 1.0
