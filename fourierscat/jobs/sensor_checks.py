"""Whether series are like those that a model learned from: their rate, units and values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, channel_rows
from fourierscat.core.signals import Signals, equal_shapes, take
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.clocks import is_near, uneven_steps
from fourierscat.io.series.units import check_units
from fourierscat.jobs.log_cases import times_of
from fourierscat.learn.model import SignalModel

NO_ANSWER = "No answer is given where"
_MOST_CASES_TIMED = 200
_MOSTLY = 0.9  # the share of cases that have the usual rate, if there is one
_VALUES_PER_BLOCK = 2**20
_STEPS_SAMPLED = 5000  # of each channel, to find its usual range
_WILD_RANGES = 100  # times the range of all but 2 % of a channel's values


@dataclass(frozen=True)
class Logging:
    """How some series were logged, as far as their files say."""

    units: dict[str, str] = field(default_factory=dict)
    step: float | None = None
    is_in_seconds: bool = False

    @classmethod
    def of(cls, series: Series) -> "Logging":
        timed = [case for case, times in enumerate(series.times or ()) if times is not None]
        sampled = timed[:: len(timed) // _MOST_CASES_TIMED + 1]
        paces = list(filter(None, (_step_of(series, case) for case in sampled)))
        if not paces:
            return cls(series.units)
        steps, are_seconds = zip(*paces)
        usual = float(np.median(steps))
        is_even = is_near(np.array(steps), usual).mean() >= _MOSTLY
        return cls(series.units, usual if is_even else None, all(are_seconds))


def _step_of(series: Series, case: int) -> tuple[float, bool] | None:
    """Return the time between a case's rows, and whether that is known to be in seconds."""
    times, clock, pace = times_of(series, case)
    if times is None:
        return None
    return pace.step * (clock.seconds or 1), not clock.may_count_rows(pace.step)


def check_logging(logging: Logging, model: SignalModel, where: Any, notes: Notes) -> None:
    """Features are in steps and in the sensors' own units, so other ones would mislead them."""
    sensors = model.predictor_.sensors
    if sensors is None:
        return
    check_units(logging.units, where, sensors.units, "the model's training")
    if not (logging.step and sensors.step) or is_near(np.array(logging.step), sensors.step):
        return
    if logging.is_in_seconds != sensors.is_in_seconds:
        remark = (
            "Only one clock is known to be in seconds, so the rate is taken to be training's in"
        )
        notes.add(remark, where)
        return
    unit = " s" if sensors.is_in_seconds else " of its count"
    raise InputError(
        f"{where} has a row every {logging.step:.4g}{unit}, and those that the model learned from "
        f"every {sensors.step:.4g}; bring them to one rate, or check for repeated rows"
    )


def faults_of(cases: Signals, model: SignalModel) -> Array:
    """Return why each case can have no answer, or "". Cases have all channels, or those needed."""
    sensors = model.predictor_.sensors
    faults = np.full(len(cases), "", object)
    if sensors is not None:
        for group in equal_shapes(cases, _VALUES_PER_BLOCK):
            block = np.asarray(take(cases, group))
            rows = channel_rows(block.shape[1], model.n_channels_, model.channels_, "a case")
            faults[group] = sensors.faults(block[:, rows], model.channels_, model.channel_names_)
    return faults


def at_another_rate(series: Series, model: SignalModel) -> list[int]:
    """Return the cases whose own rows come at another rate than training's."""
    sensors = model.predictor_.sensors
    if sensors is None or sensors.step is None:
        return []
    found = []
    for case in uneven_steps(series.times or []):
        step, is_in_seconds = _step_of(series, case) or (0, None)
        if is_in_seconds == sensors.is_in_seconds and not is_near(np.array(step), sensors.step):
            found.append(case)
    return found


def without_faulty_answers(answers: dict[str, Array], faults: Array) -> dict[str, Array]:
    """Blank each column of answers where there is a fault, and add the faults as `warning`."""
    is_faulty = faults != ""
    columns = dict(answers)
    for name, values in answers.items() if is_faulty.any() else ():
        is_label = name.startswith("label")
        columns[name] = values.astype(object if is_label else float)
        columns[name][is_faulty] = "" if is_label else np.nan
    return columns | {"warning": faults}


def note_wild_values(series: Series, notes: Notes) -> None:
    """Name each channel's farthest value, if it lies far beyond all the usual ones."""
    step = sum(case.shape[1] for case in series.cases) // _STEPS_SAMPLED + 1
    sample = np.hstack([case[:, at % step :: step] for at, case in enumerate(series.cases)])
    if not (sample.size and np.isfinite(sample).any(axis=1).all()):
        return
    with np.errstate(invalid="ignore", over="ignore"):
        low, high = np.nanquantile(sample, [0.01, 0.99], axis=1)
        reach = np.where(high > low, _WILD_RANGES * (high - low), np.inf)
        highs = np.array([np.fmax.reduce(case, axis=1) for case in series.cases]) - high
        lows = low - np.array([np.fmin.reduce(case, axis=1) for case in series.cases])
    excess = np.nan_to_num(np.fmax(highs, lows), posinf=0)
    for channel in np.flatnonzero(excess.max(axis=0) > reach):
        case = excess[:, channel].argmax()
        values = series.cases[case][channel]
        at = np.nanargmax(np.abs(values - low[channel]))
        name = series.channel_names[channel] if series.channel_names else f"c{channel}"
        notes.add(
            'Used as they are, though they may be codes for "no reading", which should be blank',
            f"{name} ({values[at]:.6g} at step {at:,} of {series.names[case]})",
        )
