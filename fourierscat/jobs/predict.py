"""Labels for recordings and series, from a trained model."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Unpack

import numpy as np

from fourierscat.core.errors import check_integer
from fourierscat.core.samples import Array
from fourierscat.core.signals import as_signals
from fourierscat.io.audio import AudioFile
from fourierscat.io.choices import Choices
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.notes import Notes
from fourierscat.io.series.formats import read_file
from fourierscat.io.series.reading import finish
from fourierscat.jobs.models import channels_of, fingerprint, is_for_series
from fourierscat.jobs.runner.batch import open_batch
from fourierscat.jobs.runner.job import (
    Inputs,
    Job,
    Running,
    Summary,
)
from fourierscat.jobs.runner.series import for_each_series_file
from fourierscat.jobs.sensor_checks import (
    NO_ANSWER,
    Logging,
    at_another_rate,
    check_logging,
    faults_of,
    without_faulty_answers,
)
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import NUMBER, Predictor
from fourierscat.learn.scoring import labels_found, score_cases, score_source


def predict(
    model: SignalModel,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    top: int = 3,
    interpolate: bool = False,
    **running: Unpack[Running],
) -> Summary:
    """Write each recording's or series' label, and its `top` classes with their probabilities.

    A model that lists classes gives a row for each that a recording holds. A regressor gives
    a `value`.

    Recordings are handled as `extract` handles them: one bad file costs only its own row, and
    running it again does only what is missing. `interpolate` fills gaps in series linearly.
    `inputs`, `running` and the result are as for `extract`.
    """
    check_table_path(output)
    top = min(check_integer("top", top), len(model.predictor_.classes))
    job = Job("predict", inputs, output, **running)
    predictor = model.predictor_
    if is_for_series(model, job.inputs):
        choices = Choices(interpolate=interpolate, model=channels_of(model), facts=())
        return for_each_series_file(job, partial(_series_rows, model, choices, top))

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        scores, file.cautions = score_source(predictor, file, n_threads)
        yield predictor.answers(scores[np.newaxis])

    def rows() -> Iterator[Rows]:
        for file, found, parts in batch.results(np.dtype(float)):
            own = _rows({"file": np.array([file], object)}, next(parts)[np.newaxis], model, top)
            yield replace(own, facts=own.facts | batch.warnings(found, len(own.features)))

    with open_batch(job, model.n_jobs) as batch:
        batch.run(process, fingerprint(model))
        batch.finish(lambda: write_table(output, rows))
    return batch.summary


def _rows(facts: dict[str, Array], probabilities: Array, model: SignalModel, top: int) -> Rows:
    if model.predictor_.scale is not None:
        return Rows(facts | {NUMBER: probabilities[:, 0]}, np.empty((len(probabilities), 0)))
    if model.predictor_.lists_classes:
        return _listed_rows(facts, probabilities, model.predictor_)
    for rank, classes in enumerate(np.argsort(-probabilities, kind="stable").T[:top], 1):
        suffix = f"_{rank}" if rank > 1 else ""
        facts[f"label{suffix}"] = model.predictor_.classes[classes]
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


def _series_rows(
    model: SignalModel, choices: Choices, top: int, file: str
) -> tuple[list[Rows], Notes]:
    series = finish(read_file(file, choices), choices, file)
    names = ["0"] if series.names == [file] else series.names
    facts = {"file": np.full(len(names), file, object), "case": np.array(names, object)}
    check_logging(Logging.of(series), model, file, series.notes)
    notes = Notes()
    scores = score_cases(model.predictor_, as_signals(series.cases), model.n_jobs, notes)
    for remark, cases in notes.remarks.items():
        own = (names[int(case.removeprefix("case "))] for case in cases)
        series.notes.add(remark, *(f"{file} (case {name})" for name in own))
    faults = faults_of(series.cases, model)
    faults[at_another_rate(series, model)] = "the rows come at another rate than in training"
    for case in np.flatnonzero(faults != ""):
        series.notes.add(f"{NO_ANSWER} {faults[case]}", f"{file} (case {names[case]})")
    answers = _rows({}, model.predictor_.answers(scores), model, top)
    facts |= without_faulty_answers(answers.facts, faults)
    return [replace(answers, facts=facts)], series.notes
