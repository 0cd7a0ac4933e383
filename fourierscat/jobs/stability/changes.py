"""Changes to one signal, `(channels, time)`, that keep its length. Times are in samples.

Every channel gets the same shift, warp and room. No function treats a size of zero apart, so what
its method does to a signal shows at every size.
"""

import math

import numpy as np
import scipy.fft
from numpy.random import Generator
from scipy.ndimage import map_coordinates
from scipy.signal import fftconvolve, get_window

from fourierscat.core.samples import Array

_MARGIN = 0.05  # of the length: more than a scattering fades at each end
_WARP_HARMONICS = 4  # so the speed rises and falls about twice
_OVERSAMPLING = 2  # at which a cubic spline errs by 0.1 % in the middle of the band
_FEWEST_RESAMPLED = 1024  # so that two whole lengths give a ratio to about 0.05 %
_OVERLAP = 4  # frames over each sample


def with_room(x: Array, room: int) -> Array:
    """Return `x` whole, between mirror images that fade to its mean, and then `room` of rest."""
    mean = x.mean(axis=1, keepdims=True)
    margin = math.ceil(_MARGIN * x.shape[1])
    extended = np.pad(x - mean, [(0, 0), (margin, margin)], mode="reflect")
    fade_in = np.sin(np.linspace(0, np.pi / 2, margin, endpoint=False)) ** 2
    extended[:, :margin] *= fade_in
    extended[:, -margin:] *= fade_in[::-1]
    return mean + np.pad(extended, [(0, 0), (0, room)])


def shift(x: Array, steps: int) -> Array:
    """Delay a signal that `with_room` gave at least this much room. Only rest wraps around."""
    return np.roll(x, steps, axis=1)


def warp(x: Array, slope: float, rng: Generator) -> Array:
    """Return x(t − τ(t)), for a smooth random τ that is 0 at both ends and has max |τ′| = `slope`.

    So the speed, and with it every frequency, is off by at most that share.
    """
    fine = _resample(x, _OVERSAMPLING * x.shape[1])
    steps = np.arange(fine.shape[1])
    angle = np.pi * steps / steps[-1]
    weights = rng.normal(size=_WARP_HARMONICS)
    delay = sum(weight * np.sin(k * angle) / k for k, weight in enumerate(weights, 1))
    delay *= slope / np.abs(np.diff(delay)).max()
    warped = np.stack([map_coordinates(row, [steps - delay], mode="reflect") for row in fine])
    return _resample(warped, x.shape[1])


def shift_pitch(x: Array, ratio: float, frame: int) -> Array:
    """Multiply every frequency by `ratio`, and leave events where they are, to within a `frame`.

    What would pass the Nyquist frequency is lost, and cycles longer than a frame stay as they are.
    """
    mean = x.mean(axis=1, keepdims=True)
    length = x.shape[1]
    long = np.pad(x - mean, [(0, 0), (0, max(_FEWEST_RESAMPLED - length, 0))], mode="reflect")
    faster = _resample(long, round(long.shape[1] / ratio))[:, : math.ceil(length / ratio)]
    return mean + _stretch(faster, length, hop=max(frame // _OVERLAP, 1))


def amplify(x: Array, decibels: float) -> Array:
    return x * 10 ** (decibels / 20)


def add_noise(x: Array, snr: float, rng: Generator) -> Array:
    """Add white noise, `snr` decibels under each channel's own variance."""
    noise = rng.normal(size=x.shape)
    return x + amplify(_at_level_of(x, noise), -snr)


def reverberate(x: Array, decay: float, even_decay: float, rng: Generator) -> Array:
    """Add echoes that fall by 60 dB in `decay` samples, and keep each channel's mean and variance.

    As in a room, their energy grows with `decay`. At `even_decay` it equals the direct sound's.
    """
    delays = np.arange(1, math.ceil(decay) + 1)
    echoes = rng.normal(size=len(delays)) * 10 ** (-3 * delays / decay)
    echoes *= math.sqrt(decay / even_decay) / (np.linalg.norm(echoes) or 1)
    response = np.concatenate([[1], echoes])
    mean = x.mean(axis=1, keepdims=True)
    heard = fftconvolve(x - mean, response[np.newaxis], axes=1)[:, : x.shape[1]]
    return mean + _at_level_of(x, heard)


def _at_level_of(x: Array, other: Array) -> Array:
    """Return `other` with no mean, and with the deviation that each channel has in `x`."""
    centred = other - other.mean(axis=1, keepdims=True)
    deviation = centred.std(axis=1, keepdims=True)
    return centred * x.std(axis=1, keepdims=True) / np.where(deviation > 0, deviation, 1)


def _resample(x: Array, length: int) -> Array:
    """Unlike an FFT, a cosine transform sees no jump from the last sample to the first."""
    return scipy.fft.idct(scipy.fft.dct(x, norm="forward"), n=length, norm="forward")


def _stretch(x: Array, length: int, hop: int) -> Array:
    """Bring `x` to `length` at the same pitch, with a phase vocoder whose bins follow peaks."""
    frame = _OVERLAP * hop
    window = get_window("hann", frame)
    centres = np.arange(0, length + hop, hop)
    sources = np.round(centres * x.shape[1] / length).astype(int)
    padded = np.pad(x, [(0, 0), (frame // 2, sources[-1] + frame)], mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, frame, axis=1)
    spectra = scipy.fft.rfft(window * frames[:, sources])
    sequels = scipy.fft.rfft(window * frames[:, sources[:-1] + hop])

    # Each frame is turned to the phase in which the one before would have gone on.
    slips = np.angle(sequels * spectra[:, 1:].conj())
    peaks = _nearest_peaks(np.abs(spectra))
    turns = np.zeros(spectra.shape)
    for index in range(1, len(centres)):
        wanted = turns[:, index - 1] + slips[:, index - 1]
        wanted[:, 0] = 0  # a trend has no phase to turn
        turns[:, index] = np.take_along_axis(wanted, peaks[:, index], axis=1)

    pieces = window * scipy.fft.irfft(spectra * np.exp(1j * turns), frame)
    total = np.zeros((len(x), centres[-1] + frame))
    weight = np.zeros(total.shape[1])
    for index, start in enumerate(centres):
        total[:, start : start + frame] += pieces[:, index]
        weight[start : start + frame] += window**2
    inside = slice(frame // 2, frame // 2 + length)
    return total[:, inside] / weight[inside]


def _nearest_peaks(magnitudes: Array) -> Array:
    """Return, for each bin of the last axis, the nearest bin that no neighbour exceeds."""
    bins = np.arange(magnitudes.shape[-1])
    padded = np.pad(magnitudes, [(0, 0), (0, 0), (1, 1)])
    is_peak = (magnitudes >= padded[..., :-2]) & (magnitudes >= padded[..., 2:])
    far = 2 * len(bins)
    below = np.maximum.accumulate(np.where(is_peak, bins, -far), axis=-1)
    above = np.minimum.accumulate(np.where(is_peak, bins, far)[..., ::-1], axis=-1)[..., ::-1]
    return np.where(bins - below <= above - bins, below, above)
