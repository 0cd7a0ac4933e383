"""The default executor: compiled kernels around FFTW."""

import threading
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import scipy.fft

from fourierscat.core.signals import Array, as_floats
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.arrays import Moments
from fourierscat.fourier.execution.cpu import cascade as kernels
from fourierscat.fourier.execution.cpu import fftw
from fourierscat.fourier.execution.cpu.split_fft import GRID, ROW_GAP, grid_of
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import Plan
from fourierscat.fourier.execution.segments import Segment, fade_in

_SHORTEST_THREADED = 2**15
_LARGEST_KEPT_BUFFER = 2**22
_buffers = threading.local()


def _buffer(name: str, n_rows: int, n_values: int, dtype: str) -> Array:
    """Return this thread's scratch array, each row aligned. Fresh memory costs a fault per page."""
    width = -(-n_values // 16) * 16
    held = getattr(_buffers, name, None)
    if held is None or held.dtype != dtype or len(held) < n_rows * width:
        held = fftw.aligned(n_rows * width, dtype)
        if len(held) <= _LARGEST_KEPT_BUFFER:
            setattr(_buffers, name, held)
    return held[: n_rows * width].reshape(n_rows, width)


class _Grids:
    """The FFTs of one plan, which stay alive for as long as it does."""

    def __init__(self, plan: Plan) -> None:
        sizes = np.stack([plan.steps["coarse_grid"], plan.steps["grid"]], axis=1)
        distinct, which = np.unique(sizes, return_inverse=True)
        self._held = [grid_of(n, plan.dtype) for n in distinct.tolist()]
        self.records = np.array([grid.record for grid in self._held], GRID)
        self.choices = which.reshape(sizes.shape)
        widest = self.records["n"] + ROW_GAP * self.records["rows"]
        self.scratch_shape = 4 + plan.steps["order"].max(initial=0), 2 * widest.max(initial=1)


_grids: WeakKeyDictionary[Plan, _Grids] = WeakKeyDictionary()


@lru_cache(maxsize=32)
def _signal_transform(length: int, dtype: str) -> fftw.Transform:
    return fftw.Transform(length, dtype, real=True)


class NumbaExecutor:
    batch_samples = 2**17

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype

    def load(self, samples: Array) -> Array:
        return as_floats(samples)

    def moments(self, samples: Array) -> Moments:
        mean, variance = np.empty((2, len(samples)))
        kernels.moments(_read_only(samples), mean, variance)
        return Moments(samples.shape[1], mean, variance)

    def spectrum(self, segment: Segment, offset: Array, gain: Array) -> Array:
        """Return a view that holds until this thread's next call."""
        length = segment.length
        transform = _signal_transform(length, self.dtype)
        out = _buffer("spectrum", len(offset), length + 2, self.dtype)
        kernels.spectra(
            _read_only(segment.samples),
            offset,
            gain,
            fade_in(segment.fade),
            segment.lead,
            _buffer("signal", 1, length, self.dtype)[0, :length],
            (fftw.entry_points(self.dtype)[1], transform.handle),
            out,
        )
        return out.view(np.result_type(self.dtype, 1j))

    def waveform(self, spectrum: Array, length: int) -> Array:
        return scipy.fft.irfft(spectrum, length)

    def cascade(
        self,
        plan: Plan,
        spectrum: Array,
        interior: tuple[int, int] | None,
        edges: Array,
        ends: Array,
        n_threads: int,
    ) -> Outputs:
        grids = _grids.get(plan) or _grids.setdefault(plan, _Grids(plan))
        n_signals, (n_band_bins, n_spectrum_bins, n_framed) = len(spectrum), plan.output_sizes
        per_step = np.zeros((4, n_signals, len(plan.steps)))
        frames = np.zeros((n_signals, n_framed, max(len(edges) - 1, 0)))
        bands = np.zeros((n_signals, n_band_bins), complex)
        spectra = np.zeros((n_signals, n_spectrum_bins), complex)
        roots = np.ascontiguousarray(spectrum, np.result_type(self.dtype, 1j)).view(self.dtype)

        def run(steps: tuple[int, int]) -> None:
            kernels.cascade(
                roots,
                plan.length,
                plan.steps,
                *steps,
                plan.weights,
                plan.power,
                interior or (0, plan.length),
                edges,
                ends.view(self.dtype),
                fftw.entry_points(self.dtype),
                grids.records,
                grids.choices,
                _buffer("scratch", *grids.scratch_shape, self.dtype),
                (*per_step, frames, bands.view(float), spectra.view(float)),
            )

        list(ordered_map(run, _share_out(plan, n_threads), n_threads, ahead=4))
        mean, variance, peak, beyond = per_step
        return Outputs(mean, variance, peak, beyond, frames, bands, spectra)


def _read_only(samples: Array) -> Array:
    """Give writable and read-only arrays one type, so that a kernel is compiled once."""
    view = np.ascontiguousarray(samples).view()
    view.flags.writeable = False
    return view


def _share_out(plan: Plan, n_threads: int) -> list[tuple[int, int]]:
    """Split the steps into runs of whole first-order subtrees, a few for each thread."""
    if n_threads == 1 or plan.length < _SHORTEST_THREADED or not len(plan.steps):
        return [(0, len(plan.steps))]
    starts = np.flatnonzero(plan.steps["order"] == 1)
    work = np.cumsum(plan.steps["grid"]) - plan.steps["grid"]
    share = 4 * n_threads * work[starts] // (work[-1] + 1)
    bounds = [*starts[np.unique(share, return_index=True)[1]].tolist(), len(plan.steps)]
    return list(pairwise(bounds))
