"""Fitting a detector, and calibrating it on the windows of held-out recordings."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.threads import count_threads
from fourierscat.io.notes import Notes
from fourierscat.learn.calibration import fit_sigmoid
from fourierscat.learn.call_shapes import call_shapes
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.detector import Detector, class_scores, gated
from fourierscat.learn.detector_rows import (
    DetectorRows,
    detector_rows,
    with_mixtures,
    with_strangers,
)
from fourierscat.learn.folds import assign_folds
from fourierscat.learn.head_fitting import fit_head
from fourierscat.learn.heads import Head
from fourierscat.learn.kernel import KernelProblem, fit_kernel
from fourierscat.learn.score_pool import ScorePool
from fourierscat.learn.settings import Settings
from fourierscat.learn.targets import Targets
from fourierscat.timeline.marks import Marks
from fourierscat.timeline.scanning import AUDIBLE_LEVEL

_N_FOLDS = 4
_FEWEST_GROUPS = 3  # with fewer, stretches of time are held out
_STRETCH_SECONDS = 15
_AROUND_GAIN = 0.7  # of the columns of a window's surroundings, beside its own
_STRANGER_WEIGHT = 0.5  # of a window of made-up sound, beside a real one
# Recordings labelled as a whole teach little of the background, so four things stand in for it.
_UNTIMED_STRANGER_WEIGHT = 2.0  # made-up sounds that weigh more,
_UNTIMED_LINEAR_SHARE = 0.5  # a linear ridge, which is steadier far from all landmarks,
_CLEAR_LEVEL = 0.1  # a gate up to this level, or to that of a class that is always fainter,
_UNKNOWN_ODDS = {1: 8, 3: 5.5, 20: 3}  # and how much commoner other sounds are afield, by classes
_CLEAR_QUANTILE = 0.75  # of the levels of a class's windows


@dataclass(frozen=True, eq=False)
class TrainedDetector:
    detector: Detector
    importances: Array
    #: `(recordings, classes)` held-out scores: the best window's, and the mean by level.
    best_scores: Array
    pooled_scores: Array


def train_detector(
    settings: Settings,
    classifier: Any,
    dataset: Dataset,
    marks: list[Marks],
    classes: Array,
    cases: Targets,
) -> TrainedDetector:
    """`cases` gives the recordings' weights and groups, and a class to spread the folds by."""
    assert dataset.recordings is not None
    (features,) = dataset.transformers
    is_balanced = settings.class_weight == "balanced"
    rows = detector_rows(dataset.recordings, marks, classes.tolist(), cases.weights, is_balanced)
    if not rows.targets.any():
        raise InputError("no window holds a labelled sound, so there is nothing to learn")
    _warn_of_inseparable(rows, classes)
    rng = check_random_state(settings.random_state)
    rows, folds = with_mixtures(rows, _folds_of(rows, cases), rng)
    has_untimed = not all(each.is_timed.all() for each in marks)
    weight = _UNTIMED_STRANGER_WEIGHT if has_untimed else _STRANGER_WEIGHT
    values, levels = features.strangers(settings.window)
    rows, folds = with_strangers(rows, folds, values, levels, weight)
    head: Any
    if classifier == "ridge":
        gains = np.where(features.feature_table()["around"], _AROUND_GAIN, 1)
        problem = KernelProblem(
            rows.values, rows.targets, rows.weights, folds, features.resolutions(), gains
        )
        head, held_out = fit_kernel(problem, _UNTIMED_LINEAR_SHARE if has_untimed else 0, rng)
        importances = head.importances()
    else:
        seed = rng.randint(2**31)
        n_threads = count_threads(settings.n_jobs)
        fit = partial(_fit_with_background, classifier, features, seed, n_threads, rows)
        head, importances = fit(np.ones(len(folds), bool))
        held_out = _scores_of_one_fold(fit, rows, folds)

    clear_levels = _clear_levels(rows, _CLEAR_LEVEL if has_untimed else AUDIBLE_LEVEL)
    scores = gated(_without_unseen(held_out, rows, folds), rows.levels, clear_levels)
    slope, offset = _calibrate(scores, rows, has_untimed)
    detector = Detector(
        features=features,
        window=settings.window,
        hop=settings.hop,
        head=head,
        clear_levels=clear_levels,
        slope=slope,
        offset=offset,
        shapes=call_shapes(dataset.recordings, rows, marks, classes.tolist()),
    )
    return TrainedDetector(detector, importances, *_by_recording(rows, scores, len(marks)))


def _without_unseen(held_out: Array, rows: DetectorRows, folds: Array) -> Array:
    """A class that one fold alone holds cannot be held out, so its scores there become NaN."""
    for fold in np.unique(folds):
        held_out[np.ix_(folds == fold, ~rows.targets[folds != fold].any(axis=0))] = np.nan
    return held_out


def _calibrate(scores: Array, rows: DetectorRows, has_untimed: bool) -> tuple[float, float]:
    is_real = ~rows.is_altered
    slope, offset = fit_sigmoid(scores[is_real], rows.targets[is_real], rows.weights[is_real])
    odds = np.interp(scores.shape[1], list(_UNKNOWN_ODDS), list(_UNKNOWN_ODDS.values()))
    return slope, offset - (math.log(odds) if has_untimed else 0)


def _warn_of_inseparable(rows: DetectorRows, classes: Array) -> None:
    by_windows = defaultdict(list)
    for label, targets in zip(classes.tolist(), rows.targets.T):
        by_windows[targets.tobytes()].append(str(label))
    notes = Notes()
    notes.add(
        "These are only ever labelled together, so each will be reported for the others' calls",
        *(" and ".join(labels) for labels in by_windows.values() if len(labels) > 1),
    )
    notes.warn_of_each()


def _folds_of(rows: DetectorRows, cases: Targets) -> Array:
    groups = np.arange(len(cases.y)) if cases.groups is None else cases.groups
    if len(np.unique(groups)) >= _FEWEST_GROUPS:
        return assign_folds(cases.y, groups, _N_FOLDS)[rows.recordings]
    return (rows.starts // _STRETCH_SECONDS).astype(int) % _N_FOLDS


def _clear_levels(rows: DetectorRows, highest: float) -> Array:
    by_class = (rows.levels[rows.is_own & targets] for targets in rows.targets.T)
    usual = [np.quantile(levels, _CLEAR_QUANTILE) if len(levels) else 0 for levels in by_class]
    return np.clip(usual, AUDIBLE_LEVEL, highest)


def _scores_of_one_fold(fit: Callable[[Array], Any], rows: DetectorRows, folds: Array) -> Array:
    """One fold is enough to calibrate two numbers, and each is a whole fit."""
    held_out = np.full(rows.targets.shape, np.nan, np.float32)
    is_held = folds == folds[0]
    if rows.targets[~is_held].any(axis=0).all():
        head, _ = fit(~is_held)
        held_out[is_held] = class_scores(head, rows.values[is_held])
    return held_out


def _fit_with_background(
    classifier: Any, features: Any, seed: int, n_threads: int, rows: DetectorRows, is_used: Array
) -> tuple[Head, Array]:
    """Fit a head of one class per row: a window comes for each of its classes, or as background."""
    targets = np.column_stack([rows.targets, ~rows.targets.any(axis=1)]) & is_used[:, None]
    row, y = np.nonzero(targets)
    ones = np.ones(len(row))
    dataset = Dataset(
        rows.values[row], [features], [rows.values[row]], np.arange(len(row)), ones, ones
    )
    columns = np.arange(features.n_columns_)
    return fit_head(
        classifier,
        dataset,
        columns,
        Targets(y, rows.weights[row], None),
        seed=seed,
        n_threads=n_threads,
    )


def _by_recording(rows: DetectorRows, scores: Array, n_recordings: int) -> tuple[Array, Array]:
    recordings = rows.recordings[rows.is_own]
    own = scores[rows.is_own]
    best = np.full((n_recordings, own.shape[1]), np.nan)
    np.fmax.at(best, recordings, own)
    pool = ScorePool(*best.shape)
    pool.add(recordings, np.nan_to_num(own), rows.levels[rows.is_own] ** 2 + 1e-100)
    with np.errstate(invalid="ignore"):  # a recording of unknown sounds alone has no rows
        return best, np.nan_to_num(pool.means())
