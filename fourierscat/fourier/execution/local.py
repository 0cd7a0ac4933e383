"""Local averaging: each segment's share of the frames of S, and of the V about them."""

import math
from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.averaging import in_frames
from fourierscat.fourier.execution.arrays import (
    Moments,
    Values,
    fft_for,
    like,
    like_in_precision,
    namespace,
    one_sided_power,
    zeros,
)
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import last_bin, plan_for
from fourierscat.fourier.execution.segments import Segment

_ROUNDINGS = 8  # the worst error of a frame of bird song was an eighth of this
_VALUES_IN_CACHE = 2**15
_PATHS_PER_VECTOR = 16  # SciPy takes up to this many FFTs in one set of instructions


@dataclass(frozen=True, eq=False)
class LocalPart:
    """Some paths in one segment, for the signal at unit `level`."""

    segment: Segment
    level: Moments
    smoothed_paths: Array
    first_frame: int
    frames: Values  # (signals, smoothed paths, frames), to be multiplied by `sizes`
    sizes: Values
    residual_paths: Array
    residuals: Values  # (signals, residual paths): sums of squares


def local_parts(
    segment: Segment, spectrum: Values, level: Moments, outputs: Outputs
) -> list[LocalPart]:
    """Return the part of the segment's paths and, from the first tier, that of the signal."""
    tier = segment.tier
    wanted = tier.wanted[tier.paths]
    smoothed = np.flatnonzero(wanted["smooth"])
    with_residual = np.flatnonzero(wanted["residual"])
    first_frame, frames = _frames(segment, outputs.low_bins)
    part = LocalPart(
        segment,
        level,
        tier.paths[smoothed],
        first_frame,
        _above_rounding(frames),
        outputs.sizes[:, like(outputs.sizes, smoothed)],
        tier.paths[with_residual],
        outputs.residuals[:, like(outputs.sizes, with_residual)] * segment.length,
    )
    return [part, _order_zero(segment, spectrum, level)] if segment.is_of_first_tier else [part]


def _frames(segment: Segment, low_bins: Values) -> tuple[int, Values]:
    """Return the number of the first frame that lies in a segment's own samples, and its frames."""
    averaging = segment.tier.request.averaging
    assert averaging is not None
    first, stop = (
        math.ceil((segment.origin + edge) / segment.rate_ratio / averaging.hop - 1e-9)
        for edge in segment.own_samples
    )
    n_frames = max(stop, 1) - first
    if not (n_frames and low_bins.shape[1]):
        return first, zeros(low_bins, low_bins.shape[1], n_frames)
    spacing = averaging.hop * segment.rate_ratio
    start = first - segment.origin / spacing
    period = segment.length / spacing
    if not isinstance(low_bins, np.ndarray) or period % 1:
        return first, in_frames(low_bins, period, start, n_frames)
    frames = np.empty((*low_bins.shape[:2], n_frames), low_bins.real.dtype)
    n_paths = max(int(_VALUES_IN_CACHE / period / len(frames)), _PATHS_PER_VECTOR)
    n_paths -= n_paths % _PATHS_PER_VECTOR
    for at in range(0, frames.shape[1], n_paths):
        paths = slice(at, at + n_paths)
        frames[:, paths] = in_frames(low_bins[:, paths], period, start, n_frames)
    return first, frames


def _above_rounding(frames: Values) -> Values:
    """Raise each path's quietest frames to what an FFT can resolve beside its loudest.

    Below that they swing about zero, and their logarithms would be noise.
    """
    xp = namespace(frames)
    if not frames.shape[2]:
        return frames
    floor = xp.amax(frames, axis=2, keepdims=True) * (_ROUNDINGS * xp.finfo(frames.dtype).eps)
    return np.maximum(frames, floor, out=frames) if xp is np else xp.maximum(frames, floor)


def _order_zero(segment: Segment, spectrum: Values, level: Moments) -> LocalPart:
    length = segment.length
    bins = spectrum[:, : last_bin(length, segment.rate_ratio) + 1]
    high_pass = like_in_precision(bins, plan_for(segment).high_pass[0, : bins.shape[1]])
    n_low = len(high_pass)
    lone_nyquist = np.where(2 * np.arange(n_low) == length, 0.5, 1)
    low_bins = bins[:, :n_low] * ((1 - high_pass) * like_in_precision(bins, lone_nyquist / length))
    left = namespace(bins).concat([bins[:, :n_low] * high_pass, bins[:, n_low:]], axis=1)
    if segment.interior is None:
        residual = one_sided_power(left, 0, length) / length
    else:
        begin, end = segment.interior
        residual = (fft_for(left).irfft(left, length)[:, begin:end] ** 2).sum(axis=1)
    root = np.zeros(1, int)
    sizes = namespace(bins).ones_like(level.mean)[:, None]
    frames = _frames(segment, low_bins[:, None])
    return LocalPart(segment, level, root, *frames, sizes, root, residual[:, None])
