"""Honest scores: by cross-validation, or of a model on cases that it has not seen."""

import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.locks import cached_property
from fourierscat.core.signals import Array
from fourierscat.io.facts import is_short_code, spelling_key
from fourierscat.jobs.confounds import confound_notes
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.predict import in_model_order
from fourierscat.jobs.train import shared_groups
from fourierscat.learn import metrics
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.dataset import Dataset
from fourierscat.learn.targets import encode, encode_classes

Split = tuple[Array, Array]


@dataclass(frozen=True, eq=False)
class Evaluation:
    """Held-out probabilities for the cases that could be scored. `y` indexes `classes`."""

    method: str
    classes: list[str]
    y: Array
    probabilities: Array
    names: list[str]
    groups: Array
    models: list[SignalClassifier]
    notes: list[str]

    @cached_property
    def case_scores(self) -> dict[str, Array]:
        return metrics.case_scores(self.probabilities, self.y)

    @cached_property
    def scores(self) -> dict[str, float]:
        values = metrics.summarize(self.case_scores, self.y, np.ones(len(self.y)))
        return dict(zip(metrics.METRICS, values.tolist()))

    @cached_property
    def resampled(self) -> Array:
        # Too few groups would give an interval of nothing, or of everything.
        units = self.groups if len(np.unique(self.groups)) >= 5 else np.arange(len(self.y))
        return metrics.resample(self.case_scores, self.y, units)

    @cached_property
    def confusion(self) -> Array:
        """Counts, with a row per true class and a column per predicted one."""
        counts = np.zeros((len(self.classes),) * 2, int)
        np.add.at(counts, (self.y, self.probabilities.argmax(axis=1)), 1)
        return counts

    def per_class(self) -> dict[str, dict[str, Any]]:
        sizes, guesses = self.confusion.sum(axis=1), self.confusion.sum(axis=0)
        return {
            self.classes[index]: {
                "cases": int(sizes[index]),
                "recall": float(hits / sizes[index]),
                "precision": float(hits / guesses[index]) if guesses[index] else None,
                "map": float(self.case_scores["map"][self.y == index].mean()),
            }
            for index, hits in enumerate(self.confusion.diagonal())
            if sizes[index]
        }

    def to_json(self) -> dict[str, Any]:
        return self.scores | {
            "intervals": metrics.interval(self.resampled),
            "method": self.method,
            "n_cases": len(self.y),
            "per_class": self.per_class(),
            "classes": self.classes,
            "confusion": self.confusion.tolist(),
            "notes": self.notes,
        }


@dataclass(frozen=True, eq=False)
class Folds:
    method: str
    splits: list[Split]
    notes: list[str]

    @property
    def training(self) -> Array:
        """The cases that any fold trains on."""
        return np.unique(np.concatenate([train for train, _ in self.splits]))


def make_folds(data: Labelled, n_folds: int = 5) -> Folds:
    """Use the data's own split or folds, or else make stratified ones that keep groups whole."""
    classes, y = encode_classes(data.labels, len(data.labels))
    notes = []
    if data.is_test is not None and data.is_test.any():
        method, tests = "the given test split", [np.flatnonzero(data.is_test)]
    elif data.folds is not None:
        tests = [np.flatnonzero(data.folds == fold) for fold in np.unique(data.folds)]
        method = f"the {len(tests)} given folds"
    else:
        n_groups = np.bincount(np.unique(np.stack([y, data.groups]), axis=1)[0])
        if small := ", ".join(map(str, classes[n_groups < 2])):
            notes.append(
                f"Too small to split, with one case or one group, and not scored: {small}."
            )
        if (n_groups >= 2).sum() < 2:
            raise InputError(f"these classes have one case or one group, too few to split: {small}")
        tests = _stratified(y, data.groups, np.flatnonzero(n_groups[y] >= 2), n_folds)
        method = f"{len(tests)}-fold cross-validation"

    splits = [(data.apart_from(test), test) for test in tests]
    if left_out := sum(len(y) - len(train) - len(test) for train, test in splits):
        notes.append(
            f"{left_out} cases were left out of a training set, because a test case is in their "
            "group or identical to them."
        )
    unseen = set()
    for train, test in splits:
        if len(np.unique(y[train])) < 2:
            raise InputError(
                f"under {method}, with groups kept whole, a training set has under two classes"
            )
        unseen |= set(y[test]) - set(y[train])
    if unseen:
        names = ", ".join(map(str, classes[sorted(unseen)]))
        notes.append(
            f"Too small to split, so tested where never trained on, and counted wrong: {names}."
        )
    return Folds(method, splits, notes)


def _stratified(y: Array, groups: Array, rows: Array, n_folds: int) -> list[Array]:
    y, groups = y[rows], groups[rows]
    n_groups = len(np.unique(groups))
    n_folds = min(check_integer("folds", n_folds, 2), n_groups, np.bincount(y).max())
    splitter = StratifiedKFold if n_groups == len(y) else StratifiedGroupKFold
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)  # of classes smaller than the fold count
        found = list(splitter(n_folds, shuffle=True, random_state=0).split(y, y, groups))
    return [rows[test] for _, test in found if len(test)]


def cross_validate(
    data: Labelled,
    model: SignalClassifier,
    folds: Folds | None = None,
    dataset: Dataset | None = None,
) -> Evaluation:
    """Score copies of `model`, each trained on one fold's training cases and nothing else."""
    folds = folds or make_folds(data)
    dataset = dataset or model.prepare(data.cases, training=folds.training)
    classes, y = encode_classes(data.labels, len(data.labels))
    probabilities, models = np.zeros((len(y), len(classes))), []
    position = {label: index for index, label in enumerate(classes.tolist())}
    for train, test in folds.splits:
        groups = shared_groups(data.groups[train])
        fitted = clone(model).fit_dataset(dataset.subset(train), data.labels[train], groups)
        models.append(fitted)
        known = np.array([position[label] for label in fitted.classes_.tolist()])
        probabilities[np.ix_(test, known)] = fitted.predict_proba_dataset(dataset.subset(test))
        fitted.channel_names_ = data.channel_names
    rows = np.sort(np.concatenate([test for _, test in folds.splits]))
    names, groups = [data.names[row] for row in rows], data.groups[rows]
    labels = list(map(str, classes))
    notes = folds.notes + confound_notes(data, folds.splits)
    return Evaluation(
        folds.method, labels, y[rows], probabilities[rows], names, groups, models, notes
    )


def score_model(data: Labelled, model: SignalClassifier) -> Evaluation:
    """Score a fitted model on the data's test split, or on all of it if there is none."""
    method = "the given model, on every case"
    if data.is_test is not None and data.is_test.any():
        method, data = (
            "the given model, on the given test split",
            data.subset(np.flatnonzero(data.is_test)),
        )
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
    y, groups = np.array([position[label] for label in labels]), encode(data.groups, len(labels))[1]
    return Evaluation(method, known + unknown, y, probabilities, data.names, groups, [model], notes)


def _as_the_model_spells(labels: list[str], known: list[str]) -> list[str]:
    """`Wren` is the model's `wren`, and 1.0 its 1."""
    by_key = {spelling_key(name): name for name in known}
    others = {label for label in set(labels) - set(known) if not is_short_code(label)}
    respelt = {label: by_key.get(spelling_key(label), label) for label in others}
    return [respelt.get(label, label) for label in labels]
