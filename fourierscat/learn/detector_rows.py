"""What a detector learns from: each recording's windows and decoys, with targets and weights."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.timeline.marks import Marks
from fourierscat.timeline.scanning import SoundBatch, Windowing

_WINDOWS_WORTH = 10  # the weight of a recording that is labelled as a whole
_QUIET = 0.3  # of such a recording's loud windows' level: below it, its class is not sounding
_QUIET_SHARE = 0.5  # of the recording's weight, for those windows together
_FEWEST_QUIET = 5  # windows that share it, so that one alone does not weigh as a recording
_NOISY_SHARE = 0.25  # for its copy in noise
_DECOY_SHARE = 1.0  # and for its decoys
_DECOY_WEIGHT = 0.6  # of each, in a recording with timed labels
_MIXED_ROWS = 0.5  # for each labelled window
_FEWEST_MIXED = 50  # in a fold
_MIXED_SHARE = 0.2  # of their weight
_MOST_BALANCE = 3  # a rare class's recordings weigh no more than this, or they would harm the rest


@dataclass(frozen=True, eq=False)
class RecordingWindows:
    """One recording's windows, as `OnePass` features rehearse them. `noisy` is of every other."""

    starts: Array
    ends: Array
    levels: Array
    spectra: Array  # (windows, bands): the foreground's mean
    values: Array
    noisy: Array
    decoys: Array


@dataclass(frozen=True, eq=False)
class DetectorRows:
    values: Array
    targets: Array  # (rows, classes)
    weights: Array
    recordings: Array
    starts: Array
    levels: Array  # infinite for a decoy, which is never gated
    is_own: Array  # not a copy or a decoy
    is_altered: Array  # in added noise, or mixed with another


def rehearse(
    features: Any, source: Source, windowing: Windowing, marks: Marks | None, stride: int
) -> tuple[RecordingWindows, Array, Array]:
    """Return a recording's windows, and their weights and evidence for naming its class.

    Of the windows with no timed label, one in every `stride` is kept.
    """
    has_times = marks is not None and (marks.is_timed.all())
    parts = []
    for batch in features.scan(
        source, windowing, 1, ["decoys"] if has_times else ["decoys", "noisy"]
    ):
        is_kept = np.arange(len(batch.starts)) % stride == 0
        for _, covered in marks.covers(batch.starts, batch.ends) if marks and stride > 1 else ():
            is_kept[covered] = True
        (values,) = batch.tables
        noisy = values[:0] if batch.noisy is None else batch.noisy[is_kept]
        own = (
            batch.starts,
            batch.ends,
            batch.levels,
            _spectra(batch),
            values,
            batch.weights,
            batch.evidence,
        )
        parts.append((*(each[is_kept] for each in own), noisy, batch.decoys[::stride]))
    starts, ends, levels, spectra, values, weights, evidence, noisy, decoys = map(
        np.concatenate, zip(*parts)
    )
    windows = RecordingWindows(starts, ends, levels, spectra, values, noisy[::2].copy(), decoys)
    return windows, weights / weights.sum(), evidence


def _spectra(batch: SoundBatch) -> Array:
    picture = batch.picture
    times = picture.start + picture.frame_seconds * np.arange(picture.values.shape[1])
    is_inside = (batch.starts[:, None] <= times) & (times < batch.ends[:, None])
    shares = is_inside / np.maximum(is_inside.sum(axis=1, keepdims=True), 1)
    return shares.astype(np.float32) @ picture.values.T


def detector_rows(
    recordings: list[RecordingWindows],
    marks: list[Marks],
    classes: list[Any],
    weights: Array,
    is_balanced: bool,
) -> DetectorRows:
    """`weights` are the recordings' own. Rows that teach nothing are left out."""
    position = {label: index for index, label in enumerate(classes)}
    untimed = [
        [label for label, is_timed in zip(each.labels, each.is_timed) if not is_timed]
        for each in marks
    ]
    sizes = Counter(label for labels in untimed for label in set(labels) if label is not None)
    parts: list[tuple[Array, ...]] = []
    for index, (windows, own_marks, labels) in enumerate(zip(recordings, marks, untimed)):
        targets = np.zeros((len(windows.starts), len(classes)), bool)
        own_weights = np.ones(len(targets))
        decoy_weight = _DECOY_WEIGHT
        if named := [label for label in labels if label is not None]:
            balance = np.mean(list(sizes.values())) / min(sizes[label] for label in named)
            is_loud, own_weights = _weigh_untimed(
                windows.levels, min(balance, _MOST_BALANCE) if is_balanced else 1
            )
            targets[np.ix_(is_loud, np.array([position[label] for label in named]))] = True
            decoy_weight = _WINDOWS_WORTH * _DECOY_SHARE / len(windows.decoys)
        is_unknown = np.full(len(targets), None in labels)
        for label, covered in own_marks.covers(windows.starts, windows.ends):
            if label is None:
                is_unknown[covered] = True
            else:
                targets[covered, position[label]] = True
        own_weights[is_unknown & ~targets.any(axis=1)] = 0
        if not targets.any():
            decoy_weight = 0  # a moved background is only more background
        parts += _rows_of(
            windows, index, targets, own_weights * weights[index], decoy_weight * weights[index]
        )
    return DetectorRows(*map(np.concatenate, zip(*parts)))


def _weigh_untimed(levels: Array, balance: float) -> tuple[Array, Array]:
    """Return which windows stand for a recording's own class, and every window's weight."""
    relative = levels / (np.quantile(levels, 0.95) or levels.max() or 1)
    is_loud = relative >= _QUIET
    loudness = np.where(is_loud, relative.clip(max=1) ** 2, 0)
    quiet_weight = _QUIET_SHARE / max(int((~is_loud).sum()), _FEWEST_QUIET)
    weights = np.where(is_loud, balance * loudness / (loudness.sum() or 1), quiet_weight)
    return is_loud, _WINDOWS_WORTH * weights


def _rows_of(
    windows: RecordingWindows, index: int, targets: Array, weights: Array, decoy_weight: float
) -> Iterator[tuple[Array, ...]]:
    """Yield the fields of `DetectorRows` for a recording's own windows, its copy and its decoys."""
    n_decoys = len(windows.decoys)
    halves = slice(None, 2 * len(windows.noisy), 2)
    spread_starts = windows.starts[np.linspace(0, len(weights) - 1, n_decoys).astype(int)]
    kinds = {
        "own": (windows.values, targets, weights, windows.starts, windows.levels),
        "noisy": (
            windows.noisy,
            targets[halves],
            2 * _NOISY_SHARE * weights[halves],
            windows.starts[halves],
            windows.levels[halves],
        ),
        "decoy": (
            windows.decoys,
            np.zeros((n_decoys, targets.shape[1]), bool),
            np.full(n_decoys, decoy_weight),
            spread_starts,
            np.full(n_decoys, np.inf),
        ),
    }
    for kind, (values, own_targets, own_weights, starts, levels) in kinds.items():
        kept = np.flatnonzero(own_weights)
        facts = (np.full(len(kept), fact) for fact in (index, kind == "own", kind == "noisy"))
        recordings, is_own, is_altered = facts
        yield (
            values[kept],
            own_targets[kept],
            own_weights[kept],
            recordings,
            starts[kept],
            levels[kept],
            is_own,
            is_altered,
        )


def with_mixtures(
    rows: DetectorRows, folds: Array, rng: np.random.RandomState
) -> tuple[DetectorRows, Array]:
    """Add rows in which a labelled sound is heard with another of its fold. Return folds too.

    Columns are scaled within their own neighbourhood, so two sounds at once have about the larger
    of their values.
    """
    is_labelled = rows.is_own & rows.targets.any(axis=1)
    is_decoy = np.isinf(rows.levels)
    pairs = [np.zeros((2, 0), int)]
    for fold in np.unique(folds[is_labelled]):
        own = np.flatnonzero(is_labelled & (folds == fold))
        others = np.flatnonzero((is_labelled | is_decoy) & (folds == fold))
        size = max(math.ceil(_MIXED_ROWS * len(own)), _FEWEST_MIXED)
        pairs.append(np.array([_draw(each, rows.weights, size, rng) for each in (own, others)]))
    first, second = np.hstack(pairs)
    never = np.zeros(len(first), bool)
    mixed = DetectorRows(
        values=np.maximum(rows.values[first], rows.values[second]),
        targets=rows.targets[first] | rows.targets[second],
        weights=np.full(len(first), _MIXED_SHARE * rows.weights[is_labelled].sum() / len(first)),
        recordings=rows.recordings[first],
        starts=rows.starts[first],
        levels=rows.levels[first],
        is_own=never,
        is_altered=~never,
    )
    return _joined(rows, mixed), np.concatenate([folds, folds[first]])


def with_strangers(
    rows: DetectorRows, folds: Array, values: Array, levels: Array, weight: float
) -> tuple[DetectorRows, Array]:
    """Add rows of no class, in a stretch for each fold. They matter less as recordings grow."""
    n = len(values)
    strangers = DetectorRows(
        values=values,
        targets=np.zeros((n, rows.targets.shape[1]), bool),
        weights=np.full(n, weight),
        recordings=np.full(n, -1),
        starts=np.zeros(n),
        levels=levels,
        is_own=np.zeros(n, bool),
        is_altered=np.zeros(n, bool),
    )
    distinct = np.unique(folds)
    own_folds = distinct[np.arange(n) * len(distinct) // n]
    return _joined(rows, strangers), np.concatenate([folds, own_folds])


def _joined(*parts: DetectorRows) -> DetectorRows:
    return DetectorRows(*map(np.concatenate, zip(*(vars(each).values() for each in parts))))


def _draw(rows: Array, weights: Array, size: int, rng: np.random.RandomState) -> Array:
    return rng.choice(rows, size, p=weights[rows] / weights[rows].sum())
