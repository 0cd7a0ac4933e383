"""A fitted forest as plain arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.heads import Votes, are_finite
from fourierscat.learn.standardizer import Standardizer


@dataclass(frozen=True, eq=False)
class ForestHead(Votes):
    """All trees' nodes end to end. At a leaf, `features` is -1 and `lefts` a row of `leaves`."""

    mean: Array
    gain: Array
    roots: Array
    features: Array
    thresholds: Array
    lefts: Array
    rights: Array
    leaves: Array

    @classmethod
    def of(cls, forest: Any, standardizer: Standardizer) -> "ForestHead":
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = np.array([tree.node_count for tree in trees])
        roots = np.cumsum(sizes) - sizes
        features, thresholds, lefts, rights = (
            np.concatenate([getattr(tree, name) for tree in trees])
            for name in ("feature", "threshold", "children_left", "children_right")
        )
        is_leaf = lefts < 0
        votes = np.concatenate([t.value[t.children_left < 0, 0].astype(np.float32) for t in trees])
        lefts, rights = (children + np.repeat(roots, sizes) for children in (lefts, rights))
        # Most leaves are pure, so there are few distinct ones.
        leaves, which = np.unique(votes, axis=0, return_inverse=True)
        features[is_leaf] = -1
        lefts[is_leaf] = which.ravel()
        if leaves.shape[1] == 1:  # a regression's, of which `scores` takes 1 off again
            leaves = leaves.astype(float) + 1
        else:
            leaves = leaves / leaves.sum(axis=1, keepdims=True, dtype=float)
        return cls(
            standardizer.mean, standardizer.gain, roots, features, thresholds, lefts, rights, leaves
        )

    def scores(self, values: Array) -> Array:
        standard = Standardizer(self.mean, self.gain)(values).clip(-1e38, 1e38).astype(np.float32)
        votes = np.zeros((len(values), self.leaves.shape[1]))
        nodes = self.features, self.thresholds, self.lefts, self.rights
        _vote(standard, self.roots, *nodes, self.leaves, votes)
        return votes / len(self.roots) - 1 / votes.shape[1]

    def check(self, n_features: int, n_classes: int) -> None:
        (n_nodes,) = self.features.shape
        has_shapes = (
            are_finite([self.mean, self.gain], (n_features,))
            and are_finite([self.roots], (len(self.roots),), np.int64)
            and are_finite([self.features, self.lefts, self.rights], (n_nodes,), np.int64)
            and are_finite([self.thresholds], (n_nodes,))
            and are_finite([self.leaves], (len(self.leaves), n_classes))
        )
        if not (has_shapes and self._can_be_walked(n_features)):
            raise InputError("its forest does not fit its features, or its trees are broken")

    def _can_be_walked(self, n_features: int) -> bool:
        n_nodes = len(self.features)
        is_inner = self.features >= 0
        children = np.stack([self.lefts, self.rights])[:, is_inner]
        leaves = self.lefts[~is_inner]
        return bool(
            0 <= self.roots.min() <= self.roots.max() < n_nodes
            and self.features.max() < n_features
            # Children come after their parent, so every walk ends.
            and ((np.flatnonzero(is_inner) < children) & (children < n_nodes)).all()
            and ((leaves >= 0) & (leaves < len(self.leaves))).all()
        )


@compiled()
def _vote(
    values: Array,
    roots: Array,
    features: Array,
    thresholds: Array,
    lefts: Array,
    rights: Array,
    leaves: Array,
    votes: Array,
) -> None:
    for root in roots:
        for row in range(len(values)):
            node = root
            while features[node] >= 0:
                is_left = values[row, features[node]] <= thresholds[node]
                node = lefts[node] if is_left else rights[node]
            for label in range(votes.shape[1]):
                votes[row, label] += leaves[lefts[node], label]
