"""What is to be learned: labels of any type as class numbers, with weights and groups."""

import warnings
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.users_parts import weights_of_classes

_MOST_FRACTIONAL_CLASSES = 8  # a few doses or speeds may be classes; more are a measurement
_MOST_STRATA = 10


@dataclass(frozen=True, eq=False)
class Targets:
    """Each case's class number and weight, and its group if cases are to be held out together.

    For a regression, `numbers` are what is learned, and `y` only says which part of their range
    each is in, so that samples and folds can be spread over it.
    """

    y: Array
    weights: Array
    groups: Array | None
    numbers: Array | None = None

    @property
    def matrix(self) -> Array:
        """What a ridge is to fit: the numbers, or a column of 0 and 1 for each class."""
        if self.numbers is not None:
            return self.numbers[:, np.newaxis]
        return (self.y[:, np.newaxis] == np.arange(self.y.max() + 1)).astype(float)

    def __getitem__(self, cases: Any) -> "Targets":
        groups = None if self.groups is None else self.groups[cases]
        numbers = None if self.numbers is None else self.numbers[cases]
        return Targets(self.y[cases], self.weights[cases], groups, numbers)


@dataclass(frozen=True)
class Scale:
    """The numbers that a regression was trained on. Its scores are standardised."""

    mean: float
    deviation: float
    lowest: float
    highest: float

    @classmethod
    def of(cls, numbers: Array) -> "Scale":
        return cls(*map(float, [numbers.mean(), numbers.std() or 1, numbers.min(), numbers.max()]))

    def to_scores(self, numbers: Array) -> Array:
        return (numbers - self.mean) / self.deviation

    def to_numbers(self, scores: Array) -> Array:
        """No feature says how the numbers go on past those seen, so they stop there."""
        numbers = scores[:, 0] * self.deviation + self.mean
        return np.minimum(np.maximum(numbers, self.lowest), self.highest)

    def check(self) -> None:
        if not (np.isfinite(astuple(self)).all() and self.lowest <= self.highest):
            raise InputError("the range of its targets is not valid")


def as_numbers(y: Any, n_cases: int, names: Sequence[str] | None = None) -> Array:
    """Return a regression's targets, which files give as text."""
    distinct, which = encode(y, n_cases)
    numbers = np.empty(len(distinct))
    for index, value in enumerate(distinct.tolist()):
        try:
            numbers[index] = float(value)
        except (TypeError, ValueError):
            numbers[index] = np.nan
    if not np.isfinite(numbers).all():
        case = int(np.isfinite(numbers[which]).argmin())
        raise InputError(
            f"Unknown label type: a regression needs numbers, and case "
            f"{names[case] if names else case} has {distinct.tolist()[which[case]]!r}"
        )
    return numbers[which]


def strata_of(numbers: Array) -> Array:
    """Number a few parts of the range, each with about as many cases."""
    n_strata = min(_MOST_STRATA, max(2, len(numbers) // _MOST_STRATA))
    edges = np.quantile(numbers, np.arange(n_strata) / n_strata)
    return np.unique(np.searchsorted(edges, numbers), return_inverse=True)[1]


def as_objects(values: Any) -> Array:
    return np.fromiter(values, object, len(values))


def encode(values: Any, n_cases: int, name: str = "y") -> tuple[Array, Array]:
    """Return the distinct values, sorted if they can be, and each case's index among them."""
    if values is None:
        raise InputError("training requires y to be passed, but the target y is None")
    # NumPy would turn a list of 1 and "a" into strings, and a list of tuples into a matrix.
    if isinstance(values, list | tuple) and (
        len(set(map(type, values))) > 1 or (len(values) and isinstance(values[0], tuple))
    ):
        values = as_objects(values)
    values = np.asarray(values)
    if values.shape == (n_cases, 1):
        message = "A column-vector y was passed when a 1d array was expected"
        warnings.warn(message, DataConversionWarning, stacklevel=3)
        values = values[:, 0]
    if values.shape != (n_cases,):
        raise InputError(
            f"{name} has shape {values.shape}; it needs one entry for each of {n_cases} cases"
        )
    if values.dtype.kind in "fO":
        for index, value in enumerate(values.tolist()):
            if (
                value is None
                or str(value) == "<NA>"
                or (isinstance(value, float) and not np.isfinite(value))
            ):
                raise InputError(f"{name} is missing, NaN or infinite for case {index}")
    if values.dtype.kind != "O":
        return np.unique(values, return_inverse=True)
    distinct = list(dict.fromkeys(values))
    try:
        distinct.sort()
    except TypeError:
        distinct.sort(key=repr)
    position = {value: index for index, value in enumerate(distinct)}
    return as_objects(distinct), np.array([position[value] for value in values])


def encode_classes(y: Any, n_cases: int) -> tuple[Array, Array]:
    classes, encoded = encode(y, n_cases)
    if len(classes) < 2:
        raise InputError(f"training needs two classes or more; y has one class, {classes[0]}")
    if classes.dtype.kind == "f":
        is_many = len(classes) > _MOST_FRACTIONAL_CLASSES
        is_most = len(classes) > max(2, n_cases / 2)
        if (is_many or is_most) if (classes % 1).any() else (is_many and is_most):
            raise InputError(
                f"Unknown label type: y holds continuous values ({len(classes):,} different "
                "numbers), and this is a classifier. Use SignalRegressor or --regression, or if "
                "they are classes, give them as text"
            )
    return classes, encoded


def case_weights(sample_weight: Any, class_weight: Any, classes: Array, y: Array) -> Array:
    """Return each case's weight: its own times its class's, as scikit-learn takes them."""
    weights = np.ones(len(y)) if sample_weight is None else np.asarray(sample_weight, float)
    if weights.shape != y.shape:
        raise InputError(
            f"sample_weight has shape {weights.shape}; it needs one for each of {len(y)} cases"
        )
    if isinstance(class_weight, dict):
        weights = weights * np.array(weights_of_classes(class_weight, classes), float)[y]
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("weights must be finite and not negative, and not all weights zero")
    if class_weight == "balanced":
        totals = np.bincount(y, weights)
        weights = weights / np.where(totals > 0, totals, 1)[y]
    return weights
