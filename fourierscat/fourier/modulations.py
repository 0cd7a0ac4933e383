"""The second stage of joint scattering: Gabor filters on a scalogram's foreground.

The constants were chosen on the bird recordings' folds: see docs/benchmarks.md.
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import scipy.fft

from fourierscat.core.compiling import compiled
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import (
    Values,
    as_dtype,
    fft_for,
    like,
    like_in_precision,
    namespace,
    squared_modulus,
)
from fourierscat.fourier.foreground import FRAMES_PER_CELL, FRAMES_PER_SECOND, mean_in_runs
from fourierscat.fourier.ripples import ripple

_POINTS_PER_CELL = (2, 1, 1, 2, 4, 6, 12)  # for each rate, as many as its filter's width needs
_POINTS_IN_CACHE = 600

_NEIGHBOURHOOD_OCTAVES = 0.35  # about the width of one species' call

_RATES = np.array([0, 2, 4, 8, 16, 32, 64])  # of modulation in time, in Hz
_RATE_WIDTH = 0.37  # of a filter's rate, at which filters an octave apart meet near half power
_LOW_PASS_WIDTH = 4  # Hz, of the filter at rate 0
_PAUSE_FRAMES = FRAMES_PER_SECOND // 2  # of silence, which keeps the two ends apart in an FFT

_SCALES = (0, 1 / 16, -1 / 16, 1 / 8, -1 / 8, 1 / 4, -1 / 4)  # along frequency, in cycles per band
_RIPPLE_CYCLES = 0.5  # in one deviation of a ripple's bell
_WIDEST_BELL = 6  # bands: a wider one would no longer say where the sound is
_LEVEL_BELL = 3  # bands, of the bell that has no ripple
_BELL_SPACING = 0.9  # deviations between neighbouring bells


@dataclass(frozen=True, eq=False)
class ModulationFilters:
    """Each filter is a ripple along the bands times a modulation rate in time.

    In `table`, `sweep` is in cycles per octave: positive for rising notes, and zero for level ones.
    """

    ripples: Array  # (ripples, bands), complex
    scales: Array  # of each ripple
    rate_of_filter: Array
    ripple_of_filter: Array
    table: dict[str, Array]

    @classmethod
    def build(cls, band_hertz: Array, Q: int) -> "ModulationFilters":
        bands = np.arange(len(band_hertz))
        placed = [
            (centre, scale)
            for scale in _SCALES
            for centre in bands[:: round(_BELL_SPACING * _bell_width(scale))]
        ]
        ripples = np.array(
            [ripple(bands - centre, scale, _bell_width(scale)) for centre, scale in placed],
            np.complex64,
        )
        centres, scales = map(np.array, zip(*placed))
        # What does not move in time has no direction, so half of the ripples would repeat there.
        rate, which = np.nonzero((_RATES[:, None] > 0) | (scales >= 0))
        table = {
            "frequency1": band_hertz[centres[which]],
            "frequency2": _RATES[rate].astype(float),
            "sweep": scales[which] * Q,
        }
        return cls(ripples, scales, rate, which, table)

    def __len__(self) -> int:
        return len(self.rate_of_filter)

    @cached_property
    def neighbourhoods(self) -> tuple[Array, Array]:
        """The matrix that averages the filters near each frequency, and each one's column."""
        pitches = np.log2(self.table["frequency1"])
        distinct, own = np.unique(pitches, return_inverse=True)
        nearness = np.exp(-0.5 * ((pitches[:, None] - distinct) / _NEIGHBOURHOOD_OCTAVES) ** 2)
        return (nearness / nearness.sum(axis=0)).astype(np.float32), own

    def energies(self, picture: Values) -> Values:
        """Return each filter's energy on `(..., bands, frames)`, by Parseval."""
        n_fft = scipy.fft.next_fast_len(picture.shape[-1] + _PAUSE_FRAMES, real=True)
        responses = self._along_bands(fft_for(picture).rfft(picture, n_fft))
        gains = like_in_precision(picture, _squared_rate_gains(n_fft))
        return self._of_each_filter(gains @ squared_modulus(responses).mT / n_fft)

    def energies_over_time(self, picture: Values) -> Values:
        """Return `(..., cells, filters)` mean powers, given `(..., bands, frames)`."""
        n_cells = math.ceil(picture.shape[-1] / FRAMES_PER_CELL)
        if isinstance(picture, np.ndarray):
            return self._compiled_powers(_at_each_rate(picture, n_cells), n_cells)
        powers = []
        for responses, n_points in zip(_at_each_rate(picture, n_cells), _POINTS_PER_CELL):
            rippled = self._along_bands(responses[..., : n_cells * n_points])
            powers.append(mean_in_runs(squared_modulus(rippled), n_points).mT)
        return self._of_each_filter(namespace(picture).stack(powers, axis=-2))

    def _along_bands(self, bins: Values) -> Values:
        return as_dtype(like(bins, self.ripples), bins.dtype) @ bins

    def _of_each_filter(self, values: Values) -> Values:
        """Pick from `(..., rates, ripples)`."""
        return values[..., like(values, self.rate_of_filter), like(values, self.ripple_of_filter)]

    def _compiled_powers(self, by_rate: Iterable[Array], n_cells: int) -> Array:
        """Do the rest of `energies_over_time` for one picture, in cache and with real products."""
        parts, column_of_ripple = self._real_ripples
        powers = np.zeros((n_cells, len(_RATES), parts.shape[1]), np.float32)
        for rate, responses in enumerate(by_rate):
            points = responses.view(np.float32)
            per_cell = 2 * _POINTS_PER_CELL[rate]
            step = _POINTS_IN_CACHE // per_cell
            for first in range(0, n_cells, step):
                last = min(first + step, n_cells)
                rippled = points[:, first * per_cell : last * per_cell].T @ parts
                _add_powers(rippled, per_cell // 2, powers[first:last], rate)
        columns = self.rate_of_filter * parts.shape[1] + column_of_ripple[self.ripple_of_filter]
        return powers.reshape(n_cells, -1).take(columns, axis=1)

    @cached_property
    def _real_ripples(self) -> tuple[Array, Array]:
        """The real and then the imaginary parts of the ripples that do not sweep down.

        The others are their conjugates, and cost nothing more. Also return each ripple's column
        in `_add_powers`.
        """
        is_down = self.scales < 0
        own = self.ripples[~is_down]
        columns = np.cumsum(~is_down) - 1
        columns[is_down] = len(own) + columns[self.scales > 0]
        return np.ascontiguousarray(np.vstack([own.real, own.imag]).T), columns


@compiled(reorder=True)
def _add_powers(rippled: Array, n_points: int, out: Array, rate: int) -> None:
    """Add each cell's power for ripples A + iB, and then for A - iB.

    Rows are in pairs, for a point's real and imaginary parts. Columns are through A, and then B.
    """
    n = rippled.shape[1] // 2
    share = np.float32(1 / n_points)
    for point in range(len(rippled) // 2):
        real_a = rippled[2 * point, :n]
        real_b = rippled[2 * point, n:]
        imaginary_a = rippled[2 * point + 1, :n]
        imaginary_b = rippled[2 * point + 1, n:]
        up = out[point // n_points, rate, :n]
        down = out[point // n_points, rate, n:]
        for j in range(n):
            up[j] += share * ((real_a[j] - imaginary_b[j]) ** 2 + (imaginary_a[j] + real_b[j]) ** 2)
        for j in range(n):
            down[j] += share * (
                (real_a[j] + imaginary_b[j]) ** 2 + (imaginary_a[j] - real_b[j]) ** 2
            )


def _at_each_rate(picture: Values, n_cells: int) -> Iterator[Values]:
    """Yield the bands filtered in time, at each rate's points per cell, and then some padding."""
    fft = fft_for(picture)
    n_padded = scipy.fft.next_fast_len(n_cells + _PAUSE_FRAMES // FRAMES_PER_CELL, real=True)
    spectra = fft.rfft(picture, FRAMES_PER_CELL * n_padded)
    low_pass, *band_passes = (like(spectra, gains) for gains in _sampling_gains(n_padded))
    low = slice(n_padded + 1)  # it keeps both sides of zero, or it would ring for seconds
    yield fft.irfft(spectra[..., low] * low_pass[low], len(low_pass)) + 0j
    for gains in band_passes:
        yield fft.ifft(spectra[..., : len(gains)] * gains)


def _bell_width(scale: float) -> float:
    return min(_RIPPLE_CYCLES / abs(scale), _WIDEST_BELL) if scale else _LEVEL_BELL


def _rate_gains(n_fft: int) -> tuple[Array, Array]:
    """Return the frequencies of a real FFT's bins, and the gain there of each filter in time."""
    hertz = np.fft.rfftfreq(n_fft, 1 / FRAMES_PER_SECOND)
    centre = _RATES[:, None]
    width = np.where(centre, _RATE_WIDTH * centre, _LOW_PASS_WIDTH)
    gains = np.exp(-0.5 * ((hertz - centre) / width) ** 2)
    gains *= np.where(centre, -np.expm1(-hertz * centre / width**2), 1)  # Morlet's zero mean
    return hertz, gains


@lru_cache(maxsize=32)
def _squared_rate_gains(n_fft: int) -> Array:
    return _rate_gains(n_fft)[1] ** 2


@lru_cache(maxsize=32)
def _sampling_gains(n_cells: int) -> list[Array]:
    """Return each rate's gains, such that their inverse FFT samples the middles of equal parts."""
    hertz, gains = _rate_gains(FRAMES_PER_CELL * n_cells)
    sampling = []
    for own, n_points in zip(gains, _POINTS_PER_CELL):
        advance = (FRAMES_PER_CELL / n_points - 1) / 2 / FRAMES_PER_SECOND
        shifted = own * np.exp(2j * math.pi * hertz * advance) * n_points / FRAMES_PER_CELL
        sampling.append(shifted[: n_points * n_cells].astype(np.complex64))
    return sampling
