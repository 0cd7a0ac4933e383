"""A scattering with everything decided, which turns cases into rows. Free of scikit-learn."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.limits import MAX_COLUMNS, MIN_FLOOR_SAMPLE_RATE
from fourierscat.core.locks import cached_property
from fourierscat.core.signals import (
    Array,
    Clip,
    Signals,
    channel_rows,
    check_finite,
    equal_shapes,
)
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.averaging import Averaging
from fourierscat.fourier.columns import column_table, list_blocks
from fourierscat.fourier.execution.arrays import Values, like, namespace, to_numpy
from fourierscat.fourier.execution.executor import Executor, executor_for
from fourierscat.fourier.execution.plan import FRAMES, Request
from fourierscat.fourier.execution.pooling import Engine, Measures, NotFinite
from fourierscat.fourier.execution.segments import split_tiers
from fourierscat.fourier.invariants import (
    FLOOR_FRAME_SAMPLES,
    FLOOR_FRAME_SECONDS,
    Coefficients,
    flags_for,
)
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.paths import Network, rate_to_hold
from fourierscat.fourier.wavelets import Wavelet
from fourierscat.io.audio import CHUNK, AudioFile

_WIDEST_RANGE = 300  # dB, which is about all that float64 holds


def fit_to(signals: Signals, parameters: Parameters, lowest_rate: float = 0) -> Fitted:
    """Note the cases' channel count, and a rate that holds them and `lowest_rate`."""
    channels: list[int] = []
    rates: list[float] = []
    for case in signals[:1] if isinstance(signals, np.ndarray) else signals:
        if isinstance(case, Path):
            with AudioFile(case) as file:
                channels.append(1 if parameters.mix_channels else file.n_channels)
                rates.append(file.rate)
        elif isinstance(case, Clip):
            channels.append(1 if parameters.mix_channels else len(case.samples))
            rates.append(case.rate)
        else:
            channels.append(len(case))
        if channels[-1] != channels[0]:
            name = case if isinstance(case, Path) else f"case {len(channels) - 1}"
            raise InputError(f"{name} has {channels[-1]} channels; case 0 has {channels[0]}")
    fitted = Fitted(channels[0], rate_to_hold(max(lowest_rate, *rates)) if rates else None)
    first = signals[0]
    if isinstance(first, Path):
        if parameters.averaging is None:
            return fitted
        with AudioFile(first) as file:
            first = Clip(np.concatenate(list(file.chunks(mix=True)), axis=1), file.rate)
    if isinstance(first, Clip):
        rate = Network.build(parameters, fitted).rate or 0
        return replace(fitted, n_samples=first.samples.shape[1] * rate / first.rate)
    return replace(fitted, n_samples=first.shape[1])


def extractor_for(parameters: Parameters, fitted: Fitted, kept: Array | None = None) -> "Extractor":
    """Return the one extractor for these values, so that its plans outlive clones and refits."""
    if parameters.averaging is None and fitted.n_samples is not None:
        fitted = replace(fitted, n_samples=None)
    values = feature_parameters(parameters)
    # 2.0 and True equal whole numbers, and must not pass for them on the strength of a cache.
    identity = (
        repr(values),
        isinstance(parameters.wavelet, Wavelet) and parameters.wavelet.fingerprint(),
    )
    return _cached(
        tuple(values.items()), identity, fitted, None if kept is None else kept.tobytes()
    )


@lru_cache(maxsize=32)
def _cached(values: tuple, _: tuple, fitted: Fitted, kept: bytes | None) -> "Extractor":
    columns = None if kept is None else np.frombuffer(kept, np.int64)
    return Extractor(Parameters(**dict(values)), fitted, columns)


class Extractor:
    """Computes the `kept` columns, or all, and only the paths and channels that they need."""

    def __init__(self, parameters: Parameters, fitted: Fitted, kept: Array | None) -> None:
        check_choice("normalize", parameters.normalize, ("rms", "l1", None))
        self.parameters, self.fitted, self.kept = parameters, fitted, kept
        decibels = check_positive("dynamic_range", parameters.dynamic_range, _WIDEST_RANGE)
        self.quietest = 10 ** (-decibels / 20)
        self.network = network = Network.build(parameters, fitted)
        self.averaging, self.n_frames = None, 1
        if parameters.averaging is not None:
            self.averaging = Averaging.build(parameters.averaging, network)
            self.n_frames = self.averaging.count_frames(fitted.n_samples or 1)
        self.blocks = list_blocks(network, parameters.invariants, parameters.scaling, self.n_frames)
        has_floor = any(block.scaling == "floor" for block in self.blocks)
        if has_floor and network.rate is not None and network.rate < MIN_FLOOR_SAMPLE_RATE:
            raise InputError(
                f'scaling="floor" works on frames of {FLOOR_FRAME_SECONDS} s, and needs a '
                f"sample_rate of at least {MIN_FLOOR_SAMPLE_RATE} Hz; got {network.rate:g}"
            )
        self.per_channel = sum(block.size for block in self.blocks)
        self.n_all_columns = self.per_channel * fitted.n_channels
        if self.n_all_columns > MAX_COLUMNS:
            raise InputError(
                f"these parameters give {self.n_all_columns:,} columns, "
                f"past the limit of {MAX_COLUMNS:,}"
            )
        self.n_columns = self.n_all_columns if kept is None else len(kept)
        # Raw values reach 1e-50 and below.
        is_raw = any(block.scaling == "raw" for block in self.blocks)
        self.dtype = "float64" if is_raw else network.dtype
        self.channels = np.arange(fitted.n_channels)
        within = np.arange(self.per_channel)
        if kept is not None:
            channel, within = np.divmod(kept, self.per_channel)
            self.channels, rank = np.unique(channel, return_inverse=True)
            self._picks = rank * self.per_channel + within
        starts = np.cumsum([0] + [block.size for block in self.blocks])
        self._block_paths = [
            np.unique(
                block.locate(within[(start <= within) & (within < start + block.size)] - start)[0]
            )
            for block, start in zip(self.blocks, starts)
        ]

    @cached_property
    def engine(self) -> Engine:
        network, averaging = self.network, self.averaging
        wanted = np.zeros(len(network), np.int64)
        for block, paths in zip(self.blocks, self._block_paths):
            wanted |= flags_for(network, block.scaling, block.invariant, paths, bool(averaging))
        exact = network.periodic or network.dtype == "float64"
        coarse = not exact and "max" not in as_tuple(self.parameters.invariants)
        request = Request(network, wanted, coarse, averaging.reach if averaging else None)
        frame = FLOOR_FRAME_SAMPLES if network.rate is None else FLOOR_FRAME_SECONDS * network.rate
        return Engine(
            request,
            split_tiers(
                request, *((averaging.deviations.max(), averaging.hop) if averaging else ())
            ),
            frame_length=frame if (wanted & FRAMES).any() else None,
            needs_absolute_sum=self.parameters.normalize == "l1",
        )

    def table(self) -> dict[str, Array]:
        columns = np.arange(self.n_columns) if self.kept is None else self.kept
        return column_table(
            self.network, self.blocks, self.fitted.n_channels, columns, bool(self.averaging)
        )

    def multiply_accumulates(self, n_samples: int) -> int:
        return round(len(self.channels) * self.engine.multiply_accumulates(n_samples))

    def coefficients(self, measures: Measures) -> Coefficients:
        framed = np.flatnonzero(self.engine.request.wanted & FRAMES)
        return Coefficients(
            self.network, measures, self.parameters.normalize, self.averaging, framed, self.quietest
        )

    def features(self, measures: Measures) -> Values:
        """Return every column of one channel, for each signal measured."""
        if self.averaging is not None:
            n_samples = measures.n_samples / measures.stretch
            if self.averaging.count_frames(n_samples) != self.n_frames:
                raise InputError(
                    f"with local averaging, each frame is a column, so all cases must be as long "
                    f"as those fitted ({self.fitted.n_samples:,.0f} samples); one has "
                    f"{n_samples:,.0f}. Cut them to one length, or call `frames` on each"
                )
        coefficients, parts = self.coefficients(measures), []
        for block, paths in zip(self.blocks, self._block_paths):
            if callable(block.invariant):
                values = coefficients.custom(block.invariant, paths)
            elif len(paths):
                values = coefficients.scaled(block.scaling, block.invariant)
            else:  # pruned away
                values = like(measures.mean, np.zeros((*measures.mean.shape, block.n_frames)))
            parts.append(values[:, block.first_path :].reshape(len(values), -1))
        return namespace(parts[0]).concat(parts, axis=1)

    def rows(self, features: Values) -> Values:
        """Turn the features of the needed channels of each case into one row per case."""
        rows = features.reshape(-1, len(self.channels) * self.per_channel)
        return rows if self.kept is None else rows[:, like(rows, self._picks)]

    def stretch(self, rate: float | None, name: Any) -> float:
        if rate is None:
            return 1.0
        if self.network.rate is None:
            raise InputError(
                f"{name} has a sample rate, but the features were fitted on arrays without one; "
                "set sample_rate to theirs"
            )
        return rate / self.network.rate

    def mixes(self) -> bool:
        """Whether recordings are mixed down. Fitted on several channels, they never are."""
        return self.parameters.mix_channels and self.fitted.n_channels == 1

    def transform(self, signals: Signals, device: str | None, n_threads: int) -> Array:
        executor = executor_for(device, self.network.dtype)
        out = np.empty((len(signals), self.n_columns), self.dtype)
        groups = list(equal_shapes(signals, executor.batch_samples))
        # A case that would leave the other threads idle gets them all to itself.
        sizes = np.array([_size(signals[group[0]]) * len(group) for group in groups])
        is_large = sizes * n_threads * 1.5 > sizes.sum()
        if device is not None:  # threads only decode, while the device works
            is_large[:], n_threads = False, max(n_threads, 2)

        def fill(group: Any, n_threads: int = 1) -> None:
            out[group] = self._transform_group(signals, group, executor, n_threads)

        for index in np.flatnonzero(is_large):
            fill(groups[index], n_threads)
        small = (
            groups[index] for index in np.argsort(-sizes, kind="stable") if not is_large[index]
        )
        for _ in ordered_map(fill, small, n_threads, ahead=8):
            pass
        return out

    def transform_file(self, file: AudioFile, executor: Executor, n_threads: int) -> Array:
        """Return a file's row, decoding it as the transform goes."""
        mix = self.mixes()
        rows = self._rows_of(1 if mix else file.n_channels, file.path)
        chunks = (executor.load(chunk[rows]) for chunk in file.chunks(mix=mix))
        measures = self.engine.measure(
            chunks, self.stretch(file.rate, file.path), executor, n_threads
        )
        return self.rows(to_numpy(self.features(measures)))[0].astype(self.dtype)

    def _rows_of(self, n_channels: int, name: Any) -> Any:
        rows = channel_rows(n_channels, self.fitted.n_channels, self.channels, str(name))
        return slice(None) if len(rows) == n_channels else rows

    def _transform_group(
        self, signals: Signals, group: Any, executor: Executor, n_threads: int
    ) -> Array:
        first, name, rate = signals[group[0]], f"case {group[0]}", None
        if isinstance(first, AudioFile):
            return self.transform_file(first, executor, n_threads)
        if isinstance(first, Path):
            with AudioFile(first) as file:
                row = self.transform_file(file, executor, n_threads)
            file.warn()
            return row
        if isinstance(signals, np.ndarray):
            cases = signals[group.start : group.stop]
        else:
            arrays = [getattr(signals[index], "samples", signals[index]) for index in group]
            cases = arrays[0][np.newaxis] if len(arrays) == 1 else np.stack(arrays)
        if isinstance(first, Clip):
            rate = first.rate
            if self.mixes() and cases.shape[1] > 1:
                cases = cases.mean(axis=1, keepdims=True)
        rows = self._rows_of(cases.shape[1], name)
        samples = cases[:, rows].reshape(-1, cases.shape[2])
        try:
            features = [
                to_numpy(self.features(measures))
                for measures in self.measure(samples, self.stretch(rate, name), executor, n_threads)
            ]
        except NotFinite:
            for index, case in zip(group, cases):
                check_finite(case, f"case {index}", np.arange(len(case))[rows])
            worst = group[np.abs(cases[:, rows]).max(axis=(1, 2)).argmax()]
            raise InputError(f"case {worst} holds values too large to square") from None
        return self.rows(np.concatenate(features))

    def measure(
        self, samples: Values, stretch: float, executor: Executor, n_threads: int = 1
    ) -> Iterator[Measures]:
        """Measure `(signals, time)` samples, as many signals at a time as suit the executor."""
        most = executor.batch_samples // samples.shape[1]
        step = max(1, min(most, executor.batch_samples // 4 // len(self.network)))
        for start in range(0, len(samples), step):
            chunks = in_chunks(samples[start : start + step], executor)
            yield self.engine.measure(chunks, stretch, executor, n_threads)


def in_chunks(samples: Values, executor: Executor) -> Iterable[Values]:
    return (executor.load(samples[:, at : at + CHUNK]) for at in range(0, samples.shape[1], CHUNK))


def _size(case: Any) -> int:
    if isinstance(case, AudioFile):
        case = case.path
    if isinstance(case, Path):
        return case.stat().st_size if case.is_file() else 0
    return getattr(case, "samples", case).size
