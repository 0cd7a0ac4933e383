"""A trained model's scores for cases: whole, in windows or in pieces, and with any doubts named."""

from functools import reduce
from typing import Any

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals
from fourierscat.core.sources import Source
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import check_needed_channels
from fourierscat.io.notes import Notes
from fourierscat.io.opening import name_of_case, opened
from fourierscat.learn.detection import DetectionRule
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.predictor import AUTO, Predictor
from fourierscat.learn.score_pool import ScorePool
from fourierscat.sound.hearing import SILENT
from fourierscat.sound.profile import Profile, listen_to

_IN_DOUBT = "The label is in doubt, as"
_TOO_SHORT = "it is much shorter than what the model was trained on"
_PARTS_DISAGREE = "it was scored as the mean of its parts, and one of them is of another class"
_TOO_LONG = "it is much longer than what the model was trained on"
_AVERAGED = "it was scored as the mean of its parts"
_BY_WINDOW = "predict --window gives each part's own"
_SURE = 0.75


def score_cases(model: Predictor, signals: Signals, n_jobs: int | None, notes: Notes) -> Array:
    """Return `(cases, classes)` scores, which `model.answers` takes. Doubts go in `notes`."""
    if model.hearing is None and model.window in (None, AUTO):
        if model.lengths is None or model.lengths.suit(signals):
            return model.score_whole(signals)
        if model.window is None:
            return _score_whole_with_a_word(model, signals, model.lengths, notes)
        return _score_in_pieces(model, signals, model.lengths, notes)
    is_of_arrays = model.window is None and model.hearing is not None and model.hearing.rate is None
    if is_of_arrays and all(isinstance(case, np.ndarray) for case in signals):
        return _score_plain_sounds(model, signals, notes)
    return _score_one_by_one(model, signals, count_threads(n_jobs), notes)


def score_source(model: Predictor, source: Source, n_threads: int = 1) -> tuple[Array, list[str]]:
    """Return one sound's scores, and any reasons to doubt them."""
    check_needed_channels(source, model.features)
    profile = listen_to(source, model.array_rate)
    window = model.trained_window
    if model.lengths is not None:
        window = model.lengths.window_for(source.seconds(model.array_rate))
    is_outvoted = False
    if model.lists_classes:
        assert model.detector is not None
        scores = reduce(
            np.maximum, (each.max(axis=0) for _, each in model.detector.scan(source, n_threads))
        )
    elif window is None:
        scores = model.score_whole([source.as_case()])[0]
    else:
        scores, is_outvoted = _score_in_windows(model, source, window, n_threads)
    is_silent, cautions = doubts(model, profile)
    if is_silent:
        scores = np.zeros_like(scores)
    elif is_outvoted:
        cautions.append(_PARTS_DISAGREE)
    if not source.is_recording:
        cautions += _rate_in_doubt(model)
    return scores, cautions


def labels_found(model: Predictor, probabilities: Array) -> Array:
    """Return the numbers of the classes that a case is taken to hold, the most probable first."""
    order = np.argsort(-probabilities, kind="stable")
    return order[probabilities[order] >= DetectionRule.of(model).thresholds[order]]


def doubts(model: Predictor, profile: Profile) -> tuple[bool, list[str]]:
    """Return whether a recording is as good as silent, and any reasons to doubt its label."""
    if model.hearing is None:
        return False, []
    if (silent := model.hearing.why_silent(profile)) is not None:
        return True, [silent]
    cautions = [model.hearing.why_narrow(profile, model.band)]
    if model.lengths is not None and model.lengths.is_too_short(profile.seconds):
        cautions.append(_TOO_SHORT)
    return False, list(filter(None, cautions))


def _score_one_by_one(model: Predictor, signals: Signals, n_threads: int, notes: Notes) -> Array:
    def score(index: int) -> tuple[Array, list[str]]:
        with opened(signals[index], f"case {index}") as source:
            return score_source(model, source, n_threads if len(signals) == 1 else 1)

    rows = []
    results = ordered_map(score, range(len(signals)), n_threads, ahead=8)
    for index, (scores, cautions) in enumerate(results):
        rows.append(scores)
        for caution in cautions:
            notes.add(f"{_IN_DOUBT} {caution}", name_of_case(signals[index], index))
    return np.array(rows)


def _score_in_windows(
    model: Predictor, source: Source, window: float, n_threads: int
) -> tuple[Array, bool]:
    """Also return whether the mean hides a window of another class."""
    is_steady = model.window == AUTO and model.trained_window is not None
    hop = model.hop or (window if is_steady else None)  # there, overlaps would add nothing
    pool = ScorePool(1, len(model.classes))
    peaks = np.zeros(len(model.classes))
    for batch, scores in model.score_windows(source, window, hop, n_threads):
        pool.add(np.zeros(len(scores), int), scores, batch.weights, batch.evidence)
        if model.window == AUTO:  # those who ask for windows expect them to differ
            peaks = np.maximum(peaks, model.answers(scores).max(axis=0))
    (mean,) = pool.means()
    return mean, _is_outvoted(peaks, mean)


def _score_whole_with_a_word(
    model: Predictor, signals: Signals, lengths: Lengths, notes: Notes
) -> Array:
    for index, case in enumerate(signals):
        if lengths.is_too_long(np.asarray(case).shape[1]):
            notes.add(f"{_IN_DOUBT} {_TOO_LONG}, and was taken whole", f"case {index}")
    return model.score_whole(signals)


def _score_in_pieces(model: Predictor, signals: Signals, lengths: Lengths, notes: Notes) -> Array:
    """Score series that are much longer or shorter than those trained on."""
    pieces = []
    for index, case in enumerate(signals):
        with opened(case, f"case {index}") as source:
            check_needed_channels(source, model.features)
            pieces.append(lengths.pieces(source.read()))
        if lengths.is_too_short(source.stated_samples):
            notes.add(f"{_IN_DOUBT} {_TOO_SHORT}, and was repeated", source.name)
    counts = np.array(list(map(len, pieces)))
    scores = model.score_whole([piece for own in pieces for piece in own])
    pool = ScorePool(len(signals), len(model.classes))
    pool.add(np.repeat(np.arange(len(signals)), counts), scores, np.ones(len(scores)))
    means = pool.means()
    peaks = np.maximum.reduceat(model.answers(scores), np.cumsum(counts) - counts)
    for index in np.flatnonzero(counts > 1).tolist():
        is_outvoted = _is_outvoted(peaks[index], means[index])
        cause = _PARTS_DISAGREE if is_outvoted else _AVERAGED
        notes.add(f"{_IN_DOUBT} {_TOO_LONG}: {cause} ({_BY_WINDOW})", f"case {index}")
    return means


def _score_plain_sounds(model: Predictor, signals: Signals, notes: Notes) -> Array:
    """Arrays are at the model's own rate and are not mixed, so only silence can be wrong."""
    scores = model.score_whole(signals)
    silence = model.hearing.silence if model.hearing else None
    if silence is not None:
        stacks: Any = [signals] if isinstance(signals, np.ndarray) else signals
        levels = np.hstack([np.fmax.reduce(each.std(axis=-1), axis=-1) for each in stacks])
        silent = np.flatnonzero(levels <= silence)
        scores[silent] = 0
        notes.add(f"{_IN_DOUBT} {SILENT}", *(f"case {index}" for index in silent))
    return scores


def _is_outvoted(peaks: Array, scores: Array) -> bool:
    """Whether some part was sure of a class that the mean `scores` reject."""
    return bool(np.delete(peaks, scores.argmax()).max(initial=0) > _SURE)


def _rate_in_doubt(model: Predictor) -> list[str]:
    trained_at = model.hearing and model.hearing.rate
    if trained_at in (None, model.array_rate):
        return []
    return [
        f"it is a plain array, taken to be at {model.array_rate:,.0f} Hz, and the model was "
        f"trained on recordings at {trained_at:,.0f} Hz; give it as Clip(samples, rate)"
    ]
