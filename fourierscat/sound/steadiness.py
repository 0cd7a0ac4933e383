"""Whether half a second of a recording sounds like the whole of it, as a machine's does."""

from collections.abc import Sequence

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.sound.activity import band_peaks

WINDOW = 0.5  # seconds
# How far a window may stray from the median one, in dB.
_LEVEL_TOLERANCE = 0.6  # of its level, and of its treble's: a wobble of a tenth is not steady
_PEAK_TOLERANCE = 5  # of the peak in any band, which steady noise keeps within
_FEWEST_CYCLES = 25  # of the lowest frequency, in a window
_NEARLY_ALL = 0.9


class Steadiness:
    """The levels and peaks of each window of a recording, gathered as its chunks go by."""

    def __init__(self, rate: float) -> None:
        self._rate = rate
        self._length = max(round(WINDOW * rate), 2)
        self._rest = np.zeros(0, np.float32)
        self._powers: list[Array] = []

    def add(self, samples: Array) -> None:
        samples = np.concatenate([self._rest, samples])
        n_whole = len(samples) // self._length * self._length
        self._rest = samples[n_whole:]
        if n_whole:
            windows = samples[:n_whole].reshape(-1, self._length)
            levels = windows.var(axis=1), np.diff(windows).var(axis=1)
            self._powers.append(np.column_stack([*levels, band_peaks(windows, self._rate)]))

    def is_steady(self) -> bool | None:
        """Return None if the recording does not hold two windows."""
        if sum(map(len, self._powers)) < 2:
            return None
        decibels = 10 * np.log10(np.concatenate(self._powers, dtype=float) + np.finfo(float).tiny)
        strays = decibels - np.quantile(decibels, 0.5, axis=0, method="lower")
        levels, peaks = np.split(strays, [2], axis=1)
        return bool((np.abs(levels) <= _LEVEL_TOLERANCE).all() and (peaks <= _PEAK_TOLERANCE).all())


def steady_window(recordings: Sequence[Steadiness], lowest_hertz: float) -> float | None:
    """Return the window in which to learn from these recordings, if nearly all are steady."""
    verdicts = [verdict for each in recordings if (verdict := each.is_steady()) is not None]
    is_known = 2 * len(verdicts) >= len(recordings)
    is_long_enough = WINDOW * lowest_hertz >= _FEWEST_CYCLES
    return WINDOW if is_known and is_long_enough and np.mean(verdicts) >= _NEARLY_ALL else None
