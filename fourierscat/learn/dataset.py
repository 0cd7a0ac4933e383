"""Cases with their features at hand, so that folds and selectors can share one computation."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone

from fourierscat.errors import InputError
from fourierscat.features import SignalTransformer
from fourierscat.io.audio import AudioFile
from fourierscat.learn.activity import contrast, presence, prominence
from fourierscat.locks import cached_property
from fourierscat.parallel import ordered_map, shared_map
from fourierscat.signals import Array, Case, Clip, Signals, check_finite, samples_of, take
from fourierscat.windows import Window, in_batches, windows_of

_CASES_PER_SHARE = 16


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """Some windows of one recording, with one table of features per transformer."""

    starts: Array
    ends: Array
    contrasts: Array
    tables: list[Array]


def window_batches(
    transformers: Sequence[SignalTransformer],
    case: Case | AudioFile,
    window: float,
    hop: float,
    n_threads: int = 1,
) -> Iterator[WindowBatch]:
    def describe(windows: list[Window]) -> WindowBatch:
        clips = [each.clip for each in windows]
        # Plain arrays stay plain, and so keep their channels apart.
        cases: list[Any] = (
            [clip.samples for clip in clips] if isinstance(case, np.ndarray) else clips
        )
        return WindowBatch(
            np.array([each.start for each in windows]),
            np.array([each.end for each in windows]),
            np.array([contrast(clip) for clip in clips]),
            [transformer.compute(cases) for transformer in transformers],
        )

    windows = windows_of(case, window, hop, transformers[0].sample_rate_)
    return ordered_map(describe, in_batches(windows), n_threads)


def check_case(case: Case, index: int, transformers: Sequence[SignalTransformer]) -> None:
    """Name a bad case before it is cut up, while it still has its number."""
    if isinstance(case, np.ndarray | Clip):
        samples = samples_of(case)
        for each in transformers:
            rows = each.channels_ if len(samples) == each.n_channels_ else None
            check_finite(samples, f"case {index}", rows)


@dataclass(frozen=True, eq=False)
class Dataset:
    """One row per case or, with windows, per window. `cases` says whose each row is.

    `tables` holds each transformer's features, or None for one that computes on demand.
    """

    signals: Signals
    transformers: list[SignalTransformer]
    tables: list[Array | None]
    cases: Array
    contrasts: Array | None

    @classmethod
    def build(
        cls,
        transformers: Sequence[SignalTransformer],
        signals: Signals,
        window: float | None,
        n_threads: int,
        comm: Any = None,
    ) -> "Dataset":
        """Compute all that does not depend on which cases will be trained on."""
        fitted = [each if each.on_demand else clone(each).fit(signals) for each in transformers]
        if window is None:
            tables = [None if t.on_demand else _shared(t.compute, signals, comm) for t in fitted]
            return cls(signals, fitted, tables, np.arange(len(signals)), None)
        if any(each.on_demand for each in fitted):
            raise InputError(
                "window is for scattering features; cut series into cases for LightWaveS"
            )

        def describe(index: int) -> list[WindowBatch]:
            check_case(signals[index], index, fitted)
            return list(window_batches(fitted, signals[index], window, window / 2))

        shares = shared_map(
            lambda share: list(ordered_map(describe, share, n_threads, ahead=8)),
            _shares(len(signals), comm),
            comm,
        )
        by_case = [batches for share in shares for batches in share]
        batches = [batch for batches in by_case for batch in batches]
        counts = [sum(len(batch.starts) for batch in batches) for batches in by_case]
        return cls(
            signals,
            fitted,
            [np.concatenate(parts) for parts in zip(*(batch.tables for batch in batches))],
            np.repeat(np.arange(len(signals)), counts),
            np.concatenate([batch.contrasts for batch in batches]),
        )

    def subset(self, cases: Array) -> "Dataset":
        """Keep these cases, given in ascending order."""
        rows = np.flatnonzero(np.isin(self.cases, cases))
        return Dataset(
            take(self.signals, cases),
            self.transformers,
            [None if table is None else table[rows] for table in self.tables],
            np.searchsorted(cases, self.cases[rows]),
            None if self.contrasts is None else self.contrasts[rows],
        )

    def fit_transformers(self) -> list[SignalTransformer]:
        """Fit the transformers that learn from the samples, on these cases alone."""
        return [clone(t).fit(self.signals) if t.on_demand else t for t in self.transformers]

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

    @cached_property
    def weights(self) -> Array:
        """Each row's share of its case."""
        if self.contrasts is None:
            return np.ones(len(self.cases))
        weights = prominence(self.contrasts)
        return weights / np.bincount(self.cases, weights)[self.cases]

    def pool(self, scores: Array) -> Array:
        """Turn the scores of rows into those of cases."""
        if self.contrasts is None:
            return scores
        shares = self.weights * presence(self.contrasts)
        return scipy.sparse.csr_array((shares, (self.cases, np.arange(len(shares))))) @ scores


def _shares(n_cases: int, comm: Any) -> list[range]:
    step = n_cases if comm is None else _CASES_PER_SHARE
    return [range(start, min(start + step, n_cases)) for start in range(0, n_cases, step)]


def _shared(compute: Callable[[Signals], Array], signals: Signals, comm: Any) -> Array:
    if comm is None:
        return compute(signals)
    shares = _shares(len(signals), comm)
    return np.concatenate(shared_map(lambda share: compute(take(signals, share)), shares, comm))
