"""Which columns of series are channels: those asked for, or else those that could be sensors."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from fourierscat.errors import InputError
from fourierscat.io.choices import Choices, ModelChannels
from fourierscat.io.notes import listed
from fourierscat.io.series.cases import Series
from fourierscat.io.series.clocks import is_near
from fourierscat.io.text import as_key
from fourierscat.signals import Array, channel_rows

NOT_CHOSEN = "as columns that are not among the channels asked for"
COUNTS = "as row numbers or clocks"
CONSTANT = (
    "as columns that never change within a case "
    "(--group-column, --label-column or --channels would use them)"
)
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
    return series.with_channels(rows, names)


def _without_bookkeeping(series: Series) -> Series:
    """Leave out the columns that count rows or describe a case: they give its label away."""
    if not series.has_columns or series.n_channels == 1:
        return series
    values = np.concatenate(list(series.cases), axis=1)
    is_within_case = np.ones(values.shape[1] - 1, bool)
    is_within_case[np.cumsum([case.shape[1] for case in series.cases])[:-1] - 1] = False
    if is_within_case.sum() < _FEWEST_STEPS:
        return series
    reasons = [_bookkeeping(column, is_within_case) for column in values]
    if all(reasons):
        return series
    for reason in COUNTS, CONSTANT:
        if reason in reasons:
            series = _keep(series, [r for r, each in enumerate(reasons) if each != reason], reason)
            reasons = [each for each in reasons if each != reason]
    return series


def _bookkeeping(column: Array, is_within_case: Array) -> str | None:
    """Return why one column of all cases, end to end, is no sensor, or None if it may be one."""
    with np.errstate(invalid="ignore"):
        every_step = np.diff(column)
    steps = every_step[is_within_case]
    if not steps.any():
        return CONSTANT if every_step.any() else None
    if (steps > 0).all() or (steps < 0).all():
        runs_through_cases = len(steps) < len(every_step) and (every_step > 0).all()
        is_regular = is_near(steps, np.median(steps)).mean() > 0.9
        return COUNTS if is_regular or runs_through_cases else None
    is_shuffled_index = np.ptp(column) == len(column) - 1 and (np.diff(np.sort(column)) == 1).all()
    return COUNTS if is_shuffled_index else None
