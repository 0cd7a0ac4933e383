"""Fitting a head to some columns of a dataset."""

import warnings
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
_CALIBRATION_FOLDS = 3


def fit_head(
    classifier: Any,
    dataset: Dataset,
    columns: Array,
    targets: Targets,
    *,
    seed: int,
    n_threads: int,
) -> tuple[Head, Array]:
    """Return a head for these columns, and each one's importance."""
    rows = _targets_of_rows(dataset, targets)
    values = dataset.values(columns)
    standardizer = Standardizer.of(values, rows.weights, dataset.resolutions(columns))
    standard, distances = standardize(
        np.ascontiguousarray(values), standardizer.mean, standardizer.gain
    )

    def linear(coefficients: Array, intercepts: Array) -> LinearHead:
        farthest = max(float(distances.max()), 1.0)
        coefficients = np.ascontiguousarray(coefficients)
        return LinearHead(standardizer.mean, standardizer.gain, coefficients, intercepts, farthest)

    if classifier == "ridge":
        coefficients, intercepts, held_out = fit_ridge(standard, rows.y, rows.weights, rows.groups)
        head = calibrated(linear(coefficients, intercepts), dataset.pool(held_out), targets)
        return head, np.linalg.norm(head.coefficients, axis=1)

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
    head = EstimatorHead(standardizer, fitted, n_classes)
    if not hasattr(fitted, "predict_proba"):
        unweighted = Targets(rows.y, np.ones(len(rows.y)), None)
        head = calibrated(head, _held_out_decisions(fitted, standard, rows.y), unweighted)
    return head, getattr(fitted, "feature_importances_", standardizer.gain > 0)


def _targets_of_rows(dataset: Dataset, targets: Targets) -> Targets:
    """A case's windows share its weight, and are held out together."""
    rows = targets[dataset.cases]
    weights = dataset.weights * rows.weights
    groups = dataset.cases if rows.groups is None and dataset.has_windows else rows.groups
    return Targets(rows.y, weights / weights.mean(), groups)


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
        return clone(classifier).fit(values, rows.y, **weighing)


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
