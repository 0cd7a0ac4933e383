"""Honest scores: by cross-validation, or of a model on cases that it has not seen."""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.io.facts import is_short_code, spelling_key
from fourierscat.jobs.confounds import confound_notes
from fourierscat.jobs.evaluation import Evaluation
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.models import in_model_order
from fourierscat.jobs.splits import Folds, make_folds
from fourierscat.jobs.train import shared_groups
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.preparing import prepare
from fourierscat.learn.targets import encode, encode_classes
from fourierscat.learn.training import held_out_probabilities, train_predictor


def cross_validate(
    data: Labelled,
    model: SignalClassifier,
    folds: Folds | None = None,
    dataset: Dataset | None = None,
) -> Evaluation:
    """Score copies of `model`, each trained on one fold's training cases and nothing else."""
    folds = folds or make_folds(data)
    dataset = dataset or prepare(model, data.cases, training=folds.training)
    classes, y = encode_classes(data.labels, len(data.labels))
    probabilities = np.zeros((len(y), len(classes)))
    models = []
    position = {label: index for index, label in enumerate(classes.tolist())}
    for train, test in folds.splits:
        groups = shared_groups(data.groups[train])
        fitted = clone(model)
        fitted.predictor_ = train_predictor(
            fitted, dataset.subset(train), data.labels[train], groups
        )
        fitted.channel_names_ = data.channel_names
        models.append(fitted)
        known = np.array([position[label] for label in fitted.classes_.tolist()])
        probabilities[np.ix_(test, known)] = held_out_probabilities(
            fitted.predictor_, dataset.subset(test)
        )
    rows = np.sort(np.concatenate([test for _, test in folds.splits]))
    names = [data.names[row] for row in rows]
    groups = data.groups[rows]
    labels = list(map(str, classes))
    notes = folds.notes + confound_notes(data, folds.splits)
    return Evaluation(
        folds.method, labels, y[rows], probabilities[rows], names, groups, models, notes
    )


def score_model(data: Labelled, model: SignalClassifier) -> Evaluation:
    """Score a fitted model on the data's test split, or on all of it if there is none."""
    method = "the given model, on every case"
    if data.is_test is not None and data.is_test.any():
        method = "the given model, on the given test split"
        data = data.subset(np.flatnonzero(data.is_test))
    data = replace(data, cases=in_model_order(data.cases, data.channel_names, model, "the data"))
    # Files give labels as text, whatever type the model was trained on.
    known = list(map(str, model.classes_))
    labels = _as_the_model_spells(list(map(str, data.labels)), known)
    unknown = sorted(set(labels) - set(known))
    if len(unknown) == len(set(labels)):
        raise InputError(f"the model knows none of these labels; it has {', '.join(known[:10])}")
    notes = [f"Unknown to the model, and counted wrong: {', '.join(unknown)}."] if unknown else []
    position = {label: index for index, label in enumerate(known + unknown)}
    probabilities = np.pad(model.predict_proba(data.cases), ((0, 0), (0, len(unknown))))
    y = np.array([position[label] for label in labels])
    _, groups = encode(data.groups, len(labels))
    return Evaluation(method, known + unknown, y, probabilities, data.names, groups, [model], notes)


def _as_the_model_spells(labels: list[str], known: list[str]) -> list[str]:
    """`Wren` is the model's `wren`, and 1.0 its 1."""
    by_key = {spelling_key(name): name for name in known}
    others = {label for label in set(labels) - set(known) if not is_short_code(label)}
    respelt = {label: by_key.get(spelling_key(label), label) for label in others}
    return [respelt.get(label, label) for label in labels]
