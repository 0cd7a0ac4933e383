"""Learning each class's band and rhythm, by which its detections are cut into calls."""

from collections import defaultdict
from typing import Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.learn.detector_rows import DetectorRows, RecordingWindows
from fourierscat.timeline.events import CallShapes
from fourierscat.timeline.marks import Marks

_LOUDEST_BANDS = 0.1  # of a class's strongest band: its calls are looked for down to this
_SPARE_BANDS = 2
_SMOOTHING = (0.01, 0.06)  # seconds, at least and at most
_CALLS_PER_SMOOTHING = 12
_USUAL_PAUSE = 0.3  # seconds between the notes of one song, unless timed labels say less
_CLOSE_CALLS = 0.1  # the share of marked calls that follow one another within the pause
_LONG_CALLS = 0.9  # the quantile of marked lengths up to which notes are joined


def call_shapes(
    recordings: list[RecordingWindows], rows: DetectorRows, marks: list[Marks], classes: list[Any]
) -> CallShapes:
    lengths, gaps = _lengths_and_gaps(marks)
    smoothing = [np.median(lengths[label] or np.inf) / _CALLS_PER_SMOOTHING for label in classes]
    pause = [np.quantile(gaps[label] or np.inf, _CLOSE_CALLS, method="lower") for label in classes]
    return CallShapes(
        bands=_bands(recordings, rows),
        smoothing=np.clip(smoothing, *_SMOOTHING),
        pause=np.clip(pause, 0, _USUAL_PAUSE),
        longest=np.array([np.quantile(lengths[label] or 0.0, _LONG_CALLS) for label in classes]),
    )


def _bands(recordings: list[RecordingWindows], rows: DetectorRows) -> Array:
    own = np.flatnonzero(rows.is_own)
    firsts = np.searchsorted(rows.recordings[own], np.arange(1, len(recordings)))
    spectra = np.concatenate(
        [
            each.spectra[np.searchsorted(each.starts, rows.starts[at])]
            for each, at in zip(recordings, np.split(own, firsts))
        ]
    )
    weights = rows.targets[own] * rows.weights[own, None]
    by_class = weights.T @ spectra / (weights.sum(axis=0)[:, None] + 1e-30)
    bands = []
    for spectrum in by_class - np.median(spectra, axis=0) / 2:
        strong = np.flatnonzero(spectrum >= min(_LOUDEST_BANDS * spectrum.max(), spectrum.max()))
        first = max(strong[0] - _SPARE_BANDS, 0)
        past_last = min(strong[-1] + 1 + _SPARE_BANDS, len(spectrum))
        bands.append((first, past_last))
    return np.array(bands, np.int64)


def _lengths_and_gaps(marks: list[Marks]) -> tuple[dict[Any, list], dict[Any, list]]:
    """Return each label's timed marks' lengths, and the seconds since the one before."""
    lengths = defaultdict(list)
    gaps = defaultdict(list)
    for each in marks:
        last_end: dict[Any, float] = {}
        for index in np.argsort(each.starts):
            if each.is_timed[index]:
                label = each.labels[index]
                lengths[label].append(each.ends[index] - each.starts[index])
                gaps[label].append(each.starts[index] - last_end.get(label, -np.inf))
                last_end[label] = each.ends[index]
    return lengths, gaps
