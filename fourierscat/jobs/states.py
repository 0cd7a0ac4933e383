"""The states that logs go through, or a regression's numbers along them."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any, Unpack

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.wording import counted
from fourierscat.io.choices import Choices
from fourierscat.io.feature_tables import Rows, check_table_path, write_table
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series
from fourierscat.io.series.formats import read_log_in_parts
from fourierscat.io.series.reading import finish
from fourierscat.jobs.log_cases import (
    MODELS_LOGS,
    check_pace,
    cutting_for,
    no_windows,
    note_gaps,
    seconds_per_step,
    times_of,
)
from fourierscat.jobs.models import channels_of
from fourierscat.jobs.runner.job import Inputs, Job, Running, Summary
from fourierscat.jobs.runner.series import for_each_series_file
from fourierscat.jobs.sensor_checks import (
    NO_ANSWER,
    Logging,
    check_logging,
    faults_of,
    without_faulty_answers,
)
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import NUMBER, Predictor
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.logs import LogCutter, LogWindow
from fourierscat.timeline.states import States

_VALUES_PER_BATCH = 2**20


@dataclass(frozen=True)
class _Asked:
    window: float | None
    hop: float | None
    merge: bool
    interpolate: bool


def find_states(
    model: SignalModel,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    window: float | None = None,
    hop: float | None = None,
    merge: bool = True,
    interpolate: bool = False,
    **running: Unpack[Running],
) -> Summary:
    """Write each log's states, with their start and end in the log's own time.

    `window` and `hop` are the model's own unless given: in seconds, or in steps for a log with no
    clock. Without `merge`, and for a regressor, there is a row for each window. `interpolate` fills
    gaps linearly. `inputs`, `running` and the result are as for `extract`.
    """
    check_table_path(output)
    job = Job("predict", inputs, output, **running)
    choices = Choices(
        model=channels_of(model),
        facts=["group"],
        as_logs=True,
    )
    scan = partial(_scan_file, model, choices, _Asked(window, hop, merge, interpolate))
    return for_each_series_file(job, scan, partial(_write, output))


def _scan_file(
    model: SignalModel, choices: Choices, asked: _Asked, file: str
) -> tuple[list[Rows], Notes]:
    notes = Notes()
    scans: dict[str, _LogScan] = {}
    for part in read_log_in_parts(file, choices):
        part = finish(part, choices, file)
        notes.extend(part.notes)
        for log, name in enumerate(part.names):
            if name not in scans:
                title = file if name == file else f"{file} (case {name})"
                scans[name] = _LogScan(model, asked, part, log, title, notes)
            scans[name].push(part, log)
    rows = []
    for name, scan in scans.items():
        facts = scan.finish()
        faults = facts.pop("warning")
        n_rows = len(facts["start"])
        case = np.full(n_rows, "" if name == file else name, object)
        rows.append(
            Rows(
                {"file": np.full(n_rows, file, object), **facts, "case": case, "warning": faults},
                np.empty((n_rows, 0)),
            )
        )
    if not any(len(each.features) for each in rows):
        raise no_windows(file, scan.cutting)
    return rows, notes


class _LogScan:
    """One log's windows, scored as its rows arrive. Its first rows show its pace."""

    def __init__(
        self, model: SignalModel, asked: _Asked, part: Series, log: int, name: str, notes: Notes
    ) -> None:
        predictor = model.predictor_
        times, self._clock, pace = times_of(part, log)
        step = seconds_per_step(self._clock, pace)
        self.cutting = _cutting(predictor, asked, step)
        if part.cases[log].shape[1] >= self.cutting.length:
            check_pace(name, step, self.cutting, MODELS_LOGS, notes)
            counted_step = None if step or times is None else pace.step
            check_logging(Logging(part.units, counted_step), model, name, notes)
        self._model = model
        self._faults: dict[str, int] = {}  # each with a number past the classes'
        self._has_times = times is not None
        self._predictor = predictor
        self._name = name
        self._notes = notes
        self._cutter = LogCutter(self.cutting, pace, asked.interpolate)
        self._n_flat = 0
        self._states = States(pace.step) if asked.merge and predictor.scale is None else None
        self._windows: list[Array] = [np.zeros((0, 4))]  # start, end, class and answer

    def push(self, part: Series, log: int) -> None:
        times = part.times[log] if part.times and self._has_times else None
        self._score(self._cutter.push(times, part.cases[log]))

    def _score(self, windows: Iterator[LogWindow]) -> None:
        size = max(_VALUES_PER_BATCH // (self.cutting.length * len(self._predictor.channels)), 1)
        while batch := list(islice(windows, size)):
            cases = np.array([each.values for each in batch])
            faults = faults_of(cases, self._model)
            is_usable = faults == ""
            self._n_flat += int(np.count_nonzero(is_usable & ~np.ptp(cases, axis=2).any(axis=1)))
            answers = np.zeros((len(batch), len(self._predictor.classes)))
            if is_usable.any():
                scores = self._predictor.score_whole(cases[is_usable])
                answers[is_usable] = self._predictor.answers(scores)
            labels = answers.argmax(axis=1)
            for at in np.flatnonzero(~is_usable):
                number = answers.shape[1] + len(self._faults)
                labels[at] = self._faults.setdefault(faults[at], number)
            if self._states is not None:
                for window, label, probability in zip(batch, labels.tolist(), answers.max(axis=1)):
                    self._states.add(window, label, probability)
                continue
            spans = [(each.times[0], each.times[-1] + self._cutter.pace.step) for each in batch]
            self._windows.append(np.column_stack([spans, labels, answers.max(axis=1)]))

    def finish(self) -> dict[str, Array]:
        self._score(self._cutter.finish())
        note_gaps(self._name, self._cutter, self._clock, self._notes)
        if self._n_flat:
            remark = "No channel changes at all, as if the sensors had failed, in"
            self._notes.add(remark, f"{counted(self._n_flat, 'window')} in {self._name}")
        states = self._states.found if self._states else []
        of_states = [(each.start, each.end, each.label, each.probability) for each in states]
        starts, ends, labels, answers = np.vstack([*self._windows, *of_states]).T
        facts = {"start": self._clock.written(starts), "end": self._clock.written(ends)}
        classes = self._predictor.classes
        numbers = labels.astype(int)
        faults = np.array([*[""] * len(classes), *self._faults], object)[numbers]
        for fault in self._faults:
            self._notes.add(f"{NO_ANSWER} {fault}", self._name)
        columns = {NUMBER: answers}
        if self._predictor.scale is None:
            columns = {"label": classes.take(numbers, mode="clip"), "probability": answers.round(6)}
        return facts | without_faulty_answers(columns, faults)


def _cutting(predictor: Predictor, asked: _Asked, step: float | None) -> Cutting:
    """Features depend on a window's length, so it must be one that the model learned from."""
    own = predictor.cutting
    lengths = predictor.lengths
    steps_per_unit = predictor.array_rate  # a model with a rate keeps its lengths in seconds
    if own is None and lengths is not None:
        length = max(round(lengths.usual * steps_per_unit), 1)
        own = Cutting(
            length, max(length // 2, 1), 1 / steps_per_unit if predictor.is_for_sound else None
        )
    if own is None:
        if asked.window is None:
            raise InputError(
                "this model does not know how long its cases were; give --window a length"
            )
        return cutting_for(asked.window, asked.hop, step)
    step = own.step_seconds or (None if predictor.cutting else step)
    window = asked.window or own.length * (step or 1)
    hop = asked.hop or (None if asked.window else own.hop * (step or 1))
    cutting = replace(cutting_for(window, hop, step), step_seconds=own.step_seconds)
    span = cutting.length / steps_per_unit
    if lengths is not None and (lengths.is_too_short(span) or lengths.is_too_long(span)):
        raise InputError(
            f"a window of {window:g} is {cutting.length:,} rows, and the model learned from "
            f"{own.length:,}; give --window no length"
        )
    return cutting


def _write(output: str | os.PathLike, rows: Sequence[Rows]) -> None:
    """Logs may differ in whether they have cases, and in the kind of their times."""
    rows = [each for each in rows if len(each.features)]
    has_cases = any(each.facts["case"][0] for each in rows)
    has_dates = any(each.facts["start"].dtype == object for each in rows)

    def alike() -> Iterable[Rows]:
        for each in rows:
            facts: dict[str, Any] = dict(each.facts)
            if not has_cases:
                del facts["case"]
            for name in ("start", "end") if has_dates else ():
                facts[name] = np.array(list(map(str, facts[name])), object)
            yield replace(each, facts=facts)

    write_table(output, lambda: iter(alike()))
