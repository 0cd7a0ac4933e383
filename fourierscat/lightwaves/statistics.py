"""The mixed statistics of one path, each by itself: a pruned path seldom needs more than one."""

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array

#: Up to here float32 adds positions exactly, so whole numbers give the same bits as the lanes do.
MOST_STEPS_ALONE = 5000


@compiled(inline=True, inner=True)
def mixed_statistic(slot: int, outputs: Array, n: int, threshold: np.float32) -> np.float32:
    """Return the ppv, excess, run or centre of the first `n` outputs."""
    length = np.float32(n)
    if slot == 1:
        excess = np.float32(0)
        for t in range(n):
            excess += max(outputs[index(t)] - threshold, np.float32(0))
        return excess / length
    if slot == 2:
        run = longest = 0
        for t in range(n):
            run = (run + 1) * (outputs[index(t)] > threshold)  # a branch here could not be foreseen
            longest = max(longest, run)
        return np.float32(longest) / length
    count = positions = np.int32(0)
    for t in range(n):
        is_above = outputs[index(t)] > threshold
        count = np.int32(count + is_above)
        positions = np.int32(positions + (np.int32(t) if is_above else np.int32(0)))
    if slot == 0:
        return np.float32(count) / length
    half = np.float32(0.5)
    return (np.float32(positions) / np.float32(count) + half) / length if count else half
