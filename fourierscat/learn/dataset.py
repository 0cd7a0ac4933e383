"""Cases with their features at hand, so that folds and selectors can share one computation."""

import copy
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.core.locks import cached_property
from fourierscat.core.ranks import LOCAL, Ranks
from fourierscat.core.signals import Array, Case, Clip, Signals, check_finite, samples_of, take
from fourierscat.core.threads import ordered_map
from fourierscat.core.transformer import SignalTransformer
from fourierscat.io.audio import AudioFile
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.listening import Audition, Listening, band_of, rate_of
from fourierscat.sound.weighting import weigh
from fourierscat.timeline.windows import Window, in_batches, windows_of

AUTO = "auto"
_CASES_PER_SHARE = 16
_STEADY_WINDOWS_PER_CASE = 8


@dataclass(frozen=True)
class Windowing:
    """Windows of `length` seconds, one every `hop`, and the rule by which they are weighed."""

    length: Any  # or AUTO, until the training recordings have been heard
    hop: float | None  # None is half a window
    weighting: str

    def for_training(self, lengths: Lengths) -> "Windowing | None":
        """A few windows of a steady sound say all that there is to say."""
        if lengths.window is None:
            return None
        hop = max(lengths.window, lengths.usual / _STEADY_WINDOWS_PER_CASE)
        return Windowing(lengths.window, self.hop or hop, self.weighting)


@dataclass(frozen=True, eq=False)
class WindowBatch:
    """Some windows of one recording, with one table of features per transformer."""

    windows: list[Window]
    weights: Array
    evidence: Array
    tables: list[Array]


def window_batches(
    transformers: Sequence[SignalTransformer],
    case: Case | AudioFile,
    windowing: Windowing,
    n_threads: int = 1,
) -> Iterator[WindowBatch]:
    band = band_of(transformers)
    # The threads take a batch each, so the transformers need none of their own.
    transformers = [copy.copy(each).set_params(n_jobs=1) for each in transformers]

    def describe(windows: list[Window]) -> WindowBatch:
        clips = [each.clip for each in windows]
        # Plain arrays stay plain, and so keep their channels apart.
        cases: list[Any] = (
            [clip.samples for clip in clips] if isinstance(case, np.ndarray) else clips
        )
        tables = [transformer.compute(cases) for transformer in transformers]
        return WindowBatch(windows, *weigh(windowing.weighting, clips, band), tables)

    windows = windows_of(
        case, windowing.length, windowing.hop or windowing.length / 2, rate_of(transformers)
    )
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

    `tables` holds each transformer's features, or None for one that computes on demand. A row has
    a share of its case in `weights`, and `evidence` of 1 unless little is heard in it.
    """

    signals: Signals
    transformers: list[SignalTransformer]
    tables: list[Array | None]
    cases: Array
    weights: Array
    evidence: Array
    listening: Listening | None = None  # for sound

    @classmethod
    def build(
        cls,
        transformers: Sequence[SignalTransformer],
        signals: Signals,
        windowing: Windowing | None,
        n_threads: int,
        ranks: Ranks = LOCAL,
        training: Array | None = None,
        fmax: float | None = None,
    ) -> "Dataset":
        """Compute all that depends on no labels. Only the `training` cases decide the band."""
        fitted = [
            each if each.learns_from_cases else clone(each).fit(signals) for each in transformers
        ]
        is_automatic = windowing is not None and windowing.length == AUTO
        if (
            windowing is not None
            and not is_automatic
            and any(each.learns_from_cases for each in fitted)
        ):
            raise InputError(
                "window is for scattering features; cut series into cases for LightWaveS"
            )

        def each_case(function: Callable[[int], Any]) -> list:
            shares = ranks.map(
                lambda share: list(ordered_map(function, share, n_threads, ahead=8)),
                _shares(len(signals), ranks),
            )
            return [result for share in shares for result in share]

        listening = None
        if (
            not any(each.learns_from_cases for each in fitted)
            and (rate := rate_of(fitted)) is not None
        ):
            auditions = each_case(lambda index: Audition.of(signals[index], rate, is_automatic))
            deciding = np.arange(len(signals)) if training is None else training
            listening = Listening.of(fitted, signals, auditions, deciding, fmax)
            fitted = listening.transformers
        if windowing is not None and is_automatic:
            windowing = None if listening is None else windowing.for_training(listening.lengths)
        if windowing is None:
            tables = [
                None if t.learns_from_cases else _shared(t.compute, signals, ranks) for t in fitted
            ]
            ones = np.ones(len(signals))
            return cls(signals, fitted, tables, np.arange(len(signals)), ones, ones, listening)

        def describe(index: int) -> list[Array]:
            check_case(signals[index], index, fitted)
            batches = window_batches(fitted, signals[index], windowing)
            parts = zip(*((each.weights, each.evidence, *each.tables) for each in batches))
            weights, *rest = map(np.concatenate, parts)
            return [weights / weights.sum(), *rest]

        by_case = each_case(describe)
        cases = np.repeat(np.arange(len(signals)), [len(weights) for weights, *_ in by_case])
        weights, evidence, *by_window = map(np.concatenate, zip(*by_case))
        return cls(signals, fitted, [*by_window], cases, weights, evidence, listening)

    @property
    def has_windows(self) -> bool:
        return len(self.cases) > len(self.signals)

    def lengths(self) -> Lengths | None:
        """Return how long the cases are, if that is known."""
        if self.listening is not None:
            return self.listening.lengths
        if not isinstance(self.signals[0], np.ndarray):
            return None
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
        shares = self.weights * self.evidence
        if not self.has_windows:
            return shares[:, None] * scores
        return scipy.sparse.csr_array((shares, (self.cases, np.arange(len(shares))))) @ scores


def _shares(n_cases: int, ranks: Ranks) -> list[range]:
    step = n_cases if ranks.size == 1 else _CASES_PER_SHARE
    return [range(start, min(start + step, n_cases)) for start in range(0, n_cases, step)]


def _shared(compute: Callable[[Signals], Array], signals: Signals, ranks: Ranks) -> Array:
    if ranks.size == 1:
        return compute(signals)
    shares = _shares(len(signals), ranks)
    return np.concatenate(ranks.map(lambda share: compute(take(signals, share)), shares))
