"""The result of scoring a model on cases that it was not trained on."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.learn import metrics
from fourierscat.learn.classifier import SignalClassifier

_FEWEST_GROUPS = 5  # fewer would give an interval of nothing, or of everything


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Held-out probabilities for the cases that could be scored. `y` indexes `classes`."""

    method: str
    classes: list[str]
    y: Array
    probabilities: Array
    names: list[str]
    groups: Array
    models: list[SignalClassifier]
    notes: list[str]

    @cached_property
    def case_scores(self) -> dict[str, Array]:
        return metrics.case_scores(self.probabilities, self.y)

    @cached_property
    def scores(self) -> dict[str, float]:
        values = metrics.summarize(self.case_scores, self.y, np.ones(len(self.y)))
        return dict(zip(metrics.METRICS, values.tolist()))

    @cached_property
    def resampled(self) -> Array:
        units = (
            self.groups if len(np.unique(self.groups)) >= _FEWEST_GROUPS else np.arange(len(self.y))
        )
        return metrics.resample(self.case_scores, self.y, units)

    @cached_property
    def confusion(self) -> Array:
        """Counts, with a row per true class and a column per predicted one."""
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
        return self.scores | {
            "intervals": metrics.interval(self.resampled),
            "method": self.method,
            "n_cases": len(self.y),
            "per_class": self.per_class(),
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "notes": self.notes,
        }
