"""Timed detections in long recordings."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Unpack

import numpy as np

from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.samples import Array
from fourierscat.core.signals import Case, as_case
from fourierscat.io.audio import AudioFile
from fourierscat.io.detections import Selection, write_audacity, write_raven
from fourierscat.io.feature_tables import TABLE_SUFFIXES, Rows, check_table_path, write_table
from fourierscat.io.files import suffix_of
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.opening import opened
from fourierscat.jobs import DETECTION_FORMATS
from fourierscat.jobs.models import fingerprint
from fourierscat.jobs.runner.batch import Batch, open_batch
from fourierscat.jobs.runner.job import Inputs, Job, Running, Summary
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.detection import DetectionRule, find_events
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.scoring import doubts
from fourierscat.sound.profile import listen_to
from fourierscat.timeline.events import EVENT
from fourierscat.timeline.windows import check_duration

_USUAL_WINDOW = 3.0  # seconds, for a model that was trained on whole recordings


def find_detections(
    model: SignalClassifier,
    recording: Case,
    *,
    window: float,
    hop: float | None = None,
    threshold: float = 0.5,
    background: Iterable[str] = (),
    steady: bool = False,
    n_threads: int = 1,
) -> Array:
    """Return records of start, end, class and probability.

    Each is a run of touching windows in which a class passes `threshold`.
    Classes named in `background`, or called "background", are never reported. A window in which
    nothing stands out is no evidence for any class, unless `steady` says that steady sounds count.
    """
    model._check_fitted()
    rule = DetectionRule(window, hop, threshold, tuple(background), steady)
    with opened(as_case(recording, "the signal")) as source:
        return find_events(model.predictor_, source, rule, n_threads)


def detect(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    window: float | None = None,
    hop: float | None = None,
    threshold: float = 0.5,
    background: Iterable[str] = (),
    steady: bool = False,
    format: str | None = None,
    **running: Unpack[Running],
) -> Summary:
    """Write `find_detections` of each recording as a table, for Raven or for Audacity.

    The `window` is the model's own unless it is given.
    """
    model._check_fitted()
    predictor = model.predictor_
    if not predictor.is_for_sound:
        raise InputError("this model is for series; only a model of recordings can scan in windows")
    format = _choose_format(output, format)
    if window is None:
        window = predictor.trained_window or _USUAL_WINDOW
    rule = DetectionRule(window, hop, threshold, tuple(sorted(background)), steady)
    _check_rule(rule, predictor)

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        profile = listen_to(file, predictor.array_rate)
        found = find_events(predictor, file, rule, n_threads)
        is_silent, file.cautions = doubts(predictor, profile)
        yield found[:0] if is_silent else found

    def check_files() -> None:
        if format == "audacity" and len(batch.files) > 1:
            raise InputError(
                "Audacity labels belong to one recording; for several, use raven or csv"
            )

    job = Job("predict", inputs, output, **running)
    with open_batch(job, model.n_jobs) as batch:
        job.ranks.on_leader(check_files)
        batch.run(process, f"{fingerprint(model)} {rule}")
        batch.finish(lambda: _write(batch, model, format))
    return batch.summary


def _check_rule(rule: DetectionRule, predictor: Predictor) -> None:
    check_duration("window", rule.window)
    if rule.hop is not None:
        check_duration("hop", rule.hop)
    check_positive("threshold", rule.threshold, 1)
    labels = list(map(str, predictor.classes))
    for name in rule.background:
        if name.casefold() not in map(str.casefold, labels):
            raise InputError(f"the model has no class {name!r}; it has {', '.join(labels)}")


def _choose_format(output: str | os.PathLike, format: str | None) -> str:
    if format is None and os.fspath(output).lower().endswith(".selections.txt"):
        return "raven"
    if format is None and suffix_of(output) not in TABLE_SUFFIXES:
        raise InputError(
            f"say which format {output} is to have: raven or audacity; or name it .csv"
        )
    check_choice("format", format or "csv", DETECTION_FORMATS)
    if format in (None, "csv"):
        check_table_path(output)
    return format or "csv"


def _write(batch: Batch, model: SignalClassifier, format: str) -> None:
    def rows() -> Iterator[Rows]:
        for file, finished, parts in batch.results(EVENT):
            found = next(parts)
            facts = {
                "file": np.full(len(found), file, object),
                "start": found["start"].round(6),
                "end": found["end"].round(6),
                "label": model.classes_[found["class"]],
                "probability": found["probability"].round(6),
            }
            yield Rows(facts | batch.warnings(finished, len(found)), np.empty((len(found), 0)))

    def selections() -> Iterator[Selection]:
        hertz = np.concatenate([each.feature_table()["frequency1"] for each in model.features_])
        hertz = hertz[np.isfinite(hertz)]
        before = 0.0
        low, high = (hertz.min(), hertz.max()) if len(set(hertz)) > 1 else (0, np.inf)
        for file, finished, parts in batch.results(EVENT):
            slowed = finished.time_expansion  # editors show a file as its header says
            band = low / slowed, min(high, finished.rate / 2) / slowed
            for start, end, label, probability in next(parts).tolist():
                name = str(model.classes_[label])
                annotation = Annotation(Path(file), start * slowed, end * slowed, name)
                yield Selection(annotation, before, band, probability)
            before += finished.duration * slowed

    if format == "csv":
        write_table(batch.output, rows)
    elif format == "raven":
        write_raven(batch.output, selections(), several_files=len(batch.files) > 1)
    else:
        write_audacity(batch.output, (each.annotation for each in selections()))
