"""From measures to features: the invariants, and the ways of scaling them."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.signals import Array
from fourierscat.fourier.averaging import Averaging
from fourierscat.fourier.execution import fft_lengths as lengths
from fourierscat.fourier.execution.arrays import Values, like, namespace, nonzero_or_one, to_numpy
from fourierscat.fourier.execution.plan import BAND, FRAMES, MEAN, PEAK, SPECTRUM, VARIANCE
from fourierscat.fourier.execution.pooling import Measures
from fourierscat.fourier.paths import Network


@dataclass(frozen=True)
class Invariant:
    symbol: str
    flag: int
    degree: int  # in the envelope


INVARIANTS = {
    "mean": Invariant("S", MEAN, 1),
    "dispersion": Invariant("V", VARIANCE, 2),
    "max": Invariant("max", PEAK, 1),
}
#: Each scaling, and what it puts before a column's name.
SCALINGS = {"log": "log", "raw": "", "relative": "rel", "floor": "floor"}

FLOOR_FRAME_SECONDS, FLOOR_FRAME_SAMPLES = 0.25, 12_000
_FLOOR_QUANTILE = 0.2
_SMALLEST_MEAN = 1e-6  # below this, the signed logarithm of a signal's mean is linear
_LOWEST_FLOOR = 1e-3  # of the band's own amplitude, so that digital silence is not a noise floor
_QUIETEST_LEVEL = 1e-20


def flags_for(
    network: Network, scaling: str, invariant: str | Callable, paths: Array, local: bool
) -> Array:
    """Return what must be computed for each path of the network to give these columns."""
    wanted = np.zeros(len(network), np.int64)
    if callable(invariant):
        wanted[paths] = BAND
        return wanted
    smoothed = SPECTRUM if local else 0
    wanted[paths] = INVARIANTS[invariant].flag | (smoothed if invariant != "max" else 0)
    if scaling == "relative" and invariant == "mean":
        wanted[network.parent[paths]] |= (VARIANCE if network.power else MEAN) | smoothed
    elif scaling == "relative":
        wanted[paths] |= MEAN
    elif scaling == "floor":
        wanted[network.first_ancestor[paths]] |= FRAMES | MEAN
    wanted[0] = 0
    return wanted


@dataclass(frozen=True, eq=False)
class Coefficients:
    """One batch's invariants. Arrays are `(signals, paths, frames)`, with one frame if global."""

    network: Network
    measures: Measures
    normalize: str | None
    averaging: Averaging | None
    framed: Array  # the paths in `measures.frames`
    quietest: float  # the amplitude, over the signal's RMS, at which logarithms stop

    def scaled(self, scaling: str, invariant: str) -> Values:
        """Return an invariant of every path. Order 0 keeps the signal's own level."""
        xp = namespace(self.level)
        degree = self._degree(invariant)
        if scaling == "raw":
            values = self._at_unit_rms[invariant] * self.level**degree
        elif scaling == "log":
            values = self._log(invariant)
            if self.normalize != "rms":
                values = values + degree * xp.log(self.level.clip(min=_QUIETEST_LEVEL))
        elif scaling == "relative":
            values = self._log(invariant) - self._log_reference(invariant)
        else:
            values = self._log(invariant) - degree / self.network.degree[1] * self._log_noise_floor
        if invariant != "max":
            values[:, 0] = self._order_zero(invariant, scaling != "raw")
        return values

    def custom(self, function: Callable, paths: Array) -> Values:
        """Return a callable's value on the envelope of each of `paths`, and zero for the others."""
        values = np.zeros(self.measures.mean.shape)
        asked = np.isin(np.arange(len(self.network)), paths)
        for piece in self.measures.pieces:
            bands = to_numpy(piece.outputs.bands)
            gain = to_numpy(self.measures.gain(piece) * self.level[:, 0, 0])
            for path, step in zip(piece.tier.request.paths, piece.plan.steps):
                if not asked[path]:
                    continue
                band = bands[:, step["band_at"] : step["band_at"] + step["count"]]
                n = int(lengths.band_length(max(4 * step["count"], 16)))
                inside = math.ceil(n * self.measures.n_samples / piece.plan.length)
                envelopes = envelope_of(band, n, self.network.power)[:, :inside]
                envelopes *= gain[:, None] ** self.network.degree[path]
                values[:, path] = [_call(function, envelope) for envelope in envelopes]
        return like(self.level, values[:, :, None])

    @cached_property
    def _at_unit_rms(self) -> dict[str, Values]:
        measures = self.measures
        mean, variance = measures.mean[:, :, None], measures.variance
        if self.averaging is not None:
            mean, variance = self.averaging.apply(measures)
        return {"mean": mean, "dispersion": variance[:, :, None], "max": measures.peak[:, :, None]}

    @cached_property
    def level(self) -> Values:
        """The RMS that the signal has once normalised."""
        level = self.measures.level.deviation
        if self.normalize == "rms":
            level = level * 0 + 1
        elif self.normalize == "l1":
            level = level / nonzero_or_one(self.measures.absolute_sum)
        return level[:, None, None]

    def _degree(self, invariant: str) -> Values:
        return like(self.level, INVARIANTS[invariant].degree * self.network.degree[:, None])

    def _log(self, invariant: str, values: Values | None = None) -> Values:
        values = self._at_unit_rms[invariant] if values is None else values
        xp = namespace(values)
        return xp.log(
            xp.maximum(values, (self.quietest ** self._degree(invariant)).clip(min=1e-300))
        )

    def _log_reference(self, invariant: str) -> Values:
        """Return the log of what a relative coefficient is divided by: it has the same degree."""
        if invariant != "mean":
            mean = self._log("mean", self.measures.mean[:, :, None])
            return INVARIANTS[invariant].degree * mean
        above = self._log("dispersion" if self.network.power else "mean")
        is_below_root = like(above, self.network.parent[:, None] > 0)  # the root's RMS is 1
        return above[:, like(above, self.network.parent)] * is_below_root

    @cached_property
    def _log_noise_floor(self) -> Values:
        frames, degree = self.measures.frames, self.network.degree[1]
        floor = self.measures.mean * _LOWEST_FLOOR**degree
        xp = namespace(floor)
        # A few bands at a time, because sorting copies them.
        step = max(1, 2**20 // frames.shape[2]) if len(self.framed) else 1
        for start in range(0, len(self.framed), step):
            paths = like(floor, self.framed[start : start + step])
            quantile = xp.quantile(frames[:, start : start + step], _FLOOR_QUANTILE, axis=2)
            floor[:, paths] = xp.maximum(floor[:, paths], quantile)
        log_floor = xp.log(floor.clip(min=self.quietest**degree))
        return log_floor[:, like(floor, self.network.first_ancestor), None]

    def _order_zero(self, invariant: str, logarithm: bool) -> Values:
        level = self.measures.level
        xp = namespace(level.mean)
        local = self._at_unit_rms[invariant][:, 0]
        if invariant == "mean":
            mean = level.mean[:, None] + local * level.deviation[:, None]
            # The mean has a sign. This is its signed logarithm, made linear around zero.
            return xp.asinh(mean / _SMALLEST_MEAN) if logarithm else mean
        variance = level.variance[:, None] * (1 if self.averaging is None else local)
        return xp.log(variance.clip(min=_QUIETEST_LEVEL**2)) if logarithm else variance


def envelope_of(band: Array, n_points: int, power: bool) -> Array:
    """Return the envelope of a band of Fourier-series coefficients on a grid of `n_points`."""
    import scipy.fft

    if band.shape[-1] == 0:
        return np.zeros((*band.shape[:-1], n_points))
    # Moving the band down to zero frequency changes only the phase of the response.
    response = scipy.fft.ifft(band, n_points, norm="forward")
    squared = response.real**2 + response.imag**2
    return squared if power else np.sqrt(squared)


def name_of(invariant: Any) -> str:
    if not callable(invariant):
        return INVARIANTS[invariant].symbol
    named = getattr(invariant, "func", invariant)  # functools.partial
    return getattr(named, "__name__", type(named).__name__).strip("<>")


def _call(function: Callable, envelope: Array) -> float:
    value = function(envelope)
    if np.ndim(value) != 0:
        raise InputError(
            f"the invariant {name_of(function)} must return one number for an envelope; "
            f"it returned shape {np.shape(value)}"
        )
    return value
