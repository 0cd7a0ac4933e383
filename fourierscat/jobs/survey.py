"""Writing what a scan found: detections, the effort behind them, scores and clips."""

import io
import math
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.wording import counted
from fourierscat.io.detections import Selection, write_audacity, write_raven
from fourierscat.io.feature_tables import Rows, write_table
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.outputs import Output
from fourierscat.jobs.clips import ClipFolder
from fourierscat.jobs.runner.batch import Batch
from fourierscat.jobs.runner.job import ACTIVITY_SUFFIX, FILES_SUFFIX
from fourierscat.jobs.runner.journal import Finished
from fourierscat.learn.detection import DetectionRule, Scanned, events_under, joined, windows_under
from fourierscat.learn.predictor import Predictor
from fourierscat.sound.hearing import SILENCES

_BYTES = np.dtype("u1")
_WINDOWS_PER_PART = 4096


def pack(scanned: Scanned) -> Array:
    """Return bytes for the journal."""
    with io.BytesIO() as buffer:
        for array in vars(scanned).values():
            np.lib.format.write_array(buffer, array)
        return np.frombuffer(buffer.getvalue(), _BYTES)


def _unpack(part: Array) -> Scanned:
    with io.BytesIO(part.tobytes()) as buffer:
        return Scanned(*(np.lib.format.read_array(buffer) for _ in fields(Scanned)))


class SurveyWriter:
    """It holds one recording's results at a time."""

    def __init__(self, batch: Batch, predictor: Predictor, rule: DetectionRule) -> None:
        self._batch = batch
        self._predictor = predictor
        self._rule = rule
        self._labels = np.array(list(map(str, predictor.classes)), object)
        self._has_clock = any(found.start_time for _, found, _ in batch.results(_BYTES))

    def _scans(self) -> Iterator[tuple[str, Finished, Scanned]]:
        for file, found, parts in self._batch.results(_BYTES):
            yield file, found, joined(map(_unpack, parts))

    def _events(self) -> Iterator[tuple[str, Finished, Array]]:
        for file, found, scanned in self._scans():
            yield file, found, self._events_of(found, scanned)

    def _events_of(self, found: Finished, scanned: Scanned) -> Array:
        events = events_under(self._predictor, scanned, self._rule)
        events["high"] = np.minimum(events["high"], found.rate / 2)
        return events[:0] if SILENCES.intersection(found.cautions) else events

    def write_detections(self, format: str) -> None:
        output = self._batch.output
        if format == "csv":
            write_table(output, self._rows)
        elif format == "raven":
            write_raven(output, self._selections(), several_files=len(self._batch.files) > 1)
        else:
            write_audacity(output, (each.annotation for each in self._selections()))

    def _rows(self) -> Iterator[Rows]:
        for file, found, events in self._events():
            facts = {
                "file": np.full(len(events), file, object),
                "start": events["start"].round(6),
                "end": events["end"].round(6),
                "label": self._predictor.classes[events["class"]],
                "probability": events["probability"].round(6),
            }
            if self._predictor.detector is not None and self._rule.merge:
                facts |= {"low_hz": events["low"].round(), "high_hz": events["high"].round()}
            if self._has_clock:
                times = _clock_times(found, events["start"])
                facts["time"] = np.array(
                    [each.isoformat(timespec="seconds") if each else "" for each in times], object
                )
            yield Rows(facts | self._batch.warnings(found, len(events)), np.empty((len(events), 0)))

    def _selections(self) -> Iterator[Selection]:
        whole_band = self._predictor.band or (0, math.inf)
        before = 0.0
        for file, found, events in self._events():
            slowed = found.time_expansion  # editors show a file as its header says
            for start, end, label, probability, *band in events.tolist():
                low, high = whole_band if math.isnan(band[0]) else band
                annotation = Annotation(
                    Path(file), start * slowed, end * slowed, self._labels[label]
                )
                yield Selection(
                    annotation,
                    before,
                    (low / slowed, min(high, found.rate / 2) / slowed),
                    probability,
                )
            before += found.duration * slowed

    def write_effort(self) -> None:
        """List every file, so that silence can be told from absence, and draw any clock times."""
        summary = self._batch.summary
        rows = [(file, "failed", 0.0, 0.0, 0, "") for file in summary.failures]
        effort: Counter[datetime] = Counter()
        detections: Counter[tuple[str, datetime]] = Counter()
        for file, found, scanned in self._scans():
            events = self._events_of(found, scanned)
            seconds, live = _live_seconds(found.duration, scanned.dead_spans)
            status = "doubtful" if found.cautions else "damaged" if found.problems else "scanned"
            rows.append(
                (
                    file,
                    status,
                    round(found.duration, 6),
                    round(live.sum(), 6),
                    len(events),
                    found.start_time,
                )
            )
            if found.start_time:
                for time, listened in zip(_clock_times(found, seconds[live > 0]), live[live > 0]):
                    effort[_hour_of(time)] += listened
                hours = map(_hour_of, _clock_times(found, events["start"]))
                detections.update(zip(self._labels[events["class"]], hours))
            elif self._has_clock:
                summary.notes.add("With no clock time, and so not in the picture", file)
        columns = zip(
            ("file", "status", "duration", "listened", "detections", "time"), zip(*sorted(rows))
        )
        facts = {
            name: np.array(values, object if isinstance(values[0], str) else None)
            for name, values in columns
        }
        summary.n_found = int(facts["detections"].sum())
        table = f"{self._batch.output}{FILES_SUFFIX}"
        write_table(table, lambda: iter([Rows(facts, np.empty((len(rows), 0)))]))
        summary.also_wrote.append(table)
        picture = Path(f"{self._batch.output}{ACTIVITY_SUFFIX}")
        if not effort:
            picture.unlink(missing_ok=True)
            return
        from fourierscat.plots.figures import save_figure
        from fourierscat.plots.surveys import activity_figure

        save_figure(activity_figure(detections, effort), picture)
        summary.also_wrote.append(str(picture))

    def write_scores(self, output: Output) -> None:
        def rows() -> Iterator[Rows]:
            for file, _, scanned in self._scans():
                starts, ends, probabilities = windows_under(self._predictor, scanned, self._rule)
                for at in range(0, len(starts), _WINDOWS_PER_PART):
                    part = slice(at, at + _WINDOWS_PER_PART)
                    facts = {
                        "file": np.full(len(starts[part]), file, object),
                        "start": starts[part].round(6),
                        "end": ends[part].round(6),
                    }
                    yield Rows(facts, probabilities[part].astype(float).round(6))

        names = [
            f"{label}_" if label in ("file", "start", "end") else label for label in self._labels
        ]
        with output.replacing():
            write_table(output.path, rows, names)
        self._batch.summary.also_wrote.append(os.fspath(output.path))

    def write_clips(self, folder: ClipFolder) -> None:
        n_clips = folder.write(
            (
                file,
                np.column_stack([events["start"], events["end"]]),
                list(self._labels[events["class"]]),
            )
            for file, _, events in self._events()
        )
        self._batch.summary.also_wrote.append(f"{counted(n_clips, 'clip')} in {folder.folder}")


def _live_seconds(duration: float, dead_spans: Array) -> tuple[Array, Array]:
    """Return where short stretches of a recording start, and the seconds of signal in each."""
    edges = np.unique([*np.arange(0, duration, 10.0), *dead_spans.ravel(), duration])
    is_dead = np.searchsorted(dead_spans.ravel(), edges[:-1], side="right") % 2 == 1
    return edges[:-1], np.where(is_dead, 0, np.diff(edges))


def _clock_times(found: Finished, seconds: Array) -> list[Any]:
    if not found.start_time:
        return [None] * len(seconds)
    start = datetime.fromisoformat(found.start_time)
    return [start + timedelta(seconds=each) for each in seconds.tolist()]


def _hour_of(time: datetime) -> datetime:
    """Go by the recorder's own clock, whatever its zone."""
    return time.replace(minute=0, second=0, microsecond=0, tzinfo=None)
