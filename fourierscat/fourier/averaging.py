"""Local averaging: envelopes smoothed by a Gaussian phi, and what the smoothing leaves out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.limits import MAX_AVERAGING
from fourierscat.core.locks import cached_property
from fourierscat.core.signals import Array
from fourierscat.fourier.execution import fft_lengths as lengths
from fourierscat.fourier.execution.arrays import Values, like, namespace, zeros
from fourierscat.fourier.execution.plan import SPECTRUM
from fourierscat.fourier.execution.pooling import Measures, durations
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.paths import Network


@dataclass(frozen=True, eq=False)
class Averaging:
    """`deviations[order]` is phi's standard deviation, in samples at the network's rate."""

    network: Network
    deviations: Array

    @classmethod
    def build(cls, averaging: Any, network: Network) -> "Averaging":
        widths = [
            check_positive("averaging", width, MAX_AVERAGING) for width in as_tuple(averaging)
        ]
        n_orders = len(network.layers) + 1
        if len(widths) not in (1, n_orders):
            raise InputError(
                f"averaging needs one width, or one for each of orders 0 to {n_orders - 1}; "
                f"got {averaging!r}"
            )
        if min(widths) < 1:
            raise InputError(
                f"averaging is a width in samples, not seconds, and must be at least 1; "
                f"got {averaging!r}"
            )
        return cls(network, np.broadcast_to(widths, n_orders) / 2)

    @cached_property
    def reach(self) -> float:
        """The highest frequency at which any phi exceeds epsilon."""
        return min(math.sqrt(-2 * math.log(self.network.epsilon)) / self.deviations.min(), math.pi)

    @cached_property
    def hop(self) -> int:
        """The widest spacing of frames that does not alias, among those that suit an FFT."""
        widest = int(math.pi / self.reach)
        return max(odd << (widest // odd).bit_length() - 1 for odd in (1, 3, 5) if odd <= widest)

    def count_frames(self, n_samples: float) -> int:
        return math.ceil(n_samples / self.hop - 1e-9)

    def apply(self, measures: Measures) -> tuple[Values, Values]:
        """Return S, `(signals, paths, frames)`, and V by equation 26, at unit RMS.

        The signal's mean is not in order 0.
        """
        network, stretch = self.network, measures.stretch
        n_frames = self.count_frames(measures.n_samples / stretch)
        smooth, residual = zeros(measures.mean, len(network), n_frames), measures.mean * 0
        for piece in measures.pieces:
            length, gain = piece.plan.length, measures.gain(piece)[:, None]
            smoothed = piece.plan.steps["wanted"] & SPECTRUM != 0
            paths, spectra = piece.tier.request.paths[smoothed], piece.outputs.spectra
            lasts = durations(piece.tier, measures.n_samples, stretch, length)[smoothed]
            beyond = piece.outputs.beyond[:, like(gain, smoothed)]
            parts = (
                [(paths, spectra.reshape(len(gain), len(paths), -1), beyond, lasts)]
                if len(paths)
                else []
            )
            if piece.root is not None:
                low, rest = (values[:, None] for values in piece.root)
                parts.append((np.zeros(1, int), low, rest, np.array([measures.n_samples])))
            for paths, bins, beyond, lasts in parts:
                kept, lost = self._split(bins, network.order[paths], length, stretch)
                scale, where = gain ** like(gain, network.degree[paths]), like(gain, paths)
                frames = _evaluate(kept, length / (self.hop * stretch), n_frames)
                smooth[:, where] = frames * scale[:, :, None]
                residual[:, where] = (lost + beyond) * scale**2 * like(gain, length / lasts)
        return smooth, residual

    def _split(
        self, bins: Values, orders: Array, length: int, stretch: float
    ) -> tuple[Values, Values]:
        """Return one-sided `bins` times phi, and the energy of what phi leaves."""
        k, bin_width = np.arange(bins.shape[2]), 2 * math.pi * stretch / length
        phi = np.exp(-0.5 * (self.deviations[:, None] * bin_width * k) ** 2)
        phi[phi <= self.network.epsilon] = 0
        twins = np.where((k == 0) | (2 * k == length), 1.0, 2.0)
        masks = twins * (1 - phi) ** 2
        by_order = (bins.real**2 + bins.imag**2) @ like(bins, masks.T.copy())
        lost = by_order[:, like(bins, np.arange(len(orders))), like(bins, orders)]
        return bins * like(bins, phi[orders]), lost


def _evaluate(bins: Values, period: float, n_frames: int) -> Values:
    """Return a real signal, given its one-sided series, at `n_frames` of `period` to a cycle."""
    n_bins, fft = bins.shape[2], namespace(bins).fft
    if period % 1 == 0:
        return fft.irfft(bins, int(period), norm="forward")[:, :, :n_frames]
    # The frames do not divide the buffer. This is a chirp transform: 2kf = k² + f² − (f − k)².
    n, lags = lengths.signal_length(n_bins + n_frames), np.arange(1 - n_bins, max(n_bins, n_frames))
    chirp = np.exp(1j * math.pi * (lags**2 / period % 2))
    ahead = like(bins, chirp[n_bins - 1 :])
    response = like(bins, np.fft.fft(chirp[: n_bins + n_frames - 1].conj(), n))
    swept = fft.ifft(fft.fft(bins * ahead[:n_bins], n) * response)
    one_sided = (swept[:, :, n_bins - 1 : n_bins - 1 + n_frames] * ahead[:n_frames]).real
    return 2 * one_sided - bins[:, :, :1].real
