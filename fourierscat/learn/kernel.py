"""Kernel ridge on landmarks, with a linear ridge beside it. Its cost is linear in the rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.linalg

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.calibration import softmax
from fourierscat.learn.heads import are_finite
from fourierscat.learn.standardizer import Standardizer

_N_COMPONENTS = 400
_WHITENING = 0.15  # of 0.5 for all: strongly correlated columns would outvote the rest
_WHITENING_FLOOR = 0.1
_MOST_LANDMARKS = 3000
_RARE_SHARE = 0.7  # of the landmarks, which are drawn from the classes, in favour of rare ones
_KERNEL_PENALTY = 0.1
_JITTER = 0.01
_ROUNDING = (
    2e-6  # per row: what float32 products may lose, which must not leave the system singular
)
_USUAL_SIMILARITY = np.float32(0.4)  # taken off before multiplying, to keep float32 precise
_LINEAR_PENALTY = 0.05  # per row
_ROWS_PER_BATCH = 2048


@dataclass(frozen=True, eq=False)
class KernelHead:
    """A row's similarity to a landmark is exp(cosine - 1), among its principal components."""

    mean: Array
    projection: Array  # (features, components), which standardises too
    landmarks: Array  # (landmarks, components), of unit length
    coefficients: Array  # (landmarks + components, classes)
    intercepts: Array
    sharpness: float = 1.0  # for naming one class

    def expand(self, values: Array) -> Array:
        """Return the similarities to the landmarks, and then the components."""
        components = (values.astype(np.float32, copy=False) - self.mean) @ self.projection
        similarities = np.exp(_unit(components) @ self.landmarks.T - 1)
        return np.hstack([similarities, components])

    def scores(self, values: Array) -> Array:
        """Each class has its own, from about 0 where it is absent to about 1."""
        return (self.expand(values) @ self.coefficients + self.intercepts).astype(float)

    def probabilities(self, scores: Array) -> Array:
        return softmax(self.sharpness * scores)

    def sharpened(self, factor: float) -> "KernelHead":
        return replace(self, sharpness=self.sharpness * factor)

    def importances(self) -> Array:
        """Return how far each column moves the scores, by way of the landmarks and directly."""
        n_landmarks = len(self.landmarks)
        by_component = self.landmarks.T @ self.coefficients[:n_landmarks]
        directions = self.projection / (
            np.linalg.norm(self.projection, axis=1, keepdims=True) + 1e-30
        )
        return np.linalg.norm(directions @ by_component, axis=1).astype(float)

    def check(self, n_features: int, n_classes: int) -> None:
        n_landmarks, n_components = self.landmarks.shape
        if not (
            are_finite([self.mean], (n_features,), np.float32)
            and are_finite([self.projection], (n_features, n_components), np.float32)
            and are_finite([self.landmarks], (n_landmarks, n_components), np.float32)
            and are_finite([self.coefficients], (n_landmarks + n_components, n_classes), np.float32)
            and are_finite([self.intercepts], (n_classes,), np.float32)
            and 0 < self.sharpness < np.inf
        ):
            raise InputError("its kernel classifier does not fit its features")


@dataclass(frozen=True, eq=False)
class KernelProblem:
    """Rows with a target of 0 or 1 for each class. `gains` scale the standardised columns."""

    values: Array
    targets: Array
    weights: Array
    folds: Array
    resolutions: Array
    gains: Array


def fit_kernel(
    problem: KernelProblem, linear_share: float, rng: np.random.RandomState
) -> tuple[KernelHead, Array]:
    """Return the head, and each row's scores from a fit without its fold, or NaN if none is."""
    weights = problem.weights / problem.weights.mean()
    mean, projection = _principal_components(problem, weights)
    chosen = _draw_landmarks(problem.targets, weights, rng)
    landmarks = _unit((problem.values[chosen] - mean) @ projection)
    head = KernelHead(mean, projection, landmarks, np.zeros(0), np.zeros(0))
    folds = np.unique(problem.folds).tolist()
    sums = {
        fold: _sums(head, problem, weights, np.flatnonzero(problem.folds == fold)) for fold in folds
    }
    total: Any = sum(sums.values())

    def solved(products: Array, is_usable: Array) -> KernelHead:
        coefficients, intercepts = _solve(
            products, landmarks, is_usable, linear_share, problem.targets.shape[1]
        )
        return replace(head, coefficients=coefficients, intercepts=intercepts)

    held_out = np.full(problem.targets.shape, np.nan, np.float32)
    for fold in folds if len(folds) > 1 else ():
        without = solved(total - sums[fold], problem.folds[chosen] != fold)
        for rows in _batches(np.flatnonzero(problem.folds == fold)):
            held_out[rows] = without.scores(problem.values[rows])
    return solved(total, np.ones(len(chosen), bool)), held_out


def _unit(rows: Array) -> Array:
    return rows / np.sqrt(np.einsum("ij,ij->i", rows, rows) + 1e-9)[:, None]


def _batches(rows: Array) -> Iterator[Array]:
    return (rows[at : at + _ROWS_PER_BATCH] for at in range(0, len(rows), _ROWS_PER_BATCH))


def _principal_components(problem: KernelProblem, weights: Array) -> tuple[Array, Array]:
    standardizer = Standardizer.of(problem.values, weights, problem.resolutions)
    mean = standardizer.mean.astype(np.float32)
    gain = (standardizer.gain * problem.gains).astype(np.float32)
    covariance = np.zeros((len(mean), len(mean)), np.float32)
    for rows in _batches(np.arange(len(weights))):
        design = (
            (problem.values[rows] - mean) * gain * np.sqrt(weights[rows, None], dtype=np.float32)
        )
        covariance += design.T @ design
    # NumPy's would work in float64, and take twice as long.
    variances, directions = scipy.linalg.eigh(covariance / len(weights), driver="evd")
    kept = slice(-min(_N_COMPONENTS, len(weights)), None)
    whitening = (variances[kept].clip(min=0) + _WHITENING_FLOOR) ** -_WHITENING
    return mean, (gain[:, None] * directions[:, kept] * whitening).astype(np.float32)


def _draw_landmarks(targets: Array, weights: Array, rng: np.random.RandomState) -> Array:
    by_class = (weights * (targets @ (weights @ targets + 1e-9) ** -0.5)).astype(float)
    chances = (
        _RARE_SHARE * by_class / (by_class.sum() or 1) + (1 - _RARE_SHARE) * weights / weights.sum()
    )
    size = min(_MOST_LANDMARKS, int(np.count_nonzero(chances)))
    return rng.choice(len(chances), size, replace=False, p=chances / chances.sum())


def _sums(head: KernelHead, problem: KernelProblem, weights: Array, rows: Array) -> Array:
    """Return the weighted products of 1, the expanded columns and the targets with one another."""
    products: Any = 0
    for batch in _batches(rows):
        expanded = head.expand(problem.values[batch])
        expanded[:, : len(head.landmarks)] -= _USUAL_SIMILARITY
        design = np.hstack(
            [np.ones((len(batch), 1), np.float32), expanded, problem.targets[batch]],
            dtype=np.float32,
        )
        design *= np.sqrt(weights[batch, None], dtype=np.float32)
        products = np.add(products, design.T @ design, dtype=float)
    return products


def _solve(
    products: Array, landmarks: Array, is_usable: Array, linear_share: float, n_classes: int
) -> tuple[Array, Array]:
    """Solve the two ridges apart, and mix them."""
    weight = products[0, 0]
    means = products[0] / weight
    n_columns = len(products) - 1 - n_classes
    coefficients = np.zeros((n_columns, n_classes))

    def ridge(columns: Array, penalty: Array) -> Array:
        at = 1 + columns
        system = products[np.ix_(at, at)] - weight * np.outer(means[at], means[at]) + penalty
        crossed = products[at, -n_classes:] - weight * np.outer(means[at], means[-n_classes:])
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(system, overwrite_a=True), crossed)

    used = np.flatnonzero(is_usable)
    if len(used):
        penalty = np.exp(landmarks[used] @ landmarks[used].T - 1, dtype=float)
        penalty[np.diag_indices(len(used))] += _JITTER + _ROUNDING * weight
        coefficients[used] = (1 - linear_share) * ridge(used, _KERNEL_PENALTY * penalty)
    linear = np.arange(len(landmarks), n_columns)
    coefficients[linear] = linear_share * ridge(
        linear, _LINEAR_PENALTY * weight * np.eye(len(linear))
    )
    means[1 : 1 + len(landmarks)] += _USUAL_SIMILARITY
    intercepts = means[-n_classes:] - means[1:-n_classes] @ coefficients
    return coefficients.astype(np.float32), intercepts.astype(np.float32)
