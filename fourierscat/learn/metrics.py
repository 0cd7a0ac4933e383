"""Scores of predicted probabilities, with bootstrap intervals."""

from collections.abc import Iterator

import numpy as np

from fourierscat.core.samples import Array

METRICS = ("accuracy", "balanced_accuracy", "top3", "map")
_N_RESAMPLES = 1000
_FEWEST_GROUPS = 5  # fewer would give an interval of nothing, or of everything


def case_scores(probabilities: Array, y: Array) -> dict[str, Array]:
    """Return each case's hit, top-3 hit and reciprocal rank. Tied classes share their ranks."""
    true = probabilities[np.arange(len(y)), y][:, None]
    above = (probabilities > true).sum(axis=1)
    tied = (probabilities == true).sum(axis=1)
    harmonic = np.append(0, np.cumsum(1 / np.arange(1, probabilities.shape[1] + 1)))
    return {
        "accuracy": (probabilities.argmax(axis=1) == y).astype(float),
        "top3": np.clip(3 - above, 0, tied) / tied,
        "map": (harmonic[above + tied] - harmonic[above]) / tied,
    }


def summarize(scores: dict[str, Array], y: Array, weights: Array) -> Array:
    """Return the `METRICS`, each case counted `weights` times."""
    sizes = np.bincount(y, weights)
    hits = np.bincount(y, weights * scores["accuracy"])
    means = {name: weights @ values / weights.sum() for name, values in scores.items()}
    means["balanced_accuracy"] = np.mean(hits[sizes > 0] / sizes[sizes > 0])
    return np.array([means[name] for name in METRICS])


def bootstrap_counts(groups: Array) -> Iterator[Array]:
    """Yield how often each case comes in samples of whole groups, or of cases if groups are few.

    The samples depend on the groups alone, so two results on the same cases can be paired.
    """
    rng = np.random.default_rng(0)
    distinct, units = np.unique(groups, return_inverse=True)
    if len(distinct) < _FEWEST_GROUPS:
        units = np.arange(len(groups))
    n = units.max() + 1
    for _ in range(_N_RESAMPLES):
        yield np.bincount(rng.integers(n, size=n), minlength=n)[units].astype(float)


def resample(scores: dict[str, Array], y: Array, groups: Array) -> Array:
    """Return the `METRICS` of each bootstrap sample."""
    return np.array([summarize(scores, y, counts) for counts in bootstrap_counts(groups)])


def interval(resampled: Array) -> dict[str, list[float]]:
    """Return the central 95 % of each metric."""
    return dict(zip(METRICS, np.quantile(resampled, [0.025, 0.975], axis=0).T.tolist()))


def average_precision(scores: Array, is_true: Array, n_true: int | None = None) -> float:
    """Tied scores count together. `n_true` includes what was never found at all."""
    order = np.argsort(-scores, kind="stable")
    hits = np.cumsum(is_true[order])
    last_of_tie = np.searchsorted(-scores[order], -scores[order], side="right") - 1
    precisions = hits[last_of_tie] / (last_of_tie + 1)
    return float(precisions[is_true[order]].sum() / (n_true or is_true.sum()))


def ranking_scores(scores: Array, is_present: Array) -> dict[str, float]:
    """Return cmAP and AUC of `(recordings, classes)` scores, leaving out any of NaN.

    A class that is in every recording, or in none, would score the same whatever the model did.
    """
    from scipy.stats import rankdata

    precisions = []
    for own, truth in zip(scores.T, is_present.T):
        is_known = ~np.isnan(own)
        if 0 < truth[is_known].sum() < is_known.sum():
            precisions.append(average_precision(own[is_known], truth[is_known]))
    if not precisions:
        return {}
    truth = is_present[~np.isnan(scores)]
    ranks = rankdata(scores[~np.isnan(scores)])
    auc = (ranks[truth].mean() - (truth.sum() + 1) / 2) / (~truth).sum()
    return {"cmap": float(np.mean(precisions)), "auc": float(auc)}
