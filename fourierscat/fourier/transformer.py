"""Fourier scattering as a scikit-learn transformer."""

import math
import warnings
from dataclasses import asdict, replace
from typing import Any, Self

import numpy as np
from sklearn.exceptions import NotFittedError

from fourierscat.core.data_frames import by_channel_names
from fourierscat.core.errors import InputError, ShortSignalWarning, check_integer, check_positive
from fourierscat.core.limits import MAX_CHANNELS, MAX_SAMPLE_RATE
from fourierscat.core.samples import Array, Clip, samples_of
from fourierscat.core.signals import Signals, as_case, as_signals, check_all_finite
from fourierscat.core.sources import InMemory, Source
from fourierscat.core.threads import count_threads
from fourierscat.core.transformer import Band, note_channel_names, note_length
from fourierscat.fourier.estimator import ScatteringTransformer
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.executor import Executor
from fourierscat.fourier.extractor import Extractor
from fourierscat.fourier.fitting import first_length, fit_to, usual_length
from fourierscat.fourier.frames import Frames, as_frames, for_frames, frames_of, table_of_paths
from fourierscat.fourier.invariants import MOMENTS
from fourierscat.fourier.layers import Layers
from fourierscat.fourier.parameters import (
    DTYPES,
    Fitted,
    Parameters,
    as_tuple,
    feature_parameters,
    warn_of_lone_layer,
)
from fourierscat.fourier.paths import Network
from fourierscat.fourier.rates import BASE_RATE, rate_of_features, rate_to_hold
from fourierscat.fourier.spectra import check_spectra, rows_of_spectra
from fourierscat.fourier.wavelets import Wavelet
from fourierscat.io.opening import opened

_LOG_RESOLUTION = 0.1  # in nepers: storing a sound another way moves its logarithms this much


class FourierScattering(Parameters, ScatteringTransformer):
    """Sparse Fourier-domain scattering, with mean (S) and dispersion (V) invariants.

    `X` is `(cases, time)`, `(cases, channels, time)`, or a list of arrays, `Clip`s or audio paths
    of any lengths. `transform` gives `(cases, columns)`. docs/definitions.md gives the mathematics.

    `feature_table` has each column's `invariant`, `scaling` and `order`, and each layer's filter
    and its centre, as `filter1`, `frequency1` and so on. Centres are in Hz or, with no rate, in
    cycles per sample.

    Parameters
    ----------
    J : int or one int per layer
        Octaves, counted down from the Nyquist frequency. A lone J serves every layer.
    Q : int or one int per layer
        Filters per octave. A lone Q is the first layer's, and the others get 1.
    sample_rate : float, optional
        In Hz. Arrays are taken to be at this rate, and files at any other are treated as if
        ideally resampled. Given files and none, `fit` doubles 48 kHz until it holds them all,
        or takes their own highest rate if that is under 8 kHz.
    fmin, fmax : float, optional
        Drop first-layer filters centred outside these, in Hz.
    nonlinearity : "power", "modulus" or a number
        The number is the p of |x|^p, from 1 to 2.
    invariants : sequence of "mean", "dispersion", "max" and callables
        A callable takes a path's envelope and returns a number, which is left unscaled.
    averaging : float or one per order from 0, optional
        The width in samples over which S is smoothed, which gives it a column per frame. None
        averages over the whole signal.
    paths : "envelope" or "all"
        "envelope" drops children centred past their parent's envelope.
    boundary : "taper" or "periodic"
        Whether a signal is faded into silence at its ends, or repeats.
    normalize : "rms" or "l1" or None
        Divide each signal by its deviation, by its sum of absolute values, or by nothing.
    scaling : "log", "raw", "relative", "floor", or several of them
        "relative" is the log of each coefficient over its parent's, and "floor" over its band's
        noise floor. Raw features are float64, and the others are of `dtype`.
    epsilon : float
        The gain below which a filter is cut.
    dtype : "float32" or "float64"
        The precision of the FFTs. Frames of a power past order 1 always take float64.
    n_jobs : int, optional
        Threads, as in scikit-learn.
    device : str, optional
        A PyTorch device such as "cuda". None is the numba executor.
    wavelet : "morlet", "dog", a Wavelet, or one of those per layer
        The filters' shape. "dog" is a derivative of a Gaussian.
    mix_channels : bool
        Whether files and `Clip`s are mixed down to one channel. Arrays never are.
    dynamic_range : float
        How many decibels under the signal's RMS the logarithms stop.
    J_fr : int, optional
        Octaves of filters along the bands. It makes the second layer joint in time and frequency,
        which tells rising sounds from falling ones.
    Q_fr : int
        Those filters per octave.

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
        self._executor(self._extractor)  # a device that cannot be used is named now
        self._warn_if_short(signals)
        warn_of_lone_layer(self)
        return self

    def _warn_if_short(self, signals: Signals) -> None:
        network = self._extractor.network
        n_samples = usual_length(signals, network.rate)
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
        super().set_band(fmin, fmax, sample_rate)
        if fmin:  # every layer goes lower, as for a higher rate
            octaves = math.ceil(math.log2((self.sample_rate or BASE_RATE) / 2 / fmin))
            extra = max(octaves - as_tuple(self.J)[0], 0)
            self.J = tuple(each + extra for each in as_tuple(self.J)) if extra else self.J

    @property
    def band_(self) -> Band | None:
        extractor = self._extractor
        hertz = extractor.network.frequencies[extractor.request.paths, 0]
        is_known = extractor.network.rate is not None and len(hertz)
        return (hertz.min(), hertz.max()) if is_known else None

    def resolutions(self) -> Array:
        table = self._describe()
        resolutions = np.where(table["scaling"] == "raw", 0, _LOG_RESOLUTION)
        if self.fitted_.top is not None:  # a recording's mean is its recorder's offset
            resolutions[(table["order"] == 0) & (table["invariant"] == "S")] = np.inf
        return resolutions

    def _settings(self) -> tuple:
        wavelets = [each for each in as_tuple(self.wavelet) if isinstance(each, Wavelet)]
        return feature_parameters(self), [each.fingerprint() for each in wavelets]

    def _build(self, fitted: Fitted, kept: Array | None) -> Extractor:
        return Extractor(self, fitted, kept)

    def _adopt(self, fitted: Fitted, kept: Array | None) -> Self:
        super()._adopt(fitted, kept)
        self._parameters_at_fit = feature_parameters(self)
        return self

    @property
    def _extractor(self) -> Extractor:
        self._check_fitted()
        if self.kept_ is not None and feature_parameters(self) != self._parameters_at_fit:
            raise NotFittedError("parameters changed after columns were pruned; call `fit` again")
        return self._geometry

    def _executor(self, extractor: Extractor) -> Executor:
        return executor_for(self.device, extractor.network.dtype)

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        n_threads = n_threads or count_threads(self.n_jobs)
        return self._extractor.transform(signals, self.device, n_threads)

    def transform_spectra(self, spectra: Any, n_samples: int) -> Array:
        """Like `transform`, given `numpy.fft.rfft` of signals of `n_samples`, with no full FFT.

        `spectra` is `(cases, bins)` or `(cases, channels, bins)`, with `n_samples // 2 + 1` bins.
        The result is `(cases, columns)`. No `fit` is needed.
        """
        spectra = check_spectra(spectra, n_samples, self)
        if hasattr(self, "fitted_"):
            extractor = self._extractor
        else:
            extractor = Extractor(self, Fitted(spectra.shape[1], None, n_samples))
        executor = self._executor(extractor)
        return rows_of_spectra(extractor, spectra, n_samples, executor, count_threads(self.n_jobs))

    def frames(self, x: Any) -> Frames:
        """Return one signal's S over time, and its V, under the first scaling.

        `x` is an array, a `Clip` or a path, of any length. Frames are as in `transform_frames`.
        No `fit` is needed.

        Returns
        -------
        Frames
            `S` is `(paths, frames)` and `V` is `(paths,)`, after a channel axis if there are
            several. `times` is `(frames,)`, in seconds, or in samples if there is no rate.
            `paths` has a record for each path.
        """
        with opened(as_case(x, "case 0"), "the signal") as source:
            source.check_finite()
            fitted = self._fitted_for_one(source)
            extractor = Extractor(for_frames(self, fitted, MOMENTS), fitted)
            n_threads = count_threads(self.n_jobs)
            return frames_of(extractor, source, self._executor(extractor), n_threads)

    def transform_frames(self, X: Any) -> Array:
        """Return S over time as `(cases, paths, frames)`, for cases of one length.

        Frames are about 0.3 `averaging` apart, or 2^J if that is None. Each channel's paths follow
        those of the one before, as `path_table` lists them. Values are under the first scaling, and
        of the type of `X` if that is float32 or float64. No `fit` is needed.

        Examples
        --------
        >>> FourierScattering(J=6).transform_frames(np.ones((5, 4096), np.float32)).shape
        (5, 97, 64)
        """
        signals = as_signals(by_channel_names(X, getattr(self, "channel_names_", None), self))
        if getattr(self, "kept_", None) is not None:
            raise InputError("`keep` picks columns, not paths; take frames before pruning")
        if not hasattr(self, "fitted_"):
            warn_of_lone_layer(self)
        fitted = getattr(self, "fitted_", None) or fit_to(signals, self)
        parameters = for_frames(self, fitted)
        n_samples = first_length(signals, rate_of_features(self, fitted), is_exact=True)
        extractor = Extractor(parameters, replace(fitted, n_samples=n_samples), as_frames=True)
        rows = extractor.transform(signals, self.device, count_threads(self.n_jobs))
        first = signals[0]
        given = samples_of(first).dtype.name if isinstance(first, np.ndarray | Clip) else None
        return as_frames(extractor, rows, given if given in DTYPES else np.dtype(self.dtype).name)

    def path_table(self) -> Array:
        """Return `(paths,)` records for `transform_frames`. Before `fit`, they are of one channel.

        Each has a `name`, a `channel` and an `order`, and the filters and centres of
        `feature_table`.
        """
        fitted = getattr(self, "fitted_", Fitted())
        return table_of_paths(Network.build(self, fitted), fitted.n_channels)

    def layers(self, x: Any) -> Layers:
        """Return every layer of one single-channel signal: an array, a `Clip` or a path."""
        with opened(as_case(x, "case 0")) as given:
            samples = given.read(mix=given.is_recording and self.mix_channels)
        source = InMemory(samples, given.rate, "the signal")
        source.check_finite()
        if source.n_channels > 1:
            raise InputError(f"`layers` takes one channel at a time; got {source.n_channels}")
        extractor = Extractor(self, self._fitted_for_one(source))
        return Layers.compute(extractor, source, self._executor(extractor))

    def _fitted_for_one(self, source: Source) -> Fitted:
        """Return what gives every column of one channel, at any length."""
        if hasattr(self, "fitted_"):
            return replace(self.fitted_, n_channels=1, n_samples=None)
        return Fitted(rate=source.rate and rate_to_hold(source.rate))

    @property
    def sample_rate_(self) -> float | None:
        """The rate of the features, in Hz: `sample_rate`, or the one that `fit` chose."""
        return self._extractor.network.rate

    @property
    def n_columns_(self) -> int:
        return self._extractor.columns.count

    @property
    def channels_(self) -> Array:
        return self._extractor.columns.channels

    def multiply_accumulates(self, n_samples: int) -> int:
        return self._extractor.multiply_accumulates(n_samples)

    def _describe(self) -> dict[str, Array]:
        return self._extractor.columns.table()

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
        return self._adopt(fitted, state["kept"])
