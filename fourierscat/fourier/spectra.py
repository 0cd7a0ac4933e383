"""Scattering of signals that are already in the Fourier domain, as the paper assumes."""

from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.samples import Array, channel_rows, check_finite
from fourierscat.fourier.execution.arrays import (
    Level,
    like,
    nonzero_or_one,
    one_sided_power,
    to_numpy,
)
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.execution.pooling import Measures, Piece, pool
from fourierscat.fourier.execution.request import Request
from fourierscat.fourier.execution.segments import Segment
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.parameters import Parameters


def check_spectra(spectra: Any, n_samples: int, parameters: Parameters) -> Array:
    """Return `(cases, channels, bins)`."""
    if parameters.boundary != "periodic":
        raise InputError('a spectrum needs boundary="periodic": a taper needs the waveform')
    n_bins = check_integer("n_samples", n_samples) // 2 + 1
    spectra = np.asarray(spectra, complex)
    if spectra.ndim not in (2, 3) or spectra.shape[-1] != n_bins or not spectra.size:
        raise InputError(
            f"spectra has shape {spectra.shape}; signals of {n_samples} samples need "
            f"(cases, {n_bins}) or (cases, channels, {n_bins})"
        )
    return spectra.reshape(len(spectra), -1, n_bins)


def rows_of_spectra(
    extractor: Extractor, spectra: Array, n_samples: int, executor: Executor, n_threads: int
) -> Array:
    columns = extractor.columns
    rows = channel_rows(spectra.shape[1], extractor.fitted.n_channels, columns.channels, "case 0")
    out = np.empty((len(spectra), columns.count), extractor.dtype)
    for index, case in enumerate(spectra):
        check_finite(case, f"the spectrum of case {index}", rows)
        measures = _scatter(case[rows], n_samples, extractor.request, executor, n_threads)
        out[index] = columns.rows(to_numpy(extractor.features(measures)))
    return out


def _scatter(
    spectrum: Array, n_samples: int, request: Request, executor: Executor, n_threads: int
) -> Measures:
    """Do what `scatter` does, with nothing to cut and no FFT to take."""
    sums = spectrum[:, 0].real
    energy = one_sided_power(spectrum[:, 1:], 1, n_samples) / n_samples
    ((mean, variance),) = executor.load([np.stack([sums, energy]) / n_samples])
    absolute_sum = 0.0
    if request.needs_absolute_sum:  # which only the waveform shows
        absolute_sum = like(mean, np.abs(np.fft.irfft(spectrum, n_samples)).sum(axis=1))
    level = Level(n_samples, mean, variance, absolute_sum)
    at_unit_rms = like(mean, spectrum) / nonzero_or_one(level.deviation)[:, None]
    at_unit_rms[:, 0] = 0
    (tier,) = request.tiers
    segment = Segment(tier, 1.0, n_samples, length=n_samples, fade=0, signal_level=level)
    (outputs,) = executor.cascade([segment], [at_unit_rms], n_threads)
    return pool([Piece.of(segment, at_unit_rms, level, outputs, None)])
