"""What a clip's two ends add to an envelope, so that the next layer need not hear it.

A steady sound starts and stops with its clip. To a slow filter of the next layer those two steps
are louder than all that the sound does in between, and the more so the shorter the clip. So the
envelope's level at each end is measured, and a step of that height is taken off.
"""

import cmath
import math
from functools import lru_cache

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.segments import Segment, lost_to_fade

# In spreads of the slowest filter past the first layer.
_PROBE_SPREADS = 4  # long enough to average noise, and short enough to miss an event further in
_DECAY_SPREADS = 16  # a step dies away too slowly for that filter to notice
_FADE_DEVIATION = 0.2  # of its length: a fade rises much as a step blurred by this does
_REACH = math.sqrt(2 * math.log(1e4))  # deviations at which a Gaussian is cut


def ends_of(segment: Segment) -> Array:
    """Return probes and steps, each for the start and the stop, as `(2, 2, bins)`.

    An end's level is the real inner product of its probe with an envelope's bins. That level times
    its step is what to subtract, once blurred as the envelope is.
    """
    network = segment.network
    has_children = len(network.layers) > 1
    if not (has_children and network.evens_out_ends and any(segment.holds_ends)):
        return np.zeros((2, 2, 0), np.result_type(network.dtype, 1j))
    lost = lost_to_fade(segment.fade, network.exponent)
    inside = segment.lead + lost, segment.lead + segment.n_samples - lost
    spread = segment.rate_ratio / min(layer.widths[-1] for layer in network.layers[1:])
    return _ends(segment.length, inside, segment.fade, spread, segment.holds_ends, network.dtype)


@lru_cache(maxsize=64)
def _ends(
    length: int,
    inside: tuple[float, float],
    fade: float,
    spread: float,
    is_held: tuple[bool, bool],
    dtype: str,
) -> Array:
    first, last = inside
    deviation = _FADE_DEVIATION * fade
    bin_width = 2 * math.pi / length
    n_bins = int(min(_REACH / deviation, math.pi) / bin_width) + 1
    ends = np.zeros((2, 2, n_bins), np.result_type(dtype, 1j))
    for shapes, n_spreads in zip(ends, (_PROBE_SPREADS, _DECAY_SPREADS)):
        span = math.ceil(min(n_spreads * spread, last - first))
        turns = np.exp(-1j * bin_width * np.array([1.0, span, first, last - 1]))
        half_turn = cmath.exp(0.5j * math.pi / span)
        _falling_cosines(shapes, turns, span, half_turn, (deviation * bin_width) ** 2)
    probes, steps = ends
    probes *= 2 / probes[0, 0].real  # each bin but the first has a twin
    probes[:, 0] /= 2
    steps /= length
    ends[:, np.logical_not(is_held)] = 0
    return ends


@compiled(allocates=False)
def _falling_cosines(out: Array, turns: Array, span: int, half: complex, blur: float) -> None:
    """Write the spectra of a blurred squared cosine that falls from 1 to 0 within `span` samples.

    One falls from a first sample onwards, and the other from a last one backwards. `turns` are one
    bin's phases over a sample, the span, and the times of those two. A squared cosine is three
    exponentials, so each bin is three geometric sums.
    """
    # Every factor that depends on the bin is geometric too, which spares a sine for each.
    one = whole = onwards = backwards = 1 + 0j
    gain = 1.0
    ratio = math.exp(-blur / 2)
    change = math.exp(-blur)
    for k in range(out.shape[1]):
        total = _geometric(1 - whole, one, span) / 2
        for side in half, half.conjugate():
            total += side * _geometric(1 + whole, one * side * side, span) / 4
        out[0, k] = gain * total * onwards
        out[1, k] = gain * total.conjugate() * backwards
        one *= turns[0]
        whole *= turns[1]
        onwards *= turns[2]
        backwards *= turns[3]
        gain *= ratio
        ratio *= change


@compiled(inline=True, inner=True)
def _geometric(numerator: complex, ratio: complex, n_terms: int) -> complex:
    """Return the sum of `n_terms` powers of `ratio`, given 1 less the next power."""
    gap = 1 - ratio
    size = gap.real**2 + gap.imag**2
    return complex(n_terms) if size < 1e-22 else numerator * gap.conjugate() * (1 / size)
