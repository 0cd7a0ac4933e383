"""The lengths of time by which a path's sums are divided, to give its S and its V."""

from functools import lru_cache

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.request import Tier
from fourierscat.fourier.execution.segments import fade_length, lost_to_fade
from fourierscat.fourier.paths import GAP_SPREADS

# In spreads of a path and of its parent, fitted on white noise.
_LOST_SPREADS = 0.25
_LOST_PARENT_SPREADS = 0.55


def response_lengths(tier: Tier, n_samples: int, rate_ratio: float, buffered: int) -> Array:
    """Return how long each path's response lasts, which is the time over which V is taken."""
    network = tier.request.network
    gap = 0 if network.periodic else GAP_SPREADS
    return np.minimum(n_samples + gap * rate_ratio * network.spread[tier.paths], buffered)


@lru_cache(maxsize=64)
def steady_lengths(tier: Tier, n_samples: int, rate_ratio: float) -> Array:
    """Return each path's sum for a steady envelope of 1, which is what S's sums are divided by."""
    network = tier.request.network
    paths = tier.paths
    fade = fade_length(network, n_samples, rate_ratio)
    length = n_samples - 2 * lost_to_fade(fade, network.power)
    spread = rate_ratio * network.spread
    if not network.power:  # smearing an end keeps a power's sum, but adds to that of its root
        return length + spread[paths]
    # Past the first layer, smeared and evened ends both hold less of an envelope's fluctuations.
    lost = _LOST_PARENT_SPREADS * spread[network.parent[paths]] + _LOST_SPREADS * spread[paths]
    return np.maximum(length - np.where(network.order[paths] > 1, lost, 0), length / 2)
