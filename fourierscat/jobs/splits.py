"""Which labelled cases are trained on, and which are tested."""

from dataclasses import dataclass

import numpy as np

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.samples import Array
from fourierscat.core.wording import listed
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.log_cases import STRETCHES
from fourierscat.learn.folds import assign_folds, groups_per_class
from fourierscat.learn.targets import encode_classes, strata_of
from fourierscat.learn.training import rarest_labels

Split = tuple[Array, Array]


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
    if data.has_stretches:
        return _folds_of_stretches(data)
    if data.is_regression:
        return _folds_of_numbers(data, n_folds)
    if data.marks is not None or len(set(data.labels.tolist())) == 1:
        return _folds_of_recordings(data, n_folds)
    classes, y = encode_classes(data.labels, len(data.labels))
    notes = []
    method, tests = _given_tests(data)
    if not tests:
        n_groups = groups_per_class(y, data.groups)
        if small := ", ".join(map(str, classes[n_groups < 2])):
            notes.append(
                f"Too small to split, with one case or one group, and not scored: {small}."
            )
        if (n_groups >= 2).sum() < 2:
            raise InputError(f"these classes have one case or one group, too few to split: {small}")
        tests = _stratified(y, data.groups, np.flatnonzero(n_groups[y] >= 2), n_folds)
        method = f"{len(tests)}-fold cross-validation"

    splits = _splits(data, tests, notes)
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


def _folds_of_stretches(data: Labelled) -> Folds:
    """Each fold is one stretch of time from each class."""
    folds = data.groups % STRETCHES
    tests = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
    splits = [(data.apart_from(test), test) for test in tests]
    notes = [
        "Stretches of time were held out, with a window's gap around each. They share their "
        "machine and their day with the training, so scores on another log are likely to be lower."
    ]
    for train, test in splits:
        unseen = set() if data.is_regression else set(data.labels[test]) - set(data.labels[train])
        if len(np.unique(data.labels[train])) < 2:
            raise InputError(
                f"{data.source} is too short to hold out a stretch, and still train on two labels"
            )
        if unseen:
            notes.append(f"Too brief to hold out, and counted wrong: {listed(sorted(unseen))}.")
    return Folds(f"{len(tests)} stretches of time", splits, list(dict.fromkeys(notes)))


def _folds_of_numbers(data: Labelled, n_folds: int) -> Folds:
    method, tests = _given_tests(data)
    if not tests:
        folds = assign_folds(
            strata_of(data.labels), data.groups, check_integer("folds", n_folds, 2)
        )
        tests = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        method = f"{len(tests)}-fold cross-validation"
    notes: list[str] = []
    splits = _splits(data, tests, notes)
    if any(len(train) < 2 for train, _ in splits):
        raise InputError(
            f"under {method}, with groups kept whole, a training set has under two cases"
        )
    return Folds(method, splits, notes)


def _folds_of_recordings(data: Labelled, n_folds: int) -> Folds:
    method, tests = _given_tests(data)
    if not tests:
        n_groups = len(np.unique(data.groups))
        if n_groups < 2:
            raise InputError(
                "a detector is scored on whole recordings or groups that it was not trained on, "
                "and there is only one"
            )
        strata = rarest_labels(data.marks) if data.marks else np.zeros(len(data.labels), int)
        folds = assign_folds(strata, data.groups, min(check_integer("folds", n_folds, 2), n_groups))
        tests = [np.flatnonzero(folds == fold) for fold in np.unique(folds)]
        method = f"{len(tests)}-fold cross-validation"
    notes: list[str] = []
    splits = _splits(data, tests, notes)
    for train, _ in splits:
        if not any(data.marks is None or data.labels[case].known for case in train):
            raise InputError(f"under {method}, with groups kept whole, a training set has no label")
    return Folds(method, splits, notes)


def _given_tests(data: Labelled) -> tuple[str, list[Array]]:
    if data.is_test is not None and data.is_test.any():
        return "the given test split", [np.flatnonzero(data.is_test)]
    if data.folds is None:
        return "", []
    tests = [np.flatnonzero(data.folds == fold) for fold in np.unique(data.folds) if fold >= 0]
    return f"the {len(tests)} given folds", tests


def _splits(data: Labelled, tests: list[Array], notes: list[str]) -> list[Split]:
    splits = [(data.apart_from(test), test) for test in tests]
    if left_out := sum(len(data.labels) - len(train) - len(test) for train, test in splits):
        notes.append(
            f"{left_out} cases were left out of a training set, because a test case is in their "
            "group or identical to them."
        )
    return splits


def _stratified(y: Array, groups: Array, rows: Array, n_folds: int) -> list[Array]:
    most = min(len(np.unique(groups[rows])), np.bincount(y[rows]).max())
    n_folds = min(check_integer("folds", n_folds, 2), most)
    folds = assign_folds(y[rows], groups[rows], n_folds, "shuffled")
    return [rows[folds == fold] for fold in np.unique(folds)]
