"""S over time: for one signal of any length, or for a batch that is to go into a network."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.records import as_records
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.fourier.columns import path_labels, path_table, with_channels
from fourierscat.fourier.execution.arrays import Values, as_dtype, namespace, to_numpy
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.invariants import MOMENTS
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.paths import Network

_WIDTHS_PER_SPACING = 3.2  # at which frames are as far apart, and as smooth, as Kymatio's at its T


class Frames(NamedTuple):
    """Locally averaged scattering. With several channels, `S` and `V` have a channel axis first."""

    S: Array  # (paths, frames)
    V: Array  # (paths,)
    times: Array  # (frames,), in seconds, or in samples if there is no rate
    paths: Array  # one record per path


def for_frames(parameters: Parameters, fitted: Fitted, invariants: tuple = ("mean",)) -> Parameters:
    """Return these parameters with one scaling, and frames 2^J apart unless they give a width."""
    changed = Parameters(**feature_parameters(parameters))
    network = Network.build(changed, fitted)
    if changed.averaging is None:
        n_octaves = max(layer.n_octaves for layer in network.layers)
        changed.averaging = _WIDTHS_PER_SPACING * 2**n_octaves
    if network.degree.max() > 2:  # float32 would resolve under 60 dB below a path's loudest frame
        changed.dtype = "float64"
    return replace(changed, invariants=invariants, scaling=as_tuple(changed.scaling)[:1])


def as_frames(extractor: Extractor, rows: Values, dtype: str) -> Values:
    """Turn rows of S into `(cases, paths, frames)`, with the paths of one channel after another."""
    frames = rows.reshape(len(rows), -1, extractor.columns.n_frames)
    if extractor.columns.sections[0].scaling == "raw":
        _check_range(frames, extractor.network, dtype)
    return as_dtype(frames, dtype)


def _check_range(frames: Values, network: Network, dtype: str) -> None:
    """The deepest paths have the highest power of the signal's level, so they leave it first."""
    xp = namespace(frames)
    limits = xp.finfo(getattr(xp, dtype))
    deepest = frames.reshape(-1, len(network), frames.shape[2])[:, network.order.argmax() :]
    largest = xp.amax(abs(deepest), axis=(1, 2))
    is_lost = (largest > 0) & (largest < float(limits.tiny) / float(limits.eps))
    if is_lost.any() or largest.max() > float(limits.max):
        raise InputError(
            f"these raw coefficients lie outside the range of {dtype}; give float64 input, "
            'or use scaling="log" or normalize="rms"'
        )


def table_of_paths(network: Network, n_channels: int = 1) -> Array:
    """Return a record for each path, of one channel after another."""
    channel, path = np.divmod(np.arange(n_channels * len(network)), len(network))
    names = with_channels(np.array(path_labels(network))[path], channel, n_channels)
    return as_records({"name": names} | path_table(network, path) | {"channel": channel})


def frames_of(extractor: Extractor, source: Source, executor: Executor, n_threads: int) -> Frames:
    network = extractor.network
    assert extractor.averaging is not None
    scaling = extractor.columns.sections[0].scaling
    found: dict[str, list[Array]] = {name: [] for name in MOMENTS}
    mix = source.is_recording and extractor.parameters.mix_channels
    with executor.in_use():
        for measures in extractor.measure(source, slice(None), mix, executor, n_threads):
            for name, batches in found.items():
                batches.append(to_numpy(extractor.scaler.scaled(measures, scaling, name)))
    S, V = (np.concatenate(batches, dtype=np.float64) for batches in found.values())
    times = np.arange(S.shape[2]) * extractor.averaging.hop / (network.rate or 1)
    channels = 0 if len(S) == 1 else slice(None)
    return Frames(S[channels], V[channels, :, 0], times, table_of_paths(network))
