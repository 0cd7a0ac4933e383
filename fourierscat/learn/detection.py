"""Scanning a long sound with a trained model: every window's probabilities, and the events."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.io.facts import is_background
from fourierscat.learn.predictor import Predictor
from fourierscat.sound.activity import presence
from fourierscat.sound.weighting import window_contrasts
from fourierscat.timeline.events import (
    EVENT,
    calls_in,
    join_notes,
    join_windows,
    passing_windows,
    regroup,
)
from fourierscat.timeline.scanning import ClipBatch, WindowBatch
from fourierscat.timeline.windows import check_duration

#: Calls are kept down to this probability, so that any higher threshold needs no new scan.
LOWEST_KEPT = 0.05
DEFAULT_THRESHOLD = 0.5
_USUAL_WINDOW = 3.0  # seconds, for a model that was trained on whole recordings
_LEAST_EVIDENCE = 0.5  # with two classes, no evidence at all would still be a probability of a half

NO_DETECTOR = (
    "this model gives every sound to one of its classes, so expect false detections; "
    "training again, with the birds preset, will cut them"
)


@dataclass(frozen=True, eq=False)
class Scanned:
    """Some windows of a sound, and any calls among them."""

    starts: Array
    ends: Array
    probabilities: Array
    calls: Array
    #: `(start, end)` rows, in which nothing could have been heard.
    dead_spans: Array = field(default_factory=lambda: np.zeros((0, 2)))


@dataclass(frozen=True, eq=False)
class DetectionRule:
    """`thresholds` has one for each class, which is infinite for one that is never reported."""

    window: float | None
    hop: float | None
    thresholds: Array
    steady: bool
    merge: bool

    @classmethod
    def of(
        cls,
        model: Predictor,
        window: float | None = None,
        hop: float | None = None,
        threshold: float | Mapping[Any, float] = DEFAULT_THRESHOLD,
        background: Iterable[str] = (),
        steady: bool = False,
        merge: bool = True,
    ) -> "DetectionRule":
        """Check the arguments of `jobs.detect.find_detections`, which documents them."""
        by_name = dict(threshold) if isinstance(threshold, Mapping) else {None: threshold}
        usual = check_positive("threshold", by_name.pop(None, DEFAULT_THRESHOLD), 1)
        thresholds = np.full(len(model.classes), usual)
        for name, value in by_name.items():
            thresholds[_class_named(model, name)] = check_positive(
                f"the threshold of {name}", value, 1
            )
        thresholds[list(map(is_background, model.classes))] = np.inf
        for name in [background] if isinstance(background, str) else background:
            thresholds[_class_named(model, name)] = np.inf
        if model.detector is None and window is None:
            window = model.trained_window or _USUAL_WINDOW
        window = None if window is None else check_duration("window", window)
        hop = None if hop is None else check_duration("hop", hop)
        return cls(window, hop, thresholds, steady, merge)

    @property
    def lowest(self) -> float:
        return float(min(LOWEST_KEPT, self.thresholds.min()))


def _class_named(model: Predictor, name: Any) -> list[int]:
    labels = list(map(str, model.classes))
    exact = [index for index, label in enumerate(labels) if label == str(name)]
    found = exact or [
        index for index, label in enumerate(labels) if label.casefold() == str(name).casefold()
    ]
    if not found:
        raise InputError(f"the model has no class {name!r}; it has {', '.join(labels)}")
    return found


def scan_sound(
    model: Predictor, source: Source, rule: DetectionRule, n_threads: int = 1
) -> Iterator[Scanned]:
    """A detector takes its own windows, whatever the rule's: `windows_under` regroups them."""
    if model.detector is not None:
        for batch, probabilities in model.detector.scan(
            source, n_threads, is_gated=not rule.steady
        ):
            calls = calls_in(batch, probabilities, model.detector.shapes, rule.lowest)
            calls["end"] = np.minimum(calls["end"], batch.picture.end)
            yield Scanned(batch.starts, batch.ends, probabilities.astype(np.float32), calls)
        return
    assert rule.window is not None
    for windows, scores in model.score_windows(source, rule.window, rule.hop, n_threads):
        evidence = _evidence(model, windows, rule.steady)[:, None]
        probabilities = np.where(
            evidence >= _LEAST_EVIDENCE, model.head.probabilities(scores * evidence), 0
        )
        yield Scanned(windows.starts, windows.ends, probabilities, np.zeros(0, EVENT))


def _evidence(model: Predictor, batch: WindowBatch, steady: bool) -> Array:
    """Whatever a model's weighting, a detection must stand out, unless steady sounds count."""
    if not isinstance(batch, ClipBatch) or (model.weighting.startswith("activity") and not steady):
        return batch.evidence
    contrasts = window_contrasts(model.weighting, batch.clips, model.band)
    return contrasts > 0 if steady else presence(contrasts)


def joined(parts: Iterable[Scanned], keeps_windows: bool = True) -> Scanned:
    kept = slice(None) if keeps_windows else slice(0)
    fields = (
        (
            each.starts[kept],
            each.ends[kept],
            each.probabilities[kept].copy(),
            each.calls,
            each.dead_spans,
        )
        for each in parts
    )
    return Scanned(*map(np.concatenate, zip(*fields)))


def windows_under(
    model: Predictor, scanned: Scanned, rule: DetectionRule
) -> tuple[Array, Array, Array]:
    """Return one whole sound's starts, ends and probabilities, in the rule's windows."""
    own = scanned.starts, scanned.ends, scanned.probabilities
    detector = model.detector
    if detector is None or (
        rule.window in (None, detector.window) and rule.hop in (None, detector.hop)
    ):
        return own
    window = rule.window or detector.window
    return regroup(*own, window, rule.hop or window / 2)


def events_under(model: Predictor, scanned: Scanned, rule: DetectionRule) -> Array:
    """Return one whole sound's `EVENT`s, in order of time."""
    if model.detector is not None and rule.merge:
        calls = join_notes(scanned.calls, model.detector.shapes)
        return calls[calls["probability"] >= rule.thresholds[calls["class"]]]
    starts, ends, probabilities = windows_under(model, scanned, rule)
    windows = passing_windows(starts, ends, probabilities, probabilities >= rule.thresholds)
    return join_windows(windows) if rule.merge else windows
