"""What one recording holds, apart from how it was stored."""

import math
from functools import lru_cache

import numpy as np
import scipy.fft

from fourierscat.core.samples import Array, finite_channels, mix_down
from fourierscat.core.sources import Source

#: Half of each usual sample rate. A recording that was once stored at one stops short there.
_USUAL_NYQUISTS = (4000, 5512.5, 8000, 11025, 12000, 16000, 22050, 24000, 48000, 96000)
STOPBAND = 1.2  # of Nyquist: below this, resamplers leave images
_TOP_FILTER = 0.85  # of Nyquist: about where the last filter that ends below it is centred
NEGLIGIBLE = 4e-6  # of a recording's power: what a good resampler leaves further up
SUBSTANTIAL = 0.01
#: Shares of a band's top. Above each, a recording is compared with those trained on.
MARKS = (0.2, 0.3, 0.45, 0.65, 0.85)
_ROUNDING = 4 * 2.0**-30 / 12  # the power of 16-bit rounding, with room for dither
_FRAME_SECONDS = 0.02
_SHORTEST_FRAME = 64
_FRAMES_PER_GLANCE = 24  # of each chunk, which is enough to find a recording narrow
_CANCELLED = 0.05  # of the power that the mix of unrelated channels would have


class Profile:
    """One recording's level and spectrum, gathered as its chunks go by."""

    def __init__(self, rate: float, frames_per_chunk: float) -> None:
        self.rate = rate
        self.has_spectrum = frames_per_chunk > 0
        self._frames_per_chunk = frames_per_chunk
        self._frame = scipy.fft.next_fast_len(
            max(round(_FRAME_SECONDS * rate), _SHORTEST_FRAME), real=True
        )
        self._hertz = np.fft.rfftfreq(self._frame, 1 / rate)
        self._spectrum = np.zeros(len(self._hertz))
        #: In seconds, the chunks that never change, as from a recorder that has failed.
        self.dead_spans: list[tuple[float, float]] = []
        self._n_samples = 0
        self._mix_energy = 0.0
        self._channel_energy = 0.0
        self._unrelated_energy = 0.0

    def add(self, chunk: Array) -> None:
        """Take the next `(channels, time)` samples."""
        n = chunk.shape[1]
        mix = _centred(mix_down(chunk)[0])
        power = _power(mix)
        if not power:
            self.dead_spans.append((self.seconds, (self._n_samples + n) / self.rate))
        self._n_samples += n
        self._mix_energy += n * power
        powers = [power] if len(chunk) == 1 else [_power(_centred(each)) for each in chunk]
        self._channel_energy += n * max(powers)
        self._unrelated_energy += n * sum(powers) / len(powers) ** 2
        if power and self.has_spectrum:
            self._spectrum += n * power * self._shape(mix / math.sqrt(power))

    def _shape(self, samples: Array) -> Array:
        """Return each bin's share of the power."""
        length = min(self._frame, len(samples))
        frames = samples[: len(samples) // length * length].reshape(-1, length)
        frames = frames[:: math.ceil(len(frames) / self._frames_per_chunk) or 1]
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
        return self._mix_energy < _CANCELLED * self._unrelated_energy

    def share_above(self, hertz: float, up_to: float = math.inf) -> float:
        inside = (hertz < self._hertz) & (self._hertz <= up_to)
        return float(self._spectrum[inside].sum() / (self._spectrum.sum() or 1))

    def treble(self, top: float) -> Array:
        """Return the power from each mark up to `top`: as a share of all, and as it is."""
        shares = np.array([self.share_above(mark * top, top) for mark in MARKS])
        return np.stack([shares, shares * self._mix_energy / max(self._n_samples, 1)])

    def share_below(self, hertz: float) -> float:
        return self._spectrum[self._hertz < hertz].sum() / (self._spectrum.sum() or 1)

    def nyquist_needed(self) -> float:
        """Return half of the lowest usual rate that would hold all of this recording's sound."""
        lower = (each for each in _USUAL_NYQUISTS if STOPBAND * each < self.rate / 2)
        return next(filter(self._ends_by, lower), self.rate / 2)

    def _ends_by(self, nyquist: float) -> bool:
        rounding = _ROUNDING * self._n_samples / (self._mix_energy or 1)
        allowed = NEGLIGIBLE + (rounding if rounding < SUBSTANTIAL else 0)
        return self.share_above(STOPBAND * nyquist) < allowed and not self.lies_above(nyquist)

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


def profile_for(source: Source, array_rate: float, *, is_thorough: bool = False) -> Profile:
    """A plain array was never stored at a rate, so its spectrum says nothing."""
    if source.rate is None:
        return Profile(array_rate, frames_per_chunk=0)
    return Profile(source.rate, math.inf if is_thorough else _FRAMES_PER_GLANCE)


def listen_to(source: Source, array_rate: float) -> Profile:
    """Return a profile that is full by the time that the source has been read."""
    profile = profile_for(source, array_rate)
    source.listen(lambda chunk: profile.add(finite_channels(chunk)))
    return profile
