"""Finding a model's classes in the windows of a long signal."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.learn.predictor import Predictor
from fourierscat.sound.activity import presence
from fourierscat.sound.weighting import window_contrasts
from fourierscat.timeline.events import Event, join_events
from fourierscat.timeline.scanning import WindowBatch

_LEAST_EVIDENCE = 0.5  # with two classes, no evidence at all would still be a probability of a half


@dataclass(frozen=True)
class DetectionRule:
    """The arguments of `jobs.detect.find_detections`, which documents them."""

    window: float
    hop: float | None
    threshold: float
    background: tuple[str, ...]
    steady: bool


def find_events(model: Predictor, source: Source, rule: DetectionRule, n_threads: int) -> Array:
    return join_events(_passing_windows(model, source, rule, n_threads))


def _passing_windows(
    model: Predictor, source: Source, rule: DetectionRule, n_threads: int
) -> Iterator[Event]:
    ignored = {"background", *(name.casefold() for name in rule.background)}
    is_reported = np.array([str(label).casefold() not in ignored for label in model.classes])
    for batch, scores in model.score_windows(source, rule.window, rule.hop, n_threads):
        evidence = _evidence(model, batch, rule.steady)[:, None]
        probabilities = model.head.probabilities(scores * evidence)
        passes = (probabilities >= rule.threshold) & is_reported & (evidence >= _LEAST_EVIDENCE)
        for row, label in zip(*np.nonzero(passes)):
            window = batch.windows[row]
            yield Event(window.start, window.end, label, probabilities[row, label])


def _evidence(model: Predictor, batch: WindowBatch, steady: bool) -> Array:
    """Whatever a model's weighting, a detection must stand out, unless steady sounds count."""
    if model.weighting.startswith("activity") and not steady:
        return batch.evidence
    contrasts = window_contrasts(model.weighting, [each.clip for each in batch.windows], model.band)
    return contrasts > 0 if steady else presence(contrasts)
