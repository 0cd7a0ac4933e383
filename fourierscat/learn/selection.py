"""Choosing a few columns out of many, a block at a time. Ties go to the lower column."""

from collections.abc import Callable
from typing import Any

import numpy as np
import scipy.linalg

from fourierscat.compiled import kernel
from fourierscat.errors import InputError
from fourierscat.learn.dataset import Dataset
from fourierscat.parallel import on_leader, shared_map
from fourierscat.signals import Array

_BLOCK_COLUMNS = 4 * 4032  # four LightWaveS channels; the same however many ranks share them
_PERFECT_SCORE = 1e30
_DROPPED_SHARE = 0.15
_RIDGE_PER_COLUMN = 10.0

Values = Callable[[Array], Array]


@kernel(reorder=True)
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


@kernel(reorder=True)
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


def _blocks(columns: Array, size: int) -> list[Array]:
    return [columns[start : start + size] for start in range(0, len(columns), size)]


def _anova_then_mrmr(values: Values, columns: Array, y: Array, n: int, comm: Any) -> Array:
    def shortlist(block: Array) -> tuple[Array, Array]:
        scores = anova_scores(values(block), y)
        best = _best(scores, 3 * n)
        return block[best], scores[best]

    found = shared_map(shortlist, _blocks(columns, _BLOCK_COLUMNS), comm)
    columns, scores = map(np.concatenate, zip(*found))
    best = _best(scores, 3 * n)
    if not len(best):
        return best
    return on_leader(lambda: columns[best][mrmr(values(columns[best]), scores[best], n)], comm)


def _ridge_elimination(values: Values, columns: Array, y: Array, n: int, comm: Any) -> Array:
    """Hold heats among blocks of columns, and then among their winners, until one block is left."""
    while len(columns) > n:
        blocks = _blocks(columns, max(_BLOCK_COLUMNS, 8 * n))
        n_winners = n if len(blocks) == 1 else 2 * n

        def heat(block: Array, n_winners: int = n_winners) -> Array:
            return block[eliminate(values(block), y, n_winners)]

        columns = np.concatenate(shared_map(heat, blocks, comm))
    return columns


#: Each selector, and the most rows that it looks at.
SELECTORS = {"ridge": (_ridge_elimination, 2000), "anova-mrmr": (_anova_then_mrmr, 1500)}


def select(
    dataset: Dataset, y: Array, selector: str | None, n: int, rng: np.random.RandomState, comm: Any
) -> Array:
    """Return the columns to keep, in ascending order. `y` has a class for each row."""
    columns = np.arange(dataset.n_columns)
    if selector is None:
        return columns
    choose, most_rows = SELECTORS[selector]
    rows = None
    if len(y) > most_rows:
        rows = on_leader(lambda: _sample_rows(y, most_rows, rng), comm)
        y = y[rows]
    columns = choose(lambda block: dataset.values(block, rows), columns, y, n, comm)
    if not len(columns):
        raise InputError("every feature is the same for all cases, so there is nothing to learn")
    return columns


def _sample_rows(y: Array, size: int, rng: np.random.RandomState) -> Array:
    """Draw rows with the classes in proportion, and none left out."""
    order = rng.permutation(len(y))
    order = order[np.argsort(y[order], kind="stable")]
    counts = np.bincount(y)
    rank = np.arange(len(y)) - (np.cumsum(counts) - counts)[y[order]]
    return np.sort(order[np.argsort(rank / counts[y[order]], kind="stable")[:size]])
