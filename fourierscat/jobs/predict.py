"""Labels for recordings and series, from a trained model."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.mpi import as_ranks
from fourierscat.core.ranks import Ranks
from fourierscat.core.signals import Array, Signals
from fourierscat.io.audio import AudioFile
from fourierscat.io.choices import Choices, ModelChannels
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.files import SERIES_SUFFIXES, suffix_of
from fourierscat.io.notes import Notes
from fourierscat.io.series.channels import match_channels, wanted_names
from fourierscat.io.series.formats import NOT_SERIES, read_file
from fourierscat.io.series.preamble import NotSeries
from fourierscat.io.series.reading import finish
from fourierscat.jobs.runner.batch import (
    Destination,
    Summary,
    failure_message,
    open_batch,
    write_results,
)
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.scoring import score_recording

Inputs = Sequence[str | os.PathLike]


def hears_audio(model: SignalClassifier) -> bool:
    return all(each.sample_rate_ is not None for each in model.features_)


def fingerprint(model: SignalClassifier) -> str:
    """Return a digest of all that a model's predictions depend on."""
    from joblib import hash as digest

    features = [
        (each.get_params() | {"n_jobs": None}, each.get_state()) for each in model.features_
    ]
    settings = model.window, model.hop, model.weighting, model.hearing_, model.lengths_
    parts = map(digest, [features, model.head_, model.classes_, settings])
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def predict(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    top: int = 3,
    interpolate: bool = False,
    overwrite: bool = False,
    journal: str | os.PathLike | None = None,
    comm: Any = None,
    progress: bool = False,
) -> Summary:
    """Write each recording's or series' label, and its `top` classes with their probabilities.

    Recordings are handled as `extract` handles them: one bad file costs only its own row, and
    running it again does only what is missing.
    """
    check_table_path(output)
    top = min(check_integer("top", top), len(model.classes_))
    inputs = [inputs] if isinstance(inputs, str | os.PathLike) else inputs
    destination = Destination(output, "predict", overwrite, journal)
    if not hears_audio(model) or all(suffix_of(each) in SERIES_SUFFIXES for each in inputs):
        return _predict_series(model, inputs, destination, top, interpolate, as_ranks(comm))

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        yield model.head_.probabilities(score_recording(model, file, n_threads)[np.newaxis])

    def rows() -> Iterator[Rows]:
        for file, found, parts in batch.results(np.dtype(float)):
            row = _rows({"file": np.array([file], object)}, next(parts)[np.newaxis], model, top)
            yield replace(row, facts=row.facts | batch.warnings(found, 1))

    with open_batch(inputs, destination, model.n_jobs, as_ranks(comm), progress) as batch:
        batch.run(process, fingerprint(model))
        batch.finish(lambda: write_table(output, rows))
    return batch.summary


def _rows(facts: dict[str, Array], probabilities: Array, model: SignalClassifier, top: int) -> Rows:
    for rank, classes in enumerate(np.argsort(-probabilities, kind="stable").T[:top], 1):
        suffix = f"_{rank}" * (rank > 1)
        facts[f"label{suffix}"] = model.classes_[classes]
        facts[f"probability{suffix}"] = probabilities[np.arange(len(classes)), classes].round(6)
    return Rows(facts, np.empty((len(probabilities), 0)))


def channels_of(model: SignalClassifier) -> ModelChannels:
    """Return what a reader needs to give a model just its channels. Others may hold anything."""
    return ModelChannels(model.n_channels_, model.channel_names_, model.channels_)


def in_model_order(
    cases: Signals, names: list[str] | None, model: SignalClassifier, where: Any
) -> Signals:
    """Match channels by name, where both the model and the cases have names."""
    wanted = wanted_names(Choices(model=channels_of(model)))
    if names is None or wanted is None or names in (wanted, model.channel_names_):
        return cases
    rows = match_channels(wanted, names, where)
    return [np.asarray(case)[rows] for case in cases]


def _predict_series(
    model: SignalClassifier,
    inputs: Inputs,
    destination: Destination,
    top: int,
    interpolate: bool,
    ranks: Ranks,
) -> Summary:
    started = time.perf_counter()
    summary = Summary()
    choices = Choices(interpolate=interpolate, model=channels_of(model), facts=())
    named = {os.fspath(each) for each in inputs}

    def list_files() -> list[str]:
        found = destination.find(inputs, SERIES_SUFFIXES, summary)
        destination.claim(found)
        if not found:
            raise InputError(
                f"this model is for series, and there are none in {', '.join(map(str, inputs))}"
            )
        return found

    def process(file: str) -> tuple[Rows | str | None, Notes]:
        """Return a file's rows, the message of its failure, or None if it is only a note."""
        try:
            series = finish(read_file(file, choices), choices, file)
            names = ["0"] if series.names == [file] else series.names
            facts = {"file": np.full(len(names), file, object), "case": np.array(names, object)}
            return _rows(facts, model.predict_proba(series.cases), model, top), series.notes
        except Exception as error:  # whatever one file does, the others still get their turn
            notes = Notes()
            if file not in named and (isinstance(error, NotSeries) or suffix_of(file) == ".txt"):
                notes.leave_out(NOT_SERIES, failure_message(file, error))
                return None, notes
            return failure_message(file, error), notes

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
            destination.claim(files),
            summary,
            lambda: write_table(destination.table, lambda: iter(good)),
        )
        return replace(summary, wall_seconds=time.perf_counter() - started)

    files = ranks.on_leader(list_files)
    results = ranks.map(process, files)
    return ranks.on_leader(write)
