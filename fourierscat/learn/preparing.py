"""Computing all of a training set that depends on no labels, once for many fits."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fourierscat.core.errors import DataWarning, InputError
from fourierscat.core.ranks import LOCAL, Ranks
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, as_signals, take
from fourierscat.core.sources import Source
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import SignalTransformer, array_rate, check_needed_channels
from fourierscat.io.opening import opened
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.detector_rows import RecordingWindows, rehearse
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.predictor import AUTO
from fourierscat.learn.settings import Settings, can_detect, check_settings, new_transformers
from fourierscat.sound.listening import Audition, Listening
from fourierscat.timeline.marks import Marks
from fourierscat.timeline.scanning import Windowing, scan

_CASES_PER_SHARE = 16  # that a rank takes at once
_MOST_DETECTOR_WINDOWS = 100_000  # about 14 hours, and 3 GB while it is fitted
_STEADY_WINDOWS_PER_CASE = 8  # a few windows of a steady sound say all that there is to say


def prepare(
    settings: Settings,
    X: Any,
    ranks: Ranks = LOCAL,
    training: Array | None = None,
    marks: list[Marks] | None = None,
) -> Dataset:
    """Only the `training` cases, or else all, decide the model's band.

    Any `marks` say which windows to keep of more sound than a detector takes.
    """
    check_settings(settings)
    n_threads = count_threads(settings.n_jobs)
    unfitted = new_transformers(settings)
    signals = as_signals(X)
    transformers = [each if each.learns_from_cases else each.fit(signals) for each in unfitted]
    are_all_fitted = not any(each.learns_from_cases for each in transformers)
    if settings.window not in (None, AUTO) and not are_all_fitted:
        raise InputError("window is for scattering features; cut series into cases for LightWaveS")

    listening = lengths = None
    if are_all_fitted and (rate := array_rate(transformers)) is not None:
        is_automatic = settings.window == AUTO
        auditions = _map_cases(
            lambda source, _: Audition.of(source, rate, is_automatic),
            signals,
            ranks,
            n_threads,
            warns=False,
        )
        deciding = np.arange(len(signals)) if training is None else training
        listening = Listening.of(transformers, signals, auditions, deciding, settings.fmax)
        transformers = listening.transformers
        seconds = np.array([auditions[index].seconds for index in deciding])
        lengths = Lengths.of(seconds, listening.steady_window)

    windowing = _windowing(settings, lengths)
    if windowing is None:
        dataset = _of_whole_cases(transformers, signals, ranks)
    elif can_detect(settings):
        stride = _stride(windowing, sum(each.seconds for each in auditions), ranks)
        dataset = _of_recordings(
            transformers[0], signals, windowing, marks, stride, ranks, n_threads
        )
    else:
        describe = partial(_describe_windows, transformers=transformers, windowing=windowing)
        dataset = _of_windows(
            transformers, signals, _map_cases(describe, signals, ranks, n_threads)
        )
    if listening is not None and ranks.is_leader:
        listening.notes.warn_of_each()
    return replace(dataset, listening=listening, sound_lengths=lengths)


def _windowing(settings: Settings, lengths: Lengths | None) -> Windowing | None:
    if settings.window is None:
        return None
    if settings.window != AUTO:
        return Windowing(settings.window, settings.hop, settings.weighting)
    if lengths is None or lengths.window is None:
        return None
    hop = max(lengths.window, lengths.usual / _STEADY_WINDOWS_PER_CASE)
    return Windowing(lengths.window, settings.hop or hop, settings.weighting)


def _of_whole_cases(
    transformers: list[SignalTransformer], signals: Signals, ranks: Ranks
) -> Dataset:
    def table_of(transformer: SignalTransformer) -> Array:
        if ranks.size == 1:
            return transformer.compute(signals)
        shares = _shares(len(signals), ranks)
        return np.concatenate(
            ranks.map(lambda own: transformer.compute(take(signals, own)), shares)
        )

    tables = [None if each.learns_from_cases else table_of(each) for each in transformers]
    ones = np.ones(len(signals))
    return Dataset(signals, transformers, tables, np.arange(len(signals)), ones, ones)


def _stride(windowing: Windowing, seconds: float, ranks: Ranks) -> int:
    stride = math.ceil(seconds / (windowing.hop or windowing.length / 2) / _MOST_DETECTOR_WINDOWS)
    if stride > 1 and ranks.is_leader:
        message = (
            f"there are {seconds / 3600:,.0f} hours of sound, so of the windows with no timed "
            f"label, one in {stride} is trained on"
        )
        warnings.warn(message, DataWarning, stacklevel=2)
    return max(stride, 1)


def _of_recordings(
    features: SignalTransformer,
    signals: Signals,
    windowing: Windowing,
    marks: list[Marks] | None,
    stride: int,
    ranks: Ranks,
    n_threads: int,
) -> Dataset:
    def describe(source: Source, index: int) -> tuple[RecordingWindows, Array, Array]:
        return rehearse(features, source, windowing, marks[index] if marks else None, stride)

    found = _map_cases(describe, signals, ranks, n_threads)
    by_case = [[weights, evidence, windows.values] for windows, weights, evidence in found]
    dataset = _of_windows([features], signals, by_case)
    tables = np.split(np.asarray(dataset.tables[0]), np.cumsum([len(each[0]) for each in by_case]))
    recordings = [
        replace(windows, values=own) for (windows, _, _), own in zip(found, tables)
    ]  # views
    return replace(dataset, recordings=recordings)


def _describe_windows(
    source: Source, _: int, transformers: list[SignalTransformer], windowing: Windowing
) -> list[Array]:
    """Return a case's windows' shares of it, their evidence, and each transformer's table."""
    check_needed_channels(source, transformers)
    batches = scan(transformers, source, windowing)
    parts = zip(*((each.weights, each.evidence, *each.tables) for each in batches))
    weights, *rest = map(np.concatenate, parts)
    return [weights / weights.sum(), *rest]


def _of_windows(
    transformers: list[SignalTransformer], signals: Signals, by_case: list[list[Array]]
) -> Dataset:
    cases = np.repeat(np.arange(len(signals)), [len(weights) for weights, *_ in by_case])
    weights, evidence, *tables = map(np.concatenate, zip(*by_case))
    return Dataset(signals, transformers, [*tables], cases, weights, evidence)


def _map_cases(
    function: Callable[[Source, int], Any],
    signals: Signals,
    ranks: Ranks,
    n_threads: int,
    warns: bool = True,
) -> list:
    def apply(index: int) -> Any:
        with opened(signals[index], f"case {index}", warns=warns) as source:
            return function(source, index)

    shares = _shares(len(signals), ranks)
    by_share = ranks.map(lambda share: list(ordered_map(apply, share, n_threads, ahead=8)), shares)
    return [result for results in by_share for result in results]


def _shares(n_cases: int, ranks: Ranks) -> list[range]:
    step = n_cases if ranks.size == 1 else _CASES_PER_SHARE
    return [range(start, min(start + step, n_cases)) for start in range(0, n_cases, step)]
