"""Scoring detections against what is known of the recordings."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.io.facts import is_background
from fourierscat.learn.detection import DEFAULT_THRESHOLD
from fourierscat.learn.metrics import ranking_scores
from fourierscat.timeline.events import EVENT
from fourierscat.timeline.marks import Marks

#: A detection, with the number of its recording, and whether it was right, wrong or neither.
JUDGED = np.dtype([*EVENT.descr, ("recording", "i8"), ("verdict", "i1")])
RIGHT = 1
WRONG = 0
UNJUDGED = -1
_POINT_SECONDS = 0.001  # a shorter mark is one click, which may be just beside its call
_POINT_REACH = 0.25


def judge(events: Array, marks: Marks, classes: list[str], recording: int) -> Array:
    """Match one recording's detections to its marks, one to one, the most probable first.

    A detection is right if it overlaps a free mark of its class. A mark with no times is matched
    by the best detection, and says nothing of the others. Nor does an unknown sound.
    """
    judged = np.zeros(len(events), JUDGED)
    for name in EVENT.names or ():
        judged[name] = events[name]
    judged["recording"] = recording
    judged = judged[np.argsort(-judged["probability"], kind="stable")]
    labels = np.array(["" if label is None else str(label) for label in marks.labels], object)
    is_free = np.ones(len(labels), bool)
    reach = np.where(marks.ends - marks.starts < _POINT_SECONDS, _POINT_REACH, 0)
    starts = marks.starts - reach
    ends = marks.ends + reach
    for event in judged:
        overlaps = np.minimum(ends, event["end"]) - np.maximum(starts, event["start"])
        near = np.flatnonzero(overlaps >= 0)
        own = near[labels[near] == classes[event["class"]]]
        if len(free := own[is_free[own]]):
            is_free[free[overlaps[free].argmax()]] = False
            event["verdict"] = RIGHT
        elif not marks.is_timed[own].all() or (not len(own) and (labels[near] == "").any()):
            event["verdict"] = UNJUDGED
    return judged


@dataclass(frozen=True, eq=False)
class DetectionScores:
    """Held-out detections, down to a low probability, of recordings with these `marks`."""

    classes: list[str]
    cases: list[Any]
    names: list[str]
    marks: list[Marks]
    seconds: Array
    best: Array  # (recordings, classes): the best window's probability
    judged: Array
    threshold: float = DEFAULT_THRESHOLD

    @cached_property
    def _counts(self) -> Array:
        """`(2, recordings, classes)`: marks with times, and without."""
        counts = np.zeros((2, *self.best.shape), int)
        position = {label: index for index, label in enumerate(self.classes)}
        for recording, marks in enumerate(self.marks):
            for label, is_timed in zip(marks.labels, marks.is_timed):
                if label is not None:
                    counts[0 if is_timed else 1, recording, position[str(label)]] += 1
        return counts

    @cached_property
    def scores(self) -> dict[str, float | None]:
        """A figure is None where these recordings could not have given another."""
        ranking = ranking_scores(self.best, self._counts.sum(axis=0) > 0)
        rows = self.per_class.values()
        judgeable = [row for row in rows if row["false_per_hour"] is not None]
        n_right = sum(row["right"] for row in judgeable)
        return {
            "cmap": ranking.get("cmap"),
            "auc": ranking.get("auc"),
            "precision": _ratio(n_right, n_right + sum(row["wrong"] for row in judgeable)),
            "recall": _ratio(
                sum(row["right"] for row in rows), sum(row["labelled"] for row in rows)
            ),
            "false_per_hour": sum(row["false_per_hour"] for row in judgeable)
            if judgeable
            else None,
        }

    @cached_property
    def per_class(self) -> dict[str, dict[str, Any]]:
        """Each class at `threshold`, and the threshold that would have given it the best F1."""
        rows = {}
        for index, label in enumerate(self.classes):
            if is_background(label):  # which is never reported
                continue
            probabilities, hits = self._ranked(index)
            n_marks = int(self._counts[:, :, index].sum())
            # In a recording that is labelled as a whole, none of its class can be found wrong.
            hours = self.seconds[self._counts[1, :, index] == 0].sum() / 3600
            passed = hits[probabilities >= self.threshold]
            n_right = int(passed.sum())
            suggested = None
            if hours and hits.any():
                f1 = 2 * np.cumsum(hits) / (n_marks + np.arange(1, len(hits) + 1))
                suggested = min(math.floor(100 * probabilities[f1.argmax()]), 99) / 100
            rows[label] = {
                "labelled": n_marks,
                "right": n_right,
                "wrong": len(passed) - n_right,
                "precision": _ratio(n_right, len(passed)) if hours else None,
                "recall": _ratio(n_right, n_marks),
                "false_per_hour": _ratio(len(passed) - n_right, hours),
                "suggested_threshold": suggested,
            }
        return rows

    def curves(self) -> dict[str, tuple[Array, Array]]:
        """Return each class's recall and precision as the threshold falls, the commonest first."""
        curves = {}
        for label, row in sorted(self.per_class.items(), key=lambda each: -each[1]["labelled"]):
            _, hits = self._ranked(self.classes.index(label))
            if row["labelled"] and row["false_per_hour"] is not None and len(hits):
                curves[label] = (
                    np.cumsum(hits) / row["labelled"],
                    np.cumsum(hits) / np.arange(1, len(hits) + 1),
                )
        return curves

    def _ranked(self, label: int) -> tuple[Array, Array]:
        own = self.judged[(self.judged["class"] == label) & (self.judged["verdict"] != UNJUDGED)]
        own = own[np.argsort(-own["probability"], kind="stable")]
        return own["probability"], own["verdict"] == RIGHT

    def to_json(self) -> dict[str, Any]:
        facts = {
            "threshold": self.threshold,
            "recordings": len(self.marks),
            "hours": self.seconds.sum() / 3600,
        }
        ranking = {name: self.scores[name] for name in ("cmap", "auc")}
        return ranking | {"detection": self.scores | facts | {"per_class": self.per_class}}


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
