"""A trained model: all that prediction needs, and nothing of how it was trained."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals
from fourierscat.core.sources import Source
from fourierscat.core.transformer import Band, SignalTransformer, array_rate, band_of
from fourierscat.learn.card import Card, ChannelGains
from fourierscat.learn.detector import Detector
from fourierscat.learn.heads import Head
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.sensors import Sensors
from fourierscat.learn.targets import Scale
from fourierscat.sound.hearing import Hearing
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.scanning import WindowBatch, Windowing, scan

#: As a `window`: whole cases, but each is met at the length that was learned from.
AUTO = "auto"
#: What a regression calls its output.
NUMBER = "value"
_ROWS_PER_BATCH = 256  # their float64 copy stays in cache


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    classes: Array
    features: list[SignalTransformer]  # pruned
    head: Head
    importances: Array
    window: Any
    hop: float | None
    weighting: str
    hearing: Hearing | None = None  # for sound
    lengths: Lengths | None = None  # of series, or of sounds if the window is `AUTO`
    detector: Detector | None = None
    #: Whether a case may hold several classes or none. The detector then does all of the work.
    lists_classes: bool = False
    card: Card | None = None
    scale: Scale | None = None  # for a regression, whose one class is `NUMBER`
    channel_gains: ChannelGains | None = None
    cutting: Cutting | None = None  # if its cases were cut from logs
    sensors: Sensors | None = None  # if its cases were series in files
    origins: Sequence[int] = ()  # the place of each of `features` among those that training had

    @cached_property
    def band(self) -> Band | None:
        return band_of(self.features)

    @cached_property
    def n_channels(self) -> int:
        return max(each.n_channels_ for each in self.features)

    @cached_property
    def channels(self) -> Array:
        return reduce(np.union1d, (each.channels_ for each in self.features))

    @cached_property
    def array_rate(self) -> float:
        """The rate at which plain arrays are taken to be. Series have a step for a second."""
        return array_rate(self.features) or 1

    @property
    def all_features(self) -> list[SignalTransformer]:
        return self.features if self.detector is None else [*self.features, self.detector.features]

    @property
    def is_for_sound(self) -> bool:
        return all(each.is_for_sound_ for each in self.features)

    @property
    def trained_window(self) -> float | None:
        if self.window != AUTO:
            return self.window
        return None if self.lengths is None else self.lengths.window

    def answers(self, scores: Array) -> Array:
        """Return `(cases, classes)` probabilities, or a regression's one column of numbers."""
        if self.scale is not None:
            return self.scale.to_numbers(scores)[:, np.newaxis]
        return scores if self.lists_classes else self.head.probabilities(scores)

    def score_rows(self, tables: list[Array]) -> Array:
        """Score features, given as one table per transformer."""
        values = tables[0] if len(tables) == 1 else np.hstack(tables)
        if len(values) <= _ROWS_PER_BATCH:
            return self.head.scores(values)
        starts = range(0, len(values), _ROWS_PER_BATCH)
        return np.vstack([self.head.scores(values[at : at + _ROWS_PER_BATCH]) for at in starts])

    def score_whole(self, signals: Signals) -> Array:
        if len(self.features) == 1:
            return self.score_rows([self.features[0].compute(signals)])
        return self.score_rows([t.compute(self._own_channels(signals, t)) for t in self.features])

    def score_windows(
        self, source: Source, window: float, hop: float | None, n_threads: int
    ) -> Iterator[tuple[WindowBatch, Array]]:
        """Yield one signal's windows, a batch at a time, with their scores."""
        for batch in scan(self.features, source, Windowing(window, hop, self.weighting), n_threads):
            yield batch, self.score_rows(batch.tables)

    def _own_channels(self, signals: Signals, transformer: SignalTransformer) -> Signals:
        """Where cases have just the channels that the model needs, take one transformer's."""
        rows = np.searchsorted(self.channels, transformer.channels_)

        def narrow(samples: Any) -> Any:
            is_narrowed = isinstance(samples, np.ndarray) and (
                samples.shape[-2] == len(self.channels) < self.n_channels
            )
            return samples[..., rows, :] if is_narrowed else samples

        return list(map(narrow, signals)) if isinstance(signals, list) else narrow(signals)

    def channel_importances(self) -> Array:
        """A feature's importance is shared among the channels that it reads."""
        totals = np.zeros(self.n_channels)
        start = 0
        for each in self.features:
            channels = each.column_channels()
            is_read = channels >= 0
            shares = self.importances[start : start + len(channels)] / is_read.sum(axis=1)
            np.add.at(totals, channels[is_read], np.repeat(shares, is_read.sum(axis=1)))
            start += len(channels)
        return totals
