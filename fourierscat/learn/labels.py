"""Labels of any type, to class numbers and back."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import DataConversionWarning

from fourierscat.errors import InputError
from fourierscat.signals import Array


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
    if classes.dtype.kind == "f" and (classes % 1).any() and len(classes) > max(2, n_cases / 2):
        raise InputError("Unknown label type: y holds continuous values, not classes")
    return classes, encoded
