"""Timed detections in long recordings."""

import os
import warnings
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, TypedDict, Unpack

import numpy as np
from numpy.lib.recfunctions import repack_fields

from fourierscat.core.errors import DataWarning, InputError, check_choice
from fourierscat.core.samples import Array
from fourierscat.core.signals import Case, as_case
from fourierscat.io.audio import AudioFile
from fourierscat.io.feature_tables import TABLE_SUFFIXES, check_table_path
from fourierscat.io.files import suffix_of
from fourierscat.io.opening import opened
from fourierscat.io.outputs import Output
from fourierscat.jobs import DETECTION_FORMATS
from fourierscat.jobs.clips import ClipFolder
from fourierscat.jobs.models import fingerprint
from fourierscat.jobs.runner.batch import open_batch
from fourierscat.jobs.runner.job import ACTIVITY_SUFFIX, FILES_SUFFIX, Inputs, Job, Running, Summary
from fourierscat.jobs.survey import SurveyWriter, pack
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.detection import (
    NO_DETECTOR,
    DetectionRule,
    events_under,
    joined,
    scan_sound,
    windows_under,
)
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.scoring import doubts
from fourierscat.sound.profile import listen_to

_LONGEST_DROPOUT = 20  # seconds in all, that pass without a warning


class DetectionOptions(TypedDict, total=False):
    """The keywords of `detect`, `find_calls`, `find_detections` and `window_scores`.

    Attributes
    ----------
    window : float or None
        The seconds in a window. None is the model's own, or 3 if it has none.
    hop : float or None
        Seconds from one window to the next.
    threshold : float or dict
        The probability from which a class is reported, or one for each label. The default is 0.5.
    background : labels
        Classes never to report. One called "background" never is.
    steady : bool
        Whether sounds that hardly stand out count too.
    merge : bool
        If False, each window that passes is a detection.
    """

    #: The seconds of each row of `scores`, and of each detection without `merge`, and the seconds
    #: between them. They are the model's own unless given.
    window: float | None
    hop: float | None
    #: The lowest probability reported, or each class's by its label, where None is the rest.
    threshold: float | Mapping[Any, float]
    background: Iterable[str]
    steady: bool
    merge: bool


def find_detections(
    model: SignalClassifier,
    recording: Case,
    *,
    n_threads: int = 1,
    **options: Unpack[DetectionOptions],
) -> Array:
    """Return `find_calls` without the band: records of `start`, `end`, `class`, `probability`."""
    calls = find_calls(model, recording, n_threads=n_threads, **options)
    return repack_fields(calls[["start", "end", "class", "probability"]])


def find_calls(
    model: SignalClassifier,
    recording: Case,
    *,
    n_threads: int = 1,
    **options: Unpack[DetectionOptions],
) -> Array:
    """Find the calls in one recording: a path, a `Clip`, or an array at the model's rate.

    `options` are the keywords of `DetectionOptions`.

    Returns
    -------
    array
        `(calls,)` records, in order of time. `start` and `end` are in seconds, `class` is an index
        into `model.classes_`, and `probability` is that class's. `low` and `high` bound the call
        in Hz, and are NaN for a run of windows.
    """
    predictor = _scanning(model)
    rule = DetectionRule.of(predictor, **options)
    with opened(as_case(recording, "the signal")) as source:
        parts = scan_sound(predictor, source, rule, n_threads)
        return events_under(predictor, joined(parts, _needs_windows(predictor, rule)), rule)


def window_scores(
    model: SignalClassifier,
    recording: Case,
    *,
    n_threads: int = 1,
    **options: Unpack[DetectionOptions],
) -> tuple[Array, Array, Array]:
    """Score every window of one recording. The arguments are those of `find_calls`.

    Returns
    -------
    starts : array
        `(windows,)`, in seconds.
    ends : array
        `(windows,)`, in seconds.
    probabilities : array
        `(windows, classes)`, in the order of `model.classes_`.
    """
    predictor = _scanning(model)
    rule = DetectionRule.of(predictor, **options)
    with opened(as_case(recording, "the signal")) as source:
        return windows_under(
            predictor, joined(scan_sound(predictor, source, rule, n_threads)), rule
        )


def detect(
    model: SignalClassifier,
    inputs: Inputs,
    output: str | os.PathLike,
    *,
    format: str | None = None,
    scores: str | os.PathLike | None = None,
    clips: str | os.PathLike | None = None,
    **options: Any,
) -> Summary:
    """Write `find_calls` of each recording as a table, for Raven or for Audacity.

    Running it again with other thresholds scans nothing. `options` are the keywords of
    `DetectionOptions` and of `Running`. The result is a `Summary`.

    Parameters
    ----------
    inputs : paths
        Files and folders.
    format : "csv" or "raven" or "audacity", optional
        None goes by the name of `output`, where `.selections.txt` is Raven's. Audacity's labels
        are for one recording.
    scores : path, optional
        A table for every window's probabilities.
    clips : path, optional
        A folder for each detection's sound.
    """
    running = {name: options.pop(name) for name in Running.__annotations__ if name in options}
    job = Job("predict", inputs, output, **running)
    job.companions += [FILES_SUFFIX, ACTIVITY_SUFFIX]
    predictor = _scanning(model, warns=job.ranks.is_leader)
    format = _choose_format(output, format)
    rule = DetectionRule.of(predictor, **options)
    keeps_windows = scores is not None or _needs_windows(predictor, rule)
    folder = job.ranks.on_leader(lambda: clips and ClipFolder(clips, job.overwrite, job.inputs))

    def check_files() -> Output | None:
        if format == "audacity" and len(batch.files) > 1:
            raise InputError(
                "Audacity labels belong to one recording; for several, use raven or csv"
            )
        return _claim_scores(scores, job, batch.files) if scores else None

    def write() -> None:
        survey = SurveyWriter(batch, predictor, rule)
        survey.write_detections(format)
        survey.write_effort()
        if scores_output is not None:
            survey.write_scores(scores_output)
        if folder:
            survey.write_clips(folder)

    with open_batch(job, model.n_jobs) as batch:
        scores_output = job.ranks.on_leader(check_files)
        batch.run(
            partial(_scan_file, predictor, rule, keeps_windows),
            _fingerprint(model, rule, keeps_windows),
        )
        batch.finish(write)
    return batch.summary


def _scanning(model: SignalClassifier, warns: bool = True) -> Predictor:
    model._check_fitted()
    predictor = model.predictor_
    if not predictor.is_for_sound:
        raise InputError("this model is for series; jobs.states.find_states scans logs")
    if predictor.scale is not None:
        raise InputError("this model estimates one number for a recording, and finds no calls")
    if predictor.detector is None and warns:
        warnings.warn(NO_DETECTOR, DataWarning, stacklevel=3)
    return predictor


def _needs_windows(predictor: Predictor, rule: DetectionRule) -> bool:
    return predictor.detector is None or not rule.merge


def _fingerprint(model: SignalClassifier, rule: DetectionRule, keeps_windows: bool) -> str:
    """Name all that a scan depends on, which thresholds, as a rule, are not part of."""
    windows = (rule.window, rule.hop) if model.predictor_.detector is None else rule.lowest
    return f"{fingerprint(model)} {windows} {rule.steady} {keeps_windows}"


def _scan_file(
    predictor: Predictor, rule: DetectionRule, keeps_windows: bool, file: AudioFile, n_threads: int
) -> Iterator[Array]:
    profile = listen_to(file, predictor.array_rate)
    for scanned in scan_sound(predictor, file, rule, n_threads):
        yield pack(joined([scanned], keeps_windows))
    is_silent, file.cautions = doubts(predictor, profile)
    dead = np.reshape([(0, profile.seconds)] if is_silent else profile.dead_spans, (-1, 2))
    yield pack(replace(joined([scanned], False), calls=scanned.calls[:0], dead_spans=dead))
    if not is_silent and (seconds := np.diff(dead).sum()) > _LONGEST_DROPOUT:
        file.cautions.append(
            f"{seconds:,.0f} s of it, first at {dead[0, 0]:,.0f} s, hold no signal"
        )


def _claim_scores(path: str | os.PathLike, job: Job, files: list[str]) -> Output:
    check_table_path(path)
    own = [f"{job.output}{part}" for part in ("", *job.companions)]
    if os.path.realpath(path) in map(os.path.realpath, own):
        raise InputError(f"{path} is given for two outputs")
    return Output(path, "predict", job.overwrite, files)


def _choose_format(output: str | os.PathLike, format: str | None) -> str:
    if format is None and os.fspath(output).lower().endswith(".selections.txt"):
        return "raven"
    if format is None and suffix_of(output) not in TABLE_SUFFIXES:
        raise InputError(
            f"say which format {output} is to have: raven or audacity; or name it .csv"
        )
    check_choice("format", format or "csv", DETECTION_FORMATS)
    if format in (None, "csv"):
        check_table_path(output)
    return format or "csv"
