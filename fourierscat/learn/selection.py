"""Choosing a few columns out of many, a block at a time. Ties go to the lower column."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import scipy.linalg

from fourierscat.core.compiling import compiled
from fourierscat.core.ranks import Ranks
from fourierscat.core.signals import Array
from fourierscat.core.threads import ordered_map
from fourierscat.learn.dataset import Dataset

_BLOCK_COLUMNS = 4 * 4032  # four LightWaveS channels; the same however many ranks share them
_PERFECT_SCORE = 1e30
_DROPPED_SHARE = 0.15
_RIDGE_PER_COLUMN = 10.0

Values = Callable[[Array], Array]


@compiled(reorder=True)
def _anova(values: Array, y: Array, counts: Array, scores: Array) -> None:
    n_rows, n_classes, width = len(values), len(counts), 512
    means, within = np.empty((n_classes, width)), np.empty(width)
    for start in range(0, values.shape[1], width):
        # Differences from the first row are exactly zero in a constant column.
        first = values[0, start : start + width].astype(np.float64)
        means[:], within[:] = 0, 0
        for row in range(n_rows):
            here, mean = values[row, start : start + width], means[y[row]]
            for j in range(len(first)):
                mean[j] += here[j] - first[j]
        for label in range(n_classes):
            means[label] /= counts[label]
        for row in range(n_rows):
            here, mean = values[row, start : start + width], means[y[row]]
            for j in range(len(first)):
                within[j] += (here[j] - first[j] - mean[j]) ** 2
        for j in range(len(first)):
            overall = between = 0.0
            for label in range(n_classes):
                overall += counts[label] * means[label, j] / n_rows
            for label in range(n_classes):
                between += counts[label] * (means[label, j] - overall) ** 2
            if within[j] > 0:
                ratio = between / (n_classes - 1) / (within[j] / max(n_rows - n_classes, 1))
                scores[start + j] = min(ratio, _PERFECT_SCORE)
            else:
                scores[start + j] = _PERFECT_SCORE if between > 0 else -np.inf


def anova_scores(values: Array, y: Array) -> Array:
    """Return each column's F statistic: highest for a perfect separator, -inf for a constant."""
    _, y, counts = np.unique(y, return_inverse=True, return_counts=True)
    scores = np.empty(values.shape[1])
    _anova(np.ascontiguousarray(values), y, counts, scores)
    return scores


def _best(scores: Array, n: int) -> Array:
    """Return where the `n` best scores are, in ascending order, never those of constants."""
    if n < len(scores):
        cutoff = np.partition(scores, -n)[-n]
        chosen = scores > cutoff
        chosen[np.flatnonzero(scores == cutoff)[: n - chosen.sum()]] = True
        return np.flatnonzero(chosen & (scores > -np.inf))
    return np.flatnonzero(scores > -np.inf)


@compiled(reorder=True)
def _standardize(values: Array, columns: Array, varies: Array) -> None:
    """Write each column as a row of mean 0 and deviation 1."""
    for start in range(0, values.shape[1], 16):  # a strip at a time, which stays in cache
        strip = values[:, start : start + 16].T.astype(np.float64)
        for j in range(len(strip)):
            x = strip[j].copy() - strip[j, 0]
            x -= x.mean()
            size = np.abs(x).max()
            varies[start + j] = size > 0
            if size > 0:  # raw features may be too small to square
                x /= size
                x /= np.sqrt((x * x).mean())
            columns[start + j] = x


def _standardized_rows(values: Array) -> tuple[Array, Array]:
    columns, varies = np.empty(values.shape[::-1], np.float32), np.empty(values.shape[1], bool)
    _standardize(np.ascontiguousarray(values), columns, varies)
    return columns, varies


def mrmr(values: Array, relevance: Array, n: int) -> Array:
    """Add, `n` times, the column with most relevance over mean correlation with those chosen."""
    columns, _ = _standardized_rows(values)
    relevance, redundancy = relevance.copy(), np.full(len(columns), 1e-12)
    chosen = []
    for _ in range(min(n, len(columns))):
        chosen.append(best := (relevance / redundancy).argmax())
        relevance[best] = -np.inf
        redundancy += np.abs(columns @ columns[best])  # a sum ranks as the mean does
    return np.sort(chosen)


def eliminate(values: Array, y: Array, n: int) -> Array:
    """Refit a ridge, dropping the columns of smallest weight each time, until `n` are left."""
    columns, varies = _standardized_rows(values)
    alive = np.flatnonzero(varies)
    targets = (y[:, None] == np.unique(y)).astype(np.float32)
    targets -= targets.mean(axis=0)
    if len(alive) <= n:
        return alive
    # The dual form: one Gram matrix of cases, from which dropped columns are subtracted.
    gram, held = columns.T @ columns, np.arange(len(columns))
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
            columns, held, alive = columns[alive], held[alive], np.arange(len(alive))
    return held[alive]


def _blocks(columns: Array, n: int) -> list[Array]:
    size = max(_BLOCK_COLUMNS, 8 * n)
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _anova_heat(values: Array, y: Array, n: int, is_final: bool) -> tuple[Array, Array]:
    scores = anova_scores(values, y)
    best = _best(scores, 3 * n)
    return best, scores[best]


def _mrmr_final(
    values: Values, columns: Array, scores: Array, y: Array, n: int, ranks: Ranks
) -> Array:
    best = _best(scores, 3 * n)
    return ranks.on_leader(lambda: columns[best][mrmr(values(columns[best]), scores[best], n)])


def _ridge_heat(values: Array, y: Array, n: int, is_final: bool) -> tuple[Array, Array]:
    winners = eliminate(values, y, n if is_final else 2 * n)
    return winners, np.zeros(len(winners))


def _ridge_final(values: Values, columns: Array, _: Array, y: Array, n: int, ranks: Ranks) -> Array:
    """Hold more heats among the winners, until one block is left."""

    def heat(block: Array) -> Array:
        return block[_ridge_heat(values(block), y, n, len(blocks) == 1)[0]]

    while len(columns) > n:
        blocks = _blocks(columns, n)
        columns = np.concatenate(ranks.map(heat, blocks))
    return columns


class Selector(NamedTuple):
    heat: Callable  # picks a block's winners, and scores them
    final: Callable  # picks among all the winners
    most_rows: int


SELECTORS = {
    "ridge": Selector(_ridge_heat, _ridge_final, 2000),
    "anova-mrmr": Selector(_anova_heat, _mrmr_final, 1500),
}


def select(
    dataset: Dataset,
    y: Array,
    samples: list[Array],
    selector: Selector,
    n: int,
    rng: np.random.RandomState,
    ranks: Ranks,
    n_threads: int,
) -> list[Array]:
    """Return, for each sample of rows, the columns that it keeps, in ascending order.

    `y` has a class for each row. The samples share one computation of every block.
    """
    most = selector.most_rows
    samples = ranks.on_leader(
        lambda: [r[_sample_rows(y[r], most, rng)] if len(r) > most else r for r in samples]
    )
    union = np.unique(np.concatenate(samples))
    blocks = _blocks(np.arange(dataset.n_columns), n)

    def heats(block: Array) -> list[tuple[Array, Array]]:
        values = dataset.values(block, None if len(union) == len(y) else union)

        def heat(rows: Array) -> tuple[Array, Array]:
            own = values if len(rows) == len(union) else values[np.searchsorted(union, rows)]
            winners, scores = selector.heat(own, y[rows], n, len(blocks) == 1)
            return block[winners], scores

        return list(ordered_map(heat, samples, n_threads if len(blocks) == 1 else 1))

    kept = []
    for rows, results in zip(samples, zip(*ranks.map(heats, blocks, n_threads))):
        columns, scores = map(np.concatenate, zip(*results))
        if len(columns):
            values = partial(dataset.values, rows=None if len(rows) == len(y) else rows)
            columns = selector.final(values, columns, scores, y[rows], n, ranks)
        kept.append(columns)
    return kept


def _sample_rows(y: Array, size: int, rng: np.random.RandomState) -> Array:
    """Draw rows with the classes in proportion, and none left out."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    counts = np.bincount(y)
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]
    return np.sort(order[np.argsort(rank / counts[y[order]], kind="stable")[:size]])
