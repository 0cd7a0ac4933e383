"""Timed detections in long recordings."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.mpi import as_ranks
from fourierscat.core.signals import Array, Case
from fourierscat.io.audio import AudioFile
from fourierscat.io.detections import Selection, write_audacity, write_raven
from fourierscat.io.feature_tables import TABLE_SUFFIXES, Rows, check_table_path, write_table
from fourierscat.io.files import suffix_of
from fourierscat.io.labels.annotation import Annotation
from fourierscat.jobs.predict import Inputs, fingerprint, hears_audio
from fourierscat.jobs.runner.batch import Batch, Destination, Summary, open_batch
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.listening import listen_to
from fourierscat.learn.scoring import doubts
from fourierscat.sound.activity import presence
from fourierscat.sound.weighting import window_contrasts
from fourierscat.timeline.windows import check_duration

FORMATS = ("csv", "raven", "audacity")
DETECTION = np.dtype([("start", "f8"), ("end", "f8"), ("class", "i8"), ("probability", "f8")])


def find_detections(
    model: SignalClassifier,
    recording: Case | AudioFile,
    *,
    window: float,
    hop: float | None = None,
    threshold: float = 0.5,
    background: Iterable[str] = (),
    steady: bool = False,
    n_threads: int = 1,
) -> Array:
    """Return `DETECTION` records: runs of touching windows in which a class passes `threshold`.

    Classes named in `background`, or called "background", are never reported. A window in which
    nothing stands out is no evidence for any class, unless `steady` says that steady sounds count.
    """
    ignored = {"background", *(name.casefold() for name in background)}
    is_reported = np.array([str(label).casefold() not in ignored for label in model.classes_])
    found: list[list] = []
    latest: dict[int, list] = {}
    for batch, scores in model.scan(recording, window, hop or window / 2, n_threads):
        weights = batch.evidence
        if steady or not model.weighting.startswith("activity"):
            clips = [each.clip for each in batch.windows]
            contrasts = window_contrasts(model.weighting, clips, model.band_)
            weights = contrasts > 0 if steady else presence(contrasts)
        probabilities = model.head_.probabilities(scores * weights[:, None])
        # With two classes, no evidence at all would still be a probability of a half.
        is_heard = weights >= 0.5
        for row, label in zip(
            *np.nonzero((probabilities >= threshold) & is_reported & is_heard[:, None])
        ):
            start, end = batch.windows[row].start, batch.windows[row].end
            probability = probabilities[row, label]
            run = latest.get(label)
            if run is not None and start <= run[1] + 1e-4:
                run[1], run[3] = end, max(run[3], probability)
            else:
                latest[label] = [start, end, label, probability]
                found.append(latest[label])
    return np.array(list(map(tuple, found)), DETECTION)


def detect(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    window: float,
    hop: float | None = None,
    threshold: float = 0.5,
    background: Iterable[str] = (),
    steady: bool = False,
    format: str | None = None,
    overwrite: bool = False,
    journal: str | os.PathLike | None = None,
    comm: Any = None,
    progress: bool = False,
) -> Summary:
    """Write `find_detections` of each recording as a table, for Raven or for Audacity."""
    if not hears_audio(model):
        raise InputError("this model is for series; only a model of recordings can scan in windows")
    format = _choose_format(output, format)
    settings: dict[str, Any] = {
        "window": check_duration("window", window),
        "hop": None if hop is None else check_duration("hop", hop),
        "threshold": check_positive("threshold", threshold, 1),
        "background": sorted(background),
        "steady": steady,
    }
    labels = list(map(str, model.classes_))
    for name in settings["background"]:
        if name.casefold() not in map(str.casefold, labels):
            raise InputError(f"the model has no class {name!r}; it has {', '.join(labels)}")

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        profile = listen_to(file)
        found = find_detections(model, file, n_threads=n_threads, **settings)
        is_silent, file.cautions = doubts(model, profile)
        yield found[:0] if is_silent else found

    def check_files() -> None:
        if format == "audacity" and len(batch.files) > 1:
            raise InputError(
                "Audacity labels belong to one recording; for several, use raven or csv"
            )

    destination = Destination(output, "predict", overwrite, journal)
    with open_batch(inputs, destination, model.n_jobs, as_ranks(comm), progress) as batch:
        as_ranks(comm).on_leader(check_files)
        batch.run(process, f"{fingerprint(model)} {settings}")
        batch.finish(lambda: _write(batch, model, format))
    return batch.summary


def _choose_format(output: str | os.PathLike, format: str | None) -> str:
    if format is None and os.fspath(output).lower().endswith(".selections.txt"):
        return "raven"
    if format is None and suffix_of(output) not in TABLE_SUFFIXES:
        raise InputError(
            f"say which format {output} is to have: raven or audacity; or name it .csv"
        )
    check_choice("format", format or "csv", FORMATS)
    if format in (None, "csv"):
        check_table_path(output)
    return format or "csv"


def _write(batch: Batch, model: SignalClassifier, format: str) -> None:
    def rows() -> Iterator[Rows]:
        for file, finished, parts in batch.results(DETECTION):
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
        hertz, before = hertz[np.isfinite(hertz)], 0.0
        low, high = (hertz.min(), hertz.max()) if len(set(hertz)) > 1 else (0, np.inf)
        for file, finished, parts in batch.results(DETECTION):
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
