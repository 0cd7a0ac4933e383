"""Cutting the sound of timed labels out of their recordings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, Clip, mix_down
from fourierscat.core.wording import listed
from fourierscat.io.audio import AudioFile
from fourierscat.io.labels.annotation import Annotation
from fourierscat.io.notes import Notes

_SHORTEST_EXCERPT = 0.05  # seconds, so that a point label holds some sound
_ROUNDING = 0.01  # seconds by which a typed end may pass its recording's without a word


def cut_out(annotations: Sequence[Annotation], window: float | None, notes: Notes) -> list[Clip]:
    """Return the sound of each of one recording's annotations that has a label.

    One shorter than `window` takes in its surroundings, up to any other label or unknown sound.
    """
    with AudioFile(annotations[0].file) as file:
        slowed = np.array([file.time_expansion if a.is_timed_by_header else 1 for a in annotations])
        starts = np.array([each.start for each in annotations]) / slowed
        ends = np.array([each.end for each in annotations]) / slowed
        labels = np.array([each.label for each in annotations])
        known = [index for index, each in enumerate(annotations) if each.label]
        spans = _with_surroundings(starts, ends, labels, max(window or 0, _SHORTEST_EXCERPT))
        pieces = _decode(file, [annotations[index] for index in known], spans[:, known])
    file.warn()

    if file.n_channels > 1:
        for channel in sorted({each.channels for each in annotations} - {()}):
            remark = (
                f"Selections are from channel {listed(c + 1 for c in channel)}, not the mix, in"
            )
            notes.add(remark, file.path)
    duration = file.n_samples / file.rate
    clips = []
    for index, parts in zip(known, pieces):
        annotation = annotations[index]
        if starts[index] >= duration or not parts:
            raise InputError(
                f"{annotation.where}: {file.path} ends at {duration:.2f} s, "
                f"before a selection at {starts[index]:g} s"
            )
        overrun = ends[index] - duration
        if annotation.next_file is not None and overrun > 0:
            parts.append(_continuation(annotation, overrun, file.rate, notes))
        elif _ROUNDING < overrun < np.inf:
            notes.add("Cut short, as their recording ends first", annotation.where)
        clips.append(Clip(np.concatenate(parts, axis=1), file.rate))
    return clips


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


def _decode(file: AudioFile, annotations: list[Annotation], spans: Array) -> list[list[Array]]:
    for annotation in annotations:
        if max(annotation.channels, default=0) >= file.n_channels:
            raise InputError(
                f"{annotation.where}: the selection is in channel {max(annotation.channels) + 1}, "
                f"and {file.path} has {file.n_channels}"
            )
    first, last = np.round(np.minimum(spans * file.rate, 2.0**62)).astype(np.int64)
    last = np.maximum(last, first + 1)
    pieces: list[list[Array]] = [[] for _ in annotations]
    at = 0
    for chunk in file.chunks():
        for index in np.flatnonzero((first < at + chunk.shape[1]) & (last > at)):
            excerpt = chunk[:, max(first[index] - at, 0) : last[index] - at]
            channels = list(annotations[index].channels) or slice(None)
            pieces[index].append(mix_down(excerpt[channels]).copy())
        at += chunk.shape[1]
    return pieces


def _continuation(annotation: Annotation, seconds: float, rate: int, notes: Notes) -> Array:
    """Return the rest of a selection that Raven let run into the next file."""
    assert annotation.next_file is not None
    rest = replace(
        annotation,
        file=annotation.next_file,
        start=0.0,
        end=seconds,
        next_file=None,
        is_timed_by_header=False,
    )
    (clip,) = cut_out([rest], None, notes)
    if clip.rate != rate:
        raise InputError(f"{annotation.where}: the selection's two files differ in sample rate")
    return clip.samples[:, : max(round(seconds * rate), 1)]
