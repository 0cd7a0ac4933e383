"""Labels for recordings and series, from a trained model."""

import os
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack

import numpy as np

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.samples import Array
from fourierscat.io.audio import AudioFile
from fourierscat.io.choices import Choices
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.files import SERIES_SUFFIXES, suffix_of
from fourierscat.io.notes import Notes
from fourierscat.io.series.formats import NOT_SERIES, read_file
from fourierscat.io.series.preamble import NotSeries
from fourierscat.io.series.reading import finish
from fourierscat.jobs.models import channels_of, fingerprint
from fourierscat.jobs.runner.batch import open_batch
from fourierscat.jobs.runner.job import (
    Inputs,
    Job,
    Running,
    Summary,
    failure_message,
    write_results,
)
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.scoring import labels_found, score_source


def predict(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    top: int = 3,
    interpolate: bool = False,
    **running: Unpack[Running],
) -> Summary:
    """Write each recording's or series' label, and its `top` classes with their probabilities.

    A model that lists classes gives a row for each that a recording holds.

    Recordings are handled as `extract` handles them: one bad file costs only its own row, and
    running it again does only what is missing.
    """
    check_table_path(output)
    top = min(check_integer("top", top), len(model.classes_))
    job = Job("predict", inputs, output, **running)
    predictor = model.predictor_
    if not predictor.is_for_sound or all(suffix_of(each) in SERIES_SUFFIXES for each in job.inputs):
        return _predict_series(model, job, top, interpolate)

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        scores, file.cautions = score_source(predictor, file, n_threads)
        yield (
            scores if predictor.lists_classes else predictor.head.probabilities(scores[np.newaxis])
        )

    def rows() -> Iterator[Rows]:
        for file, found, parts in batch.results(np.dtype(float)):
            own = _rows({"file": np.array([file], object)}, next(parts)[np.newaxis], model, top)
            yield replace(own, facts=own.facts | batch.warnings(found, len(own.features)))

    with open_batch(job, model.n_jobs) as batch:
        batch.run(process, fingerprint(model))
        batch.finish(lambda: write_table(output, rows))
    return batch.summary


def _rows(facts: dict[str, Array], probabilities: Array, model: SignalClassifier, top: int) -> Rows:
    if model.predictor_.lists_classes:
        return _listed_rows(facts, probabilities, model.predictor_)
    for rank, classes in enumerate(np.argsort(-probabilities, kind="stable").T[:top], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        facts[f"label{suffix}"] = model.classes_[classes]
        facts[f"probability{suffix}"] = probabilities[np.arange(len(classes)), classes].round(6)
    return Rows(facts, np.empty((len(probabilities), 0)))


def _listed_rows(facts: dict[str, Array], probabilities: Array, predictor: Predictor) -> Rows:
    """Return a row for each class that a case holds, or one with no label if it holds none."""
    found: list[tuple] = []
    for case, own in enumerate(probabilities):
        labels = [
            (case, predictor.classes[label], own[label]) for label in labels_found(predictor, own)
        ]
        found += labels or [(case, "", own.max())]
    cases, names, chances = zip(*found)
    facts = {name: values[list(cases)] for name, values in facts.items()}
    facts |= {"label": np.array(list(map(str, names)), object), "probability": np.round(chances, 6)}
    return Rows(facts, np.empty((len(found), 0)))


def _predict_series(model: SignalClassifier, job: Job, top: int, interpolate: bool) -> Summary:
    started = time.perf_counter()
    summary = Summary()
    choices = Choices(interpolate=interpolate, model=channels_of(model), facts=())
    named = {os.fspath(each) for each in job.inputs}

    def list_files() -> list[str]:
        found = job.find(SERIES_SUFFIXES, summary)
        job.claim(found)
        if not found:
            places = ", ".join(map(str, job.inputs))
            raise InputError(f"this model is for series, and there are none in {places}")
        return found

    def write() -> Summary:
        good = []
        for file, (result, notes) in zip(files, results):
            summary.notes.extend(notes)
            if isinstance(result, Rows):
                good.append(result)
            elif result is not None:
                summary.failures[file] = result
        summary.n_files = len(good)
        write_results(
            job.claim(files), summary, lambda: write_table(job.output, lambda: iter(good))
        )
        return replace(summary, wall_seconds=time.perf_counter() - started)

    files = job.ranks.on_leader(list_files)
    results = job.ranks.map(
        lambda file: _series_rows(model, file, choices, top, file in named), files
    )
    return job.ranks.on_leader(write)


def _series_rows(
    model: SignalClassifier, file: str, choices: Choices, top: int, is_named: bool
) -> tuple[Rows | str | None, Notes]:
    """Return a file's rows, the message of its failure, or None if it is only a note."""
    try:
        series = finish(read_file(file, choices), choices, file)
        names = ["0"] if series.names == [file] else series.names
        facts = {"file": np.full(len(names), file, object), "case": np.array(names, object)}
        return _rows(facts, model.predict_proba(series.cases), model, top), series.notes
    except Exception as error:  # whatever one file does, the others still get their turn
        notes = Notes()
        if not is_named and (isinstance(error, NotSeries) or suffix_of(file) == ".txt"):
            notes.leave_out(NOT_SERIES, failure_message(file, error))
            return None, notes
        return failure_message(file, error), notes
