"""What recordings hold, apart from how they were stored, and so what a model can listen to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from fourierscat.core.errors import InputError
from fourierscat.core.signals import Array

#: Half of each usual sample rate. A recording that was once stored at one stops short there.
_USUAL_NYQUISTS = (4000, 5512.5, 8000, 11025, 12000, 16000, 22050, 24000, 48000, 96000)
_STOPBAND = 1.2  # of Nyquist: below this, resamplers leave images
_TOP_FILTER = 0.85  # of Nyquist: about where the last filter that ends below it is centred
_NEGLIGIBLE = 4e-6  # of a recording's power: what a good resampler leaves further up
_SUBSTANTIAL = 0.01
#: Shares of a band's top. Above each, a recording is compared with those trained on.
_MARKS = (0.2, 0.3, 0.45, 0.65, 0.85)
_FAR_EMPTIER = 0.02  # of the power that the duller training recordings have there
_ROUNDING = 4 * 2.0**-30 / 12  # the power of 16-bit rounding, with room for dither
_FRAME_SECONDS = 0.02
_FRAMES_PER_GLANCE = 24  # of each chunk
_FEW = 0.2  # of the recordings, which neither narrow a band nor widen it
_CANCELLED = 1e-3  # of the channels' power, left in their mix
FAINTEST = 5e-5  # of full scale: dither, which is under two steps of 16 bits
SILENT = "it is silent"
_FAR_BELOW = 0.1  # of the level of the quieter training recordings


class Profile:
    """One recording's level and spectrum, gathered as its chunks go by.

    The spectrum is of every frame, of a few at a glance, or of none: `detail` is 2, 1 or 0.
    """

    def __init__(self, rate: float, detail: int = 1) -> None:
        self.rate = rate
        self.detail = detail
        self._frame = scipy.fft.next_fast_len(max(round(_FRAME_SECONDS * rate), 64), real=True)
        self._hertz = np.fft.rfftfreq(self._frame, 1 / rate)
        self._spectrum = np.zeros(len(self._hertz))
        self._n_samples = 0
        self._mix_energy = 0.0
        self._channel_energy = 0.0

    def add(self, chunk: Array) -> None:
        """Take the next `(channels, time)` samples."""
        n = chunk.shape[1]
        mix = chunk[0] if len(chunk) == 1 else chunk.mean(axis=0)
        mix = _centred(mix)
        power = _power(mix)
        self._n_samples += n
        self._mix_energy += n * power
        self._channel_energy += n * (
            power if len(chunk) == 1 else max(_power(_centred(c)) for c in chunk)
        )
        if power and self.detail:
            self._spectrum += n * power * self._shape(mix / math.sqrt(power))

    def _shape(self, samples: Array) -> Array:
        """Return each bin's share of the power."""
        length = min(self._frame, len(samples))
        frames = samples[: len(samples) // length * length].reshape(-1, length)
        if self.detail == 1:
            frames = frames[:: math.ceil(len(frames) / _FRAMES_PER_GLANCE)]
        frames = frames - frames.mean(axis=1, keepdims=True)
        spectra = scipy.fft.rfft(frames * _taper(length), self._frame)
        power = (spectra.real**2 + spectra.imag**2).sum(axis=0)
        return power / (power.sum() or 1)

    @property
    def seconds(self) -> float:
        return self._n_samples / self.rate

    @property
    def level(self) -> float:
        """The RMS of the loudest channel."""
        return math.sqrt(self._channel_energy / max(self._n_samples, 1))

    @property
    def cancels(self) -> bool:
        return self._mix_energy < _CANCELLED * self._channel_energy

    def share_above(self, hertz: float, up_to: float = math.inf) -> float:
        inside = (hertz < self._hertz) & (self._hertz <= up_to)
        return float(self._spectrum[inside].sum() / (self._spectrum.sum() or 1))

    def treble(self, top: float) -> Array:
        """Return the power from each mark up to `top`: as a share of all, and as it is."""
        shares = np.array([self.share_above(mark * top, top) for mark in _MARKS])
        return np.stack([shares, shares * self._mix_energy / max(self._n_samples, 1)])

    def share_below(self, hertz: float) -> float:
        return self._spectrum[self._hertz < hertz].sum() / (self._spectrum.sum() or 1)

    def nyquist_needed(self) -> float:
        """Return half of the lowest usual rate that would hold all of this recording's sound."""
        lower = (each for each in _USUAL_NYQUISTS if _STOPBAND * each < self.rate / 2)
        return next(filter(self._ends_by, lower), self.rate / 2)

    def _ends_by(self, nyquist: float) -> bool:
        rounding = _ROUNDING * self._n_samples / (self._mix_energy or 1)
        allowed = _NEGLIGIBLE + (rounding if rounding < _SUBSTANTIAL else 0)
        return self.share_above(_STOPBAND * nyquist) < allowed and not self.lies_above(nyquist)

    def lies_above(self, nyquist: float) -> bool:
        """Whether filters that end at this frequency would miss most of the sound."""
        return self.share_above(_TOP_FILTER * nyquist) > 0.5


@lru_cache(maxsize=32)
def _taper(length: int) -> Array:
    return np.blackman(length).astype(np.float32)


def _centred(samples: Array) -> Array:
    """Take off the first sample before the mean, so that a constant leaves exactly nothing."""
    centred = samples - samples[0].astype(np.result_type(samples, np.float32))
    centred -= centred.mean()
    return centred


def _power(centred: Array) -> float:
    return float(centred @ centred) / len(centred)


def top_of_band(profiles: Sequence[Profile], fmax: float | None) -> float | None:
    """Return the frequency above which no filter should reach, for these recordings.

    It is the highest that they hold, but for a few. An `fmax` that their rates allow stands.
    """
    heard = [each for each in profiles if each.level and not each.cancels]
    if not heard:
        return None
    stored = float(np.quantile([each.rate / 2 for each in heard], _FEW, method="higher"))
    if fmax is not None:
        return _STOPBAND * (fmax if fmax <= max(each.rate / 2 for each in heard) else stored)
    needed = np.array([each.nyquist_needed() for each in heard])
    held = np.quantile(needed, 1 - _FEW / 2, method="higher")
    # However few they are, recordings may be a class of their own, with sound that the rest lack.
    holds_more = np.array([each.share_above(_STOPBAND * held) > _SUBSTANTIAL for each in heard])
    top = min(stored, max(held, _median(needed[holds_more])))
    is_higher = np.array([each.lies_above(top) for each in heard])
    return float(max(top, _STOPBAND * _median(needed[is_higher])))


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
        if self.treble.shape != (2, len(_MARKS)) or not (numbers >= 0).all():
            raise InputError("what it says of its training recordings makes no sense")

    def why_silent(self, profile: Profile) -> str | None:
        if self.mixes and profile.cancels:
            return "its channels cancel when mixed"
        is_silent = self.silence is not None and profile.level <= self.silence
        return SILENT if is_silent else None

    def why_narrow(self, profile: Profile, band: tuple[float, float] | None) -> str | None:
        if band is None or not profile.level or not profile.detail:
            return None
        listens = f"the model listens up to {band[1]:,.0f} Hz"
        # For sound at the very top of the usual rate, the last filter straddles its Nyquist.
        reach = profile.rate / 2 * (_STOPBAND if profile.rate == self.rate else 1)
        if reach < band[1]:
            return f"it stops at {profile.rate / 2:,.0f} Hz, and {listens}"
        # Neither a quiet recording nor a very clean one is emptier by both measures.
        is_emptier = (profile.treble(self.top) < _FAR_EMPTIER * self.treble).all(axis=0)
        for mark in np.array(_MARKS)[is_emptier & (self.treble[0] > _NEGLIGIBLE)][:1]:
            if mark * self.top < band[1]:
                return f"it holds next to nothing above {mark * self.top:,.0f} Hz, and {listens}"
        return None
