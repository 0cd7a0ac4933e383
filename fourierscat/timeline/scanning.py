"""The features of each window of a long signal, a batch at a time."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array, Clip
from fourierscat.core.sources import Source
from fourierscat.core.threads import ordered_map
from fourierscat.core.transformer import SignalTransformer, array_rate, band_of
from fourierscat.sound.weighting import weigh
from fourierscat.timeline.windows import Window, as_cases, in_batches, windows_of

#: A `SoundBatch` level under which a window is as good as silent.
AUDIBLE_LEVEL = 0.005


@dataclass(frozen=True)
class Windowing:
    """Windows of `length` seconds, one every `hop`, and the rule by which they are weighed."""

    length: float
    hop: float | None  # None is half a window
    weighting: str


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """Some windows of one signal, with one table of features per transformer."""

    starts: Array  # seconds
    ends: Array
    weights: Array
    evidence: Array
    tables: list[Array]


@dataclass(frozen=True, eq=False)
class ClipBatch(WindowBatch):
    clips: list[Clip]


@dataclass(frozen=True, eq=False)
class Picture:
    """A sound's foreground, `(bands, frames)`, with times in seconds. The highest band is first."""

    values: Array
    start: float
    end: float
    frame_seconds: float
    hertz: Array


@dataclass(frozen=True, eq=False)
class SoundBatch(WindowBatch):
    """Windows described in their surroundings, with a picture that reaches past both ends."""

    levels: Array  # of each window's foreground
    picture: Picture
    #: For training: the same windows in added noise, and those of sounds that are none of these.
    noisy: Array | None = None
    decoys: Array | None = None


class OnePass(ABC):
    """Features that take a long sound in one pass, of which each window is a sum."""

    @abstractmethod
    def scan(
        self,
        source: Source,
        windowing: Windowing,
        n_threads: int = 1,
        rehearsing: Collection[str] = (),
    ) -> Iterator[SoundBatch]:
        """`rehearsing` may ask for "noisy" and for "decoys"."""

    @abstractmethod
    def strangers(self, window: float) -> tuple[Array, Array]:
        """Return the features and the levels of windows of made-up sounds, to learn to ignore."""


def scan(
    transformers: Sequence[SignalTransformer],
    source: Source,
    windowing: Windowing,
    n_threads: int = 1,
) -> Iterator[WindowBatch]:
    if len(transformers) == 1 and isinstance(transformers[0], OnePass):
        return transformers[0].scan(source, windowing, n_threads)
    band = band_of(transformers)

    def describe(windows: list[Window]) -> WindowBatch:
        cases = as_cases(windows, source.is_recording)
        # The threads take a batch each, so the transformers need none of their own.
        tables = [transformer.compute(cases, n_threads=1) for transformer in transformers]
        clips = [each.clip for each in windows]
        weights, evidence = weigh(windowing.weighting, clips, band)
        starts, ends = np.array([(each.start, each.end) for each in windows]).T
        return ClipBatch(starts, ends, weights, evidence, tables, clips)

    hop = windowing.hop or windowing.length / 2
    windows = windows_of(source, windowing.length, hop, array_rate(transformers))
    return ordered_map(describe, in_batches(windows), n_threads)
