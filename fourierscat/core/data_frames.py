"""Cases that are DataFrames, whose columns are channels with names."""

from collections.abc import Collection
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError


def is_data_frame(case: Any) -> bool:
    return hasattr(case, "columns") and hasattr(case, "to_numpy")


def column_names(X: Any) -> list[str] | None:
    """Return the first case's column names, if the cases are DataFrames that have them."""
    if isinstance(X, np.ndarray) and X.dtype.kind != "O":
        return None
    first: Any = next(iter(X), None) if isinstance(X, Collection) and not is_data_frame(X) else None
    if not is_data_frame(first):
        return None
    names = list(first.columns)
    is_named = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return names if is_named else None


def with_columns(X: Any, names: list[str], allow_more: bool = True) -> list[Any]:
    """Return each DataFrame with just these columns. Other cases are taken as they come."""
    for index, case in enumerate(X):
        given = list(map(str, case.columns)) if is_data_frame(case) else names
        if not set(names) <= set(given) or (len(given) > len(names) and not allow_more):
            raise InputError(
                f"case {index} has the columns {', '.join(given)}; expected {', '.join(names)}"
            )
    return [case[names] if is_data_frame(case) else case for case in X]


def by_channel_names(X: Any, names: list[str] | None, fitted: Any) -> Any:
    """Of cases that are DataFrames, take by name the channels that a fitted estimator needs."""
    if names is None or column_names(X) is None:
        return X
    return with_columns(X, [names[channel] for channel in fitted.channels_])
