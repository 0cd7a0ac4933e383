"""The check on a choice of columns. Free of scikit-learn, which is slow to import."""

from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array


def check_columns(columns: Any, n_columns: int) -> Array:
    columns = np.asarray(columns)
    if not (
        columns.dtype.kind in "iu"
        and columns.ndim == 1
        and len(columns)
        and 0 <= columns.min() <= columns.max() < n_columns
        and np.diff(np.sort(columns)).all()
    ):
        raise InputError(
            f"columns to keep must be one or more distinct indices from 0 to {n_columns - 1}"
        )
    return columns.astype(np.int64)
