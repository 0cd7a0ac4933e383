"""A user's own invariant: any function from an envelope to a number."""

import math
from collections.abc import Callable

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import Values, like, to_numpy
from fourierscat.fourier.execution.fft_lengths import band_length
from fourierscat.fourier.execution.plan import plan_for
from fourierscat.fourier.execution.pooling import Measures, gain_to_unit_rms
from fourierscat.fourier.invariants import symbol_of
from fourierscat.fourier.scattering import square

_POINTS_PER_BIN = 4  # enough for the exact fourth moment of a power
_FEWEST_POINTS = 16


def apply_callable(function: Callable, paths: Array, measures: Measures, rms: Values) -> Values:
    """Return its value on each of `paths`, and zero on the others, for signals of this RMS."""
    network = measures.request.network
    values = np.zeros(measures.mean.shape)
    is_asked = np.isin(np.arange(len(network)), paths)
    for piece in measures.pieces:
        segment = piece.segment
        bands = to_numpy(piece.outputs.bands)
        gain = to_numpy(gain_to_unit_rms(piece.unit, measures.level) * rms)
        for path, step in zip(segment.tier.paths, plan_for(segment).steps):
            if not is_asked[path]:
                continue
            band = bands[:, step["band_at"] : step["band_at"] + step["count"]]
            n_points = int(band_length(max(_POINTS_PER_BIN * step["count"], _FEWEST_POINTS)))
            n_inside = math.ceil(n_points * segment.n_samples / segment.length)
            envelopes = square(band, n_points, network.exponent)[:, :n_inside]
            envelopes *= gain[:, None] ** network.degree[path]
            values[:, path] = [_call(function, envelope) for envelope in envelopes]
    return like(rms, values[:, :, None])


def _call(function: Callable, envelope: Array) -> float:
    value = function(envelope)
    if np.ndim(value) != 0:
        raise InputError(
            f"the invariant {symbol_of(function)} must return one number for an envelope; "
            f"it returned shape {np.shape(value)}"
        )
    return value
