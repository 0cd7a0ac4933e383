"""The six changes, with the units and sizes that suit sound, and those that suit series."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

from numpy.random import Generator

from fourierscat.core.errors import InputError, check_choice
from fourierscat.core.samples import Array
from fourierscat.fourier.parameters import as_tuple
from fourierscat.jobs.stability import changes

SHIFT = "time shift"
PITCH = "pitch shift"
FEWEST_STEPS_FOR_PITCH = 32  # four frames of eight
_FRAME_SECONDS = 0.032  # parts the harmonics of a low voice
_EVEN_DECAY_SECONDS = 0.5  # a living room, heard from about a metre
_SERIES_FRAMES = 4
_SERIES_EVEN_DECAY = 0.25  # of the length
_SERIES_SHIFTS = (0.01, 0.02, 0.05, 0.1, 0.2)  # of the length
_SERIES_DECAYS = (0.02, 0.05, 0.1, 0.2, 0.4)


@dataclass(frozen=True)
class Sweep:
    """One change at several sizes. `apply` takes samples, a size, their rate and a generator.

    A series has a rate of 1.
    """

    name: str
    unit: str
    sizes: tuple[float, ...]
    limits: tuple[float, float]
    apply: Callable[[Array, float, float, Generator], Array]

    @property
    def room(self) -> float:
        """The rest that signals need after them, in seconds or steps."""
        return max(self.sizes) if self.name == SHIFT else 0


def _shift(x: Array, size: float, rate: float, _: Generator) -> Array:
    return changes.shift(x, round(size * rate))


_WARP = Sweep(
    "time warp",
    "%",
    (1, 2, 5, 10, 20),
    (0, 99),  # at 100, time would stand still
    lambda x, size, _, rng: changes.warp(x, size / 100, rng),
)
_GAIN = Sweep(
    "gain", "dB", (1, 3, 6, 12, 20), (-200, 200), lambda x, size, *_: changes.amplify(x, size)
)
_NOISE = Sweep(
    "noise",
    "dB SNR",
    (40, 30, 20, 10, 0),
    (-200, 200),
    lambda x, size, _, rng: changes.add_noise(x, size, rng),
)


def sound_sweeps() -> list[Sweep]:
    def shift_pitch(x: Array, semitones: float, rate: float, _: Generator) -> Array:
        return changes.shift_pitch(x, 2 ** (semitones / 12), round(_FRAME_SECONDS * rate))

    def reverberate(x: Array, seconds: float, rate: float, rng: Generator) -> Array:
        return changes.reverberate(x, seconds * rate, _EVEN_DECAY_SECONDS * rate, rng)

    return [
        Sweep(SHIFT, "s", (0.001, 0.005, 0.02, 0.1, 0.25), (0, 10), _shift),
        _WARP,
        Sweep(PITCH, "semitones", (0.25, 0.5, 1, 2, 4), (-24, 24), shift_pitch),
        _GAIN,
        _NOISE,
        Sweep("reverberation", "s", (0.05, 0.1, 0.25, 0.5, 1), (0, 10), reverberate),
    ]


def series_sweeps(length: int) -> list[Sweep]:
    """Sizes in steps are shares of the usual `length`."""

    def in_steps(shares: Iterable[float]) -> tuple[int, ...]:
        return tuple(sorted({math.ceil(share * length) for share in shares}))

    def shift_pitch(x: Array, percent: float, *_: Any) -> Array:
        return changes.shift_pitch(x, 1 + percent / 100, length // _SERIES_FRAMES)

    def reverberate(x: Array, steps: float, _: float, rng: Generator) -> Array:
        return changes.reverberate(x, steps, _SERIES_EVEN_DECAY * length, rng)

    return [
        Sweep(SHIFT, "steps", in_steps(_SERIES_SHIFTS), (0, 10 * length), _shift),
        _WARP,
        Sweep(PITCH, "%", (2, 5, 10, 20, 40), (-75, 300), shift_pitch),
        _GAIN,
        _NOISE,
        Sweep("reverberation", "steps", in_steps(_SERIES_DECAYS), (0, 10 * length), reverberate),
    ]


def chosen_sweeps(sweeps: list[Sweep], asked: Any) -> list[Sweep]:
    """Take a name, several, or a mapping from names to sizes, where None keeps the usual ones."""
    by_name = {sweep.name: sweep for sweep in sweeps}
    if not isinstance(asked, Mapping):
        asked = dict.fromkeys(as_tuple(asked))
    if not asked:
        raise InputError("changes is empty; leave it out for all six")
    chosen = []
    for name, sizes in asked.items():
        check_choice("a change", name, by_name)
        chosen.append(by_name[name] if sizes is None else _with_sizes(by_name[name], sizes))
    return chosen


def _with_sizes(sweep: Sweep, given: Any) -> Sweep:
    sizes = as_tuple(given)
    low, high = sweep.limits
    if not sizes or not all(
        isinstance(size, Real) and low <= float(size) <= high for size in sizes
    ):
        raise InputError(
            f"sizes of {sweep.name} must be from {low} to {high:,} {sweep.unit}; got {given!r}"
        )
    if sweep.name == SHIFT and sweep.unit == "steps" and any(size % 1 for size in sizes):
        raise InputError(f"a series is shifted by whole steps; got {given!r}")
    return replace(sweep, sizes=tuple(sorted(set(map(float, sizes)), reverse=sweep is _NOISE)))
