"""Selecting, fitting, and then correcting the confidence that selecting has inflated."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fourierscat.core.errors import InputError
from fourierscat.core.ranks import Ranks
from fourierscat.core.samples import Array
from fourierscat.core.threads import count_threads
from fourierscat.learn.calibration import calibrated
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.folds import assign_folds, stratified_sample
from fourierscat.learn.head_fitting import fit_head
from fourierscat.learn.heads import Head
from fourierscat.learn.selection import select, selector_named
from fourierscat.learn.settings import Settings
from fourierscat.learn.targets import Targets

# Per column. Columns that a ridge picked fit so well that leave-one-out would ask for none.
_LEAST_PENALTY = 0.06
_N_FOLDS = 4
_FEWEST_CASES = 12  # below this, a held-out fold says nothing of confidence
_ENOUGH_HELD_OUT = 100  # cases, after which no more folds are run


def select_and_fit(
    settings: Settings,
    classifier: Any,
    dataset: Dataset,
    offered: Array,
    targets: Targets,
    ranks: Ranks,
) -> tuple[Array, Head, Array]:
    """Return the columns kept of those `offered`, a head for them, and their importances."""
    rng = check_random_state(settings.random_state)
    held_out = _folds_to_hold_out(settings, len(offered), targets)
    columns, *columns_by_fold = _select(settings, dataset, offered, targets, held_out, rng, ranks)
    if not len(columns):
        raise InputError("every feature is the same for all cases, so there is nothing to learn")
    was_eliminated = settings.selector == "ridge" and len(columns) < len(offered)
    fit = partial(
        fit_head,
        classifier,
        seed=rng.randint(2**31),
        n_threads=count_threads(settings.n_jobs),
        least_penalty=_LEAST_PENALTY * len(columns) if was_eliminated else 0,
    )

    def fit_and_calibrate() -> tuple[Array, Head, Array]:
        head, importances = fit(dataset, columns, targets)
        scores = []
        tested = []
        for is_held, own in zip(held_out, columns_by_fold):
            if len(own):
                rehearsed, _ = fit(dataset.subset(~is_held), own, targets[~is_held])
                unseen = dataset.subset(is_held)
                scores.append(unseen.pool(rehearsed.scores(unseen.values(own))))
                tested.append(np.flatnonzero(is_held))
        if scores:
            head = calibrated(head, np.vstack(scores), targets[np.concatenate(tested)])
        return columns, head, importances

    return ranks.on_leader(fit_and_calibrate)


def _select(
    settings: Settings,
    dataset: Dataset,
    offered: Array,
    targets: Targets,
    held_out: list[Array],
    rng: np.random.RandomState,
    ranks: Ranks,
) -> list[Array]:
    """Return the columns chosen on all cases, and then those chosen without each held-out fold."""
    if settings.selector is None:
        return [offered]
    selector = selector_named(settings.selector)
    of_rows = targets[dataset.cases]
    row_y = of_rows.y
    seen = [
        np.arange(len(row_y)),
        *(np.flatnonzero(~is_held[dataset.cases]) for is_held in held_out),
    ]
    samples = ranks.on_leader(
        lambda: [rows[stratified_sample(row_y[rows], selector.most_rows, rng)] for rows in seen]
    )
    n_threads = count_threads(settings.n_jobs)
    return select(
        dataset, of_rows, offered, samples, selector, settings.n_features, ranks, n_threads
    )


def _folds_to_hold_out(settings: Settings, n_offered: int, targets: Targets) -> list[Array]:
    """Return masks of cases to hide from a second selection, and to correct confidence on.

    Columns picked from thousands fit even random labels, under leave-one-out too. Far past
    the selector's sample, though, most cases played no part in the picking.
    """
    y = targets.y
    if not (
        settings.selector is not None
        and targets.numbers is None
        and settings.classifier in ("ridge", "logistic")
        and settings.n_features < n_offered
        and _FEWEST_CASES <= len(y) <= 2 * selector_named(settings.selector).most_rows
    ):
        return []
    folds = assign_folds(y, targets.groups, _N_FOLDS)
    masks: list[Array] = []
    for fold in range(_N_FOLDS):
        is_held = (folds == fold) & np.isin(y, y[folds != fold])
        if is_held.any() and np.sum(masks) < _ENOUGH_HELD_OUT:
            masks.append(is_held)
    return masks
