"""On how many points each envelope is evaluated: enough for any signal, or enough for most."""

import math

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.fft_lengths import band_length
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.paths import Network
from fourierscat.fourier.wavelets import Morlet

_SHORTEST_COARSE_GRID = 512
# A modulus is not band-limited, and its aliases average out less over a narrow band.
_MODULUS_POINTS_PER_BIN = 8
_MODULUS_EXTRA_POINTS = 32
_FINE_MODULUS_GRID = 1024
_AUDIBLE_WIDTHS = 3  # past its centre, up to which a child listens to its parent's modulus
_CLEAR_FRAME_RATES = 2  # no alias lands below this many times the rate of frames
# Coarse grids, in widths of a filter. Noise and clicks pass the guards of `cpu/aliasing` on them.
_WIDTHS_FOR_CHILDREN = (11.6, 14)
_WIDTHS_FOR_V = 7.8


def exact_grids(request: Request, depth: int, count: Array, bin_width: float, length: int) -> Array:
    """Return the number of points at which to evaluate the envelopes of one layer."""
    network = request.network
    points = 2 * count - 1  # exact for a power and for its square (equation 22)
    if request.needs_only_frames and request.frame_length:
        n_frames = math.ceil(2 * math.pi / (request.frame_length * bin_width))
        points = np.minimum(points, count + _CLEAR_FRAME_RATES * n_frames)
    if not network.power:
        fine = _MODULUS_POINTS_PER_BIN * count + _MODULUS_EXTRA_POINTS
        points = np.maximum(points, np.minimum(fine, _FINE_MODULUS_GRID))
        if depth + 1 < len(network.layers):
            points = np.maximum(points, 2 * _bins_heard(network, depth, bin_width, length))
            if not request.allows_coarse_grids:  # a maximum does not average aliases away
                points = points * 3 // 2
    return np.minimum(band_length(points), length)  # no finer than the signal itself


def _bins_heard(network: Network, depth: int, bin_width: float, length: int) -> Array:
    """Return, for each path of one layer, the bins of its envelope that its children listen to."""
    below = network.layers[depth + 1]
    audible = np.minimum((below.centres + _AUDIBLE_WIDTHS * below.widths) / bin_width, length)
    first_child = network.first_children[depth][network.filters[network.order == depth + 1, depth]]
    return np.append(audible, 0)[first_child].astype(int)


def coarse_grids(
    request: Request, depth: int, steps: Array, paths: Array, bin_width: float
) -> Array:
    """Return two grids for each of one layer's paths, to try in turn before the exact one."""
    network = request.network
    exact = steps["grid"][paths]
    count = steps["count"][paths]
    # The low bins that are smoothed must stay clear of aliases.
    n_smoothed = int(request.averaging.reach / bin_width) if request.averaging else 0
    widths = network.along_paths("widths")[paths] / bin_width
    if request.allows_coarse_grids and depth == len(network.layers) - 1 > 0:
        safe = _safe_for_v(network, paths, count, bin_width)
        bold = safe
        if _has_gaussian_envelopes(network):
            # A parent's envelope is itself a bell, √2 times as wide as its filter.
            width = (widths[:, 1] ** -2 + (2 * widths[:, 0] ** 2) ** -1) ** -0.5
            heard = steps["coarse_grids"][network.parent[paths], 0] // 2 + 1 - steps["start"][paths]
            count = np.minimum(count, heard)
            bold = np.minimum(_WIDTHS_FOR_V * width, safe)
        points = [
            np.maximum(bold, count + n_smoothed),
            np.maximum(safe, steps["count"][paths] + n_smoothed),
        ]
    elif request.allows_coarse_grids and network.power and _has_gaussian_envelopes(network):
        # Not for a modulus: where tones beat, its harmonics fold onto what the children hear.
        points = [np.maximum(n * widths[:, 0], count + n_smoothed) for n in _WIDTHS_FOR_CHILDREN]
    else:
        return exact[:, None]
    shortest = _SHORTEST_COARSE_GRID if network.power else _FINE_MODULUS_GRID
    return band_length(np.minimum(np.column_stack(points), exact[:, None]).clip(min=shortest))


def _has_gaussian_envelopes(network: Network) -> bool:
    """Whether two layers of bells filter a signal, with broad children that stay near the bell."""
    is_usual = len(network.layers) == 2 and not network.has_every_child
    are_bells = all(type(layer.wavelet) is Morlet for layer in network.layers)
    return is_usual and are_bells and network.layers[1].Q == 1


def _safe_for_v(network: Network, paths: Array, count: Array, bin_width: float) -> Array:
    """Return points for the last layer, where no child listens and only V's square can alias.

    For a flat spectrum, that square's is twice as wide as the filter, and is cut at epsilon too.
    """
    layer = network.layers[-1]
    reach = np.maximum(layer.highs - layer.centres, layer.centres - layer.lows)
    return np.minimum(np.ceil(2 * reach[network.filters[paths, -1]] / bin_width), 2 * count)
