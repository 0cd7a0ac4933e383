"""The result of scoring a model on cases that it was not trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.learn import metrics
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.detection_scores import DetectionScores


@dataclass(frozen=True, eq=False)
class Evaluation:
    """A classifier's held-out results, for the cases that could be scored.

    Attributes
    ----------
    classes : list
        The labels.
    y : array
        `(cases,)` true classes, as indices into `classes`.
    probabilities : array
        `(cases, classes)`.
    models : list
        The one fitted for each fold.
    notes : list
        What was left out, or is in doubt.
    """

    method: str
    classes: list[str]
    y: Array
    probabilities: Array
    names: list[str]
    groups: Array
    models: list[SignalClassifier]
    notes: list[str]
    detection: DetectionScores | None = None

    @cached_property
    def case_scores(self) -> dict[str, Array]:
        return metrics.case_scores(self.probabilities, self.y)

    @cached_property
    def scores(self) -> dict[str, float]:
        """`accuracy`, `balanced_accuracy`, `top3` and `map`, and any `cmap` and `auc`.

        Each runs from 0 to 1. The first four are missing if there was only one class.
        """
        scores = {}
        if len(self.y):
            values = metrics.summarize(self.case_scores, self.y, np.ones(len(self.y)))
            scores = dict(zip(metrics.METRICS, values.tolist()))
        ranking = self.detection.scores if self.detection else {}
        return scores | {
            name: value for name in ("cmap", "auc") if (value := ranking.get(name)) is not None
        }

    @property
    def is_of_naming(self) -> bool:
        """Whether naming one class is what the models were for, and not only detection."""
        return bool(len(self.y)) and not self.models[0].predictor_.lists_classes

    @cached_property
    def resampled(self) -> Array:
        return metrics.resample(self.case_scores, self.y, self.groups)

    @cached_property
    def confusion(self) -> Array:
        """`(classes, classes)` counts, with a row per true class and a column per predicted one."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.y, self.probabilities.argmax(axis=1)), 1)
        return counts

    def per_class(self) -> dict[str, dict[str, Any]]:
        sizes = self.confusion.sum(axis=1)
        guesses = self.confusion.sum(axis=0)
        return {
            self.classes[index]: {
                "cases": int(sizes[index]),
                "recall": float(hits / sizes[index]),
                "precision": float(hits / guesses[index]) if guesses[index] else None,
                "map": float(self.case_scores["map"][self.y == index].mean()),
            }
            for index, hits in enumerate(self.confusion.diagonal())
            if sizes[index]
        }

    def to_json(self) -> dict[str, Any]:
        content: dict[str, Any] = self.scores | {
            "method": self.method,
            "classes": self.classes,
            "notes": self.notes,
        }
        if len(self.y):
            content |= {
                "intervals": metrics.interval(self.resampled),
                "n_cases": len(self.y),
                "per_class": self.per_class(),
                "confusion": self.confusion.tolist(),
            }
        return content | (self.detection.to_json() if self.detection else {})
