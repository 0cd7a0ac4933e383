"""How a signal of any length becomes FFT buffers: padding, fades and blocks."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_FFT_LENGTH
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import Level, Values, namespace
from fourierscat.fourier.execution.fft_lengths import is_smooth, signal_length
from fourierscat.fourier.execution.request import Request, Tier
from fourierscat.fourier.paths import GAP_SPREADS, Network
from fourierscat.timeline.held import HeldSamples

_MARGIN_SPREADS = 5
_RINGING = 4096  # the top filter's edge at Nyquist rings for much longer than its spread
_MARGINS_PER_BLOCK = 20
SHORTEST_BLOCK = 2**18
_SHORTEST_LOCAL_BLOCK = 2**20  # in blocks, V about a local S costs each path an FFT more
_HOPS_HELD = 1.5  # half a hop stays in reserve, so that the last block is never mostly margin
_FEWEST_FRAMES = 8  # for which it pays to pad to a whole number of them
_FADE_SECONDS = 0.01
_FADE_SAMPLES = 480  # the same at 48 kHz, for signals with no rate
_FADES_PER_CLIP = 50  # at least, so that an event near the end of a short clip is still heard
_FIRST_FADES_PER_CLIP = 4


@dataclass(frozen=True, eq=False)
class Segment:
    """One buffer of `length`: `lead` zeros, then `n_samples` centred and faded, then zeros.

    Position 0 is sample `origin` of the signal. A block answers for the positions in `interior`;
    a whole signal has none, and answers for all.
    """

    tier: Tier
    rate_ratio: float
    n_samples: int
    length: int
    fade: float
    signal_level: Level | None = None  # of the whole signal, if this segment holds an end of it
    lead: int = 0
    origin: int = 0
    interior: tuple[int, int] | None = None
    holds_ends: tuple[bool, bool] = (True, True)  # whether the signal starts here, and stops

    @property
    def network(self) -> Network:
        return self.tier.request.network

    @property
    def is_whole(self) -> bool:
        return self.interior is None

    @property
    def is_of_first_tier(self) -> bool:
        """Each tier sees all of the signal, so the first alone measures the signal itself."""
        return self.tier is self.tier.request.tiers[0]

    @property
    def own_samples(self) -> tuple[int, int]:
        """The positions that hold samples for which this segment answers."""
        begin, end = self.interior or (0, self.length)
        return max(begin, self.lead), min(end, self.lead + self.n_samples)

    def frames(self) -> tuple[int, Array]:
        """Return the number of the first frame that it has a share of, and the frames' edges."""
        if self.tier.request.frame_length is None:
            return 0, np.zeros(0)
        begin, end = self.own_samples
        frame = self.tier.request.frame_length * self.rate_ratio
        first = int((self.origin + begin) // frame)
        numbers = np.arange(first, math.ceil((self.origin + end) / frame) + 1)
        return first, np.clip(numbers * frame - self.origin, begin, end)


@lru_cache(maxsize=64)
def fade_in(n_samples: float) -> Array:
    return np.sin(math.pi / 2 * np.arange(0.5, n_samples) / (n_samples or 1)) ** 2


def fade_length(network: Network, n_samples: float, rate_ratio: float) -> float:
    """Return over how many samples each end of a signal is faded."""
    if network.periodic:
        return 0
    longest = _FADE_SAMPLES if network.rate is None else _FADE_SECONDS * network.rate
    if network.has_first_edges:
        return int(min(round(longest * rate_ratio), n_samples / _FIRST_FADES_PER_CLIP))
    return min(longest * rate_ratio, n_samples / _FADES_PER_CLIP)


def lost_to_fade(fade: float, exponent: float) -> float:
    """Return how many samples' worth of a steady envelope one fade takes away.

    That is 1/2 of it for a modulus, and 5/8 for a power.
    """
    kept = math.gamma(exponent + 0.5) / (math.sqrt(math.pi) * math.gamma(exponent + 1))
    return fade * round(1 - kept, 12)


def padded_length(tier: Tier, n_samples: int, rate_ratio: float) -> int:
    length = n_samples
    if not tier.request.network.periodic:
        gap = max(GAP_SPREADS * tier.spread * rate_ratio, _RINGING)
        length = _buffer_length(tier, n_samples + min(gap, n_samples), n_samples, rate_ratio)
    _check_length(length)
    return length


def _buffer_length(tier: Tier, at_least: float, n_samples: int, rate_ratio: float) -> int:
    """Frames are cheapest if they divide the buffer."""
    hop = tier.request.averaging.hop * rate_ratio if tier.request.averaging else 1
    if hop % 1 or _FEWEST_FRAMES * hop >= n_samples or not is_smooth(int(hop)):
        hop = 1
    return int(hop) * signal_length(at_least / hop)


def _check_length(length: int) -> None:
    if length > MAX_FFT_LENGTH:
        raise InputError(
            f"this signal needs an FFT of more than {MAX_FFT_LENGTH:,} points, which is the limit. "
            "Periodic edges and callables need the signal whole; cut it in windows"
        )


def _margin(tier: Tier, rate_ratio: float) -> int:
    return max(math.ceil(_MARGIN_SPREADS * tier.spread * rate_ratio), _RINGING)


def _block_length(tier: Tier, margin: int, shortest: int, rate_ratio: float) -> int:
    at_least = max(shortest, _MARGINS_PER_BLOCK * margin)
    return _buffer_length(tier, at_least, at_least, rate_ratio)


def longest_buffer(tier: Tier) -> int:
    """Return about the most samples that a tier takes at once when it works in blocks."""
    return int(_HOPS_HELD * _block_length(tier, _margin(tier, 1.0), SHORTEST_BLOCK, 1.0))


def cut(
    chunks: Iterable[Values],
    request: Request,
    rate_ratio: float,
    level_of: Callable[[Values], Level],
    shortest_block: int,
) -> Iterator[tuple[Segment, Values]]:
    """Yield each tier's segments, with their samples, in one pass that holds only what is needed.

    Only the first and the last block depend on the whole signal, through its mean. They come last.
    """
    held = HeldSamples(lambda parts, axis: namespace(parts[0]).concat(parts, axis=axis))
    blocks: list[_Blocks] = []
    level = None
    if request.averaging is not None:
        shortest_block = max(shortest_block, _SHORTEST_LOCAL_BLOCK)
    for chunk in chunks:
        level = level_of(chunk) if level is None else level.followed_by(level_of(chunk))
        held.append(chunk)
        if held.end > shortest_block and not request.keeps_whole:
            blocks = blocks or [
                _Blocks(tier, rate_ratio, held, shortest_block) for tier in request.tiers
            ]
            for each in blocks:
                yield from each.inner_blocks()
            held.drop_before(min(each.first_needed for each in blocks))
        _check_length(held.end - held.begin)

    assert level is not None
    begun = {each.tier: each for each in blocks if each.has_begun}
    for tier in request.tiers:
        if tier in begun:
            yield from begun[tier].outer_blocks(level)
        else:
            fade = fade_length(request.network, held.end, rate_ratio)
            length = padded_length(tier, held.end, rate_ratio)
            yield (
                Segment(tier, rate_ratio, held.end, length, fade, level),
                held.between(0, held.end),
            )


class _Blocks:
    """One tier's blocks. Their interiors tile the signal, and the silence that it rings into."""

    def __init__(self, tier: Tier, rate_ratio: float, held: HeldSamples, shortest: int) -> None:
        self.tier = tier
        self._rate_ratio = rate_ratio
        self._held = held
        self._fade = fade_length(tier.request.network, math.inf, rate_ratio)
        self._overhang = math.ceil(GAP_SPREADS * tier.spread * rate_ratio)
        self._margin = _margin(tier, rate_ratio) + math.ceil(self._fade)
        self._hop = _block_length(tier, self._margin, shortest, rate_ratio) - 2 * self._margin
        self._begin = -self._overhang  # of the next block's interior
        self._first: tuple[Segment, Values] | None = None

    @property
    def has_begun(self) -> bool:
        return self._first is not None

    @property
    def first_needed(self) -> int:
        return self._begin - self._margin

    def inner_blocks(self) -> Iterator[tuple[Segment, Values]]:
        """Yield those that the samples so far complete."""
        while self._begin + _HOPS_HELD * self._hop < self._held.end:
            block = self._block_up_to(self._begin + self._hop)
            if self.has_begun:
                yield block
            else:
                self._first = block

    def outer_blocks(self, level: Level) -> Iterator[tuple[Segment, Values]]:
        assert self._first is not None
        first, samples = self._first
        yield replace(first, signal_level=level, holds_ends=(True, False)), samples
        last, samples = self._block_up_to(self._held.end + self._overhang)
        yield replace(last, signal_level=level, holds_ends=(False, True)), samples

    def _block_up_to(self, end: int) -> tuple[Segment, Values]:
        origin = self.first_needed
        self._begin = end
        samples = self._held.between(max(origin, 0), min(end + self._margin, self._held.end))
        span = end + self._margin - origin
        segment = Segment(
            self.tier,
            self._rate_ratio,
            n_samples=samples.shape[1],
            length=_buffer_length(self.tier, span, span, self._rate_ratio),
            fade=self._fade,
            lead=max(-origin, 0),
            origin=origin,
            interior=(self._margin, end - origin),
            holds_ends=(False, False),
        )
        return segment, samples
