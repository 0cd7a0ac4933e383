"""How much a coarse grid could add to V, judged from where a band's energy lies."""

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at

_SLICES = 24  # of a grid's bins, in which a band's energy is looked at
ALIAS_WORK_LENGTH = 5 * _SLICES + 2


@compiled(reorder=True)
def worst_alias(band: Array, count: int, n: int, energy: float, work: Array) -> float:
    """Estimate what a grid of `n` points could add to a squared envelope's mean, if that were 1.

    Four bins alias when k1 + k2 - k3 - k4 = n. Each slice of the band is taken as one tone, and
    all their phases as agreeing. `work` starts as zeros.
    """
    zero = band.dtype.type(0)
    size = n / _SLICES
    amplitudes = pointer_at(address(work, _SLICES), work)  # with zeros on both sides
    for i in range(_SLICES):
        begin = min(int(i * size), count)
        end = min(int((i + 1) * size), count)
        total = zero
        for k in range(2 * begin, 2 * end):
            total += band[index(k)] * band[index(k)]
        amplitudes[i] = np.sqrt(total)
    pairs = pointer_at(address(work, 3 * _SLICES + 1), work)
    for k in range(2 * _SLICES + 1):
        total = zero
        for i in range(_SLICES):
            total += amplitudes[i] * amplitudes[k - i]
        pairs[k] = total / energy
    alias = zero
    for i in range(_SLICES):  # bins lie anywhere in their slices, so neighbours count too
        high = i + _SLICES
        alias += pairs[i] * max(pairs[high - 1], pairs[high], pairs[high + 1])
    return 2 * alias
