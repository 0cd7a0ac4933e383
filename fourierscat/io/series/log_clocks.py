"""A log's own time: its unit, and how it is written."""

import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, tzinfo

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.io.notes import Notes
from fourierscat.io.series.clocks import is_near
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
    "s|secs?|seconds?": 1.0,
}
#: With no unit named, a count since 1970 shows its own: from this size, these seconds.
_EPOCH_UNITS = {1e17: 1e-9, 1e14: 1e-6, 1e11: 1e-3}
_NAME_OF_LOG = re.compile("machine|unit|device|sensor|engine|pump|motor|node|asset|name|tag|id$")
_FEWEST_TICKS = 0.3  # the share of rows at which a count moves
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
            return cls(NUMBER, _unit_of(table, at))
        if re.match(r"\d+:|\d+ day", first) and table.find(["date"]) in (None, at):
            return cls(TIME_OF_DAY, 1.0)
        return cls(DATE, 1.0, zone_of(first))

    @property
    def offset_seconds(self) -> float:
        offset = self.zone and self.zone.utcoffset(None)
        return offset.total_seconds() if offset else 0.0

    def may_count_rows(self, step: float) -> bool:
        """A `time` of 0, 1, 2 is as often a row's number as seconds."""
        return self.seconds is None or (self.kind == NUMBER and step == self.seconds == 1)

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


def zone_of(cell: str) -> tzinfo | None:
    with suppress(ValueError):
        return datetime.fromisoformat(cell).tzinfo
    return None


def unit_in(heading: str) -> float | None:
    """Return the seconds in the unit that a heading ends with, as `time_ms` or `Time (s)` do."""
    words = re.findall(r"[^\W\d_]+", re.sub("(?<=[a-z])(?=[A-Z][a-z])", " ", heading).casefold())
    last = re.sub("^(time(stamp)?|start|end|t(?=ms))", "", words[-1]) if words else ""
    return next((seconds for unit, seconds in _UNITS.items() if re.fullmatch(unit, last)), None)


def _unit_of(table: Table, at: int) -> float | None:
    heading = table.header[at]
    key = as_key(heading)
    is_time = is_clock(heading) or is_t(heading) or is_in_seconds(heading)
    if not (is_time or key in ("ts", "tms")) or "step" in key:
        return None
    (above,) = table.grid.texts(np.maximum(table.kept[:1] - 1, 0))  # perhaps a row of units
    if unit := unit_in(heading) or unit_in("".join(above[at : at + 1])):
        return unit
    first = abs(table.numbers(at)[0])
    return next((seconds for size, seconds in _EPOCH_UNITS.items() if first >= size), 1.0)


def restarting_count(table: Table, columns: list[int]) -> int | None:
    """Return a column that counts steps or cycles, and starts again with each machine."""
    for at in columns:
        if (
            table.header
            and re.fullmatch("(step|cycle)s?|t", table.keys[at])
            and table.header[at] != "T"
        ):
            with suppress(InputError):
                steps = np.diff(table.numbers(at))
                ticks = steps[steps != 0]  # rows may be repeated
                is_ticking = len(ticks) > _FEWEST_TICKS * len(steps)
                if is_ticking and is_near(ticks, np.median(ticks)).mean() > 1 - _SHUFFLED:
                    return at
    return None


def column_of_logs(table: Table, columns: list[int], clock_at: int) -> int | None:
    """Return a column that tells logs apart: where time starts again, or among rows of one time."""
    times = read_times(table, clock_at, np.zeros(len(table), int), from_first=False)
    restarts = np.diff(times) < 0
    distinct, moments = np.unique(times, return_inverse=True)
    for at in columns:
        may_name = bool(table.header and _NAME_OF_LOG.search(table.keys[at]))
        if at == clock_at or not (restarts.any() or (may_name and len(distinct) < len(times))):
            continue
        names, which = table.categories(at)
        if (
            restarts.any()
            and restarts.mean() < _SHUFFLED
            and np.array_equal(np.diff(which) != 0, restarts)
        ):
            return at
        is_one_each = len(np.unique(moments * len(names) + which)) == len(times) > len(distinct)
        if may_name and is_one_each and len(names) < _SHUFFLED * len(times):
            return at
    return None


def order_of_logs(table: Table, at: int, case_of: Array, notes: Notes) -> tuple[Array, Array]:
    """Return the rows by log, and their times. Where a clock goes back now and then, they stay."""
    times = read_times(table, at, case_of, from_first=False)
    first = table.cells(at)[0].as_py()
    if re.match(r"\d\d?[-/]\d\d?[-/]", first):  # the day or the month may come first
        notes.add("Dates are read like this", f"{first} as {Clock(DATE).written(times[:1])[0]}")
    order = np.argsort(case_of, kind="stable")
    steps = np.diff(times[order])[np.diff(case_of[order]) == 0]
    if np.count_nonzero(steps < 0) > max(_SHUFFLED * np.count_nonzero(steps), 1):
        notes.add("Rows were put in order of time", table.path)
        rows = np.arange(len(times))
        order = np.lexsort([-rows if (steps <= 0).all() else rows, times, case_of])
    return order, times[order]
