"""Every indexing decision for one FFT length: supports, grids and outputs. Executors only obey."""

import math
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from fourierscat.core.locks import cached_property, fork_safe_lock
from fourierscat.core.signals import Array
from fourierscat.fourier.execution import fft_lengths as lengths
from fourierscat.fourier.paths import Network

# What is wanted of a path. BAND and SPECTRUM hand back its bins before and after the nonlinearity.
MEAN, VARIANCE, PEAK, FRAMES, BAND, SPECTRUM, CHILDREN = (1 << bit for bit in range(7))
SILENT = 1e-30  # a band's power below this, relative to its parent's, would underflow float32

STEP = np.dtype(
    [
        ("order", "i8"),
        ("parent", "i8"),  # the parent's step, or -1
        ("wanted", "i8"),
        ("start", "i8"),  # the support, in bins of the parent's spectrum
        ("count", "i8"),
        ("weights_at", "i8"),
        ("grid", "i8"),  # points at which the envelope is evaluated
        ("coarse_grid", "i8"),  # enough for a band whose two ends are not both loud
        ("bins", "i8"),  # bins of the envelope's spectrum that hold anything
        ("band_at", "i8"),
        ("spectrum_at", "i8"),
        ("spectrum_bins", "i8"),
        ("frames_at", "i8"),
        ("ramp", "f8"),  # half the crossfade between two blocks, in samples
        ("blur", "f8"),  # the deviation of the Gaussian that smears a step, times a bin's width
    ]
)

_RAMP_SPREADS = 1.5
_SHORTEST_COARSE_GRID = 512
_FINE_MODULUS_GRID = 2048
_CACHE_BYTES = 96 * 2**20


@dataclass(frozen=True, eq=False)
class Request:
    """What to compute for each path of a network, as a sum of the flags above.

    `reach` is how far each SPECTRUM goes, in radians per sample; None is all of it. `coarse`
    allows the last layer a second, smaller grid.
    """

    network: Network
    wanted: Array
    coarse: bool = False
    reach: float | None = None

    @cached_property
    def paths(self) -> Array:
        """The paths to visit, in the order of a plan's steps."""
        needed = self.network.with_ancestors(self.wanted != 0)
        return self.network.depth_first[needed[self.network.depth_first]]


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps of a request, for a signal of `length` samples."""

    length: int
    power: bool
    dtype: str
    steps: Array
    weights: Array

    @cached_property
    def output_sizes(self) -> tuple[int, int, int]:
        """Return the number of BAND bins, of SPECTRUM bins and of paths with FRAMES."""
        wanted = self.steps["wanted"]
        return (
            int(self.steps["count"][wanted & BAND != 0].sum()),
            int(self.steps["spectrum_bins"].sum()),
            int(np.count_nonzero(wanted & FRAMES)),
        )

    @property
    def multiply_accumulates(self) -> float:
        """Count four per FFT butterfly, and one per real product of a weight or a square."""
        grid, wanted = self.steps["coarse_grid"], self.steps["wanted"]
        inverse = (wanted != MEAN) | (not self.power)
        n_ffts = inverse + 0.5 * (wanted & (CHILDREN | SPECTRUM) != 0)
        cascade = 4 * self.steps["count"] + grid * (3 * inverse + 2 * n_ffts * np.log2(grid))
        return float(cascade.sum() + self.length * math.log2(max(self.length, 1)))


def last_bin(length: int, stretch: float) -> int:
    """Return the last bin that lies below both the signal's Nyquist frequency and the network's."""
    return math.floor(length / (2 * max(stretch, 1)) + 1e-9)


def make_plan(request: Request, length: int, stretch: float) -> Plan:
    """Plan for a signal with `stretch` samples to each sample at the network's rate."""
    network, paths = request.network, request.paths
    bin_width = 2 * math.pi * stretch / length
    top = last_bin(length, stretch)

    # Geometry is settled for the whole network, so that pruning cannot change a value.
    steps = np.zeros(len(network), STEP)
    steps["order"], steps["wanted"] = network.order, request.wanted
    steps["wanted"][network.parent[paths]] |= CHILDREN
    steps["bins"][0] = top + 1
    steps["ramp"] = _RAMP_SPREADS * network.spread * stretch
    steps["blur"] = network.spread * stretch * (2 * math.pi / length) / math.sqrt(2)
    visited = np.zeros(len(network), bool)
    visited[paths] = True
    weights: list[Array] = []
    for depth, layer in enumerate(network.layers):
        starts, counts = layer.supports(bin_width, top)
        here = np.flatnonzero(network.order == depth + 1)
        index = network.filters[here, depth]
        count = np.clip(steps["bins"][network.parent[here]] - starts[index], 0, counts[index])
        steps["start"][here], steps["count"][here] = starts[index], count
        grid = steps["grid"][here] = _grids(request, depth, here, count, bin_width, length)
        steps["bins"][here] = count if network.power else np.where(count, grid // 2 + 1, 0)
        if request.coarse and depth == len(network.layers) - 1 > 0:
            grid = np.minimum(grid, _coarse_grids(request, index, count, bin_width))
        steps["coarse_grid"][here] = grid
        # Paths that end in one filter share its weights.
        longest = np.zeros(len(counts), np.int64)
        np.maximum.at(longest, index, count)
        longest[np.bincount(index[visited[here]], minlength=len(counts)) == 0] = 0
        steps["weights_at"][here] = sum(map(len, weights)) + _offsets(longest)[index]
        weights.append(layer.weights(bin_width, starts, longest, network.dtype))

    step_of = np.full(len(network), -1)
    step_of[paths] = np.arange(len(paths))
    steps["parent"] = step_of[network.parent]
    steps = steps[paths]
    kept = steps["bins"] if request.reach is None else int(request.reach / bin_width) + 1
    steps["spectrum_bins"] = np.where(steps["wanted"] & SPECTRUM, kept, 0)
    steps["spectrum_at"] = _offsets(steps["spectrum_bins"])
    steps["band_at"] = _offsets(np.where(steps["wanted"] & BAND, steps["count"], 0))
    steps["frames_at"] = _offsets(steps["wanted"] & FRAMES != 0)
    return Plan(length, network.power, network.dtype, steps, np.concatenate(weights))


def _offsets(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


def _grids(
    request: Request, depth: int, paths: Array, count: Array, bin_width: float, length: int
) -> Array:
    """Return the number of points at which to evaluate the envelopes of one layer."""
    network = request.network
    points = 2 * count - 1  # exact for a power and for its square
    if not network.power:
        # A modulus is not band-limited. Its aliases average out less over a narrow band.
        points = np.maximum(points, np.minimum(8 * count + 32, _FINE_MODULUS_GRID))
        if depth + 1 < len(network.layers):  # the grid must hold what the children listen to
            children, below = np.flatnonzero(network.order == depth + 2), network.layers[depth + 1]
            audible = np.minimum((below.centres + 3 * below.widths) / bin_width, length)
            heard = np.zeros(len(network))
            np.maximum.at(
                heard, network.parent[children], audible[network.filters[children, depth + 1]]
            )
            points = np.maximum(points, 2 * heard[paths].astype(int))
            if not request.coarse:  # a maximum does not average its parent's aliases away
                points = points * 3 // 2
    return np.minimum(lengths.band_length(points), length)  # no finer than the signal itself


def _coarse_grids(request: Request, filters: Array, count: Array, bin_width: float) -> Array:
    """Return grids for the last layer, where no child listens and only V's square can alias.

    For a flat spectrum, that square's is twice as wide as the filter, and is cut at epsilon too.
    """
    network, layer = request.network, request.network.layers[-1]
    reach = np.maximum(layer.highs - layer.centres, layer.centres - layer.lows)[filters]
    shortest = _SHORTEST_COARSE_GRID if network.power else _FINE_MODULUS_GRID
    points = np.minimum(np.ceil(2 * reach / bin_width).astype(int), 2 * count)
    smoothed = 2 * int(
        (request.reach or 0) / bin_width
    )  # these low bins must stay clear of aliases
    return lengths.band_length(np.maximum(points, np.maximum(count + smoothed, shortest)))


_plans: OrderedDict[tuple[Request, int, float], Plan] = OrderedDict()
_plans_lock = fork_safe_lock()


def cached_plan(request: Request, length: int, stretch: float) -> Plan:
    """Return `make_plan`'s result, from among the latest ones where possible."""
    key = request, length, stretch
    with _plans_lock:
        if key not in _plans:
            _plans[key] = make_plan(*key)
            # The newest two stay whatever their size: one signal may need both.
            while len(_plans) > 2 and (
                len(_plans) > 256
                or sum(p.weights.nbytes + p.steps.nbytes for p in _plans.values()) > _CACHE_BYTES
            ):
                _plans.popitem(last=False)
        _plans.move_to_end(key)
        return _plans[key]
