"""From the outputs of each segment to the invariants of the whole signal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import (
    Level,
    Moments,
    Values,
    as_dtype,
    like,
    namespace,
    nonzero_or_one,
    zeros,
)
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.local import LocalPart, local_parts
from fourierscat.fourier.execution.request import Request, Tier
from fourierscat.fourier.execution.segments import Segment, fade_length, lost_to_fade
from fourierscat.fourier.invariants import INVARIANTS
from fourierscat.fourier.paths import GAP_SPREADS

# In spreads of a path and of its parent, fitted on white noise.
_LOST_SPREADS = 0.25
_LOST_PARENT_SPREADS = 0.55
_HIGHEST_FLOAT32_DEGREE = 4  # of a path whose frames stay in range, down to their own rounding


@dataclass(frozen=True, eq=False)
class Piece:
    """The outputs of a segment, or of several of one tier, for the signal divided by `unit`."""

    segment: Segment  # the latest
    n_buffered: int  # the lengths of the buffers, over which the moments are taken
    unit: Values
    outputs: Outputs
    level_in_band: Level | None
    local: list[LocalPart]

    @classmethod
    def of(
        cls,
        segment: Segment,
        spectrum: Values,
        level: Moments,
        outputs: Outputs,
        level_in_band: Level | None,
    ) -> "Piece":
        local = []
        if segment.tier.request.averaging is not None:
            local = local_parts(segment, spectrum, level, outputs)
        return cls(segment, segment.length, level.deviation, outputs, level_in_band, local)

    def invariants_after(self, gain: Values) -> dict[str, Values]:
        """Return the invariants that each signal would give if it were multiplied by its `gain`."""
        tier = self.segment.tier
        size = gain[:, None] ** like(gain, tier.request.network.degree[tier.paths])
        return {
            name: self.outputs.invariants[name] * size ** INVARIANTS[name].degree
            for name in tier.request.invariants
        }

    def followed_by(self, other: "Piece") -> "Piece":
        """Pool two pieces, in the unit of the louder."""
        unit = namespace(self.unit).maximum(self.unit, other.unit)
        first = self.invariants_after(self.unit / nonzero_or_one(unit))
        second = other.invariants_after(other.unit / nonzero_or_one(unit))
        moments = Moments(self.n_buffered, first.pop("mean"), first.pop("dispersion"))
        moments = moments.pooled_with(
            Moments(other.n_buffered, second["mean"], second["dispersion"])
        )
        pooled = {"mean": moments.mean, "dispersion": moments.variance}
        for name in first:
            rule = INVARIANTS[name].pool
            assert rule is not None
            pooled[name] = rule(first[name], second[name], other.n_buffered / moments.count)
        level = self.level_in_band
        if level is not None and other.level_in_band is not None:
            level = level.followed_by(other.level_in_band)
        outputs = other.outputs._replace(invariants=pooled)
        return Piece(other.segment, moments.count, unit, outputs, level, [])


@dataclass(frozen=True, eq=False)
class Measures:
    """A batch of signals' level, and the invariants that they would have at unit RMS.

    What was not wanted of a path means nothing.
    """

    request: Request
    rate_ratio: float
    level: Level
    invariants: dict[str, Values]  # (signals, paths, frames), with one frame unless S is local
    mean: Values  # (signals, paths): S over the whole signal, local or not
    frames: Values  # (signals, framed paths, frames): mean envelopes
    pieces: list[Piece]  # one per tier, with any bins that were wanted


def pool(pieces: Iterable[Piece]) -> Measures:
    by_tier: dict[Tier, Piece] = {}
    framed = []
    local = []
    for piece in pieces:
        tier = piece.segment.tier
        by_tier[tier] = by_tier[tier].followed_by(piece) if tier in by_tier else piece
        local += piece.local
        if piece.outputs.frames.shape[1]:
            framed.append((piece.segment, piece.unit, piece.outputs.frames))

    request = tier.request
    totals = [by_tier[tier] for tier in request.tiers]
    level = _level_of_signal(totals[0])
    by_step = [
        _over_the_signal(each, level, each.segment.is_whole and totals[0].level_in_band is None)
        for each in totals
    ]
    invariants = {
        name: _by_path([each[name] for each in by_step], request) for name in request.invariants
    }
    mean = invariants["mean"][:, :, 0]
    if request.averaging is not None:
        invariants |= _local_moments(local, by_tier, level)
    frames = _join_frames(framed, level) if framed else zeros(level.mean, 0, 1)
    return Measures(request, piece.segment.rate_ratio, level, invariants, mean, frames, totals)


def _by_path(by_tier: list[Values], request: Request) -> Values:
    """Arrange the tiers' `(signals, steps)` values as `(signals, paths, 1)`."""
    xp = namespace(by_tier[0])
    joined = xp.concat([zeros(by_tier[0], 1), *by_tier], axis=1)
    places = like(joined, request.places)
    return (joined.take(places, axis=1) if xp is np else joined[:, places])[:, :, None]


def gain_to_unit_rms(unit: Values, level: Level) -> Values:
    """Return what takes a piece's unit to the whole signal's RMS, or 0 for a silent signal."""
    return unit / nonzero_or_one(level.deviation) * (level.variance > 0)


def _level_of_signal(total: Piece) -> Level:
    """Only the mean is that of the signal as it came. An L1 norm is at the network's rate."""
    whole = total.segment.signal_level
    assert whole is not None
    if total.level_in_band is None and total.segment.rate_ratio == 1:
        return whole
    heard = total.level_in_band or whole
    return Level(
        whole.count, whole.mean, heard.variance, heard.absolute_sum / total.segment.rate_ratio
    )


def _over_the_signal(total: Piece, level: Level, is_at_unit_rms: bool) -> dict[str, Values]:
    """Return a tier's invariants, with S and V over the signal's length and not its buffers'."""
    tier = total.segment.tier
    rate_ratio = total.segment.rate_ratio
    if is_at_unit_rms:
        values = {name: total.outputs.invariants[name] for name in tier.request.invariants}
    else:
        values = total.invariants_after(gain_to_unit_rms(total.unit, level))
    mean = values["mean"]
    # Silence is added or taken away until the count is the response's length.
    lengths = _response_lengths(total, level.count, tier.paths)
    share = like(mean, total.n_buffered / lengths)
    values["dispersion"] = (share * (values["dispersion"] + (1 - share) * mean**2)).clip(min=0)
    if tier.request.network.evens_out_ends:
        lengths = _steady_lengths(tier, level.count, rate_ratio)
    values["mean"] = mean * like(mean, total.n_buffered / lengths)
    return values


def _response_lengths(total: Piece, n_samples: int, paths: Array) -> Array:
    """Return how long each path's response lasts, which is the time over which V is taken."""
    network = total.segment.network
    gap = 0 if network.periodic else GAP_SPREADS * total.segment.rate_ratio
    return np.minimum(n_samples + gap * network.spread[paths], total.n_buffered)


@lru_cache(maxsize=64)
def _steady_lengths(tier: Tier, n_samples: int, rate_ratio: float) -> Array:
    """Return each path's sum for a steady envelope of 1, which is what S's sums are divided by."""
    network = tier.request.network
    paths = tier.paths
    fade = fade_length(network, n_samples, rate_ratio)
    length = n_samples - 2 * lost_to_fade(fade, network.exponent)
    spread = rate_ratio * network.spread
    if not network.power:  # smearing an end keeps a power's sum, but adds to that of its root
        return length + (2 - network.exponent) * spread[paths]
    # Past the first layer, smeared and evened ends both hold less of an envelope's fluctuations.
    lost = _LOST_PARENT_SPREADS * spread[network.parent[paths]] + _LOST_SPREADS * spread[paths]
    return np.maximum(length - np.where(network.order[paths] > 1, lost, 0), length / 2)


def _local_moments(
    parts: list[LocalPart], totals: dict[Tier, Piece], level: Level
) -> dict[str, Values]:
    """Return S in frames, and V by equation 26. The signal's mean is not in order 0.

    `parts` is emptied.
    """
    network = parts[0].segment.network
    averaging = parts[0].segment.tier.request.averaging
    assert averaging is not None
    n_frames = averaging.count_frames(level.count / parts[0].segment.rate_ratio)
    is_in_range = network.degree.max() <= _HIGHEST_FLOAT32_DEGREE
    dtype = network.dtype if is_in_range else "float64"
    smooth = zeros(level.mean, len(network), n_frames, dtype=dtype)
    dispersion = zeros(level.mean, len(network))
    while parts:
        part = parts.pop()
        gain = gain_to_unit_rms(part.level.deviation, level)[:, None]
        sizes = part.sizes * gain ** like(gain, network.degree[part.smoothed_paths])
        frames = as_dtype(part.frames, dtype)
        frames *= as_dtype(sizes, dtype)[:, :, None]
        if 0 in part.smoothed_paths:  # each block was centred on a mean of its own
            offset = gain_to_unit_rms(part.level.mean - level.mean, level)
            frames += as_dtype(offset, dtype)[:, None, None]
        own_frames = slice(part.first_frame, part.first_frame + frames.shape[2])
        smooth[:, like(gain, part.smoothed_paths), own_frames] = frames

        paths = part.residual_paths
        lengths = _response_lengths(totals[part.segment.tier], level.count, paths)
        sizes = gain ** like(gain, 2 * network.degree[paths])
        dispersion[:, like(gain, paths)] += part.residuals * sizes / like(gain, lengths)
    return {"mean": smooth, "dispersion": dispersion[:, :, None]}


def _join_frames(parts: list[tuple[Segment, Values, Values]], level: Level) -> Values:
    """Return the whole frames, or the one partial frame of a shorter signal. `parts` is emptied."""
    request = parts[0][0].tier.request
    assert request.frame_length is not None
    frame = request.frame_length * parts[0][0].rate_ratio
    frames = zeros(level.mean, len(request.framed_paths), math.ceil(level.count / frame) + 1)
    while parts:
        segment, unit, integrals = parts.pop()
        gain = gain_to_unit_rms(unit, level) ** request.network.degree[1] / min(frame, level.count)
        first_row = int(
            np.searchsorted(request.framed_paths, segment.tier.wanted["frames"].argmax())
        )
        first_frame, _ = segment.frames()
        _, n_rows, n_frames = integrals.shape
        rows = slice(first_row, first_row + n_rows)
        frames[:, rows, first_frame : first_frame + n_frames] += integrals * gain[:, None, None]
    return frames[:, :, : max(1, int(level.count / frame + 1e-9))]
