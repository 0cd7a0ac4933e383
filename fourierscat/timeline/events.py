"""Events: from the probabilities of windows to the calls, or the runs, that they stand for."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise, starmap
from operator import attrgetter

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.timeline.scanning import SoundBatch

#: `low` and `high` are in Hz, or NaN.
EVENT = np.dtype(
    [
        ("start", "f8"),
        ("end", "f8"),
        ("class", "i8"),
        ("probability", "f8"),
        ("low", "f8"),
        ("high", "f8"),
    ]
)
TOUCHING_SECONDS = 1e-4  # windows are cut at whole samples

_DIP = 0.35  # of a peak's height: a shallower dip on both sides does not end a call
_FAINTEST_PEAK = 0.1
_BESIDE = 0.2  # of the loudest sound nearby: what is fainter is its echo, or noise
_REACH = 0.8  # of a window
_EDGE = 0.25  # of a call's peak, or of its loudest band, at which it is bounded
_ALIKE = 0.4  # the ratio of probabilities below which a neighbouring sound is another one
_BREATH = 0.1  # seconds, between two notes of one call, if they share
_SAME_BAND = 0.4  # this much of their octaves


@dataclass(frozen=True, eq=False)
class CallShapes:
    """What each class's calls are like. Times are in seconds."""

    bands: Array  # (classes, 2): the first row of the picture that it uses, and one past the last
    smoothing: Array  # a deviation, over which the notes of one call run together
    pause: Array  # the longest silence within one call
    longest: Array  # of its usual calls, or 0 if none was timed


def calls_in(batch: SoundBatch, probabilities: Array, shapes: CallShapes, lowest: float) -> Array:
    """Return an `EVENT` for each sound among these windows whose probability reaches `lowest`.

    Bounds do not depend on a threshold, so a higher one only picks among the same calls.
    """
    picture = batch.picture
    times = picture.start + (np.arange(picture.values.shape[1]) + 0.5) * picture.frame_seconds
    centres = (batch.starts + batch.ends) / 2
    # The margins belong to the neighbouring batches, but a call may reach into them.
    is_own = (batch.starts[0] <= times) & (times <= batch.ends[-1])
    reach = round(_REACH * (batch.ends[0] - batch.starts[0]) / picture.frame_seconds)
    calls = []
    for label in np.flatnonzero(probabilities.max(axis=0) >= lowest).tolist():
        rows = slice(*shapes.bands[label])
        values = picture.values[rows]
        loudness = gaussian_filter1d(
            values.max(axis=0), shapes.smoothing[label] / picture.frame_seconds
        )
        chance = np.interp(times, centres, probabilities[:, label])
        for first, last, probability in _sounds(loudness, chance, is_own, reach, lowest):
            start = picture.start + first * picture.frame_seconds
            end = picture.start + last * picture.frame_seconds
            low, high = _band_of(values[:, first:last], picture.hertz, rows.start)
            calls.append((start, end, label, probability, low, high))
    return np.array(calls, EVENT)


def _sounds(
    loudness: Array, chance: Array, is_own: Array, reach: int, lowest: float
) -> Iterator[tuple[int, int, float]]:
    """Yield the frames and the probability of each sound between two deep dips.

    Windows that hold a call also hold the `reach` frames around it, and what is faint there has
    its probability from the call.
    """
    faintest = np.maximum(_BESIDE * maximum_filter1d(loudness, 2 * reach + 1), _FAINTEST_PEAK)
    counts = is_own & (loudness >= faintest)
    for begin, end in pairwise(_dips(loudness)):
        own = loudness[begin:end]
        peak = own.max()
        loud = np.flatnonzero((own > peak / 2) & counts[begin:end])
        probability = chance[begin + loud].max(initial=0)
        if probability >= lowest:
            is_alike = chance[begin:end] > _ALIKE * probability
            loud = loud[is_alike[loud]]
            outside = np.flatnonzero((own <= _EDGE * peak) | ~is_alike)
            first = outside[outside < loud[0]].max(initial=-1) + 1
            past_last = outside[outside > loud[-1]].min(initial=len(own))
            yield begin + first, begin + past_last, probability


@compiled()
def _dips(loudness: Array) -> list[int]:
    """Return both ends, and each lowest point that lies well below a peak on either side."""
    dips = [0]
    peak = 0.0
    lowest_at = 0
    for at in range(len(loudness)):
        dip = loudness[lowest_at]
        if dip < (1 - _DIP) * min(peak, loudness[at]):
            dips.append(lowest_at)
            peak = 0.0
        if loudness[at] > peak:
            peak = loudness[at]
            lowest_at = at
        elif loudness[at] < dip:
            lowest_at = at
    dips.append(len(loudness))
    return dips


def _band_of(values: Array, hertz: Array, first_row: int) -> tuple[float, float]:
    spectrum = np.square(values).sum(axis=1)
    rows = first_row + np.flatnonzero(spectrum >= _EDGE**2 * spectrum.max())
    step = hertz[0] / hertz[1] if len(hertz) > 1 else 2
    return hertz[rows[-1]] / step, hertz[rows[0]] * step


def passing_windows(starts: Array, ends: Array, probabilities: Array, passes: Array) -> Array:
    """Return an `EVENT`, with no band, for each window and class that `passes`."""
    rows, labels = np.nonzero(passes)
    events = np.zeros(len(rows), EVENT)
    events["start"] = starts[rows]
    events["end"] = ends[rows]
    events["class"] = labels
    events["probability"] = probabilities[rows, labels]
    events["low"] = events["high"] = np.nan
    return events


@dataclass(slots=True)
class _Event:
    start: float
    end: float
    label: int
    probability: float
    low: float
    high: float

    def take_in(self, later: "_Event") -> None:
        self.end = max(self.end, later.end)
        self.probability = max(self.probability, later.probability)
        self.low = min(self.low, later.low)
        self.high = max(self.high, later.high)


def join_windows(events: Array) -> Array:
    """Join the windows of one class that overlap or touch."""
    return _join(events, lambda run, later: later.start < run.end + TOUCHING_SECONDS)


def join_notes(events: Array, shapes: CallShapes) -> Array:
    """Join the sounds of one class that are notes of one call."""

    def are_one(call: _Event, note: _Event) -> bool:
        gap = note.start - call.end
        if gap < -TOUCHING_SECONDS:  # two batches found it
            return True
        weaker, stronger = sorted([call.probability, note.probability])
        if weaker < _ALIKE * stronger:
            return False
        if gap < shapes.pause[call.label]:
            return True
        is_short_enough = note.end - call.start <= shapes.longest[call.label]
        return gap <= _BREATH and is_short_enough and _shared_band(call, note) > _SAME_BAND

    return _join(events, are_one)


def _shared_band(first: _Event, second: _Event) -> float:
    shared = math.log(min(first.high, second.high) / max(first.low, second.low))
    return shared / math.log(max(first.high, second.high) / min(first.low, second.low))


def _join(events: Array, are_one: Callable[[_Event, _Event], bool]) -> Array:
    joined: list[_Event] = []
    latest: dict[int, _Event] = {}
    for event in starmap(_Event, np.sort(events, order=["start", "class"]).tolist()):
        earlier = latest.get(event.label)
        if earlier is not None and are_one(earlier, event):
            earlier.take_in(event)
        else:
            latest[event.label] = event
            joined.append(event)
    return np.array(list(map(attrgetter(*_Event.__slots__), joined)), EVENT)


def regroup(
    starts: Array, ends: Array, probabilities: Array, window: float, hop: float
) -> tuple[Array, Array, Array]:
    """Return other windows of a recording, each with the best of those that lie within it."""
    last_start = max(ends[-1] - window, 0)
    new_starts = np.arange(0, last_start + TOUCHING_SECONDS, hop)
    if hop <= window and last_start - new_starts[-1] > window / 10:
        new_starts = np.append(new_starts, last_start)
    new_ends = np.minimum(new_starts + window, ends[-1])
    firsts = np.searchsorted(starts, new_starts - TOUCHING_SECONDS)
    lasts = np.searchsorted(ends, new_ends + TOUCHING_SECONDS)
    # One that holds none takes the nearest.
    centres = (starts + ends) / 2
    nearest = np.searchsorted((centres[1:] + centres[:-1]) / 2, (new_starts + new_ends) / 2)
    is_empty = lasts <= firsts
    firsts[is_empty] = nearest[is_empty]
    lasts[is_empty] = nearest[is_empty] + 1
    return (
        new_starts,
        new_ends,
        np.array([probabilities[a:b].max(axis=0) for a, b in zip(firsts, lasts)]),
    )
