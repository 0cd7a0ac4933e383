"""Each channel's mean and deviation, by which LightWaveS standardises it."""

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, check_finite
from fourierscat.core.signals import Signals, equal_shapes, take

_VALUES_PER_BLOCK = 2**18  # each block is copied as float64, so this bounds the memory


@np.errstate(invalid="ignore", over="ignore")
def channel_moments(cases: Signals) -> tuple[Array, Array]:
    """Return each channel's mean and deviation over all cases. A constant one gets deviation 1.

    The cases are arrays, all with the same number of channels.
    """
    # Sums are taken about the first value, so that a large offset costs no precision.
    origin = np.asarray(cases[0])[:, :1].astype(float)
    count = 0
    sums = np.zeros(len(origin))
    squares = np.zeros(len(origin))
    for group in equal_shapes(cases, _VALUES_PER_BLOCK):
        block = np.asarray(take(cases, group)) - origin
        count += len(block) * block.shape[2]
        sums = sums + np.einsum("nct->c", block)
        squares = squares + np.einsum("nct,nct->c", block, block)
        if not np.isfinite(squares).all():
            for index in group:
                check_finite(np.asarray(cases[index]), f"case {index}")
            raise InputError(f"case {group[0]} or a later one holds values too large to square")
    mean = sums / count
    deviation = np.sqrt(np.maximum(squares / count - mean**2, 0))
    return origin[:, 0] + mean, np.where(deviation > 0, deviation, 1)
