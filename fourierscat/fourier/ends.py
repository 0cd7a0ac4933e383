"""What a clip's two ends add to an envelope, so that the next layer need not hear it.

A steady sound starts and stops with its clip. To a slow filter of the next layer those two steps
are louder than all that the sound does in between, and the more so the shorter the clip. So the
envelope's level at each end is measured, and a step of that height is taken off.
"""

import math
from functools import lru_cache

import numpy as np

from fourierscat.fourier.segments import Segment, lost_to_fade
from fourierscat.signals import Array

# In spreads of the slowest filter past the first layer.
_PROBE_SPREADS = 4  # long enough to average noise, and short enough to miss an event further in
_DECAY_SPREADS = 16  # a step dies away too slowly for that filter to notice
_FADE_DEVIATION = 0.2  # of its length: a fade rises much as a step blurred by this does
_REACH = math.sqrt(2 * math.log(1e4))  # deviations at which a Gaussian is cut
_NO_ENDS = np.zeros((2, 2, 0), complex)


def ends_of(segment: Segment, stretch: float) -> Array:
    """Return probes and steps, each for the start and the stop, as `(2, 2, bins)`.

    An end's level is the real part of its probe times an envelope's bins, summed. That level times
    its step is what to subtract, once blurred as the envelope is.
    """
    network = segment.tier.request.network
    has_children = len(network.layers) > 1
    if not (has_children and network.evens_out_ends and any(segment.holds_ends)):
        return _NO_ENDS
    spread = stretch / min(layer.widths[-1] for layer in network.layers[1:])
    lost = lost_to_fade(segment.fade, network.power)
    first, last = segment.lead + lost, segment.lead + segment.samples.shape[1] - lost
    return _ends(segment.length, first, last, segment.fade, spread, segment.holds_ends)


@lru_cache(maxsize=256)
def _ends(
    length: int, first: float, last: float, fade: float, spread: float, held: tuple[bool, bool]
) -> Array:
    deviation = _FADE_DEVIATION * fade
    reach = min(_REACH / deviation, math.pi) if fade else math.pi
    omega = 2 * math.pi / length * np.arange(int(reach * length / (2 * math.pi)) + 1)
    spans = np.ceil(np.array([[_PROBE_SPREADS], [_DECAY_SPREADS]]) * spread)
    spans = spans.clip(max=math.ceil(last - first))
    centred = _falling_cosine(omega, spans) * np.exp(-0.5 * (deviation * omega) ** 2)
    start = centred * np.exp(-1j * omega * (first + (spans - 1) / 2))
    stop = centred.conj() * np.exp(-1j * omega * (last - (spans + 1) / 2))
    probes, steps = np.stack([start, stop], axis=1) * np.array(held)[:, None]
    twins = np.where(omega > 0, 2, 1)
    return np.stack([twins * probes.conj() / (spans[0] / 2), steps / length])


def _falling_cosine(omega: Array, spans: Array) -> Array:
    """Return the transform of a squared cosine that falls from 1 to 0 in `spans` samples.

    Time counts from its middle. It is a constant less a sine, so three Dirichlet kernels.
    """
    shifted = (omega + np.array([0, -1, 1])[:, None, None] * math.pi / spans) / (2 * math.pi)
    level, below, above = spans * np.sinc(shifted * spans) / np.sinc(shifted)
    return level / 2 + 0.25j * (below - above)
