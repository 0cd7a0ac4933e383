"""Joint time-frequency features: how the sound that stands above the background moves."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import clone

from fourierscat.core.columns import check_columns
from fourierscat.core.errors import InputError, check_integer, check_positive
from fourierscat.core.limits import MAX_CHANNELS, MAX_OCTAVES
from fourierscat.core.samples import Array, Clip, mix_down
from fourierscat.core.signals import Case, Signals, as_signals, check_all_finite
from fourierscat.core.sources import in_chunks
from fourierscat.core.threads import count_threads, ordered_map
from fourierscat.core.transformer import Band, note_channel_names, note_length
from fourierscat.fourier.estimator import ScatteringTransformer
from fourierscat.fourier.execution.arrays import Values, nonzero_or_one, to_numpy
from fourierscat.fourier.execution.devices import executor_for
from fourierscat.fourier.execution.plan import count_arithmetic
from fourierscat.fourier.execution.request import Request, wanted_of_every_path
from fourierscat.fourier.foreground import FRAMES_PER_CELL, FRAMES_PER_SECOND, foreground
from fourierscat.fourier.modulations import ModulationFilters
from fourierscat.fourier.parameters import Fitted, Parameters
from fourierscat.fourier.paths import Network
from fourierscat.fourier.rates import check_sample_rate
from fourierscat.fourier.scattering import scatter
from fourierscat.io.opening import opened
from fourierscat.timeline.windows import stretches_of, windows_of

_RESOLUTION = 0.05  # of a row's RMS: storing a sound another way moves a feature this much
SECONDS_PER_FLOOR = 30  # the most that share one noise floor
_MARGIN = 1  # second, which the slowest filter in time reaches
_CELLS_PER_SECOND = FRAMES_PER_SECOND // FRAMES_PER_CELL
_COMPRESSION = 0.25  # the power of an energy that is a feature, so that faint ones count too


@dataclass(frozen=True, eq=False)
class JointGeometry:
    request: Request  # for the scalogram
    filters: ModulationFilters


class JointScattering(ScatteringTransformer):
    """Energy of a recording's foreground by frequency, modulation rate and sweep.

    A first scattering layer gives a scalogram. Each band's noise floor is taken off, and Gabor
    filters in time and log-frequency measure trills, harmonics, and rising and falling notes.
    Rows have unit RMS, so neither level nor the number of calls matters. Channels are mixed down.

    `X` is as for `FourierScattering`, and `transform` gives `(cases, columns)` in float32.
    `feature_table` has each column's band, `frequency1`, and its modulation rate, `frequency2`,
    both in Hz. Its `sweep` is in cycles per octave, and positive for rising sound.

    Parameters
    ----------
    sample_rate : float
        The rate of plain arrays, in Hz. Files and `Clip`s bring their own.
    fmin : float
        The bottom of the band, in Hz.
    fmax : float
        Its top, in Hz.
    Q : int
        Bands per octave.
    denoise : bool
        Whether to take off the noise floor, and with it any sound that never changes.
    n_jobs : int, optional
        Threads, as in scikit-learn.
    device : str, optional
        A PyTorch device such as "cuda". None is the numba executor.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(2, 24_000))  # half a second each
    >>> JointScattering().fit_transform(X).shape
    (2, 1006)
    """

    _epsilon = Parameters.epsilon
    _needs_only_frames = False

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

    def _settings(self) -> tuple:
        return self.sample_rate, self.fmin, self.fmax, self.Q

    def _build(self, fitted: Fitted, kept: Array | None) -> JointGeometry:
        nyquist = check_sample_rate(self.sample_rate) / 2
        lowest = nyquist / 2**MAX_OCTAVES
        if check_positive("fmin", self.fmin) < lowest:
            raise InputError(
                f"fmin must be at least {lowest:.3g} Hz at this sample_rate; got {self.fmin!r}"
            )
        octaves = math.ceil(math.log2(max(nyquist / self.fmin, 2)))
        first_layer = Parameters(
            octaves, self.Q, self.sample_rate, self.fmin, self.fmax, epsilon=self._epsilon
        )
        network = Network.build(first_layer, fitted)
        request = Request(
            network,
            wanted_of_every_path(network, "frames"),
            frame_length=self.sample_rate / FRAMES_PER_SECOND,
            needs_level=False,
            has_one_tier=self._needs_only_frames,
            needs_only_frames=self._needs_only_frames,
        )
        filters = ModulationFilters.build(network.frequencies[1:, 0], self.Q)
        if kept is not None:
            check_columns(kept, self._count_all_columns(filters))
        return JointGeometry(request, filters)

    def _count_all_columns(self, filters: ModulationFilters) -> int:
        return len(filters)

    @property
    def band_(self) -> Band:
        hertz = self._geometry.request.network.frequencies[1:, 0]
        return hertz.min(), hertz.max()

    def resolutions(self) -> Array:
        return np.full(self.n_columns_, _RESOLUTION)

    def compute(self, signals: Signals, n_threads: int | None = None) -> Array:
        self._check_fitted()
        n_threads = n_threads or count_threads(self.n_jobs)
        rows = ordered_map(lambda each: self._row(*each), enumerate(signals), n_threads)
        kept = slice(None) if self.kept_ is None else self.kept_
        return np.array([row[kept] for row in rows], np.float32)

    def _row(self, index: int, case: Case) -> Array:
        with opened(case, f"case {index}") as source:
            source.check_finite()
            windows = windows_of(source, SECONDS_PER_FLOOR, None, self.sample_rate)
            energies = sum(self._energies(window.clip) for window in windows)
        return compressed(np.asarray(energies), axes=(0,))

    def transform_frames(self, X: Any) -> Array:
        """Return `(cases, columns, frames)`, with a frame for each 0.1 s, for cases of one length.

        Each case has unit RMS over all its columns and frames. No `fit` is needed.
        """
        if not hasattr(self, "fitted_"):
            return clone(self).fit(X).transform_frames(X)
        cases = enumerate(as_signals(X))
        found = list(
            ordered_map(lambda each: self._frames(*each), cases, count_threads(self.n_jobs))
        )
        for index, frames in enumerate(found):
            if frames.shape != found[0].shape:
                raise InputError(
                    f"case {index} has {frames.shape[1]:,} frames, and case 0 has "
                    f"{found[0].shape[1]:,}; cut them to one length, or give one at a time"
                )
        return np.stack(found)

    def _frames(self, index: int, case: Case) -> Array:
        parts = []
        with opened(case, f"case {index}") as source:
            source.check_finite()
            for stretch in stretches_of(source, SECONDS_PER_FLOOR, _MARGIN, self.sample_rate):
                picture = foreground(self._scalogram(stretch.clip), self.denoise)
                first, last = (
                    round((each - stretch.start) * _CELLS_PER_SECOND) for each in stretch.core
                )
                powers = self._geometry.filters.energies_over_time(picture)
                parts.append(powers[first : None if stretch.is_last else last])
        frames = compressed(np.concatenate(parts).T, axes=(0, 1))
        return frames if self.kept_ is None else frames[self.kept_]

    def _energies(self, clip: Clip) -> Array:
        return self._geometry.filters.energies(foreground(self._scalogram(clip), self.denoise))

    def _scalogram(self, clip: Clip) -> Array:
        """Return the first layer's power, `(bands, frames)`, at some level."""
        executor = executor_for(self.device, "float32")
        chunks = in_chunks(mix_down(clip.samples))
        measures = scatter(chunks, self._geometry.request, executor, clip.rate / self.sample_rate)
        return to_numpy(measures.frames)[0].astype(np.float32)

    @property
    def sample_rate_(self) -> float:
        return self.sample_rate

    @property
    def n_columns_(self) -> int:
        return (
            self._count_all_columns(self._geometry.filters)
            if self.kept_ is None
            else len(self.kept_)
        )

    @property
    def channels_(self) -> Array:
        return np.arange(self.n_channels_)

    def column_channels(self) -> Array:
        return np.tile(self.channels_, (self.n_columns_, 1))

    def multiply_accumulates(self, n_samples: int) -> int:
        """Pruning saves nothing here: the floor, the peak and the norm need every band."""
        geometry = self._geometry
        n_frames = n_samples * FRAMES_PER_SECOND / self.sample_rate
        second_layer = 2 * geometry.filters.ripples.size * n_frames
        return round(count_arithmetic(geometry.request, n_samples) + second_layer)

    def _describe(self) -> dict[str, Array]:
        kept = slice(None) if self.kept_ is None else self.kept_
        table = {key: values[kept] for key, values in self._geometry.filters.table.items()}
        names = [column_name(*facts) for facts in zip(*table.values())]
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


def compressed(energies: Values, axes: tuple[int, ...]) -> Values:
    """Return features, which have unit RMS over these axes."""
    values = nonzero_or_one(energies) ** _COMPRESSION * (energies > 0)
    return values / nonzero_or_one((values**2).mean(axis=axes, keepdims=True)) ** 0.5


def column_name(hertz: float, rate: float, sweep: float) -> str:
    decimals = max(0, 3 - int(math.log10(hertz)))
    direction = f"flat{sweep:g}"
    if sweep and rate:
        direction = f"{'up' if sweep > 0 else 'down'}{abs(sweep):g}"
    return f"J_{hertz:.{decimals}f}Hz_{rate:g}Hz_{direction}"
