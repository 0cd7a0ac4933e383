"""How much is happening in a window of sound."""

from functools import lru_cache, reduce
from typing import Any

import numpy as np
import scipy.fft

from fourierscat.core.samples import Array, Clip, finite_channels, mix_down
from fourierscat.core.transformer import Band

# Contrasts are in decibels.
NOISE_CONTRAST = 7.0  # steady noise stays below this
CLEAR_CONTRAST = 13.0  # twice that amplitude, at which a window is full evidence
_HIGHEST_CONTRAST = 60  # or one call in digital silence would be all of its recording's weight
_NOISE_EVIDENCE = 0.01  # not nothing, so that a recording of steady sound still ranks the classes

_FRAME_SECONDS = 0.02  # shorter than a note, and long enough for bins of 50 Hz
_SHORTEST_FRAME = 32  # samples
_CYCLES_PER_FRAME = 12  # of the band's highest frequency, so that a low band has bins enough
_SKIRT = 0.9  # a model's lowest filter hears down to this share of its centre
_RUMBLE_HERTZ = 200  # wind and handling lie below this
_FIRST_BIN = 2  # an offset leaks through the taper into those before
_BAND_RATIO = 2 ** (1 / 3)
_NARROWEST_BAND = 4  # bins: fewer would flicker in plain noise as if something had happened
_LEAKAGE = 1e-5  # of the mean power: under this, a band flickers with what leaks from a loud one

_FRAMES_PER_EVENT = 3  # 60 ms, so that one frame's flicker is no event
_FEWEST_FRAMES = _FRAMES_PER_EVENT + 1
_USUAL_QUANTILE = 0.4  # a band's background, even if calls fill half of the window
_NOTE_QUANTILE = 0.85  # a trill's notes
_GAP_QUANTILE = 0.25  # and its gaps
_TRILL_ALLOWANCE = 0.6  # brings noise to the same contrast under both measures
_NEIGHBOUR_DISTANCE = 2  # bands, since a sound spills into the next one


def contrast(clip: Clip, band: Band | None) -> float:
    """Return by how many decibels the most prominent sound exceeds its own band's usual level.

    It listens between the two frequencies of `band`, or with None to all but rumble.
    """
    taper, bands = _analysis(clip.rate, band)
    samples = mix_down(finite_channels(clip.samples))[0]
    n_frames = len(samples) // len(taper)
    size = float(samples.max()) - float(samples.min())
    if n_frames < _FEWEST_FRAMES or not bands.size or not size:
        return 0.0
    frames = samples[: n_frames * len(taper)].reshape(n_frames, -1) - np.float32(samples[0])
    power = _band_powers(frames.astype(np.float32, copy=False) * (taper / np.float32(size)), bands)
    # Above a codec's cut-off there is only its own rounding, which comes and goes.
    power += _LEAKAGE * power.mean() + 1e-20
    is_live = frames.max(axis=1) > frames.min(axis=1)
    ceiling: Any = np.inf
    if not is_live.all():
        # Against a dropout, plain noise would be an event, so digital silence is left out. A sound
        # that has no other background must then stand above the bands on both sides of it.
        if is_live.sum() >= _FEWEST_FRAMES:
            power = power[is_live]
        level = np.pad(power.mean(axis=0), _NEIGHBOUR_DISTANCE, mode="edge")
        ceiling = np.maximum(level[: -2 * _NEIGHBOUR_DISTANCE], level[2 * _NEIGHBOUR_DISTANCE :])
    events = _over_events(power)
    event = events.max(axis=0) / np.minimum(_quantile(events, _USUAL_QUANTILE), ceiling)
    # A trill that never stops has no moment that stands out, but it has gaps.
    trill = _quantile(power, _NOTE_QUANTILE) / _quantile(power, _GAP_QUANTILE) * _TRILL_ALLOWANCE
    return float(10 * np.log10(max(event.max(), trill.max(), 1)))


def band_peaks(rows: Array, rate: float) -> Array:
    """Return the highest power of an event in each third-octave band of each row of samples."""
    taper, bands = _analysis(rate, None)
    n_frames = rows.shape[1] // len(taper)
    if n_frames < _FRAMES_PER_EVENT:
        return np.zeros((len(rows), 0))
    frames = rows[:, : n_frames * len(taper)].reshape(len(rows), n_frames, -1)
    events = _over_events(_band_powers(frames * taper, bands))
    mean_power = (taper @ taper) * rows.var(axis=1)  # a hum may lie below all the bands
    return events.max(axis=1) + _LEAKAGE * mean_power[:, None]


@lru_cache(maxsize=16)
def _analysis(rate: float, band: Band | None) -> tuple[Array, Array]:
    """Return a frame's taper, and the matrix that averages its bins in third-octave bands."""
    seconds = _FRAME_SECONDS if band is None else max(_FRAME_SECONDS, _CYCLES_PER_FRAME / band[1])
    n = scipy.fft.next_fast_len(max(round(seconds * rate), _SHORTEST_FRAME), real=True)
    edges = np.array(_band_edges(n, rate, band))
    bins = np.arange(n // 2 + 1)[:, None]
    bands = ((edges[:-1] <= bins) & (bins < edges[1:])) / np.diff(edges)
    return np.hanning(n).astype(np.float32), bands.astype(np.float32)


def _band_edges(n: int, rate: float, band: Band | None) -> list[int]:
    """Return bins of an FFT of `n`. A model's band is covered to its top, however narrow."""
    if band is None:
        first = max(_FIRST_BIN, round(_RUMBLE_HERTZ * n / rate))
        return _third_octaves(min(first, n // 4), n // 2)
    first = max(_FIRST_BIN, int(_SKIRT * band[0] * n / rate))
    last = round(min(band[1] * n / rate, n // 2))
    edges = _third_octaves(first, last)
    if first < n // 2 and (len(edges) == 1 or last >= edges[-1] + _NARROWEST_BAND):
        edges.append(min(max(last, first + _NARROWEST_BAND), n // 2))
    return edges


def _third_octaves(first: int, last: int) -> list[int]:
    edges = [first]
    while (edge := max(edges[-1] + _NARROWEST_BAND, round(edges[-1] * _BAND_RATIO))) <= last:
        edges.append(edge)
    return edges


def _band_powers(tapered_frames: Array, bands: Array) -> Array:
    spectra = scipy.fft.rfft(tapered_frames)
    return (spectra.real**2 + spectra.imag**2) @ bands


def _over_events(power: Array) -> Array:
    """Return the running mean of `(..., frames, bands)`."""
    n_events = power.shape[-2] - _FRAMES_PER_EVENT + 1
    shifted = (power[..., at : at + n_events, :] for at in range(_FRAMES_PER_EVENT))
    return reduce(np.add, shifted) / _FRAMES_PER_EVENT


def _quantile(values: Array, share: float) -> Array:
    at = round(share * (len(values) - 1))
    return np.partition(values, at, axis=0)[at]


def presence(contrasts: Array) -> Array:
    """Return how far a window's evidence counts: hardly in noise, fully for a clear sound."""
    return np.interp(contrasts, [NOISE_CONTRAST, CLEAR_CONTRAST], [_NOISE_EVIDENCE, 1])


def prominence(contrasts: Array) -> Array:
    """Return a window's weight among those of its recording: its amplitude over the background."""
    return 10 ** (np.minimum(contrasts, _HIGHEST_CONTRAST) / 20)
