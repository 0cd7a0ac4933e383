"""What to compute for each path of a network, and which paths share a buffer."""

import math
from dataclasses import KW_ONLY, dataclass, replace

import numpy as np

from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.fourier.averaging import Averaging
from fourierscat.fourier.invariants import INVARIANTS, MOMENTS, OTHER_INVARIANTS
from fourierscat.fourier.paths import Network

#: Beside the invariants: a path's mean in frames, its bins before and after the nonlinearity, and
#: under local averaging, what phi keeps of its envelope and what phi leaves.
WANTED = np.dtype(
    [(name, bool) for name in (*INVARIANTS, "frames", "band", "spectrum", "smooth", "residual")]
)
_NOTHING = np.zeros((), WANTED)

_SLOW_TIER_WIDTH = 1 / 32  # of the widest filter: narrower ones do 3 % of the work between them
_WORTH_A_TIER = 1.5  # times the padding that the other paths need


def wanted_of_every_path(network: Network, *names: str) -> Array:
    wanted = np.zeros(len(network), WANTED)
    for name in names:
        wanted[name][1:] = True
    return wanted


@dataclass(frozen=True, eq=False)
class Request:
    """`wanted` has a `WANTED` record per path. Lengths are in samples at the network's rate."""

    network: Network
    wanted: Array
    _: KW_ONLY
    allows_coarse_grids: bool = False  # whether the last layer may try a smaller grid first
    averaging: Averaging | None = None
    frame_length: float | None = None
    needs_absolute_sum: bool = False
    needs_level: bool = True  # if not, results are at some level that is the same for all paths
    has_one_tier: bool = False
    needs_only_frames: bool = False  # of a power, whose faster swings may then alias

    @cached_property
    def paths(self) -> Array:
        """The paths to visit."""
        return self.network.walk_to(self.wanted != _NOTHING)

    @cached_property
    def framed_paths(self) -> Array:
        return np.flatnonzero(self.wanted["frames"])

    @cached_property
    def invariants(self) -> tuple[str, ...]:
        """The names of those that are measured."""
        return *MOMENTS, *(name for name in OTHER_INVARIANTS if self.wanted[name].any())

    @cached_property
    def keeps_whole(self) -> bool:
        """Whether blocks must not be used. Bins cannot be pooled, nor periodic edges."""
        has_bins = self.wanted["band"].any() or self.wanted["spectrum"].any()
        return bool(has_bins or self.network.periodic)

    @cached_property
    def tiers(self) -> tuple["Tier", ...]:
        """The narrowest first-layer filters go apart, to spare the others their long padding."""
        network = self.network
        widest_phi = self.averaging.deviations.max() if self.averaging else 0
        spread = np.hypot(network.longest_spread, widest_phi)
        width = network.along_paths("widths")[:, 0]
        is_slow = width < _SLOW_TIER_WIDTH * width[1]
        is_worth_it = spread.max() >= _WORTH_A_TIER * spread[~is_slow].max()
        if self.has_one_tier or network.periodic or not is_worth_it:
            return (Tier(self, self.wanted, spread.max()),)
        fast, slow = (
            Tier(self, np.where(is_own, self.wanted, _NOTHING), spread[is_own].max())
            for is_own in (~is_slow, is_slow)
        )
        is_heard = (is_slow | network.are_parents_of(is_slow)) & (network.order == 1)
        slow = replace(slow, highest=network.along_paths("highs")[is_heard, 0].max())
        return (fast, slow) if len(slow.paths) else (fast,)

    @cached_property
    def places(self) -> Array:
        """Where each wanted path is among the steps of all tiers, from 1. Others are at 0.

        A band may be a step of two tiers, of which one only mixes it.
        """
        places = np.zeros(len(self.network), np.int64)
        first = 1
        for tier in self.tiers:
            own = np.flatnonzero(tier.wanted[tier.paths] != _NOTHING)
            places[tier.paths[own]] = first + own
            first += len(tier.paths)
        return places


@dataclass(frozen=True, eq=False)
class Tier:
    """Paths that share a buffer. `spread` is that of the slowest, pruned away or not."""

    request: Request
    wanted: Array
    spread: float
    highest: float = math.inf  # no frequency of the signal above this is read

    @cached_property
    def paths(self) -> Array:
        """The paths to visit, in the order of a plan's steps."""
        return self.request.network.walk_to(self.wanted != _NOTHING)

    @cached_property
    def key(self) -> tuple:
        """What two tiers have in common if their plans are the same."""
        request = self.request
        phi = request.averaging and request.averaging.deviations.tobytes()
        frame = request.frame_length if request.needs_only_frames else None
        return request.network.key, self.wanted.tobytes(), request.allows_coarse_grids, phi, frame
