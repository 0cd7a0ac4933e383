"""Fourier scattering as a scikit-learn transformer."""

import copy
import math
import warnings
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from fourierscat.core.errors import InputError, ShortSignalWarning, check_integer, check_positive
from fourierscat.core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from fourierscat.core.records import as_records
from fourierscat.core.signals import (
    Array,
    Case,
    Clip,
    Signals,
    as_signals,
    channel_rows,
    check_all_finite,
    check_finite,
)
from fourierscat.core.threads import count_threads
from fourierscat.core.transformer import (
    SignalTransformer,
    check_columns,
    note_channel_names,
    note_length,
)
from fourierscat.fourier.columns import path_labels, path_table
from fourierscat.fourier.execution.arrays import to_numpy
from fourierscat.fourier.execution.executor import executor_for
from fourierscat.fourier.extractor import Extractor, extractor_for, fit_to
from fourierscat.fourier.layers import Layers
from fourierscat.fourier.parameters import Fitted, Parameters, as_tuple, feature_parameters
from fourierscat.fourier.paths import BASE_RATE, set_band
from fourierscat.io.audio import AudioFile, read_audio

_CASES_MEASURED = 50
_LOG_RESOLUTION = 0.1  # in nepers: storing a sound another way moves its logarithms this much


class Frames(NamedTuple):
    """Locally averaged scattering. With several channels, `S` and `V` have a channel axis first."""

    S: Array  # (paths, frames)
    V: Array  # (paths,)
    times: Array  # (frames,), in seconds, or in samples if there is no rate
    paths: Array  # one record per path


class FourierScattering(Parameters, SignalTransformer):
    """Sparse Fourier-domain scattering, with mean (S) and dispersion (V) invariants.

    `X` is `(cases, time)`, `(cases, channels, time)`, or a list of arrays, `Clip`s or audio paths
    of any lengths. docs/definitions.md gives the mathematics.

    Parameters
    ----------
    J, Q : int or one int per layer
        Octaves, and filters per octave.
    sample_rate : float, optional
        In Hz. Arrays are taken to be at this rate, and files at any other are treated as if
        ideally resampled. Given files and none, `fit` doubles 48 kHz until it holds them all,
        or takes their own highest rate if that is under 8 kHz.
    fmin, fmax : float, optional
        Drop first-layer filters centred outside these, in Hz.
    nonlinearity : "power" or "modulus"
    invariants : sequence of "mean", "dispersion", "max" and callables
        A callable takes a path's envelope and returns a number, which is left unscaled.
    averaging : float or one per order from 0, optional
        Phi's width in samples, which gives S a column per frame. None is global.
    paths : "envelope" or "all"
        "envelope" drops children centred past their parent's envelope.
    boundary : "taper" or "periodic"
    normalize : "rms", "l1" or None
    scaling : "log", "raw", "relative", "floor", or several of them
        "relative" is the log of each coefficient over its parent's, and "floor" over its band's
        noise floor. Raw features are float64, and the others are of `dtype`.
    epsilon : float
        The gain below which a filter is cut.
    dtype : "float32" or "float64"
        The precision of the FFTs.
    n_jobs : int, optional
        Threads, as in scikit-learn.
    device : str, optional
        A PyTorch device such as "cuda". None is the numba executor.
    wavelet : "morlet", "dog" or a `Wavelet`
    mix_channels : bool
        Whether files and `Clip`s are mixed down to one channel. Arrays never are.
    dynamic_range : float
        How many decibels under the signal's RMS the logarithms stop.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(3, 8000))
    >>> scattering = FourierScattering(J=(4, 8), Q=(2, 1), sample_rate=8000).fit(X)
    >>> scattering.transform(X).shape
    (3, 106)
    >>> scattering.get_feature_names_out()[[0, 1, 9]].tolist()
    ['logS0', 'logS1_3414Hz', 'logS2_3414Hz_1500Hz']
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters, and note the cases' channel count and rates."""
        signals = as_signals(X)
        count_threads(self.n_jobs)
        check_all_finite(signals)
        note_length(self, signals)
        self._adopt(fit_to(signals, self), None)
        note_channel_names(self, X)
        executor_for(self.device, self._extractor.network.dtype)
        self._warn_if_short(signals)
        return self

    def _warn_if_short(self, signals: Signals) -> None:
        network = self._extractor.network
        sample = signals[:: max(1, len(signals) // _CASES_MEASURED)]
        n_samples = np.median([_length(case, network.rate or 1) for case in sample])
        too_slow = network.outlasting(n_samples)[1:]
        if 2 * too_slow.sum() > len(too_slow):
            warnings.warn(
                f"cases of {n_samples:,.0f} samples are too short for most of the filters: "
                f"{too_slow.sum():,} of {len(too_slow):,} paths respond for longer than they last, "
                "and mean little. Lower J, or use longer cases",
                ShortSignalWarning,
                stacklevel=3,
            )

    def set_band(self, fmin: float | None, fmax: float | None, sample_rate: float | None) -> None:
        set_band(self, fmin=fmin, fmax=fmax, sample_rate=sample_rate)
        if fmin:  # every layer goes lower, as for a higher rate
            octaves = math.ceil(math.log2((self.sample_rate or BASE_RATE) / 2 / fmin))
            extra = max(octaves - as_tuple(self.J)[0], 0)
            self.J = tuple(each + extra for each in as_tuple(self.J)) if extra else self.J

    def within(self, top: float) -> Self:
        narrowed = copy.copy(self)
        narrowed._adopt(replace(self.fitted_, top=top), None)
        return narrowed

    @property
    def band_(self) -> tuple[float, float] | None:
        extractor = self._extractor
        hertz = extractor.network.frequencies[extractor.engine.request.paths, 0]
        is_known = extractor.network.rate is not None and len(hertz)
        return (hertz.min(), hertz.max()) if is_known else None

    def resolutions(self) -> Array:
        table = self._describe()
        resolutions = np.where(table["scaling"] == "raw", 0, _LOG_RESOLUTION)
        if self.fitted_.top is not None:  # a recording's mean is its recorder's offset
            resolutions[(table["order"] == 0) & (table["invariant"] == "S")] = np.inf
        return resolutions

    def _adopt(self, fitted: Fitted, kept: Array | None) -> None:
        extractor = extractor_for(self, fitted)
        self.kept_ = None if kept is None else check_columns(kept, extractor.n_all_columns)
        self.fitted_, self.n_channels_ = fitted, fitted.n_channels
        self._parameters_at_fit = feature_parameters(self)

    @property
    def _extractor(self) -> Extractor:
        self._check_fitted()
        if self.kept_ is not None and feature_parameters(self) != self._parameters_at_fit:
            raise NotFittedError("parameters changed after columns were pruned; call `fit` again")
        return extractor_for(self, self.fitted_, self.kept_)

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        return self._extractor.transform(
            signals, self.device, n_threads or count_threads(self.n_jobs)
        )

    def transform_spectra(self, spectra: Any, n_samples: int) -> Array:
        """Like `transform`, given `numpy.fft.rfft` of signals of `n_samples`, with no full FFT.

        `spectra` is `(cases, bins)` or `(cases, channels, bins)`. No `fit` is needed.
        """
        if self.boundary != "periodic" or self.normalize == "l1":
            raise InputError(
                'a spectrum needs boundary="periodic", and a normalize other than "l1": '
                "a taper and an L1 norm both need the waveform"
            )
        n_bins = check_integer("n_samples", n_samples) // 2 + 1
        spectra = np.asarray(spectra, complex)
        if spectra.ndim not in (2, 3) or spectra.shape[-1] != n_bins or not spectra.size:
            raise InputError(
                f"spectra has shape {spectra.shape}; signals of {n_samples} samples need "
                f"(cases, {n_bins}) or (cases, channels, {n_bins})"
            )
        spectra = spectra.reshape(len(spectra), -1, n_bins)
        extractor = self._extractor_or_new(Fitted(spectra.shape[1], None, n_samples))
        rows = channel_rows(
            spectra.shape[1], extractor.fitted.n_channels, extractor.channels, "case 0"
        )
        executor = executor_for(self.device, extractor.network.dtype)
        n_threads = count_threads(self.n_jobs)
        out = np.empty((len(spectra), extractor.n_columns), extractor.dtype)
        for index, case in enumerate(spectra):
            check_finite(case, f"the spectrum of case {index}", rows)
            measures = extractor.engine.measure_spectra(case[rows], n_samples, executor, n_threads)
            out[index] = extractor.rows(to_numpy(extractor.features(measures)))
        return out

    def frames(self, x: Any) -> Frames:
        """Return one signal's S over time, and its V, under the first scaling. Needs `averaging`.

        `x` is an array, a `Clip` or a path, of any length. No `fit` is needed.
        """
        if self.averaging is None:
            raise InputError("`frames` needs a width: set averaging, in samples")
        samples, rate, extractor = self._one_signal(x, invariants=("mean", "dispersion"))
        network, averaging = extractor.network, extractor.averaging
        assert averaging is not None
        executor = executor_for(self.device, network.dtype)
        stretch, scaling = extractor.stretch(rate, "the signal"), extractor.blocks[0].scaling
        batches = [
            extractor.coefficients(measures)
            for measures in extractor.measure(
                samples, stretch, executor, count_threads(self.n_jobs)
            )
        ]
        S, V = (
            np.concatenate([to_numpy(batch.scaled(scaling, invariant)) for batch in batches])
            for invariant in ("mean", "dispersion")
        )
        times = np.arange(S.shape[2]) * averaging.hop / (network.rate or 1)
        table = {"name": np.array(path_labels(network))} | path_table(
            network, np.arange(len(network))
        )
        channels = 0 if len(S) == 1 else slice(None)
        return Frames(S[channels], V[channels, :, 0], times, as_records(table))

    def layers(self, x: Any) -> Layers:
        """Return every layer of one single-channel signal: an array, a `Clip` or a path."""
        samples, rate, extractor = self._one_signal(x)
        if len(samples) > 1:
            raise InputError(f"`layers` takes one channel at a time; got {len(samples)}")
        executor = executor_for(self.device, extractor.network.dtype)
        return Layers.compute(extractor, samples, rate, executor)

    def _extractor_or_new(self, fitted: Fitted) -> Extractor:
        return self._extractor if hasattr(self, "fitted_") else extractor_for(self, fitted)

    def _one_signal(self, x: Any, **changes: Any) -> tuple[Array, float | None, Extractor]:
        (case,) = as_signals([x if isinstance(x, str | Path | Clip) else np.atleast_2d(x)])
        if isinstance(case, Path):
            case = Clip(*read_audio(case))
        samples, rate = (case.samples, case.rate) if isinstance(case, Clip) else (case, None)
        if rate is not None and self.mix_channels:
            samples = samples.mean(axis=0, keepdims=True)
        check_finite(samples, "the signal")
        fitted = self._extractor_or_new(fit_to([case], self)).fitted
        parameters = Parameters(**feature_parameters(self) | changes)
        return (
            samples,
            rate,
            extractor_for(parameters, replace(fitted, n_channels=1, n_samples=None)),
        )

    @property
    def sample_rate_(self) -> float | None:
        """The rate of the features: `sample_rate`, or the one that `fit` chose."""
        return self._extractor.network.rate

    @property
    def n_columns_(self) -> int:
        return self._extractor.n_columns

    @property
    def channels_(self) -> Array:
        return self._extractor.channels

    def multiply_accumulates(self, n_samples: int) -> int:
        return self._extractor.multiply_accumulates(n_samples)

    def _describe(self) -> dict[str, Array]:
        return self._extractor.table()

    def get_state(self) -> dict[str, Any]:
        return asdict(self.fitted_) | {"kept": self.kept_}

    def set_state(self, state: dict[str, Any]) -> Self:
        rate, n_samples, top = (
            None if state[name] is None else check_positive(name, state[name])
            for name in ("rate", "n_samples", "top")
        )
        fitted = Fitted(
            check_integer("n_channels", state["n_channels"], 1, MAX_CHANNELS),
            rate and check_positive("rate", rate, 2 * MAX_SAMPLE_RATE),
            n_samples,
            top,
            bool(state["has_first_edges"]),
        )
        self._adopt(fitted, state["kept"])
        return self


def _length(case: Case, rate: float) -> float:
    """Return a case's length in samples at `rate`. A file that does not say counts as long."""
    if isinstance(case, Path):
        with AudioFile(case) as file:
            return (file.stated_seconds or np.inf) * rate
    return case.samples.shape[1] * rate / case.rate if isinstance(case, Clip) else case.shape[1]
