"""Dividing cases so that each part has the classes in proportion."""

import warnings
from typing import Literal

import numpy as np

from fourierscat.core.samples import Array


def assign_folds(
    y: Array,
    groups: Array | None,
    n_folds: int,
    order: Literal["dealt", "shuffled", "in runs"] = "dealt",
) -> Array:
    """Return each case's fold. A group is never split, and None is a group for each case.

    Groups are "dealt" out in turn, a class at a time, which any sizes of class allow. "shuffled"
    balances the folds' sizes too, and "in runs" keeps neighbours together.
    """
    groups = np.arange(len(y)) if groups is None else groups
    _, first_cases, group_of_case = np.unique(groups, return_index=True, return_inverse=True)
    if order == "dealt":
        by_class = np.argsort(y[first_cases], kind="stable")
        return np.argsort(by_class)[group_of_case] % n_folds

    from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

    splitter = StratifiedKFold if len(first_cases) == len(y) else StratifiedGroupKFold
    shuffling = {"shuffle": True, "random_state": 0} if order == "shuffled" else {}
    folds = np.empty(len(y), int)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes smaller than the fold count
        for fold, (_, test) in enumerate(splitter(n_folds, **shuffling).split(y, y, groups)):
            folds[test] = fold
    return folds


def groups_per_class(y: Array, groups: Array) -> Array:
    return np.bincount(np.unique(np.stack([y, groups]), axis=1)[0])


def can_hold_out_groups(y: Array, groups: Array | None) -> bool:
    """A class within one group can never be guessed from the others, which teaches nothing."""
    return groups is not None and bool(np.median(groups_per_class(y, groups)) > 1)


def stratified_sample(y: Array, size: int, rng: np.random.RandomState) -> Array:
    """Draw up to `size` cases, in ascending order, with no class left out."""
    if len(y) <= size:
        return np.arange(len(y))
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    counts = np.bincount(y)
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]
    return np.sort(order[np.argsort(rank / counts[y[order]], kind="stable")[:size]])
