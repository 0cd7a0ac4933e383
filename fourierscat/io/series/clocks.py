"""A column of times, as numbers, dates or times of day, and whether its steps are even."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.io.numbers import BadNumber

#: The start of a date or a time of day.
DATED = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}\b|\d+:\d\d|\d\d?-[A-Za-z]{3}-\d{4}|\d+ days? \d"
_DATE = re.compile(r"(\d{1,4})[-/.](\d{1,2})[-/.](\d{1,4})(?:[ T]+|$)")
_TIME = re.compile(r"(\d+):(\d\d)(?::(\d\d))?([.,]\d+)?\s*([ap]m)?", re.IGNORECASE)
_DAYS_AND_HOURS = re.compile(r"(\d+) days?,? (\d+)")  # as pandas writes a time since the start
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_HOUR = 3600
_DAY = 24 * _HOUR
_STEP_TOLERANCE = 0.25  # rounding makes 7, 8, 8 ms of 128 Hz, and months differ by a tenth


def to_seconds(cells: Sequence[str]) -> tuple[Array, float | None]:
    """Return dates or times in seconds, and the period after which they start again, if any."""
    is_elapsed = _DAYS_AND_HOURS.match(cells[0]) is not None
    if is_elapsed:
        cells = [_DAYS_AND_HOURS.sub(_in_hours, cell) for cell in cells]
    if all(map(_TIME.fullmatch, cells)):
        seconds = np.array(list(map(_time_of_day, cells)))
        period = _HOUR if seconds.max() < _HOUR else _DAY
        return seconds, None if is_elapsed or seconds.max() > _DAY else period
    readings = []
    failures = []
    for day_first in True, False:
        try:
            readings.append(_moments(cells, day_first))
        except BadNumber as bad:
            failures.append(bad)
    if not readings:
        raise max(failures, key=lambda bad: bad.index)
    if len(readings) == 2 and (differs := readings[0] != readings[1]).any():
        orders = [np.argsort(seconds, kind="stable") for seconds in readings]
        if ":" not in cells[0] or (orders[0] != orders[1]).any():
            index = int(differs.argmax())
            raise BadNumber(
                index,
                f"the time {cells[index]!r} may have its day or its month first; "
                "write it like 2026-01-31 23:59:59",
            )
    return min(readings, key=np.ptp), None


def _in_hours(days_and_hours: re.Match) -> str:
    return str(24 * int(days_and_hours[1]) + int(days_and_hours[2]))


def _moments(cells: Sequence[str], day_first: bool) -> Array:
    seconds = np.empty(len(cells))
    for index, cell in enumerate(cells):
        try:
            seconds[index] = _moment(cell, day_first)
        except (ValueError, OverflowError):
            cause = f"the time {cell!r} is neither a number nor like 2026-01-31 23:59:59"
            raise BadNumber(index, cause if cell else "the time is missing") from None
    return seconds


def _moment(cell: str, day_first: bool) -> float:
    if named := re.match(r"(\d\d?)[- ]([A-Za-z]{3})[- ](\d{4})", cell):  # as MATLAB writes it
        month = _MONTHS.index(named[2].lower()) + 1
        cell = f"{named[3]}/{month}/{named[1]}{cell[named.end() :]}"
    date = _DATE.match(cell)
    if date is None or re.match(r"\d{4}-\d\d-\d\d($|[ T]\d\d:(?!.*[apAP]))", cell):
        moment = datetime.fromisoformat(cell)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    numbers = list(map(int, date.groups()))
    if len(date[1]) == 4:
        year, month, day = numbers
    elif day_first or "." in date[0]:  # no country writes the month first with points
        day, month, year = numbers
    else:
        month, day, year = numbers
    if year < 100:
        year += 2000
    midnight = datetime(year, month, day, tzinfo=UTC).timestamp()
    return midnight + _time_of_day(cell[date.end() :] or "0:00")


def _time_of_day(cell: str) -> float:
    found = _TIME.fullmatch(cell)
    if found is None:
        raise ValueError(cell)
    first, second, third, fraction, am_or_pm = found.groups()
    rest = float(fraction.replace(",", ".")) if fraction else 0
    if fraction and third is None:  # Excel shows a time with tenths as minutes and seconds
        return 60 * int(first) + int(second) + rest
    hours = int(first)
    if am_or_pm:
        hours %= 12
        if am_or_pm.lower() == "pm":
            hours += 12
    return _HOUR * hours + 60 * int(second) + int(third or 0) + rest


def is_near(steps: Array, usual: float) -> Array:
    return np.abs(steps - usual) <= _STEP_TOLERANCE * abs(usual)


def uneven_steps(times: Sequence[Array | None]) -> dict[int, str]:
    """Describe, for each case that has one, its first step that is unlike most of all cases'."""
    steps = {case: each[1:] - each[:-1] for case, each in enumerate(times) if each is not None}
    every_step = np.concatenate([np.zeros(0), *steps.values()])
    if not every_step.any():
        return {}
    usual = np.quantile(every_step, 0.5, method="lower")
    if is_near(every_step, usual).all():
        return {}
    found = {}
    for case, own in steps.items():
        is_usual = is_near(own, usual)
        if not is_usual.all():
            step = is_usual.argmin()
            found[case] = f"{own[step]:.6g} after step {step}, where most are {usual:.6g}"
    return found
