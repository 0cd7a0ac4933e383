"""Made-up sounds that are no one's species: knocks, gusts, hums, squeaks and whistles.

A few recordings of one bird say little of all else that a recorder hears. These are drawn straight
on a scalogram, so they need no data and no first layer.
"""

import math

import numpy as np

from fourierscat.core.samples import Array
from fourierscat.fourier.foreground import FRAMES_PER_SECOND

_SECONDS_PER_SOUND = 1.5  # from one's start to the next's, on average
_SOUND_SECONDS = (0.3, 4)
_NOTE_SECONDS = (0.008, 2)
_NOTES_APART = (1.1, 8)  # in lengths of a note
_DECIBELS = (5, 40)  # over the noise
_TONAL_SHARE = 0.5
_NOISE_OCTAVES = (0.2, 4)  # the deviation of a noise's band
_TONE_BANDS = 0.7  # that of a tone, as the filters smear it
_SWEEP_OCTAVES = 0.4  # the deviation of a tone's rise, and of its arch
_MOST_HARMONICS = 8


def scalogram_of_strangers(noise: Array, Q: int, rng: np.random.Generator) -> Array:
    """Add sounds to a scalogram of `noise` at unit mean, whose highest band is first."""
    n_frames = noise.shape[1]
    scalogram = noise.copy()
    for start in rng.integers(
        n_frames, size=round(n_frames / FRAMES_PER_SECOND / _SECONDS_PER_SOUND)
    ):
        frames = slice(start, start + round(_between(_SOUND_SECONDS, rng) * FRAMES_PER_SECOND))
        gain = 10 ** (rng.uniform(*_DECIBELS) / 10)
        scalogram[:, frames] += gain * _sound(noise[:, frames], Q, rng)
    return scalogram


def _sound(noise: Array, Q: int, rng: np.random.Generator) -> Array:
    n_bands, n_frames = noise.shape
    note = _between(_NOTE_SECONDS, rng) * FRAMES_PER_SECOND
    irregularity = np.exp(rng.uniform(0, 0.6) * rng.standard_normal(n_frames))
    gaps = note * _between(_NOTES_APART, rng) * irregularity
    starts = np.cumsum(gaps) - gaps[0]
    frames = np.arange(n_frames)
    which = np.searchsorted(starts, frames, side="right") - 1
    phase = (frames - starts[which]) / note  # through its note, from 0 to 1
    attack = rng.uniform(0.02, 0.5)
    from_peak = np.where(phase < attack, 1 - phase / attack, (phase - attack) / (1 - attack))
    loudness = np.exp(rng.uniform(0, 1.5) * rng.standard_normal(n_frames))  # of each note
    envelope = np.exp(-8 * from_peak**2) * loudness[which]

    bands = np.arange(n_bands)[:, None]
    centre = rng.uniform(0, 1.1 * n_bands)
    if rng.random() > _TONAL_SHARE:
        width = Q * _between(_NOISE_OCTAVES, rng)
        return noise * envelope * np.exp(-0.5 * ((bands - centre) / width) ** 2)
    rise, arch = Q * rng.normal(0, _SWEEP_OCTAVES, 2)
    within = phase.clip(max=1)
    pitch = centre + rise * within + arch * np.sin(math.pi * within)
    harmonics = np.arange(1, rng.integers(_MOST_HARMONICS) + 2)[:, None, None]
    lines = np.exp(-0.5 * ((bands - pitch + Q * np.log2(harmonics)) / _TONE_BANDS) ** 2)
    return envelope * (lines * harmonics ** -rng.uniform(0, 4)).sum(axis=0)


def _between(bounds: tuple[float, float], rng: np.random.Generator) -> float:
    """Draw evenly on a logarithmic scale."""
    return math.exp(rng.uniform(*np.log(bounds)))
