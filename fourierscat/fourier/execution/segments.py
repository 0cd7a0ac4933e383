"""How a signal of any length becomes FFT buffers: tiers, padding, fades and blocks."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_FFT_LENGTH
from fourierscat.core.signals import Array
from fourierscat.fourier.execution import fft_lengths as lengths
from fourierscat.fourier.execution.arrays import Moments, Values, namespace
from fourierscat.fourier.execution.plan import Request
from fourierscat.fourier.paths import GAP_SPREADS, Network

_MARGIN_SPREADS = 5
_RINGING = 4096  # the top filter's edge at Nyquist rings for much longer than its spread
_MARGINS_PER_BLOCK = 20
_SHORTEST_BLOCK = 2**18
_SLOW_TIER_WIDTH = 1 / 32
_FADE_SECONDS, _FADE_SAMPLES = 0.01, 480
_FADES_PER_CLIP = 50  # at least, so that an event near the end of a short clip is still heard
_FIRST_FADES_PER_CLIP = 4


@dataclass(frozen=True, eq=False)
class Tier:
    """Paths that share a buffer. `spread` is that of the slowest, pruned away or not.

    Frames `hop` apart are cheapest if they divide the buffer.
    """

    request: Request
    spread: float
    hop: int = 1


def split_tiers(request: Request, extra_spread: float = 0, hop: int = 1) -> tuple[Tier, ...]:
    """Separate the narrowest first-layer filters, which do 3 % of the work.

    They need the longest padding, which the others are then spared.
    """
    network = request.network
    spread = np.hypot(network.spread, extra_spread)
    width = network.along_paths("widths")[:, 0]
    slow = width < _SLOW_TIER_WIDTH * width[1]
    if network.periodic or spread.max() < 1.5 * spread[~slow].max():
        return (Tier(request, spread.max(), hop),)
    fast_tier, slow_tier = (
        Tier(replace(request, wanted=request.wanted * part), spread[part].max(), hop)
        for part in (~slow, slow)
    )
    return (fast_tier, slow_tier) if len(slow_tier.request.paths) else (fast_tier,)


@dataclass(frozen=True, eq=False)
class Segment:
    """One buffer of `length`: `lead` zeros, then `samples` less `offset` and faded, then zeros.

    Position 0 is sample `origin` of the signal. A block answers for the positions in `interior`;
    a whole signal has none, and answers for all. An `offset` of None is the samples' own mean.
    """

    tier: Tier
    samples: Values
    length: int
    fade: float
    offset: Values | None
    lead: int = 0
    origin: int = 0
    interior: tuple[int, int] | None = None
    holds_ends: tuple[bool, bool] = (True, True)  # whether the signal starts here, and stops

    @property
    def own_samples(self) -> tuple[int, int]:
        """The positions that hold samples for which this segment answers."""
        begin, end = self.interior or (0, self.length)
        return max(begin, self.lead), min(end, self.lead + self.samples.shape[1])


@lru_cache(maxsize=64)
def fade_in(n_samples: float) -> Array:
    return np.sin(math.pi / 2 * np.arange(0.5, n_samples) / (n_samples or 1)) ** 2


def fade_length(network: Network, n_samples: float, stretch: float) -> float:
    """Return over how many samples each end of a signal is faded."""
    if network.periodic:
        return 0
    longest = _FADE_SAMPLES if network.rate is None else _FADE_SECONDS * network.rate
    if network.has_first_edges:
        return int(min(round(longest * stretch), n_samples / _FIRST_FADES_PER_CLIP))
    return min(longest * stretch, n_samples / _FADES_PER_CLIP)


def lost_to_fade(fade: float, power: bool) -> float:
    """Return how many samples' worth of a steady envelope one fade takes away."""
    return fade * (5 / 8 if power else 1 / 2)


def padded_length(tier: Tier, n_samples: int, stretch: float) -> int:
    if tier.request.network.periodic:
        length = n_samples
    else:
        gap = max(GAP_SPREADS * tier.spread * stretch, _RINGING)
        hop = tier.hop if stretch == 1 and 8 * tier.hop < n_samples else 1
        length = hop * lengths.signal_length((n_samples + min(gap, n_samples)) / hop)
    _check_length(length)
    return length


def _check_length(length: int) -> None:
    if length > MAX_FFT_LENGTH:
        raise InputError(
            f"this signal needs an FFT of more than {MAX_FFT_LENGTH:,} points, which is the limit. "
            "Periodic edges, local averaging and callables need the signal whole; cut it in windows"
        )


def _margin(tier: Tier, stretch: float) -> int:
    return max(math.ceil(_MARGIN_SPREADS * tier.spread * stretch), _RINGING)


def _block_length(margin: int) -> int:
    return lengths.signal_length(max(_SHORTEST_BLOCK, _MARGINS_PER_BLOCK * margin))


def longest_buffer(tier: Tier) -> int:
    """Return about the most samples that a tier takes at once when it works in blocks."""
    return 3 * _block_length(_margin(tier, 1.0)) // 2


class Cutter:
    """Turns a signal that arrives in chunks into segments, holding only what is still needed.

    Only the first and the last block depend on the whole signal, through its mean. They wait for
    `finish`, so one pass over a file is enough. With `keeps_whole`, the signal is never cut.
    """

    def __init__(self, tiers: tuple[Tier, ...], stretch: float, keeps_whole: bool = False) -> None:
        self._tiers = tiers
        self._stretch = stretch
        self._keeps_whole = keeps_whole
        self._network = tiers[0].request.network
        self._fade = fade_length(self._network, math.inf, stretch)
        self._chunks: deque[tuple[int, Values]] = deque()
        self._n_samples = 0
        self._begin = {tier: -self._overhang(tier) for tier in tiers}
        self._first: dict[Tier, Segment] = {}

    def _overhang(self, tier: Tier) -> int:
        return math.ceil(GAP_SPREADS * tier.spread * self._stretch)

    def _margin(self, tier: Tier) -> int:
        return _margin(tier, self._stretch) + math.ceil(self._fade)

    def _hop(self, tier: Tier) -> int:
        return _block_length(self._margin(tier)) - 2 * self._margin(tier)

    def push(self, chunk: Values) -> Iterator[Segment]:
        self._chunks.append((self._n_samples, chunk))
        self._n_samples += chunk.shape[1]
        if self._n_samples > _SHORTEST_BLOCK and not self._keeps_whole:
            for tier in self._tiers:
                hop = self._hop(tier)
                # Half a hop stays in reserve, so that the last block is never mostly margin.
                while self._begin[tier] + 1.5 * hop < self._n_samples:
                    block = self._block(tier, self._begin[tier] + hop, None)
                    if self._first.setdefault(tier, block) is not block:
                        yield block
        needed = min(self._begin[tier] - self._margin(tier) for tier in self._tiers)
        while len(self._chunks) > 1 and self._chunks[1][0] <= needed:
            self._chunks.popleft()
        _check_length(self._n_samples - self._chunks[0][0])

    def finish(self, level: Moments) -> Iterator[Segment]:
        n = self._n_samples
        for tier in self._tiers:
            if tier not in self._first:
                fade = fade_length(self._network, n, self._stretch)
                length = padded_length(tier, n, self._stretch)
                yield Segment(tier, self._gather(0, n), length, fade, level.mean)
                continue
            yield replace(self._first[tier], offset=level.mean, holds_ends=(True, False))
            last = self._block(tier, n + self._overhang(tier), level.mean)
            yield replace(last, holds_ends=(False, True))

    def _block(self, tier: Tier, end: int, offset: Values | None) -> Segment:
        margin = self._margin(tier)
        origin, self._begin[tier] = self._begin[tier] - margin, end
        return Segment(
            tier,
            self._gather(max(origin, 0), min(end + margin, self._n_samples)),
            length=lengths.signal_length(end + margin - origin),
            fade=self._fade,
            offset=offset,
            lead=max(-origin, 0),
            origin=origin,
            interior=(margin, end - origin),
            holds_ends=(False, False),
        )

    def _gather(self, begin: int, end: int) -> Values:
        pieces = [
            chunk[:, max(begin - at, 0) : end - at]
            for at, chunk in self._chunks
            if at < end and at + chunk.shape[1] > begin
        ]
        return pieces[0] if len(pieces) == 1 else namespace(pieces[0]).concat(pieces, axis=1)
