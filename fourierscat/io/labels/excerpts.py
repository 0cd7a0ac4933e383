"""Cutting the sound of timed labels out of their recordings."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array, Clip
from fourierscat.core.wording import listed
from fourierscat.io.audio import AudioFile
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.notes import Notes
from fourierscat.io.spans import cut_spans

_SHORTEST_EXCERPT = 0.05  # seconds, so that a point label holds some sound
_ROUNDING = 0.01  # seconds by which a typed end may pass its recording's without a word


class Excerpts(Sequence[Clip]):
    """The sound of each annotation that has a label. It is decoded only if it is asked for."""

    def __init__(self, by_recording: list[list[Annotation]], window: float | None) -> None:
        self._by_recording = by_recording
        self._window = window

    @cached_property
    def _clips(self) -> list[Clip]:
        return [clip for each in self._by_recording for clip in _cut_out(each, self._window)]

    def __len__(self) -> int:
        return sum(bool(each.label) for own in self._by_recording for each in own)

    def __getitem__(self, index: Any) -> Any:
        return self._clips[index]


def in_real_time(annotations: Sequence[Annotation], notes: Notes) -> list[Annotation]:
    """Check one recording's annotations against it, and undo any time expansion in them."""
    with AudioFile(annotations[0].file) as file:
        found = [_sped_up(each, file.time_expansion) for each in annotations]
        duration = file.stated_seconds
        if max(each.end if each.end < math.inf else each.start for each in found) >= duration:
            duration = sum(chunk.shape[1] for chunk in file.chunks()) / file.rate
    for index, each in enumerate(found):
        if max(each.channels, default=0) >= file.n_channels:
            raise InputError(
                f"{each.where}: the selection is in channel {max(each.channels) + 1}, "
                f"and {file.path} has {file.n_channels}"
            )
        if each.label and each.start >= duration:
            raise InputError(
                f"{each.where}: {file.path} ends at {duration:.2f} s, "
                f"before a selection at {each.start:g} s"
            )
        if each.next_file is not None:
            found[index] = replace(each, overrun=max(each.end - duration, 0))
        elif each.label and _ROUNDING < each.end - duration < math.inf:
            notes.add("Cut short, as their recording ends first", each.where)
    if file.n_channels > 1:
        for channel in sorted({each.channels for each in found} - {()}):
            numbers = listed(number + 1 for number in channel)
            remark = f"The birds preset hears the mix, and other presets only channel {numbers}, of"
            notes.add(remark, file.path)
    return found


def _sped_up(annotation: Annotation, time_expansion: float) -> Annotation:
    factor = time_expansion if annotation.is_timed_by_header else 1
    return replace(
        annotation,
        start=annotation.start / factor,
        end=annotation.end / factor,
        is_timed_by_header=False,
    )


def _cut_out(annotations: Sequence[Annotation], window: float | None) -> list[Clip]:
    """One shorter than `window` takes in its surroundings, up to any other label or unknown one."""
    known = [index for index, each in enumerate(annotations) if each.label]
    if not known:
        return []
    starts, ends = np.array([(each.start, each.end) for each in annotations]).T
    labels = np.array([each.label for each in annotations])
    spans = _with_surroundings(starts, ends, labels, max(window or 0, _SHORTEST_EXCERPT))
    with AudioFile(annotations[0].file) as file:
        clips = dict(
            cut_spans(file, spans[:, known].T, [annotations[index].channels for index in known])
        )
    file.warn()
    for number, index in enumerate(known):
        if number not in clips:
            raise InputError(f"{annotations[index].where}: {file.path} ends before the selection")
        if annotations[index].overrun:
            clips[number] = _continued(clips[number], annotations[index])
    return [clips[number] for number in range(len(known))]


def _with_surroundings(starts: Array, ends: Array, labels: Array, shortest: float) -> Array:
    """Return `(2, annotations)` starts and ends. A call is heard against its surroundings."""
    spare = np.maximum(shortest - (ends - starts), 0) / 2
    spans = np.stack([np.maximum(starts - spare, 0), ends + spare])
    for label in np.unique(labels):
        own = labels == label
        other = ~own
        earliest = _latest_end_before(starts[other], ends[other], starts[own])
        latest = -_latest_end_before(-ends[other], -starts[other], -ends[own])
        spans[0, own] = np.maximum(spans[0, own], np.minimum(earliest, starts[own]))
        spans[1, own] = np.minimum(spans[1, own], np.maximum(latest, ends[own]))
    return spans


def _latest_end_before(starts: Array, ends: Array, times: Array) -> Array:
    """Return, for each time, the latest end among the stretches that start before it."""
    order = np.argsort(starts)
    latest = np.maximum.accumulate(np.concatenate([[-np.inf], ends[order]]))
    return latest[np.searchsorted(starts[order], times)]


def _continued(clip: Clip, annotation: Annotation) -> Clip:
    """Add the rest of a selection that Raven let run into the next file."""
    assert annotation.next_file is not None
    with AudioFile(annotation.next_file) as file:
        ((_, rest),) = cut_spans(file, np.array([[0, annotation.overrun]]), [annotation.channels])
    if rest.rate != clip.rate:
        raise InputError(f"{annotation.where}: the selection's two files differ in sample rate")
    return Clip(np.concatenate([clip.samples, rest.samples], axis=1), clip.rate)
