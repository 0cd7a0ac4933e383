"""Filter banks, stored on their supports alone."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.limits import MAX_FFT_LENGTH, MAX_FILTERS_PER_OCTAVE, MAX_OCTAVES
from fourierscat.core.samples import Array
from fourierscat.fourier.wavelets import Wavelet, as_wavelet

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def centres_and_widths(J: int, Q: int) -> tuple[Array, Array]:
    """Return those of `Q` filters in each of `J` octaves, highest first (equations 17 and 18)."""
    scales = 2.0 ** (-np.arange(J * Q) / Q)
    return math.pi / 2 * (2 ** (-1 / Q) + 1) * scales, math.sqrt(3) * (1 - 2 ** (-1 / Q)) * scales


@dataclass(frozen=True, eq=False)
class Filters:
    """One layer's filters, whatever the signal's length. Frequencies are in radians per sample."""

    wavelet: Wavelet
    Q: int
    centres: Array
    widths: Array
    lows: Array
    highs: Array

    @classmethod
    def geometric(cls, J: int, Q: int, epsilon: float, wavelet: Any) -> "Filters":
        J = check_integer("J", J, 1, MAX_OCTAVES)
        Q = check_integer("Q", Q, 1, MAX_FILTERS_PER_OCTAVE)
        wavelet = as_wavelet(wavelet)
        centres, widths = centres_and_widths(J, Q)
        if np.iscomplex(wavelet.response(centres + widths / 2, centres, widths)).any():
            raise InputError(
                f"{type(wavelet).__name__} has a complex response, and filters are real gains. "
                "Return its modulus, which keeps the band and drops the phase"
            )
        support = wavelet.support(centres, widths, check_positive("epsilon", epsilon, 1))
        return cls(wavelet, Q, centres, widths, *support)

    @property
    def n_octaves(self) -> int:
        return len(self.centres) // self.Q

    def supports(self, step: float, last_bin: int) -> tuple[Array, Array]:
        """Return each filter's first bin and bin count, for bins `step` radians apart."""
        starts = np.maximum(np.floor(self.lows / step) + 1, 1)
        stops = np.minimum(np.ceil(self.highs / step), last_bin + 1)
        return starts.astype(np.int64), np.maximum(stops - starts, 0).astype(np.int64)

    def weights(self, step: float, starts: Array, counts: Array, dtype: str) -> Array:
        """Return the gains on those bins, filter after filter."""
        weights = np.empty(counts.sum(), dtype)
        self.wavelet.sample(self.centres, self.widths, step, starts, counts, weights)
        return weights

    def gains(self, omega: Array) -> Array:
        """Return `(filters, len(omega))` gains at any positive frequencies."""
        gains = self.wavelet.response(omega, self.centres[:, None], self.widths[:, None])
        return np.where((self.lows[:, None] < omega) & (omega < self.highs[:, None]), gains, 0)

    def littlewood_paley(self, omega: Array) -> Array:
        """Return the sum of squared gains: the share of energy kept at each frequency."""
        return (self.gains(omega) ** 2).sum(axis=0)


def sparse_rows(values: Array, starts: Array, counts: Array, n_columns: int) -> "csr_array":
    """Return the matrix whose row i holds its `counts[i]` values from column `starts[i]` on."""
    from scipy.sparse import csr_array

    pointers = np.concatenate([[0], np.cumsum(counts)])
    columns = np.arange(pointers[-1]) + np.repeat(starts - pointers[:-1], counts)
    return csr_array((values, columns, pointers), shape=(len(counts), n_columns))


class FilterBank:
    """`J * Q` analytic filters on the DFT bins of a signal, stored without their zeros.

    Parameters
    ----------
    n_samples : int
        The signal's length.
    J, Q : int
        Octaves, and filters per octave.
    epsilon : float
        The gain below which a filter is cut.
    wavelet : "morlet", "dog" or a Wavelet
        The filters' shape.

    Attributes
    ----------
    starts : array
        `(J * Q,)`: each filter's first bin, the highest filter first.
    counts : array
        `(J * Q,)`: how many bins each passes, of those from 1 to `n_samples // 2`.
    weights : array
        `(counts.sum(),)`: the gains on those bins, filter after filter.

    Examples
    --------
    >>> bank = FilterBank(n_samples=2**12, J=4, Q=4, wavelet="dog")
    >>> bank.to_sparse().shape
    (16, 4096)
    """

    def __init__(
        self, n_samples: int, J: int, Q: int, epsilon: float = 1e-4, *, wavelet: Any
    ) -> None:
        self.n_samples = check_integer("n_samples", n_samples, 1, MAX_FFT_LENGTH)
        self.J = J
        self.Q = Q
        self.epsilon = epsilon
        self.filters = Filters.geometric(J, Q, epsilon, wavelet)
        step = 2 * math.pi / self.n_samples
        self.starts, self.counts = self.filters.supports(step, self.n_samples // 2)
        self.weights = self.filters.weights(step, self.starts, self.counts, "float64")

    @property
    def sparsity(self) -> float:
        """The fraction of zeros in the `(J * Q, n_samples)` matrix."""
        return 1 - len(self.weights) / (len(self.counts) * self.n_samples)

    def to_sparse(self) -> "csr_array":
        """Return the `(J * Q, n_samples)` matrix of gains."""
        return sparse_rows(self.weights.copy(), self.starts, self.counts, self.n_samples)


class MorletBank(FilterBank):
    """The paper's bank: a `FilterBank` of Morlet wavelets.

    Examples
    --------
    >>> round(100 * MorletBank(n_samples=2**19, J=9, Q=16, epsilon=1e-4).sparsity, 3)
    98.399
    """

    def __init__(self, n_samples: int, J: int, Q: int, epsilon: float = 1e-4) -> None:
        super().__init__(n_samples, J, Q, epsilon, wavelet="morlet")
