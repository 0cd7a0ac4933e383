"""Joint time-frequency features: how the sound that stands above the background moves."""

import copy
import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import scipy.fft
from scipy.ndimage import uniform_filter1d

from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.limits import MAX_CHANNELS, MAX_OCTAVES
from fourierscat.core.signals import (
    Array,
    Case,
    Clip,
    Signals,
    as_signals,
    check_all_finite,
    check_finite,
)
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import (
    SignalTransformer,
    check_columns,
    note_channel_names,
    note_length,
)
from fourierscat.fourier.execution.arrays import to_numpy
from fourierscat.fourier.execution.executor import executor_for
from fourierscat.fourier.execution.plan import FRAMES, Request
from fourierscat.fourier.execution.pooling import Engine
from fourierscat.fourier.execution.segments import split_tiers
from fourierscat.fourier.extractor import in_chunks
from fourierscat.fourier.parameters import Fitted, Parameters
from fourierscat.fourier.paths import Network, check_sample_rate, set_band
from fourierscat.io.audio import AudioFile
from fourierscat.timeline.windows import windows_of

_FRAMES_PER_SECOND = 250
_RATES = np.array([0, 2, 4, 8, 16, 32, 64])  # of modulation in time, in Hz
_SCALES = (0, 1 / 16, -1 / 16, 1 / 8, -1 / 8, 1 / 4, -1 / 4)  # along frequency, in cycles per band
_FLOOR_FRAMES, _FLOOR_QUANTILE = 25, 0.3
_DYNAMIC_RANGE = 1e-3  # what is this far below the loudest sound is someone else's
_RESOLUTION = 0.05  # of a row's RMS: storing a sound another way moves a feature this much
_LONGEST_STRETCH = 30  # seconds that share one noise floor


@dataclass(frozen=True, eq=False)
class _Geometry:
    engine: Engine
    ripples: Array  # (filters along frequency, bands), complex
    columns: dict[str, Array]


@lru_cache(maxsize=8)
def _geometry(sample_rate: float, fmin: float, fmax: float, Q: int, fitted: Fitted) -> _Geometry:
    nyquist = check_sample_rate(sample_rate) / 2
    lowest = nyquist / 2**MAX_OCTAVES
    if check_positive("fmin", fmin) < lowest:
        raise InputError(f"fmin must be at least {lowest:.3g} Hz at this sample_rate; got {fmin!r}")
    octaves = math.ceil(math.log2(max(nyquist / fmin, 2)))
    network = Network.build(Parameters(octaves, Q, sample_rate, fmin, fmax), fitted)
    request = Request(network, np.where(network.order > 0, FRAMES, 0))
    engine = Engine(
        request, split_tiers(request), sample_rate / _FRAMES_PER_SECOND, needs_level=False
    )
    bands, ripples, facts = np.arange(len(network) - 1), [], []
    for scale in _SCALES:
        width = min(0.5 / abs(scale), 6) if scale else 3
        for centre in bands[:: round(0.9 * width)]:
            bell = np.exp(-0.5 * ((bands - centre) / width) ** 2) / (math.sqrt(2 * math.pi) * width)
            ripple = bell * np.exp(-2j * math.pi * scale * (bands - centre))
            ripples.append(ripple - bell * ripple.sum() / bell.sum() if scale else ripple)
            facts.append((network.frequencies[1 + centre, 0], scale * Q))
    hertz, scales = np.array(facts).T
    # What does not move in time has no direction, so half of the ripples would repeat there.
    rate, ripple_index = np.nonzero((_RATES[:, None] > 0) | (scales >= 0))
    columns = {
        "frequency1": hertz[ripple_index],
        "frequency2": _RATES[rate].astype(float),
        "sweep": scales[ripple_index],
        "index": rate * len(ripples) + ripple_index,
    }
    return _Geometry(engine, np.array(ripples, np.complex64), columns)


@lru_cache(maxsize=32)
def _rate_gains(n_frames: int) -> Array:
    """Return the squared gain of each modulation filter at the bins of a real FFT."""
    hertz, centre = np.fft.rfftfreq(n_frames, 1 / _FRAMES_PER_SECOND), _RATES[:, None]
    width = np.where(centre, 0.37 * centre, 4)
    gains = np.exp(-0.5 * ((hertz - centre) / width) ** 2)
    gains *= np.where(centre, -np.expm1(-hertz * centre / width**2), 1)
    return (gains**2).astype(np.float32)


def _foreground(scalogram: Array, denoise: bool) -> Array:
    """Return the log of what stands above each band's own floor, and near the loudest sound."""
    floor: Any = 0
    if denoise:
        n_whole = scalogram.shape[1] // _FLOOR_FRAMES * _FLOOR_FRAMES
        smooth = scalogram[:, :n_whole].reshape(len(scalogram), -1, _FLOOR_FRAMES).mean(axis=2)
        floor = np.quantile(
            smooth if n_whole else scalogram, _FLOOR_QUANTILE, axis=1, keepdims=True
        )
        scalogram = np.maximum(scalogram - 1.5 * floor, 0)
    peak = uniform_filter1d(scalogram, 5, axis=1).max()
    return np.log1p(scalogram / (2 * floor + _DYNAMIC_RANGE * peak + 1e-12)).astype(np.float32)


class JointScattering(SignalTransformer):
    """Energy of a recording's foreground by frequency, modulation rate and sweep.

    A first scattering layer gives a scalogram. Each band's noise floor is taken off, and Gabor
    filters in time and log-frequency measure trills, harmonics, and rising and falling notes.
    Rows have unit RMS, so neither level nor the number of calls matters. Channels are mixed down.

    Parameters
    ----------
    sample_rate : float
        The rate of plain arrays, in Hz. Files and `Clip`s bring their own.
    fmin, fmax : float
        The band, in Hz.
    Q : int
        Bands per octave.
    denoise : bool
        Whether to take off the noise floor, and with it any sound that never changes.
    n_jobs, device
        As in `FourierScattering`.
    """

    def __init__(
        self,
        sample_rate: float = 48_000,
        fmin: float = 250,
        fmax: float = 12_000,
        Q: int = 12,
        denoise: bool = True,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        self.sample_rate = sample_rate
        self.fmin = fmin
        self.fmax = fmax
        self.Q = Q
        self.denoise = denoise
        self.n_jobs = n_jobs
        self.device = device

    def fit(self, X: Any, y: Any = None) -> Self:
        """Check the parameters and the cases. Nothing is learned."""
        signals = as_signals(X)
        check_all_finite(signals)
        executor_for(self.device, "float32")
        note_length(self, signals)
        note_channel_names(self, X)
        n_channels = len(signals[0]) if isinstance(signals[0], np.ndarray) else 1
        return self._adopt(Fitted(n_channels), None)

    def _adopt(self, fitted: Fitted, kept: Array | None) -> Self:
        self.fitted_ = fitted
        self.n_channels_ = fitted.n_channels
        n_columns = len(self._geometry.columns["index"])
        self.kept_ = None if kept is None else check_columns(kept, n_columns)
        return self

    def set_band(self, fmin: float | None, fmax: float | None, sample_rate: float | None) -> None:
        set_band(self, fmin=fmin, fmax=fmax, sample_rate=sample_rate)

    def within(self, top: float) -> Self:
        return copy.copy(self)._adopt(replace(self.fitted_, top=top), None)

    @property
    def band_(self) -> tuple[float, float]:
        hertz = self._geometry.engine.request.network.frequencies[1:, 0]
        return hertz.min(), hertz.max()

    def resolutions(self) -> Array:
        return np.full(self.n_columns_, _RESOLUTION)

    @property
    def _geometry(self) -> _Geometry:
        return _geometry(self.sample_rate, self.fmin, self.fmax, self.Q, self.fitted_)

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        self._check_fitted()
        rows = ordered_map(self._row, enumerate(signals), n_threads or count_threads(self.n_jobs))
        return np.array(
            [row if self.kept_ is None else row[self.kept_] for row in rows], np.float32
        )

    def _row(self, numbered: tuple[int, Case | AudioFile]) -> Array:
        index, case = numbered
        energy: Any = 0
        for window in windows_of(case, _LONGEST_STRETCH, None, self.sample_rate):
            if not isinstance(case, Path | AudioFile):
                check_finite(window.clip.samples, f"case {index}")
            energy += self._energy(window.clip)
        values = np.ravel(energy)[self._geometry.columns["index"]] ** 0.25
        return values / (np.sqrt(np.mean(values**2)) + 1e-30)

    def _energy(self, clip: Clip) -> Array:
        geometry, executor = self._geometry, executor_for(self.device, "float32")
        samples = (
            clip.samples if len(clip.samples) == 1 else clip.samples.mean(axis=0, keepdims=True)
        )
        stretch = clip.rate / self.sample_rate
        frames = geometry.engine.measure(in_chunks(samples, executor), stretch, executor).frames
        foreground = _foreground(to_numpy(frames)[0].astype(np.float32), self.denoise)
        # By Parseval, a filter's energy needs no transform back. The pause keeps the ends apart.
        n = scipy.fft.next_fast_len(foreground.shape[1] + _FRAMES_PER_SECOND // 2, real=True)
        response = geometry.ripples @ scipy.fft.rfft(foreground, n)
        return _rate_gains(n) @ (response.real**2 + response.imag**2).T / n

    @property
    def sample_rate_(self) -> float:
        return self.sample_rate

    @property
    def n_columns_(self) -> int:
        return len(self._geometry.columns["index"] if self.kept_ is None else self.kept_)

    @property
    def channels_(self) -> Array:
        return np.arange(self.n_channels_)

    def column_channels(self) -> Array:
        return np.tile(self.channels_, (self.n_columns_, 1))

    def multiply_accumulates(self, n_samples: int) -> int:
        """Pruning saves nothing here: the floor, the peak and the norm need every band."""
        geometry = self._geometry
        first_layer = geometry.engine.multiply_accumulates(n_samples)
        return round(
            first_layer
            + 2 * geometry.ripples.size * n_samples * _FRAMES_PER_SECOND / self.sample_rate
        )

    def _describe(self) -> dict[str, Array]:
        """`sweep` is in cycles per octave: positive for rising notes, and zero for level ones."""
        kept = slice(None) if self.kept_ is None else self.kept_
        table = {
            key: values[kept] for key, values in self._geometry.columns.items() if key != "index"
        }
        names = [
            f"J_{hertz:.{max(0, 3 - int(math.log10(hertz)))}f}Hz_{rate:g}Hz_"
            + (
                f"{'up' if sweep > 0 else 'down'}{abs(sweep):g}"
                if sweep and rate
                else f"flat{sweep:g}"
            )
            for hertz, rate, sweep in zip(*table.values())
        ]
        return {"name": np.array(names), "channel": np.zeros(len(names), int)} | table

    def get_state(self) -> dict[str, Any]:
        names = "n_channels", "top", "has_first_edges"
        return {name: getattr(self.fitted_, name) for name in names} | {"kept": self.kept_}

    def set_state(self, state: dict[str, Any]) -> Self:
        fitted = Fitted(
            check_integer("n_channels", state["n_channels"], 1, MAX_CHANNELS),
            top=None if state["top"] is None else check_positive("top", state["top"]),
            has_first_edges=bool(state["has_first_edges"]),
        )
        return self._adopt(fitted, state["kept"])
