"""What a model can listen to, given its training recordings, and which others it cannot judge."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.sound.profile import MARKS, NEGLIGIBLE, STOPBAND, SUBSTANTIAL, Profile

_FAR_EMPTIER = 0.02  # of the power that the duller training recordings have there
_FEW = 0.2  # of the recordings, which neither narrow a band nor widen it
FAINTEST = 5e-5  # of full scale: dither, which is under two steps of 16 bits
SILENT = "it is silent"
CANCELLED = "its channels cancel when mixed"
SILENCES = frozenset([SILENT, CANCELLED])
_FAR_BELOW = 0.1  # of the level of the quieter training recordings


def top_of_band(profiles: Sequence[Profile], fmax: float | None) -> float | None:
    """Return the frequency above which no filter should reach, for these recordings.

    It is the highest that they hold, but for a few. An `fmax` that their rates allow stands.
    """
    heard = [each for each in profiles if each.level and not each.cancels]
    if not heard:
        return None
    stored = float(np.quantile([each.rate / 2 for each in heard], _FEW, method="higher"))
    if fmax is not None:
        return STOPBAND * (fmax if fmax <= max(each.rate / 2 for each in heard) else stored)
    needed = np.array([each.nyquist_needed() for each in heard])
    held = np.quantile(needed, 1 - _FEW / 2, method="higher")
    # However few they are, recordings may be a class of their own, with sound that the rest lack.
    holds_more = np.array([each.share_above(STOPBAND * held) > SUBSTANTIAL for each in heard])
    top = min(stored, max(held, _median(needed[holds_more])))
    is_higher = np.array([each.lies_above(top) for each in heard])
    return float(max(top, STOPBAND * _median(needed[is_higher])))


def _median(nyquists: Array) -> float:
    """One recording alone is no class."""
    return float(np.quantile(nyquists, 0.5, method="higher")) if len(nyquists) > 1 else 0.0


@dataclass(frozen=True, eq=False)
class Hearing:
    """What a model knows of its training recordings, by which it knows one that it cannot judge.

    At a level of `silence` or under, a recording is silent; None means that silence is a class.
    `treble` is that of the duller ones, up to `top` Hz, and `rate` is the usual one. Plain arrays
    have neither.
    """

    silence: float | None
    mixes: bool
    rate: float | None
    top: float
    treble: Array

    @classmethod
    def of(
        cls, profiles: Sequence[Profile], top: float, mixes: bool, are_recordings: bool
    ) -> "Hearing":
        heard = [each for each in profiles if each.level] or profiles
        quiet = np.quantile([each.level for each in heard], _FEW, method="higher")
        treble = np.quantile([each.treble(top) for each in heard], _FEW, axis=0, method="higher")
        rate = float(np.median([each.rate for each in heard])) if are_recordings else None
        return cls(float(min(FAINTEST, _FAR_BELOW * quiet)), mixes, rate, float(top), treble)

    def check(self) -> None:
        numbers = np.array([self.silence or 0, self.rate or 0, self.top, *self.treble.ravel()])
        if self.treble.shape != (2, len(MARKS)) or not (numbers >= 0).all():
            raise InputError("what it says of its training recordings makes no sense")

    def why_silent(self, profile: Profile) -> str | None:
        if self.mixes and profile.cancels:
            return CANCELLED
        is_silent = self.silence is not None and profile.level <= self.silence
        return SILENT if is_silent else None

    def why_narrow(self, profile: Profile, band: tuple[float, float] | None) -> str | None:
        if band is None or not profile.level or not profile.has_spectrum:
            return None
        listens = f"the model listens up to {band[1]:,.0f} Hz"
        # For sound at the very top of the usual rate, the last filter straddles its Nyquist.
        reach = profile.rate / 2 * (STOPBAND if profile.rate == self.rate else 1)
        if reach < band[1]:
            return f"it stops at {profile.rate / 2:,.0f} Hz, and {listens}"
        # Neither a quiet recording nor a very clean one is emptier by both measures.
        is_emptier = (profile.treble(self.top) < _FAR_EMPTIER * self.treble).all(axis=0)
        for mark in np.array(MARKS)[is_emptier & (self.treble[0] > NEGLIGIBLE)][:1]:
            if mark * self.top < band[1]:
                return f"it holds next to nothing above {mark * self.top:,.0f} Hz, and {listens}"
        return None
