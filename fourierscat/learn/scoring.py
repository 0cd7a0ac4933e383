"""A fitted model's scores for cases: whole, in windows or in pieces, and with any doubts named."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fourierscat.core.signals import Array, Case, Signals
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import SignalTransformer
from fourierscat.io.audio import AudioFile
from fourierscat.io.notes import Notes
from fourierscat.learn.dataset import AUTO, check_case
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.listening import listen_to, name_of, profile_of, rate_of, seconds_of, warn
from fourierscat.sound.hearing import SILENT, Profile

if TYPE_CHECKING:
    from fourierscat.learn.classifier import SignalClassifier

_IN_DOUBT = "The label is in doubt, as"
_TOO_SHORT = "it is much shorter than what the model was trained on"
_PARTS_DISAGREE = "it was scored as the mean of its parts, and one of them is of another class"
_SURE = 0.75
_ROWS_PER_BATCH = 256  # their float64 copy stays in cache


def score_cases(model: "SignalClassifier", signals: Signals) -> Array:
    """Return `(cases, classes)` scores, which `model.head_.probabilities` takes."""
    if model.hearing_ is None and model.window in (None, AUTO):
        if model.lengths_ is None or model.lengths_.suit(signals):
            return _score_whole(model, signals)
        return _score_in_pieces(model, signals, model.lengths_)
    is_of_arrays = model.hearing_ is not None and model.hearing_.rate is None
    if (
        model.window is None
        and is_of_arrays
        and all(isinstance(case, np.ndarray) for case in signals)
    ):
        return _score_plain_sounds(model, signals)
    return _score_one_by_one(model, signals)


def score_rows(model: "SignalClassifier", parts: list[Array]) -> Array:
    """Score features, given as one table per transformer."""
    values = parts[0] if len(parts) == 1 else np.hstack(parts)
    if len(values) <= _ROWS_PER_BATCH:
        return model.head_.scores(values)
    starts = range(0, len(values), _ROWS_PER_BATCH)
    return np.vstack([model.head_.scores(values[at : at + _ROWS_PER_BATCH]) for at in starts])


def score_recording(model: "SignalClassifier", file: AudioFile, n_threads: int = 1) -> Array:
    """Return one recording's scores, and put any doubts in the file's `cautions`."""
    profile = listen_to(file)
    scores, file.cautions = _with_doubts(model, _score_case(model, file, n_threads), profile)
    return scores


def _with_doubts(
    model: "SignalClassifier", scored: tuple[Array, list[str]], profile: Profile
) -> tuple[Array, list[str]]:
    scores, cautions = scored
    is_silent, more = doubts(model, profile)
    return (0 * scores, more) if is_silent else (scores, more + cautions)


def _is_outvoted(peaks: Array, scores: Array) -> bool:
    """Whether some part was sure of a class that the mean `scores` reject."""
    return bool(np.delete(peaks, scores.argmax()).max() > _SURE)


def doubts(model: "SignalClassifier", profile: Profile) -> tuple[bool, list[str]]:
    """Return whether a recording is as good as silent, and any reasons to doubt its label."""
    if model.hearing_ is None:
        return False, []
    if (silent := model.hearing_.why_silent(profile)) is not None:
        return True, [silent]
    cautions = [model.hearing_.why_narrow(profile, model.band_)]
    if model.lengths_ is not None and model.lengths_.is_too_short(profile.seconds):
        cautions.append(_TOO_SHORT)
    return False, list(filter(None, cautions))


def _score_whole(model: "SignalClassifier", signals: Signals) -> Array:
    if len(model.features_) == 1:
        return score_rows(model, [model.features_[0].compute(signals)])
    return score_rows(model, [t.compute(_own_channels(model, signals, t)) for t in model.features_])


def _own_channels(
    model: "SignalClassifier", signals: Signals, transformer: SignalTransformer
) -> Signals:
    """Where cases have just the channels that the model needs, take one transformer's."""
    rows = np.searchsorted(model.channels_, transformer.channels_)

    def narrow(samples: Any) -> Any:
        is_narrowed = isinstance(samples, np.ndarray) and (
            samples.shape[-2] == len(model.channels_) < model.n_channels_
        )
        return samples[..., rows, :] if is_narrowed else samples

    return list(map(narrow, signals)) if isinstance(signals, list) else narrow(signals)


def _score_in_pieces(model: "SignalClassifier", signals: Signals, lengths: Lengths) -> Array:
    pieces, notes = [], Notes()
    for index, case in enumerate(signals):
        assert isinstance(case, np.ndarray)
        check_case(case, index, model.features_)
        pieces.append(lengths.pieces(case))
        if lengths.is_too_short(case.shape[1]):
            notes.add(f"{_IN_DOUBT} {_TOO_SHORT}, and was repeated", f"case {index}")
    counts = np.array(list(map(len, pieces)))
    starts = np.cumsum(counts) - counts
    scores = _score_whole(model, [piece for own in pieces for piece in own])
    means = np.add.reduceat(scores, starts) / counts[:, None]
    peaks = np.maximum.reduceat(model.head_.probabilities(scores), starts)
    for index in range(len(means)):
        if _is_outvoted(peaks[index], means[index]):
            notes.add(f"{_IN_DOUBT} {_PARTS_DISAGREE}", f"case {index}")
    warn(notes)
    return means


def _score_plain_sounds(model: "SignalClassifier", signals: Signals) -> Array:
    """Arrays are at the model's own rate and are not mixed, so only silence can be wrong."""
    scores = _score_whole(model, signals)
    silence = model.hearing_.silence if model.hearing_ else None
    if silence is not None:
        blocks: Any = [signals] if isinstance(signals, np.ndarray) else signals
        levels = np.hstack([np.fmax.reduce(each.std(axis=-1), axis=-1) for each in blocks])
        silent = np.flatnonzero(levels <= silence)
        scores[silent] = 0
        notes = Notes()
        notes.add(f"{_IN_DOUBT} {SILENT}", *(f"case {index}" for index in silent))
        warn(notes)
    return scores


def _score_one_by_one(model: "SignalClassifier", signals: Signals) -> Array:
    n_threads = count_threads(model.n_jobs)
    own_threads = n_threads if len(signals) == 1 else 1
    rate = rate_of(model.features_) or 1

    def score(index: int) -> tuple[Array, list[str]]:
        case = signals[index]
        if isinstance(case, Path):
            with AudioFile(case) as file:
                scores = score_recording(model, file, own_threads)
            file.warn()
            return scores, file.cautions
        check_case(case, index, model.features_)
        scored = _score_case(model, case, own_threads)
        scores, cautions = _with_doubts(model, scored, profile_of(case, rate))
        return scores, cautions + _rate_in_doubt(model, rate) * isinstance(case, np.ndarray)

    rows, notes = [], Notes()
    results = ordered_map(score, range(len(signals)), n_threads, ahead=8)
    for index, (scores, cautions) in enumerate(results):
        rows.append(scores)
        for caution in cautions:
            notes.add(f"{_IN_DOUBT} {caution}", name_of(signals[index], index))
    warn(notes)
    return np.array(rows)


def _rate_in_doubt(model: "SignalClassifier", rate: float) -> list[str]:
    trained_at = model.hearing_ and model.hearing_.rate
    if trained_at in (None, rate):
        return []
    return [
        f"it is a plain array, taken to be at {rate:,.0f} Hz, and the model was trained on "
        f"recordings at {trained_at:,.0f} Hz; give it as Clip(samples, rate)"
    ]


def _score_case(
    model: "SignalClassifier", case: Case | AudioFile, n_threads: int
) -> tuple[Array, list[str]]:
    window = model.window_
    if model.lengths_ is not None:
        window = model.lengths_.window_for(seconds_of(case, rate_of(model.features_) or 1))
    if window is None:
        cases: list[Any] = [case]  # transformers of sound take an open file too
        return _score_whole(model, cases)[0], []
    is_steady = model.window == AUTO and model.window_ is not None  # overlaps would add nothing
    hop = model.hop or (window if is_steady else window / 2)
    total = np.zeros(len(model.classes_))
    weight = 0.0
    peaks = np.zeros(len(model.classes_))
    for batch, scores in model.scan(case, window, hop, n_threads):
        total += batch.weights * batch.evidence @ scores
        weight += batch.weights.sum()
        if model.window == AUTO:  # those who ask for windows expect them to differ
            peaks = np.maximum(peaks, model.head_.probabilities(scores).max(axis=0))
    return total / weight, [_PARTS_DISAGREE] * _is_outvoted(peaks, total)
