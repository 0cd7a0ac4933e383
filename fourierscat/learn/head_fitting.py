"""Fitting a head to some columns of a dataset."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils.validation import has_fit_parameter

from fourierscat.core.samples import Array
from fourierscat.learn.calibration import calibrated
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.estimator_head import EstimatorHead, decisions_of
from fourierscat.learn.folds import assign_folds
from fourierscat.learn.forest import ForestHead
from fourierscat.learn.heads import Head
from fourierscat.learn.linear import LinearHead
from fourierscat.learn.ridge import fit_ridge
from fourierscat.learn.standardizer import Standardizer, standardize
from fourierscat.learn.targets import Targets

_N_TREES = 300
_N_REGRESSION_TREES = 100
_SMALLEST_LEAF = 3
_ANY_DISTANCE = 1e30
_CALIBRATION_FOLDS = 3


def fit_head(
    classifier: Any,
    dataset: Dataset,
    columns: Array,
    targets: Targets,
    *,
    seed: int,
    n_threads: int,
    least_penalty: float = 0,
) -> tuple[Head, Array]:
    """Return a head for these columns, and each one's importance."""
    rows = targets_of_rows(dataset, targets)
    is_regression = targets.numbers is not None
    values = dataset.values(columns)
    standardizer = Standardizer.of(values, rows.weights, dataset.resolutions(columns))
    standard, distances = standardize(
        np.ascontiguousarray(values), standardizer.mean, standardizer.gain
    )

    def linear(coefficients: Array, intercepts: Array) -> LinearHead:
        # A machine that is worse than any seen must not be given the mean of all lives.
        farthest = _ANY_DISTANCE if is_regression else max(float(distances.max()), 1.0)
        coefficients = np.ascontiguousarray(coefficients)
        return LinearHead(standardizer.mean, standardizer.gain, coefficients, intercepts, farthest)

    if classifier == "ridge":
        coefficients, intercepts, held_out = fit_ridge(standard, rows, least_penalty)
        head = linear(coefficients, intercepts)
        if not is_regression:
            head = calibrated(head, dataset.pool(held_out), targets)
        return head, np.linalg.norm(head.coefficients, axis=1)
    if is_regression:
        return _fit_regressor(classifier, standardizer, standard, rows, seed, n_threads)

    from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    fitted = _fit_estimator(classifier, standard, rows, seed, n_threads)
    n_classes = rows.y.max() + 1
    if type(fitted) in (RandomForestClassifier, ExtraTreesClassifier):
        return ForestHead.of(fitted, standardizer), fitted.feature_importances_
    if type(fitted) is LogisticRegression:
        sides = np.array([-0.5, 0.5]) if n_classes == 2 else 1
        head = linear(fitted.coef_.T * sides, fitted.intercept_ * sides)
        return head, np.linalg.norm(head.coefficients, axis=1)
    return _users_head(fitted, standardizer, standard, rows.y)


def _users_head(
    fitted: Any, standardizer: Standardizer, values: Array, y: Array
) -> tuple[Head, Array]:
    head = EstimatorHead(standardizer, fitted, y.max() + 1)
    if not hasattr(fitted, "predict_proba"):
        unweighted = Targets(y, np.ones(len(y)), None)
        head = calibrated(head, _held_out_decisions(fitted, values, y), unweighted)
    return head, getattr(fitted, "feature_importances_", standardizer.gain > 0)


def targets_of_rows(dataset: Dataset, targets: Targets) -> Targets:
    """A case's windows share its weight, and are held out together."""
    rows = targets[dataset.cases]
    weights = dataset.weights * rows.weights
    groups = dataset.cases if rows.groups is None and dataset.has_windows else rows.groups
    return replace(rows, weights=weights / weights.mean(), groups=groups)


def _fit_regressor(
    regressor: Any,
    standardizer: Standardizer,
    values: Array,
    rows: Targets,
    seed: int,
    n_threads: int,
) -> tuple[Head, Array]:
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    if regressor == "forest":
        regressor = RandomForestRegressor(
            _N_REGRESSION_TREES,
            min_samples_leaf=_SMALLEST_LEAF,
            max_features="sqrt",
            random_state=seed,
            n_jobs=n_threads,
        )
    fitted = _fit_estimator(regressor, values, rows, seed, n_threads)
    importances = getattr(fitted, "feature_importances_", standardizer.gain > 0)
    if type(fitted) in (RandomForestRegressor, ExtraTreesRegressor):
        return ForestHead.of(fitted, standardizer), importances
    return EstimatorHead(standardizer, fitted, 1), importances


def _fit_estimator(classifier: Any, values: Array, rows: Targets, seed: int, n_threads: int) -> Any:
    from sklearn.ensemble import RandomForestClassifier
    from sklearn.linear_model import LogisticRegression

    is_weighted = np.ptp(rows.weights) > 0
    if classifier == "forest":
        balance = None if is_weighted else "balanced"
        classifier = RandomForestClassifier(
            _N_TREES, class_weight=balance, random_state=seed, n_jobs=n_threads
        )
    elif classifier == "logistic":
        classifier = LogisticRegression(max_iter=2000)
    takes_weights = is_weighted and has_fit_parameter(classifier, "sample_weight")
    weighing = {"sample_weight": rows.weights} if takes_weights else {}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The number of unique classes")
        y = rows.y if rows.numbers is None else rows.numbers
        return clone(classifier).fit(values, y, **weighing)


def _held_out_decisions(fitted: Any, values: Array, y: Array) -> Array:
    """If some class has a single row, nothing can be held out, and these are the fit's own."""
    n_classes = y.max() + 1
    n_folds = min(_CALIBRATION_FOLDS, np.bincount(y).min())
    decisions = decisions_of(fitted, values, n_classes).astype(float)
    if n_folds > 1:
        folds = assign_folds(y, None, n_folds, "in runs")
        for fold in range(n_folds):
            is_held = folds == fold
            refitted = clone(fitted).fit(values[~is_held], y[~is_held])
            decisions[is_held] = decisions_of(refitted, values[is_held], n_classes)
    return decisions
