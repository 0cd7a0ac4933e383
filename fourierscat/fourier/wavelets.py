"""Mother wavelets, each with a closed form and a closed-form support in frequency."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.errors import check_choice
from fourierscat.core.samples import Array
from fourierscat.fourier.parameters import WAVELETS


class Wavelet(ABC):
    """A family of analytic filters of peak 1, each with a `centre` and a Gaussian-like `width`.

    To make your own, define `response` and `support` in a subclass, and pass an instance as
    `wavelet`. Frequencies are in radians per sample, and all arguments broadcast.
    """

    @abstractmethod
    def response(self, omega: Array, centre: Array, width: Array) -> Array:
        """Return the real gain at the positive frequencies `omega`."""

    @abstractmethod
    def support(self, centre: Array, width: Array, epsilon: float) -> tuple[Array, Array]:
        """Return the two frequencies outside which the gain is at most `epsilon` (equation 15)."""

    def fingerprint(self) -> bytes:
        """Return samples of a broad and a narrow filter, which change if the wavelet is changed."""
        centres = np.array([[1.1], [1.1]])
        widths = np.array([[0.4], [0.05]])
        omega = centres + widths * np.linspace(-2.5, 4, 14)
        samples = self.response(omega, centres, widths), *self.support(centres, widths, 1e-4)
        return b"".join(np.asarray(each).tobytes() for each in samples)

    def sample(
        self, centres: Array, widths: Array, step: float, starts: Array, counts: Array, out: Array
    ) -> None:
        """Fill `out` with each filter's gains at its `count` bins, `step` apart, end to end."""
        for centre, width, start, count, end in zip(
            centres, widths, starts, counts, np.cumsum(counts)
        ):
            out[end - count : end] = self.response(
                step * np.arange(start, start + count), centre, width
            )


@dataclass(frozen=True)
class Morlet(Wavelet):
    """A Gaussian (the paper's equation 16) times Morlet's correction to zero mean."""

    def response(self, omega: Array, centre: Array, width: Array) -> Array:
        return -np.exp(-0.5 * ((omega - centre) / width) ** 2) * np.expm1(
            -omega * centre / width**2
        )

    def support(self, centre: Array, width: Array, epsilon: float) -> tuple[Array, Array]:
        reach = width * math.sqrt(-2 * math.log(epsilon))
        return centre - reach, centre + reach

    def sample(
        self, centres: Array, widths: Array, step: float, starts: Array, counts: Array, out: Array
    ) -> None:
        _sample_morlet(centres / step, widths / step, starts, counts, out, *np.empty((2, _LANES)))


@dataclass(frozen=True)
class DerivativeOfGaussian(Wavelet):
    """The analytic part of the derivative whose order makes its peak as wide as Morlet's."""

    @staticmethod
    def _order(centre: Array, width: Array) -> Array:
        return np.round(0.5 * (centre / width) ** 2)

    def response(self, omega: Array, centre: Array, width: Array) -> Array:
        squared = (omega / centre) ** 2
        return (squared * np.exp(1 - squared)) ** (self._order(centre, width) / 2)

    def support(self, centre: Array, width: Array, epsilon: float) -> tuple[Array, Array]:
        from scipy.special import lambertw

        level = -(epsilon ** (2 / self._order(centre, width))) / math.e
        level = np.maximum(level, np.nextafter(-1 / math.e, 0))  # where W's two branches meet
        low, high = (centre * np.sqrt(-lambertw(level, branch).real) for branch in (0, -1))
        return low, high


def as_wavelet(wavelet: Any) -> Wavelet:
    if isinstance(wavelet, Wavelet):
        return wavelet
    check_choice("wavelet", wavelet, WAVELETS)
    return Morlet() if wavelet == "morlet" else DerivativeOfGaussian()


_LANES = 16
_RESTART = 64 * _LANES
_NEGLIGIBLE_EXPONENT = 37  # exp(-37) is below the rounding of float64


@compiled(inner=True)
def _gaussian(first: float, width: float, out: Array, value: Array, ratio: Array) -> None:
    """Write exp(-((first + i) / width)**2 / 2) with two products per point in place of an exp.

    The ratio between points `_LANES` apart is itself geometric. Restarts bound the rounding.
    """
    rate = -0.5 / width**2
    if len(out) < 4 * _LANES or width < _LANES:
        for i in range(len(out)):
            out[i] = math.exp(rate * (first + i) ** 2)
        return
    decay = math.exp(2 * rate * _LANES**2)
    for start in range(0, len(out), _RESTART):
        for lane in range(_LANES):
            x = first + start + lane
            value[lane] = math.exp(rate * x * x)
            ratio[lane] = math.exp(rate * _LANES * (2 * x + _LANES))
        stop = min(start + _RESTART, len(out))
        for row in range(start, stop, _LANES):
            for lane in range(min(_LANES, stop - row)):
                out[np.uint64(row + lane)] = value[lane]
                value[lane] *= ratio[lane]
                ratio[lane] *= decay


@compiled(allocates=False)
def _sample_morlet(
    centres: Array,
    widths: Array,
    starts: Array,
    counts: Array,
    out: Array,
    value: Array,
    ratio: Array,
) -> None:
    end = 0
    for i in range(len(counts)):
        gains = out[end : end + counts[i]]
        end += counts[i]
        _gaussian(starts[i] - centres[i], widths[i], gains, value, ratio)
        slope = centres[i] / widths[i] ** 2
        n_corrected = min(counts[i], int(_NEGLIGIBLE_EXPONENT / slope) + 1 - starts[i])
        for j in range(n_corrected):
            gains[j] *= -math.expm1(-(starts[i] + j) * slope)
