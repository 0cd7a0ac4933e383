"""From recordings to a table of features."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.fitting import fit_to
from fourierscat.fourier.invariants import symbol_of
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.rates import BASE_RATE, rate_of_features, rate_to_hold
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.jobs.runner.batch import Batch, open_batch
from fourierscat.jobs.runner.job import Inputs, Job, Running, Summary
from fourierscat.timeline.windows import Window, check_duration, in_batches, windows_of


def extract(
    inputs: Inputs,
    output: str | os.PathLike,
    parameters: Parameters | None = None,
    *,
    window: float | None = None,
    hop: float | None = None,
    **running: Unpack[Running],
) -> Summary:
    """Write one row per recording, or per window of `window` seconds, to CSV, Parquet or NPZ.

    `inputs` are files and folders, and `parameters` may be a `FourierScattering`. A file that
    cannot be read costs only its own rows. Running it again does only what is missing, from a
    journal beside `output` or in the folder `journal`. Without `overwrite`, only an unedited
    table from `extract` is replaced.
    """
    parameters = parameters or Parameters()
    check_table_path(output)
    if window is None and hop is not None:
        raise InputError("a hop needs a window")
    if window is not None:
        window = check_duration("window", window)
        hop = check_duration("hop", window if hop is None else hop)
    job = Job("extract", inputs, output, **running)
    dtype = Extractor(parameters, Fitted(rate=BASE_RATE)).network.dtype
    job.ranks.on_every_rank(lambda: executor_for(parameters.device, dtype))

    with open_batch(job, parameters.n_jobs) as batch:
        extractor = _fit(batch, parameters, window)
        metadata = _metadata(extractor) | {"window": window, "hop": hop}
        process = partial(_records, extractor, parameters.device, window, hop)
        batch.run(process, _fingerprint(extractor, metadata, parameters.device))
        batch.summary.sample_rate = extractor.network.rate
        rows = partial(_rows, batch, _record_type(extractor), has_times=window is not None)
        batch.finish(
            lambda: write_table(output, rows, extractor.columns.table()["name"].tolist(), metadata)
        )
    return batch.summary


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


def _record_type(extractor: Extractor) -> np.dtype:
    row = "row", extractor.dtype, (extractor.columns.count,)
    return np.dtype([("start", "f8"), ("end", "f8"), row])


def _records(
    extractor: Extractor,
    device: str | None,
    window: float | None,
    hop: float | None,
    file: AudioFile,
    n_threads: int,
) -> Iterator[Array]:
    record = _record_type(extractor)

    def describe(windows: list[Window]) -> Array:
        records = np.empty(len(windows), record)
        records["start"] = [each.start for each in windows]
        records["end"] = [each.end for each in windows]
        records["row"] = extractor.transform([each.clip for each in windows], device, 1)
        return records

    if window is None:
        (row,) = extractor.rows_of(file, executor_for(device, extractor.network.dtype), n_threads)
        yield np.array([(0, 0, row)], record)
    else:
        yield from ordered_map(describe, in_batches(windows_of(file, window, hop)), n_threads)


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


def _fingerprint(extractor: Extractor, metadata: dict[str, Any], device: str | None) -> str:
    parameters = extractor.parameters
    has_callables = any(map(callable, as_tuple(parameters.invariants)))
    # The name of a user's own code says nothing of what it computes, so its results are not reused.
    salt = os.urandom(8).hex() if has_callables or not isinstance(parameters.wavelet, str) else ""
    return json.dumps([metadata, repr(extractor.fitted), device, salt])


def _metadata(extractor: Extractor) -> dict[str, Any]:
    """Return parameters that give these columns again, whatever files they are used on."""
    network = extractor.network
    values = feature_parameters(extractor.parameters) | {
        "J": [len(layer.centres) // layer.Q for layer in network.layers],
        "sample_rate": network.rate,
        "dtype": network.dtype,
    }

    def plain(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        return symbol_of(value) if callable(value) else type(value).__name__

    return {"parameters": json.loads(json.dumps(values, default=plain))}
