"""Making a head as sure of itself as its scores on held-out cases justify."""

from typing import Any

import numpy as np
from scipy.optimize import minimize, minimize_scalar
from scipy.special import expit

from fourierscat.core.samples import Array
from fourierscat.learn.targets import Targets


def calibrated(head: Any, held_out: Array, targets: Targets) -> Any:
    """Return a head whose scores, which go through a softmax, are honest on these cases."""
    return head.sharpened(_fit_sharpness(held_out, targets.y, targets.weights))


def softmax(scores: Array) -> Array:
    shifted = np.exp(scores - scores.max(axis=1, keepdims=True))
    return shifted / shifted.sum(axis=1, keepdims=True)


def _fit_sharpness(scores: Array, y: Array, weights: Array) -> float:
    """Return the positive factor, one over a temperature, that makes `softmax` honest on `scores`.

    As in Platt's method, n correct cases justify a certainty of (n + 1) / (n + 2) and no more.
    """
    centred = scores - scores.max(axis=1, keepdims=True)
    doubt = 1 / (len(y) + 2)
    n_classes = scores.shape[1]
    true = centred[np.arange(len(y)), y]
    expected = (1 - doubt) * true + doubt * (centred.sum(axis=1) - true) / (n_classes - 1)
    spread = -centred.mean() or 1.0

    def log_loss(log_factor: float) -> float:
        factor = np.exp(log_factor) / spread
        losses = np.log(np.exp(factor * centred).sum(axis=1)) - factor * expected
        return np.average(losses, weights=weights)

    best = minimize_scalar(log_loss, bounds=(-5, 6), method="bounded", options={"xatol": 0.01})
    return float(np.exp(best.x) / spread)


#: Where nothing can be held out: even odds at a score of 0.45, and 1 in 200 at 0.
_USUAL_SIGMOID = (12.0, -5.4)
_PRIOR_WEIGHT = 0.02  # of that sigmoid, in windows: it settles one that the data leave open
_HIGHEST_OFFSET = -3.0  # so that a score of 0, which silence has, is never a detection


def fit_sigmoid(scores: Array, targets: Array, weights: Array) -> tuple[float, float]:
    """Return the slope and offset that turn `(rows, classes)` scores into honest log odds.

    Scores of NaN were not held out. As in Platt's method, n cases justify (n + 1) / (n + 2).
    """
    is_known = ~np.isnan(scores)
    x = scores[is_known].astype(np.float32)
    is_true = targets[is_known]
    w = np.broadcast_to(weights[:, None], scores.shape)[is_known].astype(np.float32)
    if is_true.all() or not is_true.any():
        return _USUAL_SIGMOID
    y = np.where(is_true, 1 - 1 / (w[is_true].sum() + 2), 1 / (w[~is_true].sum() + 2)).astype(
        np.float32
    )
    prior = np.array(_USUAL_SIGMOID)

    def loss_and_gradient(sigmoid: Array) -> tuple[float, Array]:
        odds = np.float32(sigmoid[0]) * x + np.float32(sigmoid[1])
        errors = w * (expit(odds) - y)
        loss = (w * (np.logaddexp(0, odds) - y * odds)).sum(dtype=float)
        gradient = np.array([(errors * x).sum(dtype=float), errors.sum(dtype=float)])
        away = sigmoid - prior
        return loss + _PRIOR_WEIGHT * away @ away / 2, gradient + _PRIOR_WEIGHT * away

    bounds = [(1, None), (None, _HIGHEST_OFFSET)]
    slope, offset = minimize(loss_and_gradient, prior, jac=True, bounds=bounds, tol=1e-6).x
    return float(slope), float(offset)
