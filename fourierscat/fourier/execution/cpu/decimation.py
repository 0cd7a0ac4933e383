"""The low bins of a long signal's FFT, from a shorter FFT of the signal smoothed and thinned out.

The smoothing is a B-spline, which has a zero of high order at every frequency that thinning folds
onto the low bins. Its droop and its delay are then divided out.
"""

from functools import lru_cache

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array

FACTOR = 8
N_TAPS = FACTOR**2
#: In radians per sample. Below it, what folds in is weakened by over 120 dB.
HIGHEST = 0.3 * np.pi / FACTOR

_SPLINE = (np.polynomial.Polynomial(np.full(FACTOR, 1 / FACTOR)) ** FACTOR).coef
_TAPS = np.pad(_SPLINE, (0, N_TAPS - len(_SPLINE))).astype(np.float32)


@lru_cache(maxsize=32)
def corrections(length: int) -> Array:
    """Return what turns the thinned signal's bins into those of all `length` samples."""
    cycles = np.arange(int(HIGHEST * length / (2 * np.pi)) + 2) / length
    gain = (np.sinc(FACTOR * cycles) / np.sinc(cycles)) ** FACTOR
    delay = np.exp(-1j * np.pi * cycles * (len(_SPLINE) - 1))
    return (FACTOR * delay / gain).astype(np.complex64)


@compiled(reorder=True, inner=True)
def decimate(buffer: Array, length: int) -> None:
    """Replace the start of a periodic signal by its thinned self. `N_TAPS` more values must fit."""
    for i in range(N_TAPS):
        buffer[length + i] = buffer[i]
    for point in range(length // FACTOR):
        total = np.float32(0)
        for tap in range(N_TAPS):
            total += _TAPS[tap] * buffer[index(FACTOR * point + tap)]
        buffer[index(point)] = total
