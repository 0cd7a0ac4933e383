"""Which columns of series are channels: those asked for, or else those that could be sensors."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, channel_rows
from fourierscat.core.wording import listed
from fourierscat.io.choices import Choices, ModelChannels
from fourierscat.io.series.cases import Series
from fourierscat.io.series.clocks import is_near
from fourierscat.io.text import as_key

NOT_CHOSEN = "as columns that are not among the channels asked for"
COUNTS = "as row numbers or clocks"
CONSTANT = (
    "as columns that never change within a case "
    "(--group-column, --label-column or --channels would use them)"
)
_MOSTLY = 0.9  # the share of a clock's steps that are regular: it may skip, or wrap around
_MOSTLY_CONSTANT = 0.8  # the share of cases in which a column that describes them never changes
_FEWEST_STEPS = 16  # in fewer, a sensor may look like a counter or a constant by chance


def distinct(names: Sequence[str]) -> list[str]:
    """Number the repeats of a name: x, x (2)."""
    seen: Counter[str] = Counter()
    numbered = []
    for name in names:
        seen[name] += 1
        numbered.append(name if seen[name] == 1 or not name else f"{name} ({seen[name]})")
    return numbered


def wanted_names(choices: Choices) -> list[str] | None:
    """Return the names of the only channels to read, if a user or a model gives them."""
    model = choices.model
    if model is None:
        return None if choices.channels is None else list(choices.channels)
    names = model.names and distinct(model.names)
    return names and [names[channel] for channel in model.needed]


def match_channels(wanted: Sequence[str], names: Sequence[str], where: Any) -> list[int]:
    """Return where each wanted channel is among `names`: as spelt, or else as `as_key` folds it."""
    exact = {name: at for at, name in enumerate(names)}
    folded: dict[str, list[int]] = {}
    for at, name in enumerate(names):
        if name not in wanted:
            folded.setdefault(as_key(name), []).append(at)
    rows = []
    for name in wanted:
        found = [exact[name]] if name in exact else folded.pop(as_key(name), [])
        if len(found) != 1:
            has = listed(filter(None, names), most=30)
            raise InputError(f"{where} has no channel {name!r}; it has {has}")
        rows.append(found[0])
    return rows


def _positions(names: Sequence[str]) -> list[int] | None:
    """Unnamed channels go by number, from 0, as `c0` or `0`."""
    found = [re.fullmatch(r"c?(\d{1,9})", name) for name in names]
    return [int(each[1]) for each in found if each] if all(found) else None


def _keep(series: Series, rows: Sequence[int], reason: str) -> Series:
    names = series.channel_names or [f"c{row}" for row in range(series.n_channels)]
    kept = set(rows)
    series.notes.leave_out(reason, *(name for row, name in enumerate(names) if row not in kept))
    return series.with_channels(list(rows), [names[row] for row in rows])


def choose_channels(series: Series, choices: Choices, where: Any) -> Series:
    """Keep the channels that were asked for. Readers of named columns have done so already."""
    wanted = wanted_names(choices)
    if wanted is not None and series.channel_names is not None:
        return series
    if choices.model is not None:
        return _by_position(series, choices.model, where)
    if wanted is None:
        return _without_bookkeeping(series)
    rows = _positions(wanted)
    if rows is None or max(rows) >= series.n_channels:
        raise InputError(
            f"{where} does not name its channels, so --channels takes their numbers, "
            f"from 0 to {series.n_channels - 1}; got {listed(wanted)}"
        )
    return _keep(series, rows, NOT_CHOSEN)


def _by_position(series: Series, model: ModelChannels, where: Any) -> Series:
    """Return just the channels that a model needs, where it or the file has no names for them."""
    columns = _positions(model.names) if model.names else None
    is_picked = columns is not None and model.names == [f"c{column}" for column in columns]
    if columns is not None and is_picked and max(columns) < series.n_channels:
        series = _keep(series, columns, NOT_CHOSEN)
    elif series.n_channels > model.count:
        series = _without_bookkeeping(series)
    rows = channel_rows(series.n_channels, model.count, model.needed, str(where))
    names = model.names and [model.names[channel] for channel in model.needed]
    if model.names and not is_picked and series.n_channels > 1:
        order = model.names if series.n_channels == model.count else names or []
        remark = f"With no names to go by, channels are taken to be {listed(order)} in"
        series.notes.add(remark, where)
    return series.with_channels(rows, names)


def _without_bookkeeping(series: Series) -> Series:
    """Leave out the columns that count rows or describe a case: they give its label away."""
    if not series.has_columns or series.n_channels == 1:
        return series
    values = np.concatenate(list(series.cases), axis=1)
    starts = np.cumsum([0, *(case.shape[1] for case in series.cases)])[:-1]
    if values.shape[1] - len(starts) < _FEWEST_STEPS:
        return series
    with np.errstate(invalid="ignore"):
        reasons = [_why_no_sensor(column, starts) for column in values]
    if all(reasons):
        return series
    for reason in COUNTS, CONSTANT:
        if reason in reasons:
            series = _keep(series, [r for r, each in enumerate(reasons) if each != reason], reason)
            reasons = [each for each in reasons if each != reason]
    return series


def _why_no_sensor(column: Array, starts: Array) -> str | None:
    if _describes_cases(column, starts):
        return CONSTANT
    return COUNTS if _is_counter(column, starts) else None


def _describes_cases(column: Array, starts: Array) -> bool:
    """Whether one column of all cases, end to end, has a value per case, but for a few slips."""
    lowest = np.fmin.reduceat(column, starts)
    is_constant = lowest == np.fmax.reduceat(column, starts)
    return is_constant.mean() >= _MOSTLY_CONSTANT and np.ptp(lowest[is_constant]) > 0


def _is_counter(column: Array, starts: Array) -> bool:
    """Whether one column of all cases, end to end, is a clock or a counter."""
    if np.ptp(column) == len(column) - 1 and (np.diff(np.sort(column)) == 1).all():
        return True  # an index, perhaps shuffled
    every_step = np.diff(column)
    n_rising = np.count_nonzero(every_step > 0)
    n_falling = np.count_nonzero(every_step < 0)
    if min(n_rising, n_falling) > len(starts) + (1 - _MOSTLY) * len(column):
        return False
    steps = np.delete(every_step, starts[1:] - 1)
    usual = np.median(steps)
    if usual and (steps == usual).mean() > _MOSTLY:  # even if it wraps around
        return True
    if not steps.any() or not ((steps >= 0).all() or (steps <= 0).all()):
        return False
    if len(starts) == 1:
        return bool(usual) and is_near(steps, usual).mean() > _MOSTLY
    # A clock may jitter, or tick more slowly than the rows come, but its pace is the same for all.
    ends = np.append(starts[1:], len(column)) - 1
    paces = (column[ends] - column[starts]) / np.maximum(ends - starts, 1)
    moves = np.count_nonzero(steps) >= 2 * len(starts)  # a switch that flips once is a sensor
    has_one_pace = moves and is_near(paces, np.median(paces)).mean() > _MOSTLY
    return bool(has_one_pace or (every_step > 0).all())
