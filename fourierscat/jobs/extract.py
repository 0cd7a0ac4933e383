"""From recordings to a table of features."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.mpi import as_ranks
from fourierscat.core.signals import Array
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.executor import executor_for
from fourierscat.fourier.extractor import Extractor, extractor_for, fit_to
from fourierscat.fourier.invariants import name_of
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.paths import BASE_RATE, Network, rate_to_hold
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.jobs.runner.batch import Batch, Destination, Summary, open_batch
from fourierscat.timeline.windows import Window, check_duration, in_batches, windows_of


def extract(
    inputs: Sequence[str | os.PathLike],
    output: str | os.PathLike,
    parameters: Parameters | None = None,
    *,
    window: float | None = None,
    hop: float | None = None,
    overwrite: bool = False,
    journal: str | os.PathLike | None = None,
    comm: Any = None,
    progress: bool = False,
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
    dtype = extractor_for(parameters, Fitted(rate=BASE_RATE)).network.dtype
    ranks = as_ranks(comm)
    executor = ranks.on_every_rank(lambda: executor_for(parameters.device, dtype))

    destination = Destination(output, "extract", overwrite, journal)
    with open_batch(inputs, destination, parameters.n_jobs, ranks, progress) as batch:
        extractor = _fit(batch, parameters, window)
        record = np.dtype(
            [("start", "f8"), ("end", "f8"), ("row", extractor.dtype, (extractor.n_columns,))]
        )

        def describe(windows: list[Window]) -> Array:
            records = np.empty(len(windows), record)
            records["start"], records["end"] = zip(*((w.start, w.end) for w in windows))
            records["row"] = extractor.transform([w.clip for w in windows], parameters.device, 1)
            return records

        def process(file: AudioFile, n_threads: int) -> Iterator[Array]:
            if window is None:
                yield np.array(
                    [(0, 0, extractor.transform_file(file, executor, n_threads))], record
                )
            else:
                yield from ordered_map(
                    describe, in_batches(windows_of(file, window, hop, None)), n_threads
                )

        def rows() -> Iterator[Rows]:
            for file, found, parts in batch.results(record):
                for records in parts:
                    facts = {"file": file, "duration": found.duration, "rate": found.rate}
                    columns = {
                        name: np.full(len(records), value, object if name == "file" else None)
                        for name, value in facts.items()
                    }
                    times = {name: records[name] for name in ("start", "end") if window}
                    yield Rows(columns | times, records["row"])

        metadata = _metadata(extractor) | {"window": window, "hop": hop}
        # A callable's name says nothing of what it computes, so its results are never reused.
        is_plain = isinstance(parameters.wavelet, str) and not any(
            map(callable, as_tuple(parameters.invariants))
        )
        salt = "" if is_plain else os.urandom(8).hex()
        batch.run(process, json.dumps([metadata, repr(extractor.fitted), parameters.device, salt]))
        batch.summary.sample_rate = extractor.network.rate
        batch.finish(
            lambda: write_table(output, rows, extractor.table()["name"].tolist(), metadata)
        )
    return batch.summary


def _fit(batch: Batch, parameters: Parameters, window: float | None) -> Extractor:
    highest_rate = parameters.sample_rate or batch.highest_rate() or BASE_RATE
    fitted = Fitted(rate=rate_to_hold(highest_rate))
    if parameters.averaging is not None or not parameters.mix_channels:
        rate = Network.build(parameters, fitted).rate or BASE_RATE
        if (first := batch.first_readable()) is not None:
            averaging = None if window else parameters.averaging
            plain = replace(Parameters(**feature_parameters(parameters)), averaging=averaging)
            fitted = fit_to([first], plain, highest_rate)
        if window:
            fitted = replace(fitted, n_samples=round(window * rate))
    return extractor_for(parameters, fitted)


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
        return name_of(value) if callable(value) else type(value).__name__

    return {"parameters": json.loads(json.dumps(values, default=plain))}
