"""What stands out in a scalogram, above its noise and near its loudest sound.

The constants were chosen on the bird recordings' folds: see docs/benchmarks.md.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array, Clip
from fourierscat.fourier.execution.arrays import Values, like, like_in_precision, namespace

FRAMES_PER_SECOND = 250  # about four frames to a cycle of the fastest modulation

_FRAMES_PER_FLOOR_SAMPLE = 25  # 0.1 s, which evens out the flicker of noise
_FLOOR_QUANTILE = 0.3  # a band is taken to be free of calls for at least this share of the time
_FLOORS_SUBTRACTED = 1.5  # more than the floor itself, since noise flickers above it
_FLOORS_AT_KNEE = 2  # the logarithm is linear below this many floors, so noise stays small
_FRAMES_PER_PEAK = 5  # 20 ms, so that one click is not the loudest sound
_DYNAMIC_RANGE = 1e-3  # what is this far below the loudest sound is someone else's

# In a long sound, the floor and the loudest sound are those nearby.
_FRAMES_PER_FLOOR = 20 * FRAMES_PER_SECOND
_PEAK_REACH = 150  # of the peak's own frames: 3 s, since a loud call masks only its neighbours
_LOCAL_DYNAMIC_RANGE = 10**-3.5
_FRAMES_OF_A_CLIP = 3 * FRAMES_PER_SECOND  # up to which a recording may be all call
_BANDS_ASIDE = 6  # half an octave, which is past a whistle's own width
_GAP_QUANTILE = 0.15  # the share of a trill that is taken to be its gaps
_FLOOR_OVER_GAPS = 4  # at most. In plain noise it is less, even in the narrowest band

#: Energies are kept over time in cells of this many frames, which is 0.1 s.
FRAMES_PER_CELL = 25


def foreground(scalogram: Values, denoise: bool) -> Values:
    """Return the log of what stands above each band's own floor, and near the loudest sound.

    `scalogram` is an array or a tensor whose last two axes are bands and frames.
    """
    xp = namespace(scalogram)
    floor: Any = 0
    if denoise:
        floor = _noise_floor(scalogram)
        scalogram = (scalogram - _FLOORS_SUBTRACTED * floor).clip(min=0)
    n_frames = scalogram.shape[-1]
    mirrored = np.pad(np.arange(n_frames), _FRAMES_PER_PEAK // 2, mode="symmetric")
    padded = scalogram[..., like(scalogram, mirrored)]
    sums = sum(padded[..., lag : lag + n_frames] for lag in range(_FRAMES_PER_PEAK))
    peak = xp.amax(sums, axis=(-2, -1), keepdims=True) / _FRAMES_PER_PEAK
    knee = _FLOORS_AT_KNEE * floor + _DYNAMIC_RANGE * peak + 1e-12
    return xp.log1p(scalogram / knee)


def local_foreground(scalogram: Array, is_live: Array, denoise: bool) -> Array:
    """Do as `foreground` does, with a floor and a loudest sound that follow the recording."""
    n_frames = scalogram.shape[1]
    floor = np.zeros_like(scalogram)
    if denoise:
        n_floors = max(1, round(n_frames / _FRAMES_PER_FLOOR))
        edges = np.linspace(0, n_frames, n_floors + 1).astype(int)
        edges[1:-1] -= edges[1:-1] % FRAMES_PER_CELL
        floors = np.hstack(
            [_local_floor(scalogram[:, a:b], is_live[a:b]) for a, b in pairwise(edges)]
        )
        centres = (edges[1:] + edges[:-1]) / 2
        blend = [np.interp(np.arange(n_frames), centres, own) for own in np.eye(n_floors)]
        floor = floors.astype(np.float32) @ np.array(blend, np.float32)
    rest = _above_floor(scalogram, floor)
    peaks = mean_in_runs(rest, _FRAMES_PER_PEAK).max(axis=0)
    peaks = uniform_filter1d(maximum_filter1d(peaks, _PEAK_REACH), _PEAK_REACH // 2)
    masks = np.repeat(_LOCAL_DYNAMIC_RANGE * peaks.clip(min=0) + 1e-12, _FRAMES_PER_PEAK)
    _divide_by_knee(rest, floor, masks)
    return np.log1p(rest, out=rest)


@compiled()
def _above_floor(scalogram: Array, floor: Array) -> Array:
    return np.maximum(scalogram - np.float32(_FLOORS_SUBTRACTED) * floor, np.float32(0))


@compiled()
def _divide_by_knee(rest: Array, floor: Array, masks: Array) -> None:
    for band in range(len(rest)):
        for frame in range(rest.shape[1]):
            rest[band, frame] /= np.float32(_FLOORS_AT_KNEE) * floor[band, frame] + masks[frame]


def mean_in_runs(values: Values, n: int) -> Values:
    """Return the mean of every `n` columns, taking those past the end as zero."""
    if values.shape[-1] % n:
        values = np.pad(values, ((0, 0), (0, -values.shape[1] % n)))
    return values.reshape(*values.shape[:-1], -1, n) @ like_in_precision(values, np.full(n, 1 / n))


def live_frames(clip: Clip, n_frames: int) -> Array:
    """Return which frames are not digital silence, by a glance at each."""
    (samples,) = clip.samples
    at = (np.arange(n_frames) * (clip.rate / FRAMES_PER_SECOND)).astype(int)
    is_moving = samples.take(at, mode="clip") != samples.take(at + 1, mode="clip")
    return maximum_filter1d(is_moving, 2 * _FRAMES_PER_PEAK + 1)


def _local_floor(scalogram: Array, is_live: Array) -> Array:
    """Return `_noise_floor`, guarded against three things that would mislead it."""
    if is_live.any() and not is_live.all():  # against a dropout, plain noise would be a call
        scalogram = scalogram[:, is_live]
    # A trill that never stops would be its own floor, but it has gaps.
    moments = mean_in_runs(scalogram, _FRAMES_PER_PEAK)
    rank = int(_GAP_QUANTILE * moments.shape[1])
    gaps = np.partition(moments, rank, axis=1)[:, rank, None]
    floor = np.minimum(_noise_floor(scalogram), _FLOOR_OVER_GAPS * gaps)
    if scalogram.shape[1] > max(_FRAMES_OF_A_CLIP, len(is_live) / 2):
        return floor
    # A call that was cut out has no background but that of the bands on both sides.
    around = np.pad(floor, ((_BANDS_ASIDE, _BANDS_ASIDE), (0, 0)), mode="edge")
    aside = np.maximum(around[: len(floor)], around[-len(floor) :])
    return np.minimum(floor, _FLOOR_OVER_GAPS * aside)


def _noise_floor(scalogram: Values) -> Values:
    n_samples = scalogram.shape[-1] // _FRAMES_PER_FLOOR_SAMPLE
    if n_samples:
        whole = scalogram[..., : n_samples * _FRAMES_PER_FLOOR_SAMPLE]
        scalogram = mean_in_runs(whole, _FRAMES_PER_FLOOR_SAMPLE)
    return namespace(scalogram).quantile(scalogram, _FLOOR_QUANTILE, axis=-1, keepdims=True)
