"""Any scikit-learn classifier or regressor as a head. It cannot go in a model file."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.calibration import softmax
from fourierscat.learn.heads import Votes
from fourierscat.learn.standardizer import Standardizer


@dataclass(frozen=True, eq=False)
class EstimatorHead(Votes):
    standardizer: Standardizer
    estimator: Any
    n_classes: int
    sharpness: float = 1.0  # of its decisions, if it has no probabilities of its own

    def __str__(self) -> str:
        return type(self.estimator).__name__

    def scores(self, values: Array) -> Array:
        standard = self.standardizer(values)
        if self.n_classes == 1:  # a regressor
            return np.reshape(self.estimator.predict(standard), (-1, 1))
        if hasattr(self.estimator, "predict_proba"):
            return self.estimator.predict_proba(standard) - 1 / self.n_classes
        decisions = decisions_of(self.estimator, standard, self.n_classes)
        return softmax(self.sharpness * decisions) - 1 / self.n_classes

    def sharpened(self, factor: float) -> "EstimatorHead":
        return replace(self, sharpness=self.sharpness * factor)


def decisions_of(estimator: Any, values: Array, n_classes: int) -> Array:
    if not hasattr(estimator, "decision_function"):
        return np.eye(n_classes)[estimator.predict(values)]
    decisions = estimator.decision_function(values)
    if decisions.shape[1:] not in ((), (n_classes,)):
        raise InputError(f"{type(estimator).__name__} does not give one score for each class")
    return decisions if decisions.ndim == 2 else np.stack([-decisions, decisions], axis=1)
