"""Meeting a case at the length that a model was trained on.

Some features of a steady signal measure its two ends, and so its length: V and the second order
of a hum, or the longest run of a series. They mean the same only in cases of the same length.
"""

import math
from dataclasses import dataclass

import numpy as np

from fourierscat.core.errors import check_positive
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals

_USUAL = 0.9  # the share of the training cases that are no longer
_LEAST_MARGIN = 1.25
_MOST_MARGIN = 2
_WINDOW_MARGIN = 1.02  # a model of steady sound has seen no other length than its window's


@dataclass(frozen=True)
class Lengths:
    """How long the training cases were, and any windows that were cut from them.

    They are in seconds, or in steps if the features have no rate.
    """

    shortest: float
    usual: float
    longest: float
    window: float | None = None

    @classmethod
    def of(cls, lengths: Array, window: float | None = None) -> "Lengths":
        shortest, usual, longest = np.quantile(lengths, [0, _USUAL, 1], method="higher").tolist()
        return cls(shortest, usual, longest, window)

    def check(self) -> None:
        for length in self.shortest, self.usual, self.longest, self.window or 1:
            check_positive("a length", length)

    @property
    def _margin(self) -> float:
        """Where lengths vary, they are those of events, and a longer case may be a slower one."""
        return min(max(self.longest / self.shortest, _LEAST_MARGIN), _MOST_MARGIN)

    @property
    def bounds(self) -> tuple[float, float]:
        """The shortest and longest cases that are taken as they are."""
        return self.shortest / self._margin, self.longest * self._margin

    def is_too_long(self, length: float) -> bool:
        return length > self.bounds[1]

    def is_too_short(self, length: float) -> bool:
        if self.window is not None:
            return length * _WINDOW_MARGIN < self.window
        return length < self.bounds[0]

    def suit(self, signals: Signals) -> bool:
        """Whether all of these cases can be taken as they are."""
        if isinstance(signals, np.ndarray) and self.shortest <= signals.shape[2] <= self.longest:
            return True  # as usual, and one small case takes only microseconds to predict
        cases = signals[:1] if isinstance(signals, np.ndarray) else signals
        lengths = [case.shape[1] for case in cases if isinstance(case, np.ndarray)]
        is_mixed = len(lengths) < len(cases)  # with recordings, which the features will refuse
        return is_mixed or not (self.is_too_short(min(lengths)) or self.is_too_long(max(lengths)))

    def window_for(self, seconds: float) -> float | None:
        """Return the windows in which to score a recording, or None to take it whole."""
        return self.window or (self.usual if self.is_too_long(seconds) else None)

    def pieces(self, series: Array) -> list[Array]:
        """Return a series as it is, or cut to the usual length, or repeated to the shortest."""
        n_steps = series.shape[1]
        if self.is_too_short(n_steps):
            return [series[:, np.arange(round(self.shortest)) % n_steps]]
        if not self.is_too_long(n_steps):
            return [series]
        usual = round(self.usual)
        starts = np.linspace(0, n_steps - usual, math.ceil(n_steps / usual)).round().astype(int)
        return [series[:, start : start + usual] for start in starts]
