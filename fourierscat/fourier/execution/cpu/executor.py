"""The default executor: it hands a plan, its FFTs and some memory to the compiled cascade."""

from collections import namedtuple
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import scipy.fft

from fourierscat.core.samples import Array, as_floats
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.arrays import Moments
from fourierscat.fourier.execution.cpu.aliasing import ALIAS_WORK_LENGTH
from fourierscat.fourier.execution.cpu.buffers import (
    measure_samples,
    thread_buffer,
    transform_samples,
)
from fourierscat.fourier.execution.cpu.cascade import Extent, Scratch, Tree, cascade
from fourierscat.fourier.execution.cpu.fftw import Transform, entry_points
from fourierscat.fourier.execution.cpu.split_fft import GRID, ROW_GAP, grid_of
from fourierscat.fourier.execution.ends import ends_of
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import Plan, plan_for
from fourierscat.fourier.execution.segments import Segment, fade_in
from fourierscat.fourier.invariants import INVARIANTS

_SHORTEST_THREADED = 2**15
_SPANS_PER_THREAD = 4

#: Compiled code takes no dictionary.
ByInvariant = namedtuple("ByInvariant", list(INVARIANTS))  # type: ignore[misc]


class CpuExecutor:
    batch_samples = 2**17

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self._complex = np.result_type(dtype, 1j)

    def load(self, samples: Array) -> Array:
        return as_floats(samples)

    def moments(self, samples: Array) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(samples)))
        measure_samples(_read_only(samples), mean, variance)
        return mean, variance

    def transform(self, segment: Segment, samples: Array, level: Moments) -> Array:
        """Return a view that holds until this thread's next call."""
        length = segment.length
        fft = _signal_transform(length, self.dtype)
        out = thread_buffer("spectrum", len(samples), length + 2, self.dtype)
        transform_samples(
            _read_only(samples),
            level.mean,
            level.deviation,
            fade_in(segment.fade),
            segment.lead,
            thread_buffer("signal", 1, length, self.dtype)[0, :length],
            (fft.entry_point, fft.handle),
            out,
        )
        return out.view(self._complex)

    def waveform(self, spectrum: Array, length: int) -> Array:
        return scipy.fft.irfft(spectrum, length)

    def cascade(self, segment: Segment, spectrum: Array, n_threads: int) -> Outputs:
        plan = plan_for(segment)
        ready = _ready.get(plan) or _ready.setdefault(plan, _ReadyPlan(plan))
        signals = np.ascontiguousarray(spectrum, self._complex).view(self.dtype)
        begin, end = segment.interior or (0, plan.length)
        _, frame_edges = segment.frames()
        ends = ends_of(segment).view(self.dtype)
        extent = Extent(plan.length, segment.is_whole, begin, end, frame_edges, ends)
        outputs = _empty_outputs(plan, len(signals), max(len(frame_edges) - 1, 0))

        def run(span: tuple[int, int]) -> None:
            cascade(signals, ready.tree, span, extent, ready.scratch(), outputs)

        list(ordered_map(run, _share_out(plan, n_threads), n_threads, ahead=_SPANS_PER_THREAD))
        return outputs._replace(invariants=outputs.invariants._asdict())


class _ReadyPlan:
    """A plan as compiled code reads it. It holds the plan's FFTs alive."""

    def __init__(self, plan: Plan) -> None:
        sizes = np.stack([plan.steps["coarse_grid"], plan.steps["grid"]], axis=1)
        distinct, choices = np.unique(sizes, return_inverse=True)
        self._grids = [grid_of(n, plan.dtype) for n in distinct.tolist()]
        grids = np.array([grid.record for grid in self._grids], GRID)
        choices = choices.reshape(sizes.shape)
        self.tree = Tree(
            plan.steps, plan.weights, plan.power, grids, choices, *entry_points(plan.dtype)
        )
        self._dtype = plan.dtype
        self._n_orders = int(plan.steps["order"].max(initial=0))
        self._n_bins = int((grids["n"] + ROW_GAP * grids["rows"]).max(initial=1))

    def scratch(self) -> Scratch:
        """Return the calling thread's."""
        rows = thread_buffer("scratch", 4 + self._n_orders, 2 * self._n_bins, self._dtype)
        return Scratch(
            band=rows[0],
            matrix=rows[1],
            response=rows[2],
            envelope=rows[3],
            spectra=rows[4:],
            sizes=np.ones(1 + self._n_orders),
            n_filled=np.array([self._n_bins]),
            alias_work=np.zeros(ALIAS_WORK_LENGTH, self._dtype),
        )


_ready: WeakKeyDictionary[Plan, _ReadyPlan] = WeakKeyDictionary()


@lru_cache(maxsize=32)
def _signal_transform(length: int, dtype: str) -> Transform:
    return Transform(length, dtype, real=True)


def _empty_outputs(plan: Plan, n_signals: int, n_frames: int) -> Outputs:
    beyond, *invariants = np.zeros((1 + len(INVARIANTS), n_signals, len(plan.steps)))
    return Outputs(
        ByInvariant(*invariants),
        beyond,
        frames=np.zeros((n_signals, plan.n_framed, n_frames)),
        bands=np.zeros((n_signals, plan.n_band_bins), complex),
        spectra=np.zeros((n_signals, plan.n_spectrum_bins), complex),
    )


def _read_only(samples: Array) -> Array:
    """Give writable and read-only arrays one type, so that a function is compiled once."""
    view = np.ascontiguousarray(samples).view()
    view.flags.writeable = False
    return view


def _share_out(plan: Plan, n_threads: int) -> list[tuple[int, int]]:
    """Split the steps into spans of whole first-order subtrees, a few for each thread."""
    if n_threads == 1 or plan.length < _SHORTEST_THREADED or not len(plan.steps):
        return [(0, len(plan.steps))]
    starts = np.flatnonzero(plan.steps["order"] == 1)
    work = np.cumsum(plan.steps["grid"]) - plan.steps["grid"]
    share = _SPANS_PER_THREAD * n_threads * work[starts] // (work[-1] + 1)
    bounds = [*starts[np.unique(share, return_index=True)[1]].tolist(), len(plan.steps)]
    return list(pairwise(bounds))
