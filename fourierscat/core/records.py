"""Small tables of facts, as NumPy record arrays. `pandas.DataFrame` takes them as they are."""

import numpy as np

from fourierscat.core.samples import Array


def as_records(columns: dict[str, Array]) -> Array:
    kinds = [(name, values.dtype) for name, values in columns.items()]
    return np.asarray(np.rec.fromarrays(list(columns.values()), dtype=kinds))
