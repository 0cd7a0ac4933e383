"""From recordings to a table of features."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.core.threads import ordered_map
from fourierscat.core.wording import counted
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.fitting import fit_to
from fourierscat.fourier.invariants import symbol_of
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.rates import BASE_RATE, rate_of_features, rate_to_hold
from fourierscat.fourier.together import batch_values, held_if_short
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.files import suffix_of
from fourierscat.jobs.runner.batch import Batch, Together, open_batch
from fourierscat.jobs.runner.job import Inputs, Job, Running, Summary
from fourierscat.sound.hearing import CANCELLED
from fourierscat.sound.profile import Profile
from fourierscat.timeline.windows import (
    SAMPLES_PER_BATCH,
    Window,
    check_duration,
    in_batches,
    windows_of,
)


def extract(
    inputs: Inputs,
    output: str | os.PathLike,
    parameters: Any = None,
    *,
    window: float | None = None,
    hop: float | None = None,
    **running: Unpack[Running],
) -> Summary:
    """Write a row of features for each recording, or for each of its windows.

    A file that cannot be read costs only its own rows. Running it again does only what is missing.
    `running` are the keywords of `Running`. The result is a `Summary`.

    Parameters
    ----------
    inputs : paths
        Files and folders.
    output : path
        A CSV, Parquet or NPZ table, which `read_features` reads.
    parameters : a FourierScattering or a preset, optional
        The features. None is the default scattering.
    window : float, optional
        In seconds. None takes each recording whole.
    hop : float, optional
        Seconds from one window to the next. None is a whole window.
    """
    check_table_path(output)
    if window is None and hop is not None:
        raise InputError("a hop needs a window")
    if window is not None:
        window = check_duration("window", window)
        hop = check_duration("hop", window if hop is None else hop)
    job = Job("extract", inputs, output, **running)
    if suffix_of(output) == ".csv":
        job.companions.append(".json")
    given = Parameters() if parameters is None else parameters
    if isinstance(given, Parameters):
        dtype = Extractor(given, Fitted(rate=BASE_RATE)).network.dtype
        job.ranks.on_every_rank(lambda: executor_for(given.device, dtype))

    with open_batch(job, given.n_jobs) as batch:
        if isinstance(given, Parameters):
            features: Any = _ScatteringFeatures(_fit(batch, given, window), given.device)
        else:
            from fourierscat.jobs.model_features import ModelFeatures

            features = ModelFeatures(given, batch.highest_rate() or BASE_RATE)
        metadata = features.metadata | {"window": window, "hop": hop}
        record = np.dtype(
            [("start", "f8"), ("end", "f8"), ("row", features.dtype, (len(features.names),))]
        )
        together = None
        if isinstance(features, _ScatteringFeatures) and features.device is not None:
            process = partial(_records_together, features, record, window, hop)
            together = Together(
                partial(_held_if_short, features.n_channels), process, features.batch_values
            )
        batch.run(
            partial(_records, features, record, window, hop),
            json.dumps([metadata, features.fingerprint]),
            together,
        )
        batch.summary.sample_rate = features.sample_rate
        rows = partial(_rows, batch, record, has_times=window is not None)
        batch.finish(lambda: write_table(output, rows, features.names, metadata))
    return batch.summary


class _ScatteringFeatures:
    """What `model_features.ModelFeatures` offers, for a scattering and without scikit-learn."""

    def __init__(self, extractor: Extractor, device: str | None) -> None:
        self._extractor = extractor
        self.device = device
        self._executor = executor_for(device, extractor.network.dtype)
        self.batch_values = max(batch_values(self._executor), SAMPLES_PER_BATCH)
        self.dtype = extractor.dtype
        self.names = extractor.columns.table()["name"].tolist()
        self.sample_rate = extractor.network.rate
        self.metadata = _metadata(extractor)
        parameters = extractor.parameters
        self.n_channels = None if parameters.mix_channels else extractor.fitted.n_channels
        has_callables = any(map(callable, as_tuple(parameters.invariants)))
        has_own_wavelets = not all(isinstance(each, str) for each in as_tuple(parameters.wavelet))
        # The name of a user's own code says nothing of what it computes, so nothing is reused.
        salt = os.urandom(8).hex() if has_callables or has_own_wavelets else ""
        self.fingerprint = [repr(extractor.fitted), device, salt]

    def of_file(self, file: AudioFile, n_threads: int) -> Array:
        return self._extractor.rows_of(file, self._executor, n_threads)

    def of_clips(self, clips: list[Any]) -> Array:
        return self._extractor.transform(clips, self.device, 1)

    def of_windows(
        self, file: AudioFile, window: float, hop: float, n_threads: int
    ) -> Iterator[tuple]:
        def describe(windows: list[Window]) -> tuple:
            rows = self.of_clips([each.clip for each in windows])
            return [each.start for each in windows], [each.end for each in windows], rows

        batches = in_batches(windows_of(file, window, hop), self.batch_values)
        return ordered_map(describe, batches, n_threads if self.device is None else 2, ahead=2)


def _fit(batch: Batch, parameters: Parameters, window: float | None) -> Extractor:
    highest_rate = parameters.sample_rate or batch.highest_rate() or BASE_RATE
    fitted = Fitted(rate=rate_to_hold(highest_rate))
    if parameters.averaging is not None or not parameters.mix_channels:
        if (first := batch.first_readable()) is not None:
            averaging = None if window else parameters.averaging  # or the file would be decoded
            plain = replace(Parameters(**feature_parameters(parameters)), averaging=averaging)
            fitted = fit_to([first], plain, highest_rate)
        if window:
            fitted = replace(
                fitted, n_samples=round(window * (rate_of_features(parameters, fitted) or 0))
            )
        if (
            parameters.averaging is None
        ):  # the first file's length must not keep a job from resuming
            fitted = replace(fitted, n_samples=None)
    return Extractor(parameters, fitted)


def _records(
    features: Any,
    record: np.dtype,
    window: float | None,
    hop: float | None,
    file: AudioFile,
    n_threads: int,
) -> Iterator[Array]:
    with _watching_channels(file, features.n_channels):
        if window is None:
            parts: Iterable[tuple] = [(0, 0, features.of_file(file, n_threads))]
        else:
            parts = features.of_windows(file, window, hop, n_threads)
        yield from (_as_records(record, *part) for part in parts)


def _held_if_short(n_channels: int | None, file: AudioFile) -> Source | None:
    with _watching_channels(file, n_channels):
        return held_if_short(file)


@contextmanager
def _watching_channels(file: AudioFile, n_channels: int | None) -> Iterator[None]:
    """Check a file that is read within. `n_channels` is None if channels are mixed."""
    if n_channels not in (None, file.n_channels):
        raise InputError(
            f"{file.name} has {counted(file.n_channels, 'channel')}, and the first file has "
            f"{n_channels}; with separate channels, a table's files must all have as many"
        )
    profile = Profile(file.rate, frames_per_chunk=0)
    if n_channels is None and file.n_channels > 1:
        file.listen(profile.add)
    yield
    if profile.cancels:
        file.cautions.append(CANCELLED)


def _records_together(
    features: _ScatteringFeatures,
    record: np.dtype,
    window: float | None,
    hop: float | None,
    sources: list[Source],
) -> list[Array]:
    if window is None:
        rows = features.of_clips([source.as_case() for source in sources])
        return [_as_records(record, 0, 0, row[None]) for row in rows]
    by_source = [list(windows_of(source, window, hop)) for source in sources]
    windows = [each for own in by_source for each in own]
    rows = features.of_clips([each.clip for each in windows])
    starts = [each.start for each in windows]
    records = _as_records(record, starts, [each.end for each in windows], rows)
    return np.split(records, np.cumsum([len(own) for own in by_source])[:-1])


def _as_records(record: np.dtype, starts: Any, ends: Any, rows: Array) -> Array:
    records = np.empty(len(rows), record)
    records["start"] = starts
    records["end"] = ends
    records["row"] = rows
    return records


def _rows(batch: Batch, record: np.dtype, has_times: bool) -> Iterator[Rows]:
    for file, found, parts in batch.results(record):
        for records in parts:
            facts = {
                "file": np.full(len(records), file, object),
                "duration": np.full(len(records), found.duration),
                "rate": np.full(len(records), found.rate),
            }
            if has_times:
                facts |= {"start": records["start"], "end": records["end"]}
            yield Rows(facts, records["row"])


def _metadata(extractor: Extractor) -> dict[str, Any]:
    """Return parameters that give these columns again, whatever files they are used on."""
    network = extractor.network
    values = feature_parameters(extractor.parameters) | {
        "J": [layer.n_octaves for layer in network.layers],
        "sample_rate": network.rate,
        "dtype": network.dtype,
    }

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return symbol_of(value) if callable(value) else type(value).__name__

    return {"parameters": json.loads(json.dumps(values, default=plain))}
