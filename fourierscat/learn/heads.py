"""Fitted classifiers of feature rows, as plain arrays.

A head gives `scores` that can be averaged over windows, with zero meaning no evidence, and turns
scores into `probabilities` without changing their order.
"""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fourierscat.core.compiling import compiled
from fourierscat.core.errors import InputError
from fourierscat.core.signals import Array
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.ridge import fit_ridge, fit_sharpness, softmax

CLASSIFIERS = ("ridge", "forest", "logistic")
_N_TREES = 300


@dataclass(frozen=True, eq=False)
class Scaler:
    mean: Array
    gain: Array

    @classmethod
    def of(cls, values: Array, weights: Array, resolutions: Array) -> "Scaler":
        """A column that hardly varies is not magnified past its resolution, nor its noise."""
        shares, deviations = weights / weights.sum(), values - values[0].astype(float)
        offset = shares @ deviations
        deviations -= offset
        size = np.abs(deviations).max(axis=0)
        deviations /= np.where(size > 0, size, 1)  # raw features may be too small to square
        deviation = size * np.sqrt(np.einsum("i,ij,ij->j", shares, deviations, deviations))
        varies = deviation > 1e-300
        return cls(
            values[0] + offset, varies / np.where(varies, np.hypot(deviation, resolutions), 1)
        )

    def __call__(self, values: Array) -> Array:
        return (values - self.mean) * self.gain


@dataclass(frozen=True, eq=False)
class LinearHead:
    mean: Array
    gain: Array
    coefficients: Array  # (features, classes), on standardised features
    intercepts: Array
    farthest: float  # the largest mean square of a standardised training row

    def scores(self, values: Array) -> Array:
        standard = np.empty(values.shape)
        trust = _standardize(values, self.mean, self.gain, self.farthest, standard)
        return (standard @ self.coefficients + self.intercepts) * trust

    probabilities = staticmethod(softmax)

    def check(self, n_features: int, n_classes: int) -> None:
        shapes = (n_features,), (n_features,), (n_features, n_classes), (n_classes,)
        arrays = self.mean, self.gain, self.coefficients, self.intercepts
        if not (_are_valid(arrays, shapes, "f" * 4) and 0 < self.farthest < np.inf):
            raise InputError("its linear classifier does not fit its features")


@compiled(reorder=True)
def _standardize(values: Array, mean: Array, gain: Array, farthest: float, out: Array) -> Array:
    """Also return each row's trust, which falls where it is farther out than any training row.

    A linear score grows without bound there, and silence would be a bird beyond all doubt.
    """
    trust = np.empty((len(values), 1))
    for row in range(len(values)):
        distance = 0.0
        for j in range(values.shape[1]):
            out[row, j] = (values[row, j] - mean[j]) * gain[j]
            distance += out[row, j] ** 2
        trust[row, 0] = min(1.0, farthest * values.shape[1] / (distance + 1e-300))
    return trust


class _Votes:
    """For classifiers that give probabilities: scores are their excess over chance."""

    @staticmethod
    def probabilities(scores: Array) -> Array:
        return np.maximum(scores + 1 / scores.shape[1], 0)


@dataclass(frozen=True, eq=False)
class ForestHead(_Votes):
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
    def of(cls, forest: Any, scaler: Scaler) -> "ForestHead":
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
        features[is_leaf], lefts[is_leaf] = -1, which.ravel()
        leaves = leaves / leaves.sum(axis=1, keepdims=True, dtype=float)
        return cls(scaler.mean, scaler.gain, roots, features, thresholds, lefts, rights, leaves)

    def scores(self, values: Array) -> Array:
        standard = Scaler(self.mean, self.gain)(values).clip(-1e38, 1e38).astype(np.float32)
        votes = np.zeros((len(values), self.leaves.shape[1]))
        nodes = self.features, self.thresholds, self.lefts, self.rights
        _vote(standard, self.roots, *nodes, self.leaves, votes)
        return votes / len(self.roots) - 1 / votes.shape[1]

    def check(self, n_features: int, n_classes: int) -> None:
        nodes, (n_nodes,) = (
            (self.features, self.thresholds, self.lefts, self.rights),
            self.features.shape,
        )
        arrays = self.mean, self.gain, self.roots, *nodes, self.leaves
        shapes = (
            *[(n_features,)] * 2,
            (len(self.roots),),
            *[(n_nodes,)] * 4,
            (len(self.leaves), n_classes),
        )
        valid = _are_valid(arrays, shapes, "ffiifiif")
        if valid:
            inner, at = self.features >= 0, np.arange(n_nodes)
            children = np.stack([self.lefts, self.rights])[:, inner]
            valid = bool(
                0 <= self.roots.min() <= self.roots.max() < n_nodes
                and self.features.max() < n_features
                # Children come after their parent, so every walk ends.
                and ((at[inner] < children) & (children < n_nodes)).all()
                and ((self.lefts[~inner] >= 0) & (self.lefts[~inner] < len(self.leaves))).all()
            )
        if not valid:
            raise InputError("its forest does not fit its features, or its trees are broken")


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


def _are_valid(arrays: tuple, shapes: tuple, kinds: str) -> bool:
    return all(
        array.shape == shape
        and array.size
        and array.dtype == (np.float64 if kind == "f" else np.int64)
        and np.isfinite(array).all()
        for array, shape, kind in zip(arrays, shapes, kinds, strict=True)
    )


@dataclass(frozen=True, eq=False)
class EstimatorHead(_Votes):
    """Any scikit-learn classifier, on standardised features. It cannot go in a model file."""

    scaler: Scaler
    estimator: Any
    n_classes: int
    sharpness: float | None  # set where probabilities come from `decision_function` or `predict`

    def scores(self, values: Array) -> Array:
        standard = self.scaler(values)
        if self.sharpness is None:
            return self.estimator.predict_proba(standard) - 1 / self.n_classes
        decisions = _decisions(self.estimator, standard, self.n_classes)
        return softmax(self.sharpness * decisions) - 1 / self.n_classes


def _decisions(estimator: Any, values: Array, n_classes: int) -> Array:
    if not hasattr(estimator, "decision_function"):
        return np.eye(n_classes)[estimator.predict(values)]
    decisions = estimator.decision_function(values)
    if decisions.shape[1:] not in ((), (n_classes,)):
        raise InputError(f"{type(estimator).__name__} does not give one score for each class")
    return decisions if decisions.ndim == 2 else np.stack([-decisions, decisions], axis=1)


Head = LinearHead | ForestHead | EstimatorHead


@dataclass(frozen=True, eq=False)
class Targets:
    """Each case's class number and weight, and its group if cases are to be held out together."""

    y: Array
    weights: Array
    groups: Array | None

    def __getitem__(self, cases: Any) -> "Targets":
        groups = None if self.groups is None else self.groups[cases]
        return Targets(self.y[cases], self.weights[cases], groups)


def fit_head(
    classifier: Any, dataset: Dataset, columns: Array, targets: Targets, seed: int, n_threads: int
) -> tuple[Head, Array]:
    """Return a head for these columns, and each one's importance."""
    y, groups = targets.y, targets.groups
    row_y = y[dataset.cases]
    weights = dataset.weights * targets.weights[dataset.cases]
    is_weighted = np.ptp(weights) > 0
    weights = weights / weights.mean()
    if dataset.has_windows and groups is None:
        groups = np.arange(len(y))
    values = dataset.values(columns)
    scaler = Scaler.of(values, weights, dataset.resolutions(columns))
    standard = scaler(values)

    def linear(coefficients: Array, intercepts: Array) -> tuple[Head, Array]:
        farthest = max(np.einsum("ij,ij->i", standard, standard).max() / standard.shape[1], 1)
        head = LinearHead(
            scaler.mean,
            scaler.gain,
            np.ascontiguousarray(coefficients),
            intercepts,
            float(farthest),
        )
        return head, np.linalg.norm(coefficients, axis=1)

    if classifier == "ridge":
        row_groups = None if groups is None else groups[dataset.cases]
        coefficients, intercepts, held_out = fit_ridge(standard, row_y, weights, row_groups)
        factor = fit_sharpness(dataset.pool(held_out), y, targets.weights)
        return linear(factor * coefficients, factor * intercepts)

    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    if classifier == "forest":
        balance = None if is_weighted else "balanced"
        classifier = RandomForestClassifier(
            _N_TREES, class_weight=balance, random_state=seed, n_jobs=n_threads
        )
    elif classifier == "logistic":
        classifier = LogisticRegression(max_iter=2000)
    takes_weights = is_weighted and has_fit_parameter(classifier, "sample_weight")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        fitted = clone(classifier).fit(
            standard, row_y, **{"sample_weight": weights} if takes_weights else {}
        )
    if type(fitted) in (RandomForestClassifier, ExtraTreesClassifier):
        return ForestHead.of(fitted, scaler), fitted.feature_importances_
    if type(fitted) is LogisticRegression:
        sides = np.array([-0.5, 0.5]) if y.max() == 1 else 1
        return linear(fitted.coef_.T * sides, fitted.intercept_ * sides)
    sharpness = None if hasattr(fitted, "predict_proba") else _calibrate(fitted, standard, row_y)
    importances = getattr(fitted, "feature_importances_", scaler.gain > 0)
    return EstimatorHead(scaler, fitted, y.max() + 1, sharpness), importances


def _calibrate(fitted: Any, values: Array, y: Array) -> float:
    from sklearn.model_selection import StratifiedKFold

    n_classes, n_folds = y.max() + 1, min(3, np.bincount(y).min())
    decisions = _decisions(fitted, values, n_classes).astype(float)
    if n_folds > 1:
        for train, test in StratifiedKFold(n_folds).split(values, y):
            refitted = clone(fitted).fit(values[train], y[train])
            decisions[test] = _decisions(refitted, values[test], n_classes)
    return fit_sharpness(decisions, y)
