"""Every indexing decision for one FFT length: supports, grids and outputs. Executors only obey."""

import math
from collections import OrderedDict
from dataclasses import dataclass

import numpy as np

from fourierscat.core.locks import cached_property, fork_safe_lock
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.grids import coarse_grids, exact_grids
from fourierscat.fourier.execution.request import WANTED, Request, Tier
from fourierscat.fourier.execution.segments import Segment, padded_length
from fourierscat.fourier.invariants import OTHER_INVARIANTS

SILENT_POWER = 1e-30  # a band's power below this, relative to its parent's, would underflow float32

#: What an executor does for one path.
STEP = np.dtype(
    [
        ("order", "i8"),
        ("parent", "i8"),  # the parent's step, or -1
        ("parent_grid", "i8"),  # the length of the FFT that gave the parent's spectrum
        ("start", "i8"),  # the support, in bins of the parent's spectrum
        ("count", "i8"),
        ("weights_at", "i8"),
        ("first_band", "i8"),  # of a joint path: the first of the steps whose envelopes it mixes
        ("n_bands", "i8"),
        ("taps_at", "i8"),
        ("envelope_at", "i8"),  # of a step that is mixed: where its spectrum waits
        ("grid", "i8"),  # points at which the envelope is evaluated
        ("coarse_grids", "i8", 2),  # to try first: enough for a band whose ends are not both loud
        ("bins", "i8"),  # bins of the envelope's spectrum that hold anything
        ("band_at", "i8"),
        ("spectrum_at", "i8"),
        ("smooth_at", "i8"),
        ("frames_at", "i8"),
        ("ramp", "f8"),  # half the crossfade between two blocks, in samples
        ("blur", "f8"),  # the deviation of the Gaussian that smears a step, times a bin's width
        ("wanted", WANTED),
        ("has_children", "?"),
        ("is_mixed", "?"),
        ("mirrors_previous", "?"),  # its ripple is the conjugate of the last step's
        ("needs_spectrum", "?"),
        ("needs_time_order", "?"),
        ("needs_envelope", "?"),  # for more than the mean of a power, which Parseval gives
    ],
    align=True,
)

_RAMP_SPREADS = 1.5
_CACHE_BYTES = 96 * 2**20
_CACHE_PLANS = 256


@dataclass(frozen=True, eq=False)
class Plan:
    """The steps of a tier, for a buffer of `length` samples."""

    length: int
    exponent: float
    dtype: str
    steps: Array
    weights: Array
    taps: Array  # of the ripples
    high_pass: Array  # (orders from 0, bins): 1 less phi, as far as any phi reaches

    @cached_property
    def n_band_bins(self) -> int:
        return int(self.steps["count"][self.steps["wanted"]["band"]].sum())

    @cached_property
    def n_spectrum_bins(self) -> int:
        return int(self.steps["bins"][self.steps["wanted"]["spectrum"]].sum())

    @cached_property
    def n_mixed_bins(self) -> int:
        return int(self.steps["bins"][self.steps["is_mixed"]].sum())

    @cached_property
    def n_smoothed(self) -> int:
        return int(self.steps["wanted"]["smooth"].sum())

    @cached_property
    def n_framed(self) -> int:
        return int(self.steps["wanted"]["frames"].sum())

    @property
    def multiply_accumulates(self) -> float:
        """Count four per FFT butterfly, and one per real product of a weight or a square."""
        steps = self.steps
        grid = steps["coarse_grids"][:, 0]
        fft = 2 * grid * np.log2(grid)
        is_squared = steps["needs_envelope"] | steps["wanted"]["band"] | (self.exponent != 2)
        filtering = 4 * steps["count"].sum()
        mixing = 4 * (steps["count"] * steps["n_bands"])[~steps["mirrors_previous"]].sum()
        squaring = (fft + 3 * grid)[is_squared].sum()
        transforming = fft[steps["needs_spectrum"]].sum() / 2
        first_fft = self.length * math.log2(max(self.length, 1))
        return float(first_fft + filtering + mixing + squaring + transforming)


def count_arithmetic(request: Request, n_samples: int) -> float:
    """Return the multiply-accumulates for one signal at the network's rate, taken whole."""
    plans = (make_plan(tier, padded_length(tier, n_samples, 1.0), 1.0) for tier in request.tiers)
    return sum(plan.multiply_accumulates for plan in plans)


def last_bin(length: int, rate_ratio: float) -> int:
    """Return the last bin that lies below both the signal's Nyquist frequency and the network's."""
    return math.floor(length / (2 * max(rate_ratio, 1)) + 1e-9)


def make_plan(tier: Tier, length: int, rate_ratio: float) -> Plan:
    """Plan for a signal with `rate_ratio` samples to each sample at the network's rate."""
    network = tier.request.network
    bin_width = 2 * math.pi * rate_ratio / length

    # Geometry is settled for the whole network, so that pruning cannot change a value.
    steps = np.zeros(len(network), STEP)
    steps["order"] = network.order
    steps["ramp"] = _RAMP_SPREADS * network.spread * rate_ratio
    steps["blur"] = network.spread * rate_ratio * (2 * math.pi / length) / math.sqrt(2)
    steps["grid"][0] = length
    steps["bins"][0] = last_bin(length, rate_ratio) + 1
    weights: list[Array] = []
    for depth in range(len(network.layers)):
        weights.append(_plan_layer(steps, tier, depth, bin_width, sum(map(len, weights))))

    step_of_path = np.full(len(network), -1)
    step_of_path[tier.paths] = np.arange(len(tier.paths))
    steps["parent"] = step_of_path[network.parent]
    steps["parent_grid"] = steps["grid"][network.parent]
    steps["wanted"] = tier.wanted
    steps["has_children"][network.parent[tier.paths]] = True
    steps = steps[tier.paths]
    taps = np.zeros(0) if network.ripples is None else _plan_mixing(steps, tier, step_of_path)
    _plan_outputs(steps)
    high_pass = np.zeros((len(network.layers) + 1, 0))
    if tier.request.averaging:
        high_pass = tier.request.averaging.high_pass(bin_width)
    return Plan(
        length,
        network.exponent,
        network.dtype,
        steps,
        np.concatenate(weights),
        taps.astype(np.result_type(network.dtype, 1j)),
        high_pass.astype(network.dtype),
    )


def _plan_layer(steps: Array, tier: Tier, depth: int, bin_width: float, weights_at: int) -> Array:
    """Fill in the supports and grids of one layer's paths, and return its filters' weights."""
    request = tier.request
    network = request.network
    layer = network.layers[depth]
    paths = np.flatnonzero(network.order == depth + 1)
    filters = network.filters[paths, depth]
    starts, counts = layer.supports(bin_width, steps["bins"][0] - 1)
    bounds = np.stack(network.parents, axis=1)[paths].ravel()
    parent_bins = np.maximum.reduceat(steps["bins"], bounds)[::2]
    count = np.clip(parent_bins - starts[filters], 0, counts[filters])
    grid = exact_grids(request, depth, count, bin_width, steps["grid"][0])
    steps["start"][paths] = starts[filters]
    steps["count"][paths] = count
    steps["grid"][paths] = grid
    steps["bins"][paths] = count if network.power else np.where(count, grid // 2 + 1, 0)
    coarse = coarse_grids(request, depth, steps, paths, bin_width)
    steps["coarse_grids"][paths] = np.minimum(coarse, grid[:, None])

    # Paths that end in one filter share its weights.
    longest = np.zeros(len(counts), np.int64)
    np.maximum.at(longest, filters, count)
    visited = tier.paths[network.order[tier.paths] == depth + 1]
    longest[np.bincount(network.filters[visited, depth], minlength=len(counts)) == 0] = 0
    steps["weights_at"][paths] = weights_at + offsets(longest)[filters]
    return layer.weights(bin_width, starts, longest, network.dtype)


def _plan_mixing(steps: Array, tier: Tier, step_of_path: Array) -> Array:
    """Fill in which bands each joint step mixes, and return the taps that weigh them."""
    network = tier.request.network
    assert network.ripples is not None
    joint = steps[np.count_nonzero(steps["order"] == 1) :]
    paths = tier.paths[steps["order"] == 2]
    begin, end = (bound[paths] for bound in network.parents)
    ripple = network.ripple[paths]
    joint["first_band"] = step_of_path[begin]
    joint["n_bands"] = end - begin
    joint["taps_at"] = network.ripples.middles[ripple] + begin - network.parent[paths]
    joint["parent_grid"] = 1  # the bands wait as Fourier series
    joint["mirrors_previous"][1:] = (np.diff(paths) == 1) & (network.sweeps[paths[1:]] < 0)
    steps["is_mixed"] = steps["has_children"] = network.are_parents_of(paths)[tier.paths]
    steps["envelope_at"] = offsets(np.where(steps["is_mixed"], steps["bins"], 0))
    return network.ripples.taps


def _plan_outputs(steps: Array) -> None:
    """Fill in what each step must compute, and where its results go."""
    wanted = steps["wanted"]
    steps["needs_spectrum"] = steps["has_children"]
    for name in "spectrum", "smooth", "residual":
        steps["needs_spectrum"] |= wanted[name]
    for name in "frames", *OTHER_INVARIANTS:
        steps["needs_time_order"] |= wanted[name]
    steps["needs_envelope"] = (
        wanted["dispersion"] | steps["needs_spectrum"] | steps["needs_time_order"]
    )
    steps["spectrum_at"] = offsets(np.where(wanted["spectrum"], steps["bins"], 0))
    steps["smooth_at"] = offsets(wanted["smooth"])
    steps["band_at"] = offsets(np.where(wanted["band"], steps["count"], 0))
    steps["frames_at"] = offsets(wanted["frames"])


def offsets(sizes: Array) -> Array:
    return np.cumsum(sizes) - sizes


_plans: OrderedDict[tuple, Plan] = OrderedDict()
_plans_lock = fork_safe_lock()


def plan_for(segment: Segment) -> Plan:
    """Return a segment's plan. The latest are kept, and serve any transformer of the same shape."""
    key = segment.tier.key, segment.length, segment.rate_ratio
    with _plans_lock:
        plan = _plans.pop(key, None)
        if plan is None:
            plan = make_plan(segment.tier, segment.length, segment.rate_ratio)
            _make_room_for(plan)
        _plans[key] = plan
    return plan


def _make_room_for(plan: Plan) -> None:
    n_bytes = sum(map(_count_bytes, [plan, *_plans.values()]))
    # The newest two stay whatever their size: one signal may need both.
    while len(_plans) > 1 and (len(_plans) >= _CACHE_PLANS or n_bytes > _CACHE_BYTES):
        n_bytes -= _count_bytes(_plans.popitem(last=False)[1])


def _count_bytes(plan: Plan) -> int:
    return plan.weights.nbytes + plan.steps.nbytes
