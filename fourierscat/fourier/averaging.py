"""Local averaging: envelopes smoothed by a Gaussian phi, and what the smoothing leaves out."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.limits import MAX_AVERAGING
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import (
    Values,
    fft_for,
    like_in_precision,
    namespace,
)
from fourierscat.fourier.execution.fft_lengths import signal_length
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.paths import Network


@dataclass(frozen=True, eq=False)
class Averaging:
    """`deviations[order]` is phi's standard deviation, in samples at the network's rate."""

    deviations: Array
    epsilon: float
    rounding: float  # the gain at which phi is cut. At `epsilon`, it would ring into quiet frames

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
        return cls(
            np.broadcast_to(widths, n_orders) / 2,
            network.epsilon,
            float(np.finfo(network.dtype).eps),
        )

    @cached_property
    def reach(self) -> float:
        """The highest frequency that any phi passes."""
        return self._frequency_at(self.rounding)

    def _frequency_at(self, gain: float) -> float:
        return min(math.sqrt(-2 * math.log(gain)) / self.deviations.min(), math.pi)

    @cached_property
    def hop(self) -> int:
        """The widest spacing of frames that suits an FFT and keeps aliases under epsilon (20)."""
        widest = int(math.pi / self._frequency_at(self.epsilon))
        return max(odd << (widest // odd).bit_length() - 1 for odd in (1, 3, 5) if odd <= widest)

    def count_frames(self, n_samples: float) -> int:
        return max(1, math.ceil(n_samples / self.hop - 1e-9))

    def high_pass(self, bin_width: float) -> Array:
        """Return 1 less each order's phi (equation 8), on the bins that any of them reaches."""
        omega = bin_width * np.arange(int(self.reach / bin_width) + 1)
        return -np.expm1(-0.5 * (self.deviations[:, None] * omega) ** 2)


def in_frames(bins: Values, period: float, first: float, n_frames: int) -> Values:
    """Return a real signal, given its one-sided series, at `n_frames` times from `first` on.

    The times are one apart, and a cycle lasts `period`. `bins` may be overwritten.
    """
    fft = fft_for(bins)
    n_bins = bins.shape[2]
    is_plain = period % 1 == 0 and n_bins <= period
    if first % 1 or (first and not is_plain):
        bins = bins * like_in_precision(
            bins, np.exp(2j * math.pi * first / period * np.arange(n_bins))
        )
        first = 0
    if is_plain:
        # Bins from half the rate of frames on are seen at their mirror images.
        half = math.ceil(period / 2)
        if n_bins > half:
            images = namespace(bins).flip(bins[:, :, half:], (2,)).conj()
            bins[:, :, int(period) - n_bins + 1 : int(period) - half + 1] += images
        return fft.irfft(bins, int(period), norm="forward")[:, :, int(first) :][:, :, :n_frames]
    # The frames do not divide the buffer. This is a chirp transform: 2kf = k² + f² − (f − k)².
    n_fft = signal_length(n_bins + n_frames)
    lags = np.arange(1 - n_bins, max(n_bins, n_frames))
    chirp = np.exp(1j * math.pi * (lags**2 / period % 2))
    ahead = like_in_precision(bins, chirp[n_bins - 1 :])
    response = like_in_precision(bins, np.fft.fft(chirp[: n_bins + n_frames - 1].conj(), n_fft))
    swept = fft.ifft(fft.fft(bins * ahead[:n_bins], n_fft) * response)
    one_sided = (swept[:, :, n_bins - 1 : n_bins - 1 + n_frames] * ahead[:n_frames]).real
    return 2 * one_sided - bins[:, :, :1].real
