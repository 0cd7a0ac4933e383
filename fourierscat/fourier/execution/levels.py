"""A signal's level: what it is centred on and divided by, and what of it lies within a band."""

import math
from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.fourier.execution.arrays import Level, Moments, Values, like, namespace
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.execution.plan import last_bin
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.execution.segments import Segment


class NotFinite(InputError):
    def __init__(self) -> None:
        super().__init__("a signal holds NaN or infinity, or values too large to square")


def measure_level(samples: Values, request: Request, executor: Executor) -> Level:
    xp = namespace(samples)
    mean, variance = executor.moments(samples)
    if not xp.isfinite(variance).all():
        raise NotFinite
    absolute_sum = (
        xp.abs(samples).sum(axis=1, dtype=xp.float64) if request.needs_absolute_sum else 0.0
    )
    return Level(samples.shape[1], mean, variance, absolute_sum)


def level_of_segment(segment: Segment, samples: Values, executor: Executor) -> Moments:
    """Return the mean to take off a segment, and its power about that."""
    signal = segment.signal_level
    if signal is not None and segment.is_whole:
        return signal
    mean, variance = executor.moments(samples)
    if signal is None:  # no filter hears an offset, so any will do between the ends
        return Moments(segment.n_samples, mean, variance)
    return Moments(segment.n_samples, signal.mean, variance + (mean - signal.mean) ** 2)


def level_within_band(
    segment: Segment, samples: Values, level: Moments, executor: Executor
) -> Level | None:
    """Return the level of a segment's own samples, without what lies outside the network's band.

    It is None where nothing can lie outside, or where the level is not needed.
    """
    request = segment.tier.request
    lowest, highest = request.network.band
    is_wider = lowest > 0 or highest < math.pi * segment.rate_ratio
    if not (is_wider and request.needs_level and segment.is_of_first_tier):
        return None
    first_bin = math.ceil(lowest * segment.length / (2 * math.pi * segment.rate_ratio))
    n_bins = last_bin(segment.length, segment.rate_ratio * math.pi / highest) + 1
    bins = executor.transform(replace(segment, fade=0), samples, level)[:, :n_bins]
    if first_bin:
        bins = bins * like(bins, np.arange(n_bins) >= first_bin)
    begin, end = segment.own_samples
    at_unit_rms = executor.waveform(bins, segment.length)[:, begin:end]
    in_band = at_unit_rms * level.deviation[:, None] + level.mean[:, None]
    return measure_level(in_band, request, executor)
