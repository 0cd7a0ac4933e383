"""The default executor: it hands a plan, its FFTs and some memory to the compiled cascade."""

from collections import namedtuple
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import lru_cache
from itertools import pairwise
from weakref import WeakKeyDictionary

import numpy as np
import scipy.fft

from fourierscat.core.samples import Array, as_floats
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.arrays import Moments
from fourierscat.fourier.execution.cpu import decimation
from fourierscat.fourier.execution.cpu.aliasing import ALIAS_WORK_LENGTH
from fourierscat.fourier.execution.cpu.buffers import (
    measure_samples,
    thread_buffer,
    transform_samples,
)
from fourierscat.fourier.execution.cpu.cascade import Extent, Scratch, Tree, cascade
from fourierscat.fourier.execution.cpu.fftw import Transform, entry_points
from fourierscat.fourier.execution.cpu.mixing import joint_cascade
from fourierscat.fourier.execution.cpu.split_fft import GridChoices
from fourierscat.fourier.execution.ends import ends_of
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import Plan, plan_for
from fourierscat.fourier.execution.request import WANTED
from fourierscat.fourier.execution.segments import SHORTEST_BLOCK, Segment, fade_in
from fourierscat.fourier.invariants import INVARIANTS, MOMENTS

_SHORTEST_THREADED = 2**15
_SPANS_PER_THREAD = 4
_SHORTEST_THINNED = 2**13

#: Compiled code takes no dictionary.
ByInvariant = namedtuple("ByInvariant", list(INVARIANTS))  # type: ignore[misc]


class CpuExecutor:
    batch_samples = 2**17
    block_samples = SHORTEST_BLOCK

    def __init__(self, dtype: str) -> None:
        self.dtype = dtype
        self._complex = np.result_type(dtype, 1j)

    def in_use(self) -> AbstractContextManager[None]:
        return nullcontext()

    def load(self, chunks: Iterable[Array]) -> Iterator[Array]:
        return map(as_floats, chunks)

    def moments(self, samples: Array) -> tuple[Array, Array]:
        mean, variance = np.empty((2, len(samples)))
        measure_samples(_read_only(samples), mean, variance)
        return mean, variance

    def transform(self, segment: Segment, samples: Array, level: Moments) -> Array:
        """Return a view that holds until this thread's next call, so take one segment at a time."""
        length = segment.length
        is_thinned = self.dtype == "float32" and _needs_only_low_bins(segment)
        n_points = length // decimation.FACTOR if is_thinned else length
        fft = _signal_transform(n_points, self.dtype)
        out = thread_buffer("spectrum", len(samples), n_points + 2, self.dtype)
        transform_samples(
            _read_only(samples),
            level.mean,
            level.deviation,
            fade_in(segment.fade),
            segment.lead,
            length,
            is_thinned,
            thread_buffer("signal", 1, length + decimation.N_TAPS, self.dtype)[0],
            (fft.entry_point, fft.handle),
            out,
        )
        spectrum = out.view(self._complex)
        if is_thinned:
            corrections = decimation.corrections(length)
            spectrum[:, : len(corrections)] *= corrections
        return spectrum

    def waveform(self, spectrum: Array, length: int) -> Array:
        return scipy.fft.irfft(spectrum, length)

    def cascade(
        self, segments: Sequence[Segment], spectra: Sequence[Array], n_threads: int
    ) -> list[Outputs]:
        return [self._cascade(*each, n_threads) for each in zip(segments, spectra)]

    def _cascade(self, segment: Segment, spectrum: Array, n_threads: int) -> Outputs:
        plan = plan_for(segment)
        ready = _ready.get(plan) or _ready.setdefault(plan, _ReadyPlan(plan))
        signals = np.ascontiguousarray(spectrum, self._complex).view(self.dtype)
        begin, end = segment.interior or (0, plan.length)
        _, frame_edges = segment.frames()
        ends = ends_of(segment).view(self.dtype)
        extent = Extent(plan.length, segment.is_whole, begin, end, frame_edges, ends)
        outputs = _empty_outputs(plan, len(signals), max(len(frame_edges) - 1, 0))
        envelopes = thread_buffer("envelopes", len(signals), 2 * plan.n_mixed_bins, self.dtype)
        envelopes.fill(0)  # a silent band writes nothing

        def run(walk: Callable, parents: Array, steps: range) -> None:
            def run_span(span: tuple[int, int]) -> None:
                walk(
                    parents,
                    ready.tree,
                    span,
                    extent,
                    ready.scratch(envelopes),
                    outputs,
                    ready.extras,
                )

            spans = _share_out(plan, steps, n_threads)
            list(ordered_map(run_span, spans, n_threads, ahead=_SPANS_PER_THREAD))

        run(cascade, signals, range(ready.n_plain_steps))
        if plan.n_mixed_bins:
            run(joint_cascade, envelopes, range(ready.n_plain_steps, len(plan.steps)))
        return outputs._replace(
            invariants=outputs.invariants._asdict(), low_bins=outputs.low_bins.view(self._complex)
        )


class _ReadyPlan:
    """A plan as compiled code reads it. It holds the plan's FFTs alive."""

    def __init__(self, plan: Plan) -> None:
        self._grids = GridChoices(plan.steps, plan.dtype)
        self.tree = Tree(
            plan.steps,
            plan.weights,
            plan.taps.view(plan.dtype),
            plan.high_pass,
            plan.exponent,
            self._grids.records,
            self._grids.choices,
            entry_points(plan.dtype),
        )
        wanted = plan.steps["wanted"]
        others = set(WANTED.names or ()) - set(MOMENTS)
        self.extras = any(wanted[name].any() for name in others) or None
        self.n_plain_steps = np.count_nonzero(plan.steps["n_bands"] == 0)
        self._dtype = plan.dtype
        self._n_orders = int(plan.steps["order"].max(initial=0))
        self._n_spectra = self._n_orders + (2 if plan.n_mixed_bins else 0)  # for sums of bands
        self._n_bins = self._grids.n_work_bins

    def scratch(self, envelopes: Array) -> Scratch:
        """Return the calling thread's."""
        rows = thread_buffer("scratch", 4 + self._n_spectra, 2 * self._n_bins, self._dtype)
        return Scratch(
            band=rows[0],
            matrix=rows[1],
            response=rows[2],
            envelope=rows[3],
            spectra=rows[4:],
            sizes=np.ones(1 + self._n_orders),
            grids=np.ones(1 + self._n_orders, np.int64),
            n_filled=np.array([self._n_bins]),
            alias_work=np.zeros(ALIAS_WORK_LENGTH, self._dtype),
            envelopes=envelopes,
        )


_ready: WeakKeyDictionary[Plan, _ReadyPlan] = WeakKeyDictionary()


def _needs_only_low_bins(segment: Segment) -> bool:
    is_low = segment.tier.highest <= decimation.HIGHEST * segment.rate_ratio
    return is_low and segment.length >= _SHORTEST_THINNED and not segment.length % decimation.FACTOR


@lru_cache(maxsize=32)
def _signal_transform(length: int, dtype: str) -> Transform:
    return Transform(length, dtype, real=True)


def _empty_outputs(plan: Plan, n_signals: int, n_frames: int) -> Outputs:
    """The low bins hold until this thread's next call."""
    sizes, residuals, *invariants = np.zeros((2 + len(INVARIANTS), n_signals, len(plan.steps)))
    n_low = 2 * plan.high_pass.shape[1]
    low_bins = thread_buffer("low_bins", 1, n_signals * plan.n_smoothed * n_low, plan.dtype)[0]
    low_bins.fill(0)
    return Outputs(
        ByInvariant(*invariants),
        sizes,
        low_bins[: n_signals * plan.n_smoothed * n_low].reshape(n_signals, plan.n_smoothed, n_low),
        residuals,
        frames=np.zeros((n_signals, plan.n_framed, n_frames)),
        bands=np.zeros((n_signals, plan.n_band_bins), complex),
        spectra=np.zeros((n_signals, plan.n_spectrum_bins), complex),
    )


def _read_only(samples: Array) -> Array:
    """Give writable and read-only arrays one type, so that a function is compiled once."""
    view = np.ascontiguousarray(samples).view()
    view.flags.writeable = False
    return view


def _share_out(plan: Plan, numbers: range, n_threads: int) -> list[tuple[int, int]]:
    """Split some steps into spans that need nothing of each other, a few for each thread."""
    if n_threads == 1 or plan.length < _SHORTEST_THREADED or not numbers:
        return [(numbers.start, numbers.stop)]
    steps = plan.steps[numbers.start : numbers.stop]
    starts = np.flatnonzero((steps["order"] == steps["order"][0]) & ~steps["mirrors_previous"])
    work = np.cumsum(steps["grid"]) - steps["grid"]
    share = _SPANS_PER_THREAD * n_threads * work[starts] // (work[-1] + 1)
    firsts = numbers.start + starts[np.unique(share, return_index=True)[1]]
    return list(pairwise([*firsts.tolist(), numbers.stop]))
