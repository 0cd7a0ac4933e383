"""One signal's S over time."""

from typing import NamedTuple

import numpy as np

from fourierscat.core.records import as_records
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.fourier.columns import path_labels, path_table
from fourierscat.fourier.execution.arrays import to_numpy
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.invariants import MOMENTS


class Frames(NamedTuple):
    """Locally averaged scattering. With several channels, `S` and `V` have a channel axis first."""

    S: Array  # (paths, frames)
    V: Array  # (paths,)
    times: Array  # (frames,), in seconds, or in samples if there is no rate
    paths: Array  # one record per path


def frames_of(extractor: Extractor, source: Source, executor: Executor, n_threads: int) -> Frames:
    network = extractor.network
    assert extractor.averaging is not None
    scaling = extractor.columns.sections[0].scaling
    found: dict[str, list[Array]] = {name: [] for name in MOMENTS}
    for measures in extractor.measure(source, slice(None), False, executor, n_threads):
        for name, batches in found.items():
            batches.append(to_numpy(extractor.scaler.scaled(measures, scaling, name)))
    S, V = map(np.concatenate, found.values())
    times = np.arange(S.shape[2]) * extractor.averaging.hop / (network.rate or 1)
    table = {"name": np.array(path_labels(network))} | path_table(network, np.arange(len(network)))
    channels = 0 if len(S) == 1 else slice(None)
    return Frames(S[channels], V[channels, :, 0], times, as_records(table))
