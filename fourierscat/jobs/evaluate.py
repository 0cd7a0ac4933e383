"""Honest scores: by cross-validation, or of a model on cases that it has not seen."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.wording import listed
from fourierscat.io.facts import is_short_code, spelling_key
from fourierscat.io.notes import Notes
from fourierscat.jobs.confounds import confound_notes
from fourierscat.jobs.estimates import Estimates
from fourierscat.jobs.evaluate_detection import evaluate_detection
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.models import in_model_order
from fourierscat.jobs.sensor_checks import check_logging, faults_of
from fourierscat.jobs.splits import Folds, make_folds
from fourierscat.jobs.train import shared_groups
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.preparing import prepare
from fourierscat.learn.settings import can_detect
from fourierscat.learn.targets import as_numbers, as_objects, encode, encode_classes
from fourierscat.learn.training import held_out_answers, marks_to_learn, train_predictor


def cross_validate(
    data: Labelled,
    model: SignalModel,
    folds: Folds | None = None,
    dataset: Dataset | None = None,
) -> Any:
    """Score copies of `model`, each trained on one fold's training cases and nothing else.

    Without `folds`, the data's own split or folds are used, or else up to five that keep groups
    whole. `dataset` holds features already computed. The result is an `Evaluation` or, for a
    regressor, `Estimates`.
    """
    data = _for_model(data, model).as_learned_by(can_detect(model))
    marks = marks_to_learn(model, data.labels, len(data.labels))
    folds = folds or make_folds(data)
    dataset = dataset or prepare(model, data.cases, training=folds.training, marks=marks)
    tests = []
    for train, test in folds.splits:
        fitted = clone(model)
        groups = shared_groups(data.groups[train])
        fitted.predictor_ = train_predictor(
            fitted, dataset.subset(train), data.labels[train], groups
        )
        fitted.channel_names_ = data.channel_names
        tests.append((fitted, test))
    notes = folds.notes + _grouping_notes(data)
    if data.is_regression:
        rows = np.concatenate([test for _, test in tests])
        found = [held_out_answers(each.predictor_, dataset.subset(test)) for each, test in tests]
        names = [data.names[row] for row in rows]
        models = [fitted for fitted, _ in tests]
        predicted = np.vstack(found)[:, 0]
        return Estimates(
            folds.method, data.labels[rows], predicted, names, data.groups[rows], models, notes
        )
    detected = evaluate_detection(data, tests, folds.method, notes) if can_detect(model) else None
    if detected is not None and marks is not None:
        return detected

    named = _named_in_folds(data, dataset, tests, folds.method)
    notes += confound_notes(data, folds.splits)
    return replace(named, notes=notes, detection=detected.detection if detected else None)


def _for_model(data: Labelled, model: SignalModel) -> Labelled:
    """The model decides whether labels are numbers or classes."""
    labels = (
        as_numbers(data.labels, len(data.labels), data.names)
        if model._is_regression
        else data.labels
    )
    return replace(data, labels=labels, is_regression=model._is_regression)


def _named_in_folds(
    data: Labelled, dataset: Dataset, tests: list[tuple[Any, Array]], method: str
) -> Evaluation:
    classes, y = encode_classes(data.labels, len(data.labels))
    probabilities = np.zeros((len(y), len(classes)))
    position = {label: index for index, label in enumerate(classes.tolist())}
    for fitted, test in tests:
        known = np.array([position[label] for label in fitted.classes_.tolist()])
        probabilities[np.ix_(test, known)] = held_out_answers(
            fitted.predictor_, dataset.subset(test)
        )
    rows = np.sort(np.concatenate([test for _, test in tests]))
    return Evaluation(
        method,
        list(map(str, classes)),
        y[rows],
        probabilities[rows],
        names=[data.names[row] for row in rows],
        groups=data.groups[rows],
        models=[fitted for fitted, _ in tests],
        notes=[],
    )


def _grouping_notes(data: Labelled) -> list[str]:
    if data.has_groups or data.has_stretches or not (data.is_audio or data.cutting):
        return []
    if data.cutting:
        return [
            "Whole logs were held out, and no groups were given. If a machine has several logs, "
            "scores on a new one are likely to be lower: name its column with --group-column."
        ]
    return [
        "No groups were given, so recordings from one site or day may be both trained on and "
        "tested. Scores at a new site are likely to be lower: give a group column to measure them."
    ]


def score_model(data: Labelled, model: Any) -> Any:
    """Score a fitted model on the data's test split, or on all of it if there is none.

    Recordings that it was trained on are left out, unless there are no others.
    """
    predictor = model.predictor_
    data = _for_model(data, model).as_learned_by(predictor.detector is not None)
    method = "the given model, on every case"
    if data.is_test is not None and data.is_test.any():
        method = "the given model, on the given test split"
        data = replace(data.subset(np.flatnonzero(data.is_test)), files=[])
    data, notes = _without_training_cases(data, predictor)
    if not data.is_audio:
        notes += _notes_on_sensors(data, model)
    if data.is_regression:
        cases = in_model_order(data.cases, data.channel_names, model, "the data")
        return Estimates(
            method, data.labels, model.predict(cases), data.names, data.groups, [model], notes
        )
    known = list(map(str, model.classes_))  # files give labels as text, whatever the model's type
    if data.marks is not None:
        respelt = [
            replace(each, labels=_as_the_model_spells(each.labels, known)) for each in data.marks
        ]
        data = replace(data, labels=as_objects(respelt))
    else:
        data = replace(data, labels=np.array(_as_the_model_spells(data.labels.tolist(), known)))
    detected = None
    if predictor.detector is not None or data.marks is not None:
        if not predictor.is_for_sound:
            raise InputError(f"this model is for series, and {data.source} holds recordings")
        detected = evaluate_detection(data, [(model, np.arange(len(data.labels)))], method, notes)
        if predictor.lists_classes or data.marks is not None:
            return detected
    return replace(
        _score_naming(data, model, method, notes),
        detection=detected.detection if detected else None,
    )


def _notes_on_sensors(data: Labelled, model: SignalModel) -> list[str]:
    notes = Notes()
    check_logging(data.logging, model, data.source, notes)
    cases = in_model_order(data.cases, data.channel_names, model, "the data")
    for name, fault in zip(data.names, faults_of(cases, model)):
        if fault:
            notes.add(f"Scored, though `predict` would give no answer, as {fault}", name)
    return notes.lines()


def _without_training_cases(data: Labelled, predictor: Predictor) -> tuple[Labelled, list[str]]:
    if predictor.card is None:
        return data, []
    if not data.is_audio:
        is_seen = predictor.card.was_trained_on(map(Path, data.files))
        seen = listed(file for file, is_own in zip(data.files, is_seen) if is_own)
        note = f"The model was trained on {seen}, which flatters these scores."
        return data, [note] if seen else []
    is_seen = predictor.card.was_trained_on(data.recordings or data.cases)
    if is_seen.all():
        return data, [
            "The model was trained on every one of these recordings, so these scores say nothing "
            "of new ones."
        ]
    if not is_seen.any():
        return data, []
    names = listed(data.names[row] for row in np.flatnonzero(is_seen))
    return data.subset(np.flatnonzero(~is_seen)), [
        f"Left out, as the model was trained on them: {names}."
    ]


def _score_naming(
    data: Labelled, model: SignalClassifier, method: str, notes: list[str]
) -> Evaluation:
    data = replace(data, cases=in_model_order(data.cases, data.channel_names, model, "the data"))
    known = list(map(str, model.classes_))
    labels = data.labels.tolist()
    unknown = sorted(set(labels) - set(known))
    if len(unknown) == len(set(labels)):
        raise InputError(f"the model knows none of these labels; it has {', '.join(known[:10])}")
    if unknown:
        notes = [*notes, f"Unknown to the model, and counted wrong: {', '.join(unknown)}."]
    position = {label: index for index, label in enumerate(known + unknown)}
    probabilities = np.pad(model.predict_proba(data.cases), ((0, 0), (0, len(unknown))))
    y = np.array([position[label] for label in labels])
    _, groups = encode(data.groups, len(labels))
    return Evaluation(method, known + unknown, y, probabilities, data.names, groups, [model], notes)


def _as_the_model_spells(given: list[Any], known: list[str]) -> list[Any]:
    """`Wren` is the model's `wren`, and 1.0 its 1."""
    labels = [None if label is None else str(label) for label in given]
    by_key = {spelling_key(name): name for name in known}
    others = {label for label in set(labels) - set(known) if label and not is_short_code(label)}
    respelt = {label: by_key.get(spelling_key(label), label) for label in others}
    return [label and respelt.get(label, label) for label in labels]
