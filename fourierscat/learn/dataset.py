"""Training cases with their features at hand, for folds and selectors to share."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, take
from fourierscat.core.transformer import SignalTransformer
from fourierscat.learn.detector_rows import RecordingWindows
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.score_pool import ScorePool
from fourierscat.sound.listening import Listening


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row per case or, with windows, per window. `cases` says whose each row is.

    `tables` holds each transformer's features, or None for one that is fitted in each fold. A row
    has a share of its case in `weights`, and `evidence` of 1 unless little is heard in it.
    """

    signals: Signals
    transformers: list[SignalTransformer]
    tables: list[Array | None]
    cases: Array
    weights: Array
    evidence: Array
    listening: Listening | None = None  # for sound
    sound_lengths: Lengths | None = None  # of the recordings that decided the band
    recordings: list[RecordingWindows] | None = None  # for a detector

    @property
    def has_windows(self) -> bool:
        return len(self.cases) > len(self.signals)

    def lengths(self) -> Lengths | None:
        """Return how long the cases are, if that is known."""
        if self.sound_lengths is not None or not isinstance(self.signals[0], np.ndarray):
            return self.sound_lengths
        return Lengths.of(np.array([np.asarray(case).shape[1] for case in self.signals]))

    def subset(self, cases: Any) -> "Dataset":
        """Keep these cases, in this order: their indices, or a mask."""
        cases = np.arange(len(self.signals))[cases]
        starts = np.searchsorted(self.cases, np.arange(len(self.signals) + 1))
        counts = np.diff(starts)[cases]
        owners = np.repeat(np.arange(len(cases)), counts)
        rows = np.arange(len(owners)) + (starts[cases] - (np.cumsum(counts) - counts))[owners]
        listening = self.listening
        return Dataset(
            take(self.signals, cases),
            self.transformers,
            [None if table is None else table[rows] for table in self.tables],
            owners,
            self.weights[rows],
            self.evidence[rows],
            listening and replace(listening, is_silent=listening.is_silent[cases]),
            self.sound_lengths,
            self.recordings and [self.recordings[case] for case in cases],
        )

    def fit_transformers(self, y: Array) -> list[SignalTransformer]:
        """Fit the transformers that learn from the samples, on these cases alone."""
        return [
            clone(t).fit(self.signals, y) if t.learns_from_cases else t for t in self.transformers
        ]

    @cached_property
    def _starts(self) -> Array:
        return np.cumsum([0] + [each.n_columns_ for each in self.transformers])

    @property
    def n_columns(self) -> int:
        return int(self._starts[-1])

    def split(self, columns: Array) -> list[Array]:
        """Turn ascending columns, numbered through all transformers, into each one's own."""
        bounds = np.searchsorted(columns, self._starts)
        return [columns[a:b] - start for a, b, start in zip(bounds, bounds[1:], self._starts)]

    def values(self, columns: Array, rows: Array | None = None) -> Array:
        parts = []
        for transformer, table, own in zip(self.transformers, self.tables, self.split(columns)):
            if len(own) and table is None:
                signals = self.signals if rows is None else take(self.signals, rows)
                parts.append(transformer.keep(own).compute(signals))
            elif len(own) and table is not None:
                parts.append(table[:, own] if rows is None else table[np.ix_(rows, own)])
        return parts[0] if len(parts) == 1 else np.hstack(parts)

    def resolutions(self, columns: Array) -> Array:
        parts = zip(self.transformers, self.split(columns))
        return np.concatenate([each.resolutions()[own] for each, own in parts])

    def pool(self, scores: Array) -> Array:
        """Turn the scores of rows into those of cases."""
        pool = ScorePool(len(self.signals), scores.shape[1])
        pool.add(self.cases, scores, self.weights, self.evidence)
        return pool.means()
