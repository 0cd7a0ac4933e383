"""A log's own time: its unit, and how it is written."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.io.notes import Notes
from fourierscat.io.series.headings import is_clock, is_in_seconds, is_t
from fourierscat.io.series.times import read_times
from fourierscat.io.table import Table
from fourierscat.io.text import as_key, is_number

NUMBER = "number"
DATE = "date"
TIME_OF_DAY = "time of day"
#: What a heading may end with, and the seconds in it.
_UNITS = {
    "ms|msec|millis|milliseconds?": 1e-3,
    "us|μs|usec|micros|microseconds?": 1e-6,
    "ns|nanos|nanoseconds?": 1e-9,
    "min|mins|minutes?": 60.0,
    "h|hours?": 3600.0,
}
#: With no unit named, a count since 1970 shows its own: from this size, these seconds.
_EPOCH_UNITS = {1e17: 1e-9, 1e14: 1e-6, 1e11: 1e-3}
_SHUFFLED = 0.1  # the share of steps that go back, past which rows are in no order at all


@dataclass(frozen=True)
class Clock:
    """Times are numbers as they were written, or else seconds since 1970 or since midnight."""

    kind: str = NUMBER
    seconds: float | None = None  # in one unit of time, or None if it only counts steps
    zone: tzinfo | None = None

    @classmethod
    def of(cls, table: Table, at: int) -> "Clock":
        first = table.cells(at)[0].as_py()
        if is_number(first):
            return cls(NUMBER, _unit_of(table.header[at], abs(table.numbers(at)[0])))
        if re.match(r"\d+:|\d+ day", first) and table.find(["date"]) in (None, at):
            return cls(TIME_OF_DAY, 1.0)
        with suppress(ValueError):
            return cls(DATE, 1.0, datetime.fromisoformat(first).tzinfo)
        return cls(DATE, 1.0)

    def written(self, times: Array) -> Array:
        if self.kind == NUMBER:
            return times.round(9) if np.abs(times).max(initial=0) < 1e6 else times.round(6)
        return np.array([self._text(round(each, 6)) for each in times.tolist()], object)

    def _text(self, seconds: float) -> str:
        moment = datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)
        if self.kind == TIME_OF_DAY:  # hours run on past midnight, so that times still ascend
            return f"{int(seconds // 3600):02}{moment.time().isoformat()[2:]}"
        if self.zone is None:
            return moment.replace(tzinfo=None).isoformat()
        return moment.astimezone(self.zone).isoformat()


def _unit_of(heading: str, first: float) -> float | None:
    is_time = is_clock(heading) or is_t(heading) or is_in_seconds(heading)
    key = as_key(heading)
    if not (is_time or key in ("ts", "tms")) or "step" in key:
        return None
    for ending, seconds in _UNITS.items():
        if re.fullmatch(f".*({ending})", key) and not key.endswith("epoch"):
            return seconds
    return next((seconds for size, seconds in _EPOCH_UNITS.items() if first >= size), 1.0)


def order_of_logs(table: Table, at: int, case_of: Array, notes: Notes) -> tuple[Array, Array]:
    """Return the rows by log, and their times. Where a clock goes back now and then, they stay."""
    times = read_times(table, at, case_of, from_first=False)
    order = np.argsort(case_of, kind="stable")
    steps = np.diff(times[order])[np.diff(case_of[order]) == 0]
    if np.count_nonzero(steps < 0) > max(_SHUFFLED * np.count_nonzero(steps), 1):
        notes.add("Rows were put in order of time", table.path)
        rows = np.arange(len(times))
        order = np.lexsort([-rows if (steps <= 0).all() else rows, times, case_of])
    return order, times[order]
