"""Making a head as sure of itself as its scores on held-out cases justify."""

from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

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
