"""What a coarse grid could cost, judged from where a band's energy lies."""

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at

#: Of V: what a coarse grid may cost if all its aliases were to add up. Pips cost up to 8× that.
ALIAS_SHARE = 0.002
_SLICES = 24  # of a grid's bins, in which a band's energy is looked at
ALIAS_WORK_LENGTH = 5 * _SLICES + 2


# Lags between two slices. A grid of 12 widths holds those under half of it, and the fastest
# children of a path listen at about 2.5 to 3.5 widths.
_HEARD_LAGS = (5, 8)
# What may be lost, of what they hear. Two pips at a band's edges beat harder than their energy
# says, and weigh in V the more, the longer the signal. Fitted on such pips in noise.
_LOST_SHARE = 1e-4
_LOST_SHARE_OF_ONE_BIN = 4.0


@compiled(inner=True)
def alias_on(n: int, band: Array, count: int, energy: float, is_first: bool, work: Array) -> float:
    """Return what `n` points could add to a band's V at unit size, or 1 if they will not do."""
    if count > n:
        return 1.0
    _weigh_slices(band, count, n, energy, work)
    if is_first and not _children_lose_little(work, count):
        return 1.0
    return _worst_alias(work)


@compiled(reorder=True, inner=True)
def _weigh_slices(band: Array, count: int, n: int, energy: float, work: Array) -> None:
    """Write each slice's amplitude, for a band of unit energy. `work` starts as zeros."""
    size = n / _SLICES
    amplitudes = pointer_at(address(work, _SLICES), work)  # with zeros on both sides
    for i in range(_SLICES):
        begin = min(int(i * size), count)
        end = min(int((i + 1) * size), count)
        total = band.dtype.type(0)
        for k in range(2 * begin, 2 * end):
            total += band[index(k)] * band[index(k)]
        amplitudes[i] = total
    to_unit = band.dtype.type(1 / energy)
    for i in range(_SLICES):
        amplitudes[i] = np.sqrt(amplitudes[i] * to_unit)


@compiled(reorder=True, inner=True)
def _worst_alias(work: Array) -> float:
    """Estimate what the grid could add to a squared envelope's mean, if that were 1.

    Four bins alias when k1 + k2 - k3 - k4 = n. Each slice of the band is taken as one tone, and
    all their phases as agreeing.
    """
    zero = work.dtype.type(0)
    amplitudes = pointer_at(address(work, _SLICES), work)
    pairs = pointer_at(address(work, 3 * _SLICES + 1), work)
    for k in range(2 * _SLICES + 1):
        total = zero
        for i in range(_SLICES):
            total += amplitudes[i] * amplitudes[k - i]
        pairs[k] = total
    alias = zero
    for i in range(_SLICES):  # bins lie anywhere in their slices, so neighbours count too
        high = i + _SLICES
        alias += pairs[i] * max(pairs[high - 1], pairs[high], pairs[high + 1])
    return 2 * alias


@compiled(reorder=True, inner=True)
def _children_lose_little(work: Array, count: int) -> bool:
    """Whether beats that are too fast for the grid are faint beside those that children hear."""
    amplitudes = pointer_at(address(work, _SLICES), work)
    heard = lost = 0.0
    for lag in range(_HEARD_LAGS[0], _SLICES):
        power = work.dtype.type(0)
        for i in range(_SLICES):
            power += (amplitudes[i] * amplitudes[i + lag]) ** 2
        if lag < _HEARD_LAGS[1]:
            heard += power
        elif 2 * lag >= _SLICES:
            lost += power
    return lost <= min(_LOST_SHARE, _LOST_SHARE_OF_ONE_BIN / count**1.5) * heard
