"""Joint features of every window of a long recording, from one pass over it.

The constants were chosen on the folds of public recordings: see docs/benchmarks.md.
"""

import math
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.signals import Case
from fourierscat.core.sources import Source, in_chunks
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.foreground import (
    FRAMES_PER_CELL,
    FRAMES_PER_SECOND,
    live_frames,
    local_foreground,
    mean_in_runs,
)
from fourierscat.fourier.joint import JointScattering, column_name
from fourierscat.fourier.modulations import ModulationFilters
from fourierscat.fourier.scattering import scatter
from fourierscat.fourier.strangers import scalogram_of_strangers
from fourierscat.io.opening import opened
from fourierscat.timeline.scanning import OnePass, Picture, SoundBatch, Windowing
from fourierscat.timeline.windows import Stretch, stretches_of

_CELL_SECONDS = FRAMES_PER_CELL / FRAMES_PER_SECOND
_CORE_CELLS = 600  # a minute is transformed at a time
_CONTEXT_CELLS = 20  # on each side of a window: its surroundings say which song a note is from
_MARGIN_CELLS = 30  # the context, and the reach of the filters and of the loudest sound
_FRAMES_PER_PIXEL = 5  # 20 ms, in the picture on which calls are bounded

_BY_NEIGHBOURHOOD = 0.5  # the power of its neighbours' RMS that a feature is divided by,
_BY_ROW = 0.3  # and of all features' RMS: so one species does not hide another in another band
_RESOLUTION = 0.004  # about a fiftieth of the features' spread

# The levels of foreground between which a window goes from plain noise to a clear sound.
_NOISE_LEVEL = 0.03
_CLEAR_LEVEL = 0.08
_NOISE_EVIDENCE = 0.01

_DECOY_SHIFTS = (5 / 12, 19 / 12)  # octaves: far enough to be another species, and still a bird
_NOISE_DECIBELS = (8, 25)  # of the added noise, under the loudest sound
_NOISE_PIVOT = 3000  # Hz, about which the added noise is tilted, from white to brown
_NOISE_SECONDS = 7.3
_MINUTES_OF_STRANGERS = 12
_CELLS_PER_STRANGER = 10


class CallScattering(JointScattering, OnePass):
    """`JointScattering` for finding calls: each window is described within its surroundings.

    The noise floor and the loudest sound are those nearby in the recording. Columns are scaled by
    their neighbours in frequency, so two species at once keep their own, and each comes again as
    `around_…`, over the window and 2 s on both sides. Windows and hops are rounded to 0.1 s.

    `transform` takes each case as one window, and gives `(cases, columns)`. A `SignalClassifier`
    with these features and a `window` learns to detect. The parameters are those of
    `JointScattering`, and so is `feature_table`, with one more field, `around`.
    """

    _epsilon = 1e-2  # a gain of -40 dB is below the foreground's range
    _needs_only_frames = True

    def __init__(
        self,
        sample_rate: float = 48_000,
        fmin: float = 250,
        fmax: float = 16_000,
        Q: int = 12,
        denoise: bool = True,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        super().__init__(sample_rate, fmin, fmax, Q, denoise, n_jobs, device)

    def scan(
        self,
        source: Source,
        windowing: Windowing,
        n_threads: int = 1,
        rehearsing: Collection[str] = (),
    ) -> Iterator[SoundBatch]:
        length = max(1, round(windowing.length / _CELL_SECONDS))
        hop = max(1, round((windowing.hop or windowing.length / 2) / _CELL_SECONDS))

        def describe(stretch: Stretch) -> SoundBatch:
            return self._describe_stretch(stretch, length, hop, windowing.weighting, rehearsing)

        batches = ordered_map(describe, self._stretches(source, length), n_threads, ahead=1)
        return (batch for batch in batches if len(batch.starts))

    def transform_frames(self, X: Any) -> Array:
        raise InputError("CallScattering describes windows; for frames, use JointScattering")

    def _stretches(self, source: Source, window_cells: int) -> Iterator[Stretch]:
        source.check_finite()
        margin = (window_cells + _MARGIN_CELLS) * _CELL_SECONDS
        return stretches_of(source, _CORE_CELLS * _CELL_SECONDS, margin, self.sample_rate)

    def _describe_stretch(
        self, stretch: Stretch, length: int, hop: int, weighting: str, rehearsing: Collection[str]
    ) -> SoundBatch:
        scalogram = self._scalogram(stretch.clip)
        is_live = live_frames(stretch.clip, scalogram.shape[1])
        picture = local_foreground(scalogram, is_live, self.denoise)
        firsts = _first_cells(stretch, length, hop)
        features, levels = self._window_features(picture, firsts, length)
        starts = (stretch.start + firsts * _CELL_SECONDS).round(6)
        last = stretch.start + stretch.clip.samples.shape[1] / stretch.clip.rate
        weights = np.ones(len(starts)) if weighting == "equal" else levels**2 + 1e-100
        evidence = np.ones(len(starts))
        if weighting.startswith("activity"):
            evidence = np.interp(levels, [_NOISE_LEVEL, _CLEAR_LEVEL], [_NOISE_EVIDENCE, 1])
        pixels = mean_in_runs(picture, _FRAMES_PER_PIXEL)
        # The seed is the sound's length, so that neither order nor threads change a result.
        rng = np.random.default_rng(scalogram.shape[1])
        noisy = decoys = None
        if "noisy" in rehearsing:
            louder = scalogram + self._noise_under(scalogram, rng)
            in_noise = local_foreground(louder, is_live, self.denoise)
            noisy, _ = self._window_features(in_noise, firsts, length)
        if "decoys" in rehearsing:
            decoys = np.vstack([self._decoys(picture, way, firsts, length, rng) for way in (1, -1)])
        return SoundBatch(
            starts,
            np.minimum(starts + length * _CELL_SECONDS, last).round(6),
            weights,
            evidence,
            [features if self.kept_ is None else features[:, self.kept_]],
            levels=levels,
            picture=Picture(
                pixels, stretch.start, last, _FRAMES_PER_PIXEL / FRAMES_PER_SECOND, self.hertz_
            ),
            noisy=noisy,
            decoys=decoys,
        )

    def _window_features(self, picture: Array, firsts: Array, length: int) -> tuple[Array, Array]:
        """Return a row for each window of `length` cells, and its level.

        A window's energy is the RMS of its cells', in which a short call is not averaged away.
        """
        squares = np.square(self._geometry.filters.energies_over_time(picture))
        own = np.sqrt(_means_between(firsts, firsts + length, len(squares)) @ squares)
        context = firsts - _CONTEXT_CELLS, firsts + length + _CONTEXT_CELLS
        around = np.sqrt(_means_between(*context, len(squares)) @ squares)
        levels = np.sqrt(own.mean(axis=1, dtype=float))
        return np.hstack([self._scaled(own), self._scaled(around)]), levels

    def _scaled(self, energies: Array) -> Array:
        to_neighbourhoods, neighbourhood_of = self._geometry.filters.neighbourhoods
        values = np.cbrt(energies)
        squares = values * values
        local = (np.sqrt(squares @ to_neighbourhoods) + 1e-6) ** -_BY_NEIGHBOURHOOD
        whole = (np.sqrt(squares.mean(axis=1, keepdims=True)) + 1e-6) ** -_BY_ROW
        return values * (local * whole)[:, neighbourhood_of]

    def _decoys(
        self, picture: Array, way: int, firsts: Array, length: int, rng: np.random.Generator
    ) -> Array:
        """Return the loudest windows of the foreground moved up or down, and perhaps reversed."""
        shift = max(1, round(self.Q * rng.uniform(*_DECOY_SHIFTS)))
        moved = np.zeros_like(picture)
        moved[::way][shift:] = picture[::way][:-shift]
        if rng.random() < 0.5:
            moved = np.ascontiguousarray(moved[:, ::-1])
        features, levels = self._window_features(moved, firsts, length)
        return features[np.argsort(-levels, kind="stable")[: math.ceil(len(levels) / 2) : 2]]

    def strangers(self, window: float) -> tuple[Array, Array]:
        length = max(1, round(window / _CELL_SECONDS))
        noise = _unit_noise(self._geometry.request, self.sample_rate)
        n_cells = _CORE_CELLS + length
        noise = noise[:, np.arange(n_cells * FRAMES_PER_CELL) % noise.shape[1]]
        rng = np.random.default_rng(0)
        parts = []
        for _ in range(_MINUTES_OF_STRANGERS):
            scalogram = scalogram_of_strangers(noise, self.Q, rng)
            picture = local_foreground(scalogram, np.ones(noise.shape[1], bool), self.denoise)
            firsts = np.arange(0, _CORE_CELLS, _CELLS_PER_STRANGER)
            parts.append(self._window_features(picture, firsts, length))
        features, levels = map(np.concatenate, zip(*parts))
        return features, levels

    def _noise_under(self, scalogram: Array, rng: np.random.Generator) -> Array:
        peak = mean_in_runs(scalogram, FRAMES_PER_CELL).max()
        level = peak * 10 ** (-rng.uniform(*_NOISE_DECIBELS) / 10)
        tilt = (self.hertz_[:, None] / _NOISE_PIVOT) ** -rng.uniform(0, 2)
        noise = _unit_noise(self._geometry.request, self.sample_rate)
        frames = np.arange(scalogram.shape[1]) % noise.shape[1]
        is_heard = scalogram.any(axis=1, keepdims=True)  # not above the recording's own Nyquist
        return noise[:, frames] * (level * tilt * is_heard).astype(np.float32)

    def _row(self, index: int, case: Case) -> Array:
        total: Any = 0
        n_cells = 0
        with opened(case, f"case {index}") as source:
            for stretch in self._stretches(source, 0):
                scalogram = self._scalogram(stretch.clip)
                is_live = live_frames(stretch.clip, scalogram.shape[1])
                picture = local_foreground(scalogram, is_live, self.denoise)
                first, last = (
                    math.ceil((time - stretch.start) / _CELL_SECONDS - 1e-6)
                    for time in stretch.core
                )
                energies = self._geometry.filters.energies_over_time(picture)[first:last]
                total += np.square(energies).sum(axis=0)
                n_cells += len(energies)
        return np.tile(self._scaled(np.sqrt(total / n_cells)[np.newaxis])[0], 2)

    @property
    def hertz_(self) -> Array:
        """The `(bands,)` centres in Hz, the highest first."""
        return self._geometry.request.network.frequencies[1:, 0]

    def _count_all_columns(self, filters: ModulationFilters) -> int:
        return 2 * len(filters)

    def resolutions(self) -> Array:
        return np.full(self.n_columns_, _RESOLUTION)

    def _describe(self) -> dict[str, Array]:
        own = self._geometry.filters.table
        names = [column_name(*facts) for facts in zip(*own.values())]
        table = {
            "name": np.array([*names, *(f"around_{name}" for name in names)]),
            "channel": np.zeros(2 * len(names), int),
            **{key: np.tile(values, 2) for key, values in own.items()},
            "around": np.repeat([False, True], len(names)),
        }
        kept = slice(None) if self.kept_ is None else self.kept_
        return {key: values[kept] for key, values in table.items()}


def _means_between(firsts: Array, ends: Array, n_cells: int) -> csr_array:
    """Return the matrix that averages each span of cells, as far as they exist."""
    cells = np.arange(n_cells)
    is_inside = (firsts[:, None] <= cells) & (cells < ends[:, None])
    return csr_array((is_inside / is_inside.sum(axis=1, keepdims=True)).astype(np.float32))


def _first_cells(stretch: Stretch, length: int, hop: int) -> Array:
    """Return where the windows that start in a stretch's core do so, counted from its own start."""
    origin = round(stretch.start / _CELL_SECONDS)
    begin, end = (time / _CELL_SECONDS for time in stretch.core)
    firsts = np.arange(math.ceil(round(begin) / hop) * hop, round(end) or 1, hop)
    if stretch.is_last:
        last_first = max(round(end) - length, 0)
        firsts = firsts[firsts <= last_first]
        covered = firsts[-1] if len(firsts) else -1
        if hop <= length and last_first > covered:  # one more ends with the recording
            firsts = np.append(firsts, last_first)
    return firsts - origin


@lru_cache(maxsize=4)
def _unit_noise(request: Request, rate: float) -> Array:
    """Return the scalogram of white noise, with each band at unit mean."""
    samples = np.random.default_rng(0).normal(size=(1, round(_NOISE_SECONDS * rate)))
    frames = scatter(in_chunks(samples), request, executor_for(None, "float32")).frames[0]
    inner = frames[:, FRAMES_PER_CELL:-FRAMES_PER_CELL]  # without the fades
    return (inner / inner.mean(axis=1, keepdims=True)).astype(np.float32)
