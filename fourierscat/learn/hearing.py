"""What recordings hold, apart from how they were stored, and so what a model can listen to."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from fourierscat.errors import InputError
from fourierscat.signals import Array

#: Half of each usual sample rate. A recording that was once stored at one stops short there.
_USUAL_NYQUISTS = (4000, 5512.5, 8000, 11025, 12000, 16000, 22050, 24000, 48000, 96000)
_PASSBAND = 0.9  # of Nyquist: above this, resamplers and recorders each roll off in their own way
_STOPBAND = 1.2  # and below this they leave images
_NEGLIGIBLE = 1e-6  # of a recording's power
_CLIFF = 1e-2  # a fall in power across Nyquist that no natural sound makes and keeps
_ROUNDING = 4 * 2.0**-30 / 12  # the power of 16-bit rounding, with room for dither
_FRAME_SECONDS = 0.02
_FRAMES_PER_CHUNK = 24
_FEW = 0.2  # of the recordings, which neither narrow a band nor widen it
_CANCELLED = 1e-3  # of the channels' power, left in their mix
FAINTEST = 5e-5  # of full scale: dither, which is under two steps of 16 bits
SILENT = "it is silent"
_FAR_BELOW = 0.1  # of the level of the quieter training recordings


class Profile:
    """One recording's level and spectrum, gathered as its chunks go by."""

    def __init__(self, rate: float, has_spectrum: bool = True) -> None:
        self.rate = rate
        self._has_spectrum = has_spectrum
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
        if power and self._has_spectrum:
            self._spectrum += n * power * self._shape(mix / math.sqrt(power))

    def _shape(self, samples: Array) -> Array:
        """Return each bin's share of the power, from the loudest frames and some of the others."""
        length = min(self._frame, len(samples))
        frames = samples[: len(samples) // length * length].reshape(-1, length)
        loudest = np.argsort(np.einsum("ij,ij->i", frames, frames))[-_FRAMES_PER_CHUNK // 2 :]
        spaced = range(0, len(frames), math.ceil(2 * len(frames) / _FRAMES_PER_CHUNK))
        frames = frames[sorted({*loudest.tolist(), *spaced})]
        frames -= frames.mean(axis=1, keepdims=True)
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

    def share_above(self, hertz: float) -> float:
        return self._spectrum[self._hertz > hertz].sum() / (self._spectrum.sum() or 1)

    def share_below(self, hertz: float) -> float:
        return self._spectrum[self._hertz < hertz].sum() / (self._spectrum.sum() or 1)

    def nyquist_needed(self) -> float:
        """Return half of the lowest usual rate that would hold all of this recording's sound."""
        lower = (each for each in _USUAL_NYQUISTS if _STOPBAND * each < self.rate / 2)
        return next(filter(self._ends_by, lower), self.rate / 2)

    def _ends_by(self, nyquist: float) -> bool:
        if not self._has_spectrum or self.share_above(_PASSBAND * nyquist) > 0.5:
            return False
        above = self.share_above(_STOPBAND * nyquist)
        rounding = _ROUNDING * self._n_samples / (self._mix_energy or 1)
        is_rounding = above < rounding < 0.01
        return above < _NEGLIGIBLE or is_rounding or self.falls_at(nyquist)

    def falls_at(self, nyquist: float) -> bool:
        """Whether sound goes on up to this frequency and then stops, as if filtered."""
        before = self._spectrum[(0.6 * nyquist < self._hertz) & (self._hertz < 0.85 * nyquist)]
        after = self._spectrum[self._hertz > _STOPBAND * nyquist]
        return bool(len(before) and len(after) and after.max() < _CLIFF * np.median(before))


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


def top_of_band(profiles: Sequence[Profile]) -> float | None:
    """Return the highest frequency at which these recordings hold sound, but for a few."""
    heard = [each for each in profiles if each.level and not each.cancels]
    if not heard:
        return None
    needed = np.array([each.nyquist_needed() for each in heard])
    stored = np.quantile([each.rate / 2 for each in heard], _FEW, method="higher")
    top = min(stored, np.quantile(needed, 1 - _FEW / 2, method="higher"))
    # However few they are, recordings may be a class whose main sound is up there.
    is_higher = np.array([each.share_above(_PASSBAND * top) > 0.5 for each in heard])
    if is_higher.sum() > 1:
        top = max(top, np.quantile(needed[is_higher], 0.5, method="higher"))
    return float(_PASSBAND * top)


@dataclass(frozen=True)
class Hearing:
    """What a model knows of its training recordings, by which it knows one that it cannot judge.

    At a level of `silence` or under, a recording is silent; None means that silence is a class.
    Nearly all of them held sound up to `usual_nyquist`.
    """

    silence: float | None
    usual_nyquist: float
    mixes: bool

    @classmethod
    def of(cls, profiles: Sequence[Profile], mixes: bool) -> "Hearing":
        heard = [each for each in profiles if each.level]
        if not heard:
            return cls(0.0, 0.0, mixes)
        quiet = np.quantile([each.level for each in heard], _FEW, method="higher")
        needed = np.quantile([each.nyquist_needed() for each in heard], _FEW / 2, method="lower")
        return cls(float(min(FAINTEST, _FAR_BELOW * quiet)), float(needed), mixes)

    def check(self) -> None:
        if not (0 <= (self.silence or 0) < math.inf and 0 <= self.usual_nyquist < math.inf):
            raise InputError("its level of silence or its band is not a number")

    def why_silent(self, profile: Profile) -> str | None:
        if self.mixes and profile.cancels:
            return "its channels cancel when mixed"
        is_silent = self.silence is not None and profile.level <= self.silence
        return SILENT if is_silent else None

    def why_narrow(self, profile: Profile, band: tuple[float, float] | None) -> str | None:
        if band is None or not profile.level:
            return None
        nyquist = profile.rate / 2
        needed = profile.nyquist_needed()
        if needed < self.usual_nyquist and profile.falls_at(needed):
            nyquist = needed
        if nyquist >= band[1]:
            return None
        return f"it stops at {nyquist:,.0f} Hz, and the model listens up to {band[1]:,.0f} Hz"
