"""Selecting, fitting, and then correcting the confidence that selecting has inflated."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.ranks import Ranks
from fourierscat.core.signals import Array
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.heads import Head, LinearHead, Targets, fit_head
from fourierscat.learn.ridge import deal_folds, fit_sharpness
from fourierscat.learn.selection import SELECTORS, select

_N_FOLDS = 4
_FEWEST_CASES, _ENOUGH_HELD_OUT = 12, 100


@dataclass(frozen=True, eq=False)
class Recipe:
    selector: str | None
    n_features: int
    classifier: Any
    rng: np.random.RandomState
    n_threads: int
    ranks: Ranks

    def train(self, dataset: Dataset, targets: Targets) -> tuple[Array, Head, Array]:
        """Return the columns kept, a head for them, and their importances."""
        y = targets.y
        held_out = self._hold_out(dataset, y, targets.groups)
        selections = [np.arange(dataset.n_columns)]
        if self.selector is not None:
            samples = [np.flatnonzero(~held[dataset.cases]) for held in [y < 0, *held_out]]
            selector, row_y = SELECTORS[self.selector], y[dataset.cases]
            selections = select(
                dataset,
                row_y,
                samples,
                selector,
                self.n_features,
                self.rng,
                self.ranks,
                self.n_threads,
            )
        if not len(selections[0]):
            raise InputError(
                "every feature is the same for all cases, so there is nothing to learn"
            )
        seed = self.rng.randint(2**31)

        def fit(part: Dataset, columns: Array, cases: Any) -> tuple[Head, Array]:
            return fit_head(self.classifier, part, columns, targets[cases], seed, self.n_threads)

        def finish() -> tuple[Array, Head, Array]:
            head, importances = fit(dataset, selections[0], slice(None))
            scores, cases = [], []
            for held, columns in zip(held_out, selections[1:]):
                if len(columns):
                    seen, unseen = (dataset.subset(np.flatnonzero(side)) for side in (~held, held))
                    scores.append(
                        unseen.pool(fit(seen, columns, ~held)[0].scores(unseen.values(columns)))
                    )
                    cases.append(np.flatnonzero(held))
            if scores and isinstance(head, LinearHead):
                tested = targets[np.concatenate(cases)]
                factor = fit_sharpness(np.vstack(scores), tested.y, tested.weights)
                coefficients, intercepts = head.coefficients * factor, head.intercepts * factor
                head = replace(head, coefficients=coefficients, intercepts=intercepts)
            return selections[0], head, importances

        return self.ranks.on_leader(finish)

    def _hold_out(self, dataset: Dataset, y: Array, groups: Array | None) -> list[Array]:
        """Return masks of cases to hide from a second selection, and to correct confidence on.

        Columns picked from thousands fit even random labels, under leave-one-out too. Far past
        the selector's sample, though, most cases played no part in the picking.
        """
        if not (
            self.selector is not None
            and self.classifier in ("ridge", "logistic")
            and self.n_features < dataset.n_columns
            and _FEWEST_CASES <= len(y) <= 2 * SELECTORS[self.selector].most_rows
        ):
            return []
        folds = deal_folds(y, np.arange(len(y)) if groups is None else groups, _N_FOLDS)
        masks: list[Array] = []
        for fold in range(_N_FOLDS):
            held = (folds == fold) & np.isin(y, y[folds != fold])
            if held.any() and np.sum(masks) < _ENOUGH_HELD_OUT:
                masks.append(held)
        return masks
