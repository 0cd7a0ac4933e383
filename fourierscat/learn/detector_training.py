"""Fitting a detector, and calibrating it on the windows of held-out recordings."""

import math
from collections import defaultdict
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.threads import count_threads
from fourierscat.learn.calibration import fit_sigmoid
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.detector import SILENCE_GATE, Detector, class_scores, gated
from fourierscat.learn.detector_rows import DetectorRows, RecordingWindows, detector_rows
from fourierscat.learn.folds import assign_folds
from fourierscat.learn.head_fitting import fit_head
from fourierscat.learn.heads import Head
from fourierscat.learn.kernel import KernelProblem, fit_kernel
from fourierscat.learn.score_pool import ScorePool
from fourierscat.learn.settings import Settings
from fourierscat.learn.targets import Targets
from fourierscat.timeline.events import CallShapes
from fourierscat.timeline.marks import Marks

_N_FOLDS = 4
_FEWEST_GROUPS = 3  # with fewer, stretches of time are held out
_STRETCH_SECONDS = 15
_AROUND_GAIN = 0.7  # of the columns of a window's surroundings, beside its own
# Recordings labelled as a whole teach little of the background, so three things stand in for it.
_UNTIMED_LINEAR_SHARE = 0.3  # a linear ridge, which is steadier far from all landmarks,
_UNTIMED_GATE = (0.02, 0.08)  # a gate from plain noise to a clear sound,
_UNKNOWN_ODDS = 1.0  # and how much commoner other sounds are in the field than in such recordings

_LOUDEST_BANDS = 0.1  # of a class's strongest band: its calls are looked for down to this
_SPARE_BANDS = 2
_SMOOTHING = (0.01, 0.06)  # seconds, at least and at most
_CALLS_PER_SMOOTHING = 12
_USUAL_PAUSE = 0.3  # seconds between the notes of one song, unless timed labels say less
_CLOSE_CALLS = 0.1  # the share of marked calls that follow one another within the pause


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
    folds = _folds_of(rows, cases)
    has_untimed = not all(each.is_timed.all() for each in marks)
    rng = check_random_state(settings.random_state)
    head: Any
    if classifier == "ridge":
        gains = np.where(features.feature_table()["around"], _AROUND_GAIN, 1)
        problem = KernelProblem(
            rows.values, rows.targets, rows.weights, folds, features.resolutions(), gains
        )
        head, held_out = fit_kernel(problem, _UNTIMED_LINEAR_SHARE if has_untimed else 0, rng)
        importances = head.importances()
    else:
        fit = partial(
            _fit_with_background,
            classifier,
            features,
            rng.randint(2**31),
            count_threads(settings.n_jobs),
        )
        head, importances = fit(rows, np.ones(len(folds), bool))
        held_out = np.full(rows.targets.shape, np.nan, np.float32)
        is_held = folds == folds[0]  # one fold is enough for two numbers, and each is a whole fit
        if rows.targets[~is_held].any(axis=0).all():
            held_out[is_held] = class_scores(fit(rows, ~is_held)[0], rows.values[is_held])

    # A class that one fold alone holds cannot be held out.
    for fold in np.unique(folds):
        held_out[np.ix_(folds == fold, ~rows.targets[folds != fold].any(axis=0))] = np.nan
    gate = _UNTIMED_GATE if has_untimed else SILENCE_GATE
    scores = gated(held_out, rows.levels, gate)
    is_real = ~rows.is_noisy
    slope, offset = fit_sigmoid(scores[is_real], rows.targets[is_real], rows.weights[is_real])
    detector = Detector(
        features=features,
        window=settings.window,
        hop=settings.hop,
        head=head,
        gate=gate,
        slope=slope,
        offset=offset - (math.log(_UNKNOWN_ODDS) if has_untimed else 0),
        shapes=_call_shapes(dataset.recordings, rows, marks, classes.tolist()),
    )
    return TrainedDetector(detector, importances, *_by_recording(rows, scores, len(marks)))


def _folds_of(rows: DetectorRows, cases: Targets) -> Array:
    groups = np.arange(len(cases.y)) if cases.groups is None else cases.groups
    if len(np.unique(groups)) >= _FEWEST_GROUPS:
        return assign_folds(cases.y, groups, _N_FOLDS)[rows.recordings]
    return (rows.starts // _STRETCH_SECONDS).astype(int) % _N_FOLDS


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


def _call_shapes(
    recordings: list[RecordingWindows], rows: DetectorRows, marks: list[Marks], classes: list[Any]
) -> CallShapes:
    own = np.flatnonzero(rows.is_own)
    by_recording = np.split(
        own, np.searchsorted(rows.recordings[own], np.arange(1, len(recordings)))
    )
    spectra = np.concatenate(
        [
            each.spectra[np.searchsorted(each.starts, rows.starts[at])]
            for each, at in zip(recordings, by_recording)
        ]
    )
    weights = rows.targets[own] * rows.weights[own, None]
    by_class = weights.T @ spectra / (weights.sum(axis=0)[:, None] + 1e-30)
    bands = []
    for spectrum in by_class - np.quantile(spectra, 0.5, axis=0) / 2:
        strong = np.flatnonzero(spectrum >= min(_LOUDEST_BANDS * spectrum.max(), spectrum.max()))
        bands.append(
            (max(strong[0] - _SPARE_BANDS, 0), min(strong[-1] + 1 + _SPARE_BANDS, len(spectrum)))
        )

    lengths = defaultdict(list)
    gaps = defaultdict(list)
    for each in marks:
        last_end: dict[Any, float] = {}
        for index in np.argsort(each.starts):
            if each.is_timed[index]:
                label = each.labels[index]
                lengths[label].append(each.ends[index] - each.starts[index])
                gaps[label].append(each.starts[index] - last_end.get(label, -np.inf))
                last_end[label] = each.ends[index]
    smoothing = [np.median(lengths[label] or np.inf) / _CALLS_PER_SMOOTHING for label in classes]
    pause = [np.quantile(gaps[label] or np.inf, _CLOSE_CALLS, method="lower") for label in classes]
    return CallShapes(
        np.array(bands, np.int64), np.clip(smoothing, *_SMOOTHING), np.clip(pause, 0, _USUAL_PAUSE)
    )
