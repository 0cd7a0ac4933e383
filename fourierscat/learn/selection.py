"""Choosing a few columns out of many, a shard at a time. Ties go to the lower column."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from fourierscat.core.compiling import compiled
from fourierscat.core.ranks import Ranks
from fourierscat.core.samples import Array
from fourierscat.core.threads import ordered_map
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.standardizer import standardized_columns
from fourierscat.learn.targets import Targets

_SHARD_COLUMNS = 4 * 4032  # four LightWaveS channels; the same however many ranks share them
_FEWEST_COLUMNS_PER_KEPT = 8  # in a shard, so that each round leaves far fewer
_ANOVA_SURPLUS = 3  # the paper's pool for mRMR, over the number kept
_RIDGE_SURPLUS = 2  # of each shard's shortlist, over the number kept
_STRIP = 1024  # columns whose sums stay in cache
_PERFECT_SCORE = 1e30
_DROPPED_SHARE = 0.15
_RIDGE_PER_COLUMN = 30.0

ColumnReader = Callable[[Array], Array]


@compiled(reorder=True)
def _anova(values: Array, y: Array, firsts: Array, counts: Array, scores: Array) -> None:
    """Sums are about each class's first row, so that a constant has exactly no variance."""
    n_rows = len(values)
    n_classes = len(counts)
    sums = np.empty((n_classes, _STRIP))
    squares = np.empty(_STRIP)
    for start in range(0, values.shape[1], _STRIP):
        width = min(_STRIP, values.shape[1] - start)
        sums[:] = 0
        squares[:] = 0
        for row in range(n_rows):
            here = values[row, start:]
            first = values[firsts[y[row]], start:]
            own_sums = sums[y[row]]
            for j in range(width):
                step = np.float64(here[j]) - first[j]
                own_sums[j] += step
                squares[j] += step * step
        for j in range(width):
            within = squares[j]
            total = between = 0.0
            for label in range(n_classes):
                within -= sums[label, j] ** 2 / counts[label]
                offset = np.float64(values[firsts[label], start + j]) - values[0, start + j]
                sums[label, j] += counts[label] * offset
                total += sums[label, j]
            for label in range(n_classes):
                between += (sums[label, j] - counts[label] * total / n_rows) ** 2 / counts[label]
            if within > 0:
                ratio = between / (n_classes - 1) / (within / max(n_rows - n_classes, 1))
                scores[start + j] = min(ratio, _PERFECT_SCORE)
            else:
                scores[start + j] = _PERFECT_SCORE if between > 0 else -np.inf


def anova_scores(values: Array, y: Array) -> Array:
    """Return each column's F statistic: highest for a perfect separator, -inf for a constant."""
    _, firsts, y, counts = np.unique(y, return_index=True, return_inverse=True, return_counts=True)
    scores = np.empty(values.shape[1])
    _anova(np.ascontiguousarray(values), y, firsts, counts, scores)
    return scores


def _best(scores: Array, n: int) -> Array:
    """Return where the `n` best scores are, in ascending order, never those of constants."""
    if n < len(scores):
        cutoff = np.partition(scores, -n)[-n]
        chosen = scores > cutoff
        chosen[np.flatnonzero(scores == cutoff)[: n - chosen.sum()]] = True
        return np.flatnonzero(chosen & (scores > -np.inf))
    return np.flatnonzero(scores > -np.inf)


def mrmr(values: Array, relevance: Array, n: int) -> Array:
    """Add, `n` times, the column with most relevance over mean correlation with those chosen."""
    columns, _ = standardized_columns(values)
    relevance = relevance.copy()
    redundancy = np.full(len(columns), 1e-12)
    chosen = []
    for _ in range(min(n, len(columns))):
        chosen.append(best := (relevance / redundancy).argmax())
        relevance[best] = -np.inf
        redundancy += np.abs(columns @ columns[best])  # a sum ranks as the mean does
    return np.sort(chosen)


def eliminate(values: Array, targets: Array, n: int) -> Array:
    """Refit a ridge, dropping the columns of smallest weight each time, until `n` are left."""
    columns, varies = standardized_columns(values)
    alive = np.flatnonzero(varies)
    targets = (targets - targets.mean(axis=0)).astype(np.float32)
    if len(alive) <= n:
        return alive
    # The dual form: one Gram matrix of cases, from which dropped columns are subtracted.
    gram = columns.T @ columns
    held = np.arange(len(columns))
    while len(alive) > n:
        system = gram.copy()
        system[np.diag_indices(len(gram))] += _RIDGE_PER_COLUMN * len(alive)
        factor = scipy.linalg.cho_factor(system.T, overwrite_a=True, check_finite=False)
        weights = columns @ scipy.linalg.cho_solve(factor, targets, check_finite=False)
        sizes = np.einsum("ij,ij->i", weights, weights)[alive]
        kept = _best(sizes, max(n, int(len(alive) * (1 - _DROPPED_SHARE))))
        dropped = columns[np.delete(alive, kept)]
        gram -= dropped.T @ dropped
        alive = alive[kept]
        if 2 * len(alive) < len(columns):
            columns = columns[alive]
            held = held[alive]
            alive = np.arange(len(alive))
    return held[alive]


class Selector(NamedTuple):
    """`shortlist` picks some columns of one shard and scores them. `final` picks among those."""

    shortlist: Callable[[Array, Targets, int, bool], tuple[Array, Array]]
    final: Callable[[ColumnReader, Array, Array, Targets, int, Ranks], Array]
    most_rows: int


def selector_named(name: str) -> Selector:
    if name == "ridge":
        return Selector(_ridge_shortlist, _ridge_final, most_rows=2000)
    return Selector(_anova_shortlist, _mrmr_final, most_rows=1500)


def _shards(columns: Array, n: int) -> list[Array]:
    size = max(_SHARD_COLUMNS, _FEWEST_COLUMNS_PER_KEPT * n)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _anova_shortlist(
    values: Array, targets: Targets, n: int, is_final: bool
) -> tuple[Array, Array]:
    scores = anova_scores(values, targets.y)
    best = _best(scores, _ANOVA_SURPLUS * n)
    return best, scores[best]


def _mrmr_final(
    values: ColumnReader, columns: Array, scores: Array, targets: Targets, n: int, ranks: Ranks
) -> Array:
    best = _best(scores, _ANOVA_SURPLUS * n)
    return ranks.on_leader(lambda: columns[best][mrmr(values(columns[best]), scores[best], n)])


def _ridge_shortlist(
    values: Array, targets: Targets, n: int, is_final: bool
) -> tuple[Array, Array]:
    kept = eliminate(values, targets.matrix, n if is_final else _RIDGE_SURPLUS * n)
    return kept, np.zeros(len(kept))


def _ridge_final(
    values: ColumnReader, columns: Array, _: Array, targets: Targets, n: int, ranks: Ranks
) -> Array:
    """Shortlist again and again, until one shard is left."""

    def shortlist(shard: Array) -> Array:
        return shard[_ridge_shortlist(values(shard), targets, n, len(shards) == 1)[0]]

    while len(columns) > n:
        shards = _shards(columns, n)
        columns = np.concatenate(ranks.map(shortlist, shards))
    return columns


def select(
    dataset: Dataset,
    targets: Targets,
    offered: Array,
    samples: list[Array],
    selector: Selector,
    n: int,
    ranks: Ranks,
    n_threads: int,
) -> list[Array]:
    """Return, for each sample of rows, the columns that it keeps, in ascending order.

    `targets` are those of the rows, and `offered` the columns to choose from.
    The samples share one computation of every shard.
    """
    union = np.unique(np.concatenate(samples))
    shards = _shards(offered, n)

    def shortlists(shard: Array) -> list[tuple[Array, Array]]:
        values = dataset.values(shard, None if len(union) == len(targets.y) else union)

        def shortlist(rows: Array) -> tuple[Array, Array]:
            own = values if len(rows) == len(union) else values[np.searchsorted(union, rows)]
            kept, scores = selector.shortlist(own, targets[rows], n, len(shards) == 1)
            return shard[kept], scores

        return list(ordered_map(shortlist, samples, n_threads if len(shards) == 1 else 1))

    kept = []
    for rows, results in zip(samples, zip(*ranks.map(shortlists, shards, n_threads))):
        columns, scores = map(np.concatenate, zip(*results))
        if len(columns):
            values = partial(dataset.values, rows=None if len(rows) == len(targets.y) else rows)
            columns = selector.final(values, columns, scores, targets[rows], n, ranks)
        kept.append(columns)
    return kept
