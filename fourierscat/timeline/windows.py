"""Cutting a recording, a file or a live stream into overlapping windows, in bounded memory."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.limits import MAX_SAMPLE_RATE, MAX_SECONDS
from fourierscat.core.samples import Array, Clip
from fourierscat.core.signals import Case
from fourierscat.core.sources import Source
from fourierscat.timeline.held import HeldSamples

_TAIL = 0.1  # of a window: a shorter remainder gets no window of its own
_SHORTEST_LAST = 0.25  # of a core
SAMPLES_PER_BATCH = 2**20
_LEAST_COUNTED = 2**12  # samples: a shorter window takes as much room with its features


@dataclass(frozen=True, eq=False)
class Window:
    start: float  # seconds
    clip: Clip

    @property
    def end(self) -> float:
        return self.start + self.clip.samples.shape[1] / self.clip.rate


def check_duration(name: str, value: float) -> float:
    """Return a window or a hop in seconds, unless no recording at any rate could be cut by it."""
    seconds = check_positive(name, value, MAX_SECONDS)
    if seconds * MAX_SAMPLE_RATE < 1:
        raise InputError(f"{name} is in seconds, and must hold a sample; got {value!r}")
    return seconds


class Windower:
    """Windows start every `hop` seconds. One more ends with the signal, if much is left out.

    A signal shorter than a window is a single window.
    """

    def __init__(self, window: float, hop: float | None, rate: float, tail: float = _TAIL) -> None:
        self._tail = tail
        self._rate = check_positive("the rate", rate, MAX_SAMPLE_RATE + 1)
        self._length = round(check_duration("window", window) * rate)
        self._hop = (window if hop is None else check_duration("hop", hop)) * rate
        self._hop = round(self._hop, 9)  # or a hop of one step could come to just under it
        if min(self._length, self._hop) < 1:
            raise InputError(f"a window and its hop must each hold a sample at {rate:g} Hz")
        self._chunks: list[Array] = []
        self._n_samples = self._n_windows = self._covered = 0

    def push(self, chunk: Array) -> list[Window]:
        """Take the next `(channels, time)` samples, and return the windows that they complete."""
        self._chunks.append(chunk)
        self._n_samples += chunk.shape[1]
        windows = []
        while (start := round(self._n_windows * self._hop)) + self._length <= self._n_samples:
            windows.append(self._window(start))
            self._n_windows += 1
            self._covered = start + self._length
        if windows or self._hop > self._length:
            self._chunks = [self._joined()[:, -self._length :]]
        return windows

    def finish(self) -> list[Window]:
        left_out = self._n_samples - self._covered
        is_wanted = left_out > self._tail * self._length and self._hop < self._length + 1
        if left_out and (is_wanted or not self._n_windows):
            self._covered = self._n_samples
            return [self._window(max(self._n_samples - self._length, 0))]
        return []

    def _joined(self) -> Array:
        if len(self._chunks) > 1:
            self._chunks = [np.concatenate(self._chunks, axis=1)]
        return self._chunks[0]

    def _window(self, start: int) -> Window:
        held = self._joined()
        at = start - (self._n_samples - held.shape[1])
        return Window(start / self._rate, Clip(held[:, at : at + self._length], self._rate))


def windows_of(
    source: Source, window: float, hop: float | None, array_rate: float | None = None
) -> Iterator[Window]:
    rate = source.rate or array_rate
    if rate is None:
        raise InputError("windows are in seconds, so arrays need features with a sample_rate")
    windower = Windower(window, hop, rate)
    for chunk in source.chunks():
        yield from windower.push(chunk)
    yield from windower.finish()


def in_batches(
    windows: Iterable[Window], n_samples: int = SAMPLES_PER_BATCH
) -> Iterator[list[Window]]:
    windows = iter(windows)
    for first in windows:
        n_more = n_samples // max(first.clip.samples.size, _LEAST_COUNTED)
        yield [first, *islice(windows, n_more)]


def as_cases(windows: list[Window], are_recordings: bool) -> list[Case]:
    """Windows of a plain array stay plain, and so keep their channels apart."""
    return [each.clip if are_recordings else each.clip.samples for each in windows]


@dataclass(frozen=True, eq=False)
class Stretch:
    """A part of a long signal, mixed down, that answers for its `core`. Times are in seconds."""

    start: float
    clip: Clip
    core: tuple[float, float]
    is_last: bool


def stretches_of(
    source: Source, core: float, margin: float, array_rate: float
) -> Iterator[Stretch]:
    """Yield cores that tile the signal, with a margin on both sides. The last may be longer."""
    rate = source.rate or array_rate
    held = HeldSamples()
    begin = 0.0

    def stretch(end: float, is_last: bool) -> Stretch:
        start = max(begin - margin, 0)
        samples = held.between(round(start * rate), round((end + margin) * rate))
        return Stretch(start, Clip(samples, rate), (begin, end), is_last)

    for chunk in source.chunks(mix=True):
        held.append(chunk)
        while held.end >= (begin + core + max(margin, _SHORTEST_LAST * core)) * rate:
            yield stretch(begin + core, is_last=False)
            begin += core
            held.drop_before(round((begin - margin) * rate))
    yield stretch(held.end / rate, is_last=True)
