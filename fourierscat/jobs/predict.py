"""Labels for recordings and series, from a trained model."""

import hashlib
import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourierscat.errors import InputError, check_integer
from fourierscat.io.audio import AudioFile
from fourierscat.io.features import Rows, check_table_path, write_table
from fourierscat.io.files import check_output, find_files
from fourierscat.io.series import SERIES_SUFFIXES, Series, align_channels, load_series
from fourierscat.jobs.batch import Summary, open_batch, write_problems
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.parallel import on_leader, shared_map
from fourierscat.signals import Array, Signals, channel_rows

Inputs = Sequence[str | os.PathLike]


def hears_audio(model: SignalClassifier) -> bool:
    return all(each.sample_rate_ is not None for each in model.features_)


def fingerprint(model: SignalClassifier) -> str:
    """Return a digest of all that a model's predictions depend on."""
    from joblib import hash as digest

    features = [
        (each.get_params() | {"n_jobs": None}, each.get_state()) for each in model.features_
    ]
    parts = map(digest, [features, model.head_, model.window, model.classes_])
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def predict(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    top: int = 3,
    interpolate: bool = False,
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
    if not hears_audio(model) or all(
        os.path.splitext(i)[1].lower() in SERIES_SUFFIXES for i in inputs
    ):
        return _predict_series(model, inputs, output, top, interpolate, comm)

    def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
        yield model.head_.probabilities(model.score_recording(file, n_threads)[np.newaxis])

    def rows() -> Iterator[Rows]:
        for file, _, parts in batch.results(np.dtype(float)):
            yield _rows({"file": np.array([file], object)}, next(parts)[np.newaxis], model, top)

    with open_batch(inputs, output, model.n_jobs, comm, progress) as batch:
        batch.run(process, fingerprint(model))
        batch.finish(lambda: write_table(output, rows))
    return batch.summary


def _rows(facts: dict[str, Array], probabilities: Array, model: SignalClassifier, top: int) -> Rows:
    for rank, classes in enumerate(np.argsort(-probabilities, kind="stable").T[:top], 1):
        suffix = f"_{rank}" * (rank > 1)
        facts[f"label{suffix}"] = model.classes_[classes]
        facts[f"probability{suffix}"] = probabilities[np.arange(len(classes)), classes].round(6)
    return Rows(facts, np.empty((len(probabilities), 0)))


def _wanted_names(model: SignalClassifier, names: list[str] | None) -> list[str] | None:
    known = model.channel_names_
    if known is None or names is None or len(names) == len(known):
        return known
    return [known[channel] for channel in model.channels_]


def in_model_order(
    cases: Signals, names: list[str] | None, model: SignalClassifier, where: Any
) -> Signals:
    """Match channels by name, where both the model and the file have names."""
    wanted = _wanted_names(model, names)
    if names is None or wanted in (None, names):
        return cases
    return [align_channels(np.asarray(case), names, wanted, where) for case in cases]


def needed_rows(model: SignalClassifier, series: Series) -> Array:
    """Return the channels of a file that the model reads. The others may hold anything."""
    n_given, names = len(series.cases[0]), series.channel_names
    order = align_channels(np.arange(n_given), names, _wanted_names(model, names), "it")
    return order[channel_rows(n_given, model.n_channels_, model.channels_, "it")]


def _predict_series(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    top: int,
    interpolate: bool,
    comm: Any,
) -> Summary:
    started, summary = time.perf_counter(), Summary()

    def list_files() -> list[str]:
        found = find_files(inputs, SERIES_SUFFIXES - {".txt"}, summary.failures.__setitem__)
        check_output(output, found)
        if not found:
            raise InputError(
                f"this model is for series, and there are none in {', '.join(map(str, inputs))}"
            )
        return found

    def process(file: str) -> Rows | str:
        try:
            series = load_series(
                file, interpolate=interpolate, needed=lambda s: needed_rows(model, s)
            )
            cases = in_model_order(series.cases, series.channel_names, model, file)
            names = ["0"] if series.names == [file] else series.names
            facts = {"file": np.full(len(names), file, object), "case": np.array(names, object)}
            return _rows(facts, model.predict_proba(cases), model, top)
        except InputError as error:
            return str(error) if file in str(error) else f"{file}: {error}"

    def write() -> Summary:
        good = [result for result in results if isinstance(result, Rows)]
        summary.failures |= {
            f: result for f, result in zip(files, results) if isinstance(result, str)
        }
        write_problems(output, summary)
        if good:
            write_table(output, lambda: iter(good))
        return replace(summary, n_files=len(good), wall_seconds=time.perf_counter() - started)

    files = on_leader(list_files, comm)
    results = shared_map(process, files, comm)
    return on_leader(write, comm)
