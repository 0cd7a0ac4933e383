"""A scattering with everything decided, which turns cases into rows. Free of scikit-learn."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, OutOfMemory
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array, channel_rows
from fourierscat.core.signals import Signals, equal_shapes
from fourierscat.core.sources import Source
from fourierscat.core.threads import run_largest_first
from fourierscat.fourier.averaging import Averaging
from fourierscat.fourier.callables import apply_callable
from fourierscat.fourier.columns import Columns
from fourierscat.fourier.execution.arrays import Values, as_dtype, joined, to_numpy, zeros
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.execution.levels import NotFinite
from fourierscat.fourier.execution.plan import count_arithmetic
from fourierscat.fourier.execution.pooling import Measures
from fourierscat.fourier.execution.request import WANTED, Request
from fourierscat.fourier.invariants import OTHER_INVARIANTS
from fourierscat.fourier.parameters import Fitted, Parameters, feature_parameters
from fourierscat.fourier.paths import Network
from fourierscat.fourier.scalings import Scaler, floor_frame_length, mark_needed
from fourierscat.fourier.scattering import scatter
from fourierscat.fourier.together import read_in_batches, scatter_together
from fourierscat.io.opening import opened_together, size_of

_VALUES_PER_PATH = 4  # that a signal's results take, beside its samples


class Extractor:
    """Computes the `kept` columns, or all, and only the paths and channels that they need."""

    def __init__(
        self,
        parameters: Parameters,
        fitted: Fitted,
        kept: Array | None = None,
        *,
        as_frames: bool = False,
    ) -> None:
        self.parameters = Parameters(**feature_parameters(parameters))
        self.fitted = fitted
        self.network = Network.build(parameters, fitted)
        self.scaler = Scaler(self.network, parameters.normalize, parameters.dynamic_range)
        self.averaging = None
        n_frames = None
        if parameters.averaging is not None:
            self.averaging = Averaging.build(parameters.averaging, self.network)
            n_frames = self.averaging.count_frames(fitted.n_samples or 1)
        self.columns = Columns(
            self.network, parameters, fitted.n_channels, n_frames, kept, as_frames
        )
        scalings = {section.scaling for section in self.columns.sections}
        self.dtype = "float64" if "raw" in scalings else self.network.dtype  # raw reaches 1e-50
        self._frame_length = floor_frame_length(self.network.rate) if "floor" in scalings else None

    @cached_property
    def request(self) -> Request:
        network = self.network
        wanted = np.zeros(len(network), WANTED)
        for section, paths in zip(self.columns.sections, self.columns.paths):
            mark_needed(wanted, network, section, paths, self.averaging is not None)
        wanted[0] = np.zeros((), WANTED)  # order 0 comes from the signal's level
        is_exact = network.periodic or network.dtype == "float64"
        has_others = any(each.invariant in OTHER_INVARIANTS for each in self.columns.sections)
        return Request(
            network,
            wanted,
            allows_coarse_grids=not (is_exact or has_others),
            averaging=self.averaging,
            frame_length=self._frame_length if wanted["frames"].any() else None,
            needs_absolute_sum=self.parameters.normalize == "l1",
        )

    def transform(self, signals: Signals, device: str | None, n_threads: int) -> Array:
        executor = executor_for(device, self.network.dtype)
        if len(signals) == 1:  # which spares a copy of what may be millions of frames
            with opened_together(signals, range(1)) as source:
                return self.rows_of(source, executor, n_threads)
        out = np.empty((len(signals), self.columns.count), self.dtype)
        groups = list(equal_shapes(signals, executor.batch_samples))
        sizes = [size_of(signals[group[0]]) * len(group) for group in groups]

        def fill(group: Any, n_threads: int = 1) -> None:
            try:
                with opened_together(signals, group) as source:
                    out[group] = self.rows_of(source, executor, n_threads)
            except OutOfMemory:
                if len(group) == 1:
                    raise
            else:
                return
            fill(group[: len(group) // 2])
            fill(group[len(group) // 2 :])

        if device is None:
            run_largest_first(fill, groups, sizes, n_threads)
            return out
        by_size = [groups[index] for index in np.argsort(sizes, kind="stable")]
        for batch, sources in read_in_batches(signals, by_size, executor, n_threads):
            try:
                if sources:
                    out[np.concatenate(batch)] = np.vstack(self.rows_together(sources, executor))
                    continue
            except (NotFinite, OutOfMemory):
                pass  # one at a time, they either fit or get their names in the error
            for group in batch:
                fill(group)
        return out

    def rows_of(self, source: Source, executor: Executor, n_threads: int) -> Array:
        """Return a row for each case of a source."""
        mix, rows = self._channels_of(source)
        picked = slice(None) if mix or len(rows) == source.n_channels else rows  # to spare a copy
        try:
            with executor.in_use():
                batches = self.measure(source, picked, mix, executor, n_threads)
                features = [to_numpy(self.features(measures)) for measures in batches]
        except NotFinite:
            source.check_finite(None if mix else rows)
            largest = source.name_largest(None if mix else rows)
            raise InputError(f"{largest} holds values too large to square") from None
        return self.columns.rows(joined(features, axis=0))

    def rows_together(self, sources: Sequence[Source], executor: Executor) -> list[Array]:
        """Do as `rows_of` does for short sources, of any lengths, in one batch on a device."""
        signals = []
        for source in sources:
            mix, rows = self._channels_of(source)
            samples = source.read(mix=mix)[..., rows, :]
            signals.append((samples.reshape(-1, samples.shape[-1]), self.rate_ratio(source)))
        with executor.in_use():
            features = list(map(self.features, scatter_together(signals, self.request, executor)))
            stops = np.cumsum([len(each) for each in features])
            on_host = np.split(to_numpy(joined(features, axis=0)), stops[:-1])
        return list(map(self.columns.rows, on_host))

    def _channels_of(self, source: Source) -> tuple[bool, Array]:
        """Return whether to mix a source down, and which of its channels the columns then need."""
        # Fitted on several channels, the features never mix them.
        mix = source.is_recording and self.parameters.mix_channels and self.fitted.n_channels == 1
        n_given = 1 if mix else source.n_channels
        needed = self.columns.channels
        return mix, channel_rows(n_given, self.fitted.n_channels, needed, source.name)

    def measure(
        self, source: Source, rows: Any, mix: bool, executor: Executor, n_threads: int
    ) -> Iterator[Measures]:
        """Scatter these channels of a source, as many at a time as suit the executor."""
        rate_ratio = self.rate_ratio(source)
        values_per_signal = max(source.stated_samples, _VALUES_PER_PATH * len(self.network))
        batch_size = max(1, int(executor.batch_samples // values_per_signal))
        for chunks in source.batches(rows, mix, batch_size):
            yield scatter(chunks, self.request, executor, rate_ratio, n_threads)

    def rate_ratio(self, source: Source) -> float:
        if source.rate is None:
            return 1.0
        if self.network.rate is None:
            raise InputError(
                f"{source.name} has a sample rate, but the features were fitted on arrays without "
                "one; set sample_rate to theirs"
            )
        return source.rate / self.network.rate

    def features(self, measures: Measures) -> Values:
        """Return every column of one channel, for each signal measured."""
        self._check_length(measures)
        parts = []
        for section, paths in zip(self.columns.sections, self.columns.paths):
            if callable(section.invariant):
                rms = self.scaler.normalized_rms(measures)
                values = apply_callable(section.invariant, paths, measures, rms)
            elif len(paths):
                values = self.scaler.scaled(measures, section.scaling, section.invariant)
            else:  # pruned away
                values = zeros(measures.mean, len(self.network), section.n_frames)
            parts.append(values[:, section.first_path :].reshape(len(values), -1))
        return joined([as_dtype(part, self.dtype) for part in parts], axis=1)

    def _check_length(self, measures: Measures) -> None:
        n_samples = measures.level.count / measures.rate_ratio
        if self.averaging and self.averaging.count_frames(n_samples) != self.columns.n_frames:
            raise InputError(
                f"with local averaging, each frame is a column, so all cases must be as long "
                f"as the first one ({self.fitted.n_samples:,.0f} samples); one has "
                f"{n_samples:,.0f}. Cut them to one length, or call `frames` on each"
            )

    def multiply_accumulates(self, n_samples: int) -> int:
        return round(len(self.columns.channels) * count_arithmetic(self.request, n_samples))
