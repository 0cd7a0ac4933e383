"""Small tables of facts, as NumPy record arrays. `pandas.DataFrame(table)` takes them as they are."""

import numpy as np

from fourierscat.signals import Array


def as_records(columns: dict[str, Array]) -> Array:
    return np.asarray(np.rec.fromarrays(list(columns.values()), names=list(columns)))
