"""Local averaging: envelopes smoothed by a Gaussian phi, and what the smoothing leaves out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.errors import InputError, check_positive
from fourierscat.fourier import lengths
from fourierscat.fourier.arrays import Values, like, namespace, zeros
from fourierscat.fourier.engine import Measures, durations
from fourierscat.fourier.network import Network
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.plan import SPECTRUM
from fourierscat.signals import Array

_LARGEST_MATRIX = 2**16


@dataclass(frozen=True, eq=False)
class Averaging:
    """`deviations[order]` is phi's standard deviation, in samples at the network's rate."""

    network: Network
    deviations: Array

    @classmethod
    def build(cls, averaging: Any, network: Network) -> "Averaging":
        widths = [check_positive("averaging", width) for width in as_tuple(averaging)]
        n_orders = len(network.layers) + 1
        if len(widths) not in (1, n_orders):
            raise InputError(
                f"averaging needs one width, or one for each of orders 0 to {n_orders - 1}; "
                f"got {averaging!r}"
            )
        return cls(network, np.broadcast_to(widths, n_orders) / 2)

    @property
    def reach(self) -> float:
        """The highest frequency at which any phi exceeds epsilon."""
        return min(math.sqrt(-2 * math.log(self.network.epsilon)) / self.deviations.min(), math.pi)

    @property
    def hop(self) -> int:
        """The widest spacing of frames that does not alias."""
        return int(math.pi / self.reach)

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
            turn = self.hop * stretch / length
            smoothed = piece.plan.steps["wanted"] & SPECTRUM != 0
            paths = piece.tier.request.paths[smoothed]
            if len(paths):
                bins = piece.outputs.spectra.reshape(len(gain), len(paths), -1)
                kept, lost = self._split(bins, network.order[paths], length, stretch)
                lost = lost + piece.outputs.beyond[:, like(gain, smoothed)]
                share = (
                    length / durations(piece.tier, measures.n_samples, stretch, length)[smoothed]
                )
                scale, where = gain ** like(gain, network.degree[paths]), like(gain, paths)
                smooth[:, where] = _evaluate(kept, turn, n_frames) * scale[:, :, None]
                residual[:, where] = lost * scale**2 * like(gain, share)
            if piece is measures.pieces[0]:
                kept, lost = self._split(piece.root[:, None], network.order[:1], length, stretch)
                kept = kept[:, :, : int(self.reach * length / (2 * math.pi * stretch)) + 1]
                smooth[:, :1] = _evaluate(kept, turn, n_frames) * gain[:, :, None]
                residual[:, :1] = lost * gain**2 * (length / measures.n_samples)
        return smooth, residual

    def _split(
        self, bins: Values, orders: Array, length: int, stretch: float
    ) -> tuple[Values, Values]:
        """Return one-sided `bins` times phi, with twins counted, and the energy of the rest."""
        k = np.arange(bins.shape[2])
        phi = np.exp(-0.5 * (self.deviations[:, None] * 2 * math.pi * stretch / length * k) ** 2)
        phi[phi <= self.network.epsilon] = 0
        twins = np.where((k == 0) | (2 * k == length), 1.0, 2.0)
        lost = (bins.real**2 + bins.imag**2) * like(bins, (twins * (1 - phi) ** 2)[orders])
        return bins * like(bins, (twins * phi)[orders]), lost.sum(axis=2)


def _evaluate(bins: Values, turn: float, n_frames: int) -> Values:
    """Return the real part of the sum over k of `bins[k] * exp(2j * pi * turn * k * frame)`."""
    n_bins = bins.shape[2]
    if n_bins * n_frames <= _LARGEST_MATRIX:
        angles = 2 * math.pi * (turn * np.outer(np.arange(n_bins), np.arange(n_frames)) % 1)
        basis = like(bins, np.concatenate([np.cos(angles), -np.sin(angles)]))
        return namespace(bins).concat([bins.real, bins.imag], axis=2) @ basis
    # Frames need not divide the buffer, so this is a chirp transform: k·f = (k² + f² − (f − k)²)/2.
    fft, n = namespace(bins).fft, lengths.signal_length(n_bins + n_frames)
    lags = np.arange(1 - n_bins, max(n_bins, n_frames))
    chirp = np.exp(1j * math.pi * (turn * lags**2 % 2))
    ahead = like(bins, chirp[n_bins - 1 :])
    response = like(bins, np.fft.fft(chirp[: n_bins + n_frames - 1].conj(), n))
    swept = fft.ifft(fft.fft(bins * ahead[:n_bins], n) * response)
    return (swept[:, :, n_bins - 1 : n_bins - 1 + n_frames] * ahead[:n_frames]).real
