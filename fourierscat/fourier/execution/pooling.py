"""From samples to each path's invariants, on any executor, in memory that does not grow."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.signals import Array
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.arrays import (
    Moments,
    Values,
    like,
    namespace,
    nonzero_or_one,
    zeros,
)
from fourierscat.fourier.execution.ends import ends_of
from fourierscat.fourier.execution.executor import Executor, Outputs
from fourierscat.fourier.execution.plan import (
    BAND,
    FRAMES,
    SPECTRUM,
    Plan,
    Request,
    cached_plan,
    last_bin,
    make_plan,
)
from fourierscat.fourier.execution.segments import (
    Cutter,
    Segment,
    Tier,
    fade_length,
    lost_to_fade,
    padded_length,
)
from fourierscat.fourier.paths import GAP_SPREADS

_NO_EDGES = np.zeros(0)
_LOST_PARENT_SPREADS, _LOST_SPREADS = 0.55, 0.25  # fitted on white noise


class NotFinite(InputError):
    def __init__(self) -> None:
        super().__init__("a signal holds NaN or infinity, or values too large to square")


@dataclass(frozen=True, eq=False)
class Piece:
    """One segment's outputs, for the signal divided by `unit`."""

    tier: Tier
    plan: Plan
    unit: Values
    outputs: Outputs
    first_frame: int = 0
    root: tuple[Values, Values] | None = None  # its own bins within reach, and the variance beyond
    level: tuple[Moments, Values] | None = None  # moments and absolute sum, within the band


@dataclass(frozen=True, eq=False)
class Measures:
    """A batch of signals' level, and the invariants that they would have at unit RMS.

    Arrays are `(signals, paths)`, and zero where nothing was wanted. `pieces` are kept only for
    a request that hands back bins.
    """

    n_samples: int
    stretch: float
    level: Moments
    absolute_sum: Values
    mean: Values
    variance: Values
    peak: Values
    frames: Values  # (signals, paths with FRAMES, frames): mean envelopes
    pieces: list[Piece]

    def gain(self, piece: Piece) -> Values:
        """Return what takes a piece's unit to unit RMS."""
        return _to_unit_rms(piece.unit, self.level)


def _to_unit_rms(unit: Values, level: Moments) -> Values:
    return unit / nonzero_or_one(level.deviation) * (level.variance > 0)


def _split_root(
    spectrum: Values, length: int, stretch: float, reach: float
) -> tuple[Values, Values]:
    n_bins = last_bin(length, stretch) + 1
    n_kept = min(int(reach * length / (2 * math.pi * stretch)) + 1, n_bins)
    rest, to_series = spectrum[:, n_kept:n_bins], like(spectrum, np.array([1 / length]))
    power = rest.real**2 + rest.imag**2
    # Every bin but Nyquist's has a twin at its negative frequency.
    energy = 2 * power.sum(axis=1) - power[:, -1:].sum(axis=1) * (2 * (n_bins - 1) == length)
    return spectrum[:, :n_kept] * to_series, energy * to_series**2


def durations(tier: Tier, n_samples: int, stretch: float, buffered: float) -> Array:
    """Return how long each path's response lasts, which is the time over which V is taken."""
    network = tier.request.network
    gap = 0 if network.periodic else GAP_SPREADS
    return np.minimum(n_samples + gap * stretch * network.spread[tier.request.paths], buffered)


@lru_cache(maxsize=64)
def _steady_lengths(tier: Tier, n_samples: int, stretch: float) -> Array:
    """Return each path's sum for a steady envelope of 1, which is what S's sums are divided by."""
    network = tier.request.network
    length = n_samples - 2 * lost_to_fade(fade_length(network, n_samples, stretch), network.power)
    spread = stretch * network.spread
    paths = tier.request.paths
    if not network.power:  # smearing an end keeps a power's sum, but adds to that of its root
        return length + spread[paths]
    # Past the first layer, smeared and evened ends both hold less of an envelope's fluctuations.
    lost = _LOST_PARENT_SPREADS * spread[network.parent[paths]] + _LOST_SPREADS * spread[paths]
    return np.maximum(length - lost * (network.order[paths] > 1), length / 2)


@dataclass(eq=False)
class _Total:
    """A tier's running result, in the unit of its loudest segment so far."""

    degree: Values
    unit: Values
    moments: Moments
    peak: Values
    frames: list[tuple[int, Values, Values]] = field(default_factory=list)

    @classmethod
    def of(cls, piece: Piece) -> "_Total":
        request, outputs = piece.tier.request, piece.outputs
        degree = like(piece.unit, request.network.degree[request.paths])
        moments = Moments(piece.plan.length, outputs.mean, outputs.variance)
        return cls(
            degree,
            piece.unit,
            moments,
            outputs.peak,
            [(piece.first_frame, piece.unit, outputs.frames)],
        )

    def add(self, other: "_Total") -> None:
        xp = namespace(self.unit)
        unit = xp.maximum(self.unit, other.unit)
        mine, theirs = (
            (total.unit / nonzero_or_one(unit))[:, None] ** self.degree for total in (self, other)
        )
        self.unit = unit
        self.moments = self.moments.scaled(mine) + other.moments.scaled(theirs)
        self.peak = xp.maximum(self.peak * mine, other.peak * theirs)
        if other.frames[0][2].shape[1]:
            self.frames += other.frames


@dataclass(frozen=True, eq=False)
class Engine:
    """Runs the tiers of one request. `frame_length` is in samples at the network's rate."""

    request: Request
    tiers: tuple[Tier, ...]
    frame_length: float | None = None
    needs_absolute_sum: bool = False
    needs_level: bool = True  # if not, results are at some level that is the same for all paths

    @cached_property
    def _hands_back_bins(self) -> bool:
        return self.request.reach is not None or bool(
            (self.request.wanted & (BAND | SPECTRUM)).any()
        )

    @property
    def keeps_whole(self) -> bool:
        """Whether blocks must not be used. Periodic edges are exact only in one FFT."""
        return self._hands_back_bins or self.request.network.periodic

    def multiply_accumulates(self, n_samples: int) -> float:
        """Return the arithmetic for one signal at the network's rate, taken whole."""
        return sum(
            make_plan(tier.request, padded_length(tier, n_samples, 1.0), 1.0).multiply_accumulates
            for tier in self.tiers
        )

    def measure(
        self,
        chunks: Iterable[Values],
        stretch: float,
        executor: Executor,
        n_threads: int = 1,
    ) -> Measures:
        """Measure signals that arrive as `(signals, time)` chunks.

        `stretch` is their rate over the network's.
        """
        cutter = Cutter(self.tiers, stretch, self.keeps_whole)
        level: Moments | None = None
        absolute_sum: Values = 0.0

        def segments() -> Iterator[Segment]:
            nonlocal level, absolute_sum
            for chunk in chunks:
                moments = executor.moments(chunk)
                if not namespace(chunk).isfinite(moments.variance).all():
                    raise NotFinite
                level = moments if level is None else level + moments
                absolute_sum = absolute_sum + self._absolute_sum(chunk)
                yield from cutter.push(chunk)
            assert level is not None
            yield from cutter.finish(level)

        def run(segment: Segment) -> Piece:
            known = level if segment.interior is None else None
            return self._run(segment, known, stretch, executor, n_threads)

        totals, pieces, in_band = self._pool(ordered_map(run, segments(), n_threads))
        assert level is not None
        n_samples = int(level.count)
        if in_band is not None:
            level, absolute_sum = replace(in_band[0], mean=level.mean), in_band[1]
        return self._finish(totals, pieces, n_samples, stretch, level, absolute_sum / stretch)

    def measure_spectra(
        self, spectrum: Array, n_samples: int, executor: Executor, n_threads: int = 1
    ) -> Measures:
        """Measure periodic signals given as their real FFTs, in complex128."""
        power = spectrum.real**2 + spectrum.imag**2
        # Every bin but the mean's and Nyquist's has a twin at its negative frequency.
        energy = power[:, 1:].sum(axis=1) + power[:, 1 : (n_samples + 1) // 2].sum(axis=1)
        mean, variance = (
            executor.load(np.stack([spectrum[:, 0].real, energy / n_samples])) / n_samples
        )
        level = Moments(n_samples, mean, variance)
        unit = level.deviation
        scaled = like(unit, spectrum) / nonzero_or_one(unit)[:, None]
        scaled[:, 0] = 0
        segment = Segment(self.tiers[0], np.empty((0, n_samples)), n_samples, 0, mean)
        piece = self._cascade(segment, scaled, unit, 1.0, executor, n_threads)
        totals, pieces, _ = self._pool([piece])
        return self._finish(totals, pieces, n_samples, 1.0, level, 0.0)

    def _absolute_sum(self, samples: Values) -> Values:
        xp = namespace(samples)
        return xp.abs(samples).sum(axis=1, dtype=xp.float64) if self.needs_absolute_sum else 0.0

    def _run(
        self,
        segment: Segment,
        level: Moments | None,
        stretch: float,
        executor: Executor,
        n_threads: int,
    ) -> Piece:
        level = level or executor.moments(segment.samples)
        offset = level.mean if segment.offset is None else segment.offset
        if offset is not level.mean:
            level = Moments(level.count, offset, level.variance + (level.mean - offset) ** 2)
        unit = level.deviation
        gain = 1 / nonzero_or_one(unit)
        in_band = None
        lowest, highest = self.request.network.band
        is_wider = lowest > 0 or highest < math.pi * stretch
        if self.needs_level and is_wider and segment.tier is self.tiers[0]:
            # The level is that of the signal without what lies outside the network's band.
            spectrum = executor.spectrum(replace(segment, fade=0), offset, gain)
            first_bin = math.ceil(lowest * segment.length / (2 * math.pi * stretch))
            n_bins = last_bin(segment.length, stretch * math.pi / highest) + 1
            begin, end = segment.own_samples
            in_band_bins = spectrum[:, :n_bins]
            if first_bin:
                in_band_bins = in_band_bins * like(spectrum, np.arange(n_bins) >= first_bin)
            low = executor.waveform(in_band_bins, segment.length)[:, begin:end]
            low = low * unit[:, None] + offset[:, None]
            in_band = executor.moments(low), self._absolute_sum(low)
        spectrum = executor.spectrum(segment, offset, gain)
        # Blocks are spread over the threads; a whole signal spreads its paths.
        n_threads = n_threads if segment.interior is None else 1
        piece = self._cascade(segment, spectrum, unit, stretch, executor, n_threads)
        return piece if in_band is None else replace(piece, level=in_band)

    def _cascade(
        self,
        segment: Segment,
        spectrum: Values,
        unit: Values,
        stretch: float,
        executor: Executor,
        n_threads: int,
    ) -> Piece:
        plan = cached_plan(segment.tier.request, segment.length, stretch)
        first_frame, edges, root = 0, _NO_EDGES, None
        if self.frame_length is not None:
            begin, end = segment.own_samples
            frame = self.frame_length * stretch
            first_frame = int((segment.origin + begin) // frame)
            indices = np.arange(first_frame, math.ceil((segment.origin + end) / frame) + 1)
            edges = np.clip(indices * frame - segment.origin, begin, end)
        if self.request.reach is not None and segment.tier is self.tiers[0]:
            root = _split_root(spectrum, segment.length, stretch, self.request.reach)
        ends = ends_of(segment, stretch)
        outputs = executor.cascade(plan, spectrum, segment.interior, edges, ends, n_threads)
        return Piece(segment.tier, plan, unit, outputs, first_frame, root)

    def _pool(
        self, pieces: Iterable[Piece]
    ) -> tuple[dict[Tier, _Total], list[Piece], tuple[Moments, Values] | None]:
        totals: dict[Tier, _Total] = {}
        kept, level = [], None
        for piece in pieces:
            total = _Total.of(piece)
            if totals.setdefault(piece.tier, total) is not total:
                totals[piece.tier].add(total)
            if piece.level is not None:
                level = (
                    piece.level
                    if level is None
                    else (level[0] + piece.level[0], level[1] + piece.level[1])
                )
            if self._hands_back_bins:
                kept.append(piece)
        return totals, kept, level

    def _finish(
        self,
        totals: dict[Tier, _Total],
        pieces: list[Piece],
        n_samples: int,
        stretch: float,
        level: Moments,
        absolute_sum: Values,
    ) -> Measures:
        mean, variance, peak = (zeros(level.mean, len(self.request.network)) for _ in range(3))
        for tier, total in totals.items():
            pooled, highest = total.moments, total.peak
            if total.unit is not level.deviation:
                gain = _to_unit_rms(total.unit, level)[:, None] ** total.degree
                pooled, highest = pooled.scaled(gain), highest * gain
            # Silence is added or taken away until the count is the response's duration.
            share = like(mean, pooled.count / durations(tier, n_samples, stretch, pooled.count))
            paths = like(mean, tier.request.paths)
            mean[:, paths] = share * pooled.mean
            variance[:, paths] = share * (pooled.variance + (1 - share) * pooled.mean**2)
            if self.request.network.evens_out_ends:
                lengths = _steady_lengths(tier, n_samples, stretch)
                mean[:, paths] = pooled.mean * like(mean, pooled.count / lengths)
            peak[:, paths] = highest
        frames = self._frames(totals, n_samples, stretch, level)
        return Measures(
            n_samples,
            stretch,
            level,
            absolute_sum,
            mean,
            variance.clip(min=0),
            peak,
            frames,
            pieces,
        )

    def _frames(
        self, totals: dict[Tier, _Total], n_samples: int, stretch: float, level: Moments
    ) -> Values:
        """Return the whole frames, or the one partial frame of a shorter signal."""
        if self.frame_length is None:
            return None
        frame = self.frame_length * stretch
        framed = np.flatnonzero(self.request.wanted & FRAMES)
        frames = zeros(level.mean, len(framed), math.ceil(n_samples / frame) + 1)
        degree = self.request.network.degree[1]
        for tier, total in totals.items():
            rows = np.searchsorted(framed, np.flatnonzero(tier.request.wanted & FRAMES))
            while len(rows) and total.frames:
                first, unit, integrals = total.frames.pop()
                gain = _to_unit_rms(unit, level) ** degree / min(frame, n_samples)
                span = slice(rows[0], rows[-1] + 1)
                frames[:, span, first : first + integrals.shape[2]] += (
                    integrals * gain[:, None, None]
                )
        return frames[:, :, : max(1, int(n_samples / frame + 1e-9))]
