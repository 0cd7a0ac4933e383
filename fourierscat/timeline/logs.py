"""Cutting a log into windows that span no gap, as its rows arrive."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.windows import Window, Windower

_GAP_TICKS = 1.6  # so that one lost row is a gap, and a clock's rounding is not
_JITTERS = 3  # times as far past the usual tick as nine ticks in ten reach
_MOST_JITTER = 3  # ticks
_TICKS_PER_STRETCH = 50
_OFF_PACE = 0.1  # of a window's usual time


@dataclass(frozen=True)
class Pace:
    """The mean time from row to row, and the longest that is no gap."""

    step: float
    longest: float

    @classmethod
    def of(cls, times: Iterable[Array]) -> "Pace | None":
        """A clock may jitter, or tick more slowly than the rows come. None if it never ticks."""
        steps = np.concatenate([np.diff(each) for each in times])
        ticks = steps[steps > 0]
        if not len(ticks):
            return None
        usual, long = np.quantile(ticks, [0.5, 0.9], method="lower")
        jitter = min(_JITTERS * (long - usual), _MOST_JITTER * usual)
        longest = max(_GAP_TICKS * usual, usual + jitter)
        return cls(_usual_mean(steps[(steps >= 0) & (steps <= longest)]), float(longest))


def _usual_mean(steps: Array) -> float:
    """Return the mean step, without any stretches at another rate."""
    size = math.ceil(_TICKS_PER_STRETCH * len(steps) / np.count_nonzero(steps))
    starts = np.arange(0, max(len(steps) - size, 0) + 1, size)
    totals = np.add.reduceat(steps, starts)
    counts = np.diff(starts, append=len(steps))
    usual = np.quantile(totals / counts, 0.5, method="higher")
    is_usual = np.abs(totals / counts - usual) <= _OFF_PACE * usual
    return float(totals[is_usual].sum() / counts[is_usual].sum()) if usual else float(steps.mean())


@dataclass(frozen=True, eq=False)
class LogWindow:
    first_row: int
    times: Array
    values: Array  # (channels, steps)
    run: int  # how many gaps came before it


class LogCutter:
    """A gap is a jump in time, either way, or a row with a missing value."""

    def __init__(self, cutting: Cutting, pace: Pace, interpolate: bool = False) -> None:
        self._longest_fill = cutting.length // 2 if interpolate else 0
        self.n_filled = 0  # values
        self.n_off_pace = 0  # windows whose rows came at another rate
        self._cutting = cutting
        self.pace = pace
        self.n_rows = 0
        self.n_covered = 0  # rows in a run that was long enough for a window
        self.n_gaps = 0
        self.first_gap = np.nan  # the time before it
        self._last_time = np.nan
        self._run: Windower | None = None
        self._run_start = 0
        self._run_length = 0
        self._n_runs = 0

    def push(self, times: Array | None, values: Array) -> Iterator[LogWindow]:
        """Take the next rows. With no `times`, they are counted."""
        times = self.n_rows + np.arange(values.shape[1]) if times is None else times
        if self._longest_fill and np.isnan(values).any():
            values = np.array(list(map(self._filled, values)))
        is_present = np.asarray(np.isfinite(values).all(axis=0))
        steps = np.diff(times, prepend=self._last_time)
        follows = (steps >= 0) & (steps <= self.pace.longest)
        follows[1:] &= is_present[1:] == is_present[:-1]
        follows[0] &= is_present[0]
        edges = np.unique([0, *np.flatnonzero(~follows), len(times)])
        for begin, end in pairwise(edges.tolist()):
            if not follows[begin]:
                yield from self.finish()
            if is_present[begin]:
                yield from self._extend(self.n_rows + begin, times[begin:end], values[:, begin:end])
        self.n_rows += len(times)

    def _filled(self, channel: Array) -> Array:
        """A longer hole could hide a whole state, so it stays a gap."""
        known = np.flatnonzero(np.isfinite(channel))
        holes = np.flatnonzero(np.isnan(channel))
        sizes = np.diff(known, prepend=-1, append=len(channel)) - 1
        holes = holes[sizes[np.searchsorted(known, holes)] <= self._longest_fill]
        filled = channel.copy()
        if len(known):
            filled[holes] = np.interp(holes, known, channel[known])
            self.n_filled += len(holes)
        return filled

    def _extend(self, first_row: int, times: Array, values: Array) -> Iterator[LogWindow]:
        if self._run is None:
            if self._n_runs:
                self.first_gap = self.first_gap if self.n_gaps else self._last_time
                self.n_gaps += 1
            self._run = Windower(self._cutting.length, self._cutting.hop, rate=1, tail=0)
            self._run_start = first_row
            self._run_length = 0
            self._n_runs += 1
        self._last_time = times[-1]
        self._run_length += len(times)
        yield from self._whole(self._run.push(np.vstack([times, values], dtype=float)))

    def finish(self) -> Iterator[LogWindow]:
        """End the run, with a last window that reaches its last row."""
        if self._run is not None and self._run_length >= self._cutting.length:
            self.n_covered += self._run_length
            yield from self._whole(self._run.finish())
        self._run = None

    def _whole(self, windows: list[Window]) -> Iterator[LogWindow]:
        for window in windows:
            rows = window.clip.samples
            usual = (self._cutting.length - 1) * self.pace.step
            if abs(rows[0, -1] - rows[0, 0] - usual) > max(
                _OFF_PACE * usual, 2 * self.pace.longest
            ):
                self.n_off_pace += 1
                self._n_runs += 1
                continue
            yield LogWindow(self._run_start + round(window.start), rows[0], rows[1:], self._n_runs)
