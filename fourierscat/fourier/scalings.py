"""From invariants at unit RMS to the values of columns: normalised, and raw or logarithmic."""

import numpy as np

from fourierscat.core.errors import InputError, check_choice, check_positive
from fourierscat.core.limits import MIN_FLOOR_SAMPLE_RATE
from fourierscat.core.samples import Array
from fourierscat.fourier.columns import Section
from fourierscat.fourier.execution.arrays import (
    Values,
    like,
    like_in_precision,
    namespace,
    nonzero_or_one,
)
from fourierscat.fourier.execution.pooling import Measures
from fourierscat.fourier.invariants import INVARIANTS, MOMENTS
from fourierscat.fourier.parameters import NORMALIZATIONS
from fourierscat.fourier.paths import Network

_WIDEST_RANGE = 300  # dB, which is about all that float64 holds
_SMALLEST_MEAN = 1e-6  # below this, the signed logarithm of a signal's mean is linear
_QUIETEST_LEVEL = 1e-20
_FLOOR_FRAME_SECONDS = 0.25
_FLOOR_FRAME_SAMPLES = 12_000  # the same at 48 kHz, for signals with no rate
_FLOOR_QUANTILE = 0.2
_LOWEST_FLOOR = 1e-3  # of the band's own amplitude, so that digital silence is not a noise floor
_VALUES_PER_SORT = 2**20
_LOCAL_FORMS = {"mean": "smooth", "dispersion": "residual"}


def mark_needed(
    wanted: Array, network: Network, section: Section, paths: Array, is_local: bool
) -> None:
    """Mark in `wanted` all that must be computed to give a section's columns for these paths."""
    invariant = section.invariant
    if callable(invariant):
        wanted["band"][paths] = True
        return
    _mark(wanted, invariant, paths, is_local)
    if section.scaling == "relative" and invariant == "mean":
        _mark(wanted, _parents_invariant(network), network.parent[paths], is_local)
    elif section.scaling == "relative":
        wanted["mean"][paths] = True
    elif section.scaling == "floor":
        wanted["frames"][network.first_ancestor[paths]] = True
        wanted["mean"][network.first_ancestor[paths]] = True


def _mark(wanted: Array, invariant: str, paths: Array, is_local: bool) -> None:
    wanted[invariant][paths] = True
    if is_local and invariant in _LOCAL_FORMS:
        wanted[_LOCAL_FORMS[invariant]][paths] = True


def _parents_invariant(network: Network) -> str:
    """Return the parent's invariant to which its children's S is relative."""
    return "dispersion" if network.power else "mean"


def floor_frame_length(rate: float | None) -> float:
    """Return the samples in each of the frames among which the noise floor is found."""
    if rate is None:
        return _FLOOR_FRAME_SAMPLES
    if rate < MIN_FLOOR_SAMPLE_RATE:
        raise InputError(
            f'scaling="floor" works on frames of {_FLOOR_FRAME_SECONDS} s, and needs a '
            f"sample_rate of at least {MIN_FLOOR_SAMPLE_RATE} Hz; got {rate:g}"
        )
    return _FLOOR_FRAME_SECONDS * rate


class Scaler:
    """Arrays are `(signals, paths, frames)`, with one frame unless S is local."""

    def __init__(self, network: Network, normalize: str | None, dynamic_range: float) -> None:
        check_choice("normalize", normalize, NORMALIZATIONS)
        decibels = check_positive("dynamic_range", dynamic_range, _WIDEST_RANGE)
        self._network = network
        self._normalize = normalize
        self._quietest = 10 ** (-decibels / 20)  # the amplitude at which logarithms stop
        self._degrees = {
            name: each.degree * network.degree[:, None] for name, each in INVARIANTS.items()
        }
        self._smallest = {
            name: (self._quietest**degree).clip(min=1e-300)
            for name, degree in self._degrees.items()
        }

    def normalized_rms(self, measures: Measures) -> Values:
        """Return the RMS that each signal has once normalised."""
        rms = measures.level.deviation
        if self._normalize == "rms":
            return namespace(rms).ones_like(rms)
        if self._normalize == "l1":
            return rms / nonzero_or_one(measures.level.absolute_sum)
        return rms

    def scaled(self, measures: Measures, scaling: str, invariant: str) -> Values:
        """Return an invariant of every path. Order 0 keeps the signal's own level."""
        values = measures.invariants[invariant]
        degree = like(values, self._degrees[invariant])
        if scaling == "raw":
            values = values * self.normalized_rms(measures)[:, None, None] ** degree
        else:
            values = self._log(values, invariant)
        if scaling == "log" and self._normalize != "rms":
            rms = self.normalized_rms(measures).clip(min=_QUIETEST_LEVEL)
            values = values + degree * namespace(rms).log(rms)[:, None, None]
        elif scaling == "relative":
            values = values - self._log_reference(measures, invariant)
        elif scaling == "floor":
            values = values - degree / self._network.degree[1] * self._log_noise_floor(measures)
        if invariant in MOMENTS:
            values[:, 0] = _order_zero(measures, invariant, is_logarithm=scaling != "raw")
        return values

    def _log(self, values: Values, invariant: str) -> Values:
        xp = namespace(values)
        smallest = self._smallest[invariant].clip(min=xp.finfo(values.dtype).tiny)
        values = xp.maximum(values, like_in_precision(values, smallest))
        return np.log(values, out=values) if xp is np else xp.log(values)

    def _log_reference(self, measures: Measures, invariant: str) -> Values:
        """Return the log of what a relative coefficient is divided by: it has the same degree."""
        if invariant != "mean":
            return INVARIANTS[invariant].degree * self._log(measures.mean[:, :, None], "mean")
        parent = self._network.parent
        name = _parents_invariant(self._network)
        logarithms = self._log(measures.invariants[name], name)
        if not self._network.power:  # for the same degree
            logarithms = logarithms * self._network.exponent
        has_parent = like(logarithms, parent[:, None] > 0)  # the signal's own RMS is 1
        return namespace(logarithms).where(has_parent, logarithms[:, like(logarithms, parent)], 0)

    def _log_noise_floor(self, measures: Measures) -> Values:
        degree = self._network.degree[1]
        floor = measures.mean * _LOWEST_FLOOR**degree
        xp = namespace(floor)
        framed = measures.request.framed_paths
        step = max(1, _VALUES_PER_SORT // measures.frames.shape[2])  # sorting copies them
        for start in range(0, len(framed), step):
            paths = like(floor, framed[start : start + step])
            frames = measures.frames[:, start : start + step]
            floor[:, paths] = xp.maximum(
                floor[:, paths], xp.quantile(frames, _FLOOR_QUANTILE, axis=2)
            )
        log_floor = xp.log(floor.clip(min=self._quietest**degree))
        return log_floor[:, like(floor, self._network.first_ancestor), None]


def _order_zero(measures: Measures, invariant: str, is_logarithm: bool) -> Values:
    level = measures.level
    xp = namespace(level.mean)
    at_unit_rms = measures.invariants[invariant][:, 0]
    if invariant == "mean":
        mean = level.mean[:, None] + at_unit_rms * level.deviation[:, None]
        # The mean has a sign. This is its signed logarithm, made linear around zero.
        return xp.asinh(mean / _SMALLEST_MEAN) if is_logarithm else mean
    variance = level.variance[:, None]
    if measures.request.averaging is not None:
        variance = variance * at_unit_rms
    return xp.log(variance.clip(min=_QUIETEST_LEVEL**2)) if is_logarithm else variance
