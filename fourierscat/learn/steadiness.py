"""Whether short stretches of a recording sound like the whole of it, as a machine's do."""

from collections.abc import Sequence

import numpy as np

from fourierscat.signals import Array

WINDOWS = (0.5, 1.0, 2.0)  # seconds, each a whole number of the first
#: How far a window's level, that of its treble and its peak may stray from their medians, in dB.
_TOLERANCES = np.array([1.5, 1.5, 4.0])
_FEWEST_CYCLES = 25  # of the lowest frequency, in a window
_NEARLY_ALL = 0.9


class Steadiness:
    """Three measures of each half second of a recording, gathered as its chunks go by."""

    def __init__(self, rate: float) -> None:
        self._length = max(round(WINDOWS[0] * rate), 2)
        self._rest = np.zeros(0, np.float32)
        self._cells = [np.zeros((3, 0))]

    def add(self, samples: Array) -> None:
        samples = np.concatenate([self._rest, samples])
        n_whole = len(samples) // self._length * self._length
        self._rest = samples[n_whole:]
        if n_whole:
            cells = samples[:n_whole].reshape(-1, self._length)
            measures = cells.var(axis=1), np.diff(cells).var(axis=1), np.ptp(cells, axis=1) ** 2
            self._cells.append(np.array(measures, float))

    def is_steady(self, window: float) -> bool | None:
        """Return None if the recording does not hold two such windows."""
        cells = np.concatenate(self._cells, axis=1)
        per_window = round(window / WINDOWS[0])
        n_windows = cells.shape[1] // per_window
        if n_windows < 2:
            return None
        grouped = cells[:, : n_windows * per_window].reshape(3, n_windows, per_window)
        powers = np.concatenate([grouped[:2].mean(axis=2), grouped[2:].max(axis=2)])
        decibels = 10 * np.log10(powers + np.finfo(float).tiny)
        strays = np.abs(decibels - np.median(decibels, axis=1, keepdims=True)).max(axis=1)
        return bool((strays <= _TOLERANCES).all())

    @property
    def may_be_steady(self) -> bool:
        return self.is_steady(WINDOWS[-1]) is not False


def steady_window(recordings: Sequence[Steadiness], lowest_hertz: float) -> float | None:
    """Return the shortest window in which nearly all of these recordings are steady, if any."""
    for window in WINDOWS:
        verdicts = [v for each in recordings if (v := each.is_steady(window)) is not None]
        is_known = 2 * len(verdicts) >= len(recordings)
        if (
            is_known
            and window * lowest_hertz >= _FEWEST_CYCLES
            and np.mean(verdicts) >= _NEARLY_ALL
        ):
            return window
    return None
