"""On the processor, envelopes that are only measured and transformed never become tensors.

PyTorch would plan each FFT anew, and pass over memory once for each operation.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.samples import Array
from fourierscat.core.threads import ordered_map
from fourierscat.fourier.execution.cpu.aliasing import ALIAS_WORK_LENGTH
from fourierscat.fourier.execution.cpu.buffers import thread_buffer
from fourierscat.fourier.execution.cpu.fftw import entry_points
from fourierscat.fourier.execution.cpu.gradients import (
    N_WORK_ROWS,
    Bands,
    Summary,
    differentiate,
    summarise,
)
from fourierscat.fourier.execution.cpu.split_fft import GridChoices
from fourierscat.fourier.execution.plan import Plan
from fourierscat.fourier.execution.pytorch.envelopes import SquareAndMeasure
from fourierscat.fourier.execution.pytorch.groups import Group, GroupedLayer
from fourierscat.fourier.execution.segments import Segment

_BINS_PER_THREAD = 2**16  # fewer take less time than a thread does to start
_grids: WeakKeyDictionary[Group, GridChoices] = WeakKeyDictionary()


def can_summarise(plan: Plan, segment: Segment) -> bool:
    needs_more = plan.steps["needs_time_order"] | plan.steps["wanted"]["band"]
    return segment.is_whole and not needs_more.any()


def summarise_layer(parents: Tensor, layer: GroupedLayer, exponent: float) -> list[Summary]:
    """Return each group's summary from the `(signals, bins)` that the layer filters."""
    return _by_group(_Summarise.apply(parents, layer, exponent))


class _Summarise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, parents: Tensor, layer: GroupedLayer, exponent: float
    ) -> tuple[Tensor, ...]:
        outputs = []
        for group in layer.groups:
            shape = len(parents), len(group.steps)
            outputs += [parents.real.new_empty(shape), parents.real.new_empty(shape)]
            outputs.append(parents.new_empty((*shape, group.n_bins)))
        bins = _as_reals(parents)
        summaries = _by_group(list(map(_as_reals, outputs)))
        ctx.grids_used = [np.empty(each.mean.shape, np.int64) for each in summaries]

        def run(signals: slice, number: int, bands: Bands, work: Array) -> None:
            summary = _part_of(summaries[number], signals)
            summarise(bins[signals], bands, work, summary, ctx.grids_used[number][signals])

        _share_out(run, bins, layer, exponent)
        ctx.save_for_backward(parents, *(each.mean for each in _by_group(outputs)))
        ctx.layer = layer
        ctx.exponent = exponent
        return tuple(outputs)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor, None, None]:
        parents, *means = ctx.saved_tensors
        if torch.is_grad_enabled():  # for a second derivative, which needs a graph of the first
            outputs = list(chain(*_summarise_tensors(parents, ctx.layer, ctx.exponent)))
            return (
                torch.autograd.grad(outputs, parents, gradients, create_graph=True)[0],
                None,
                None,
            )
        of_parents = parents.new_zeros(parents.shape)
        bins = _as_reals(parents)
        of_bins = _as_reals(of_parents)
        of_summaries = _by_group(list(map(_as_reals, gradients)))

        def run(signals: slice, number: int, bands: Bands, work: Array) -> None:
            mean = _as_reals(means[number])[signals]
            of_summary = _part_of(of_summaries[number], signals)
            used = ctx.grids_used[number][signals]
            differentiate(bins[signals], bands, work, mean, used, of_summary, of_bins[signals])

        _share_out(run, bins, ctx.layer, ctx.exponent)
        return of_parents, None, None


def _summarise_tensors(parents: Tensor, layer: GroupedLayer, exponent: float) -> Iterator[tuple]:
    for group, support in layer.supports(parents):
        envelope, *moments = SquareAndMeasure.apply(support * group.weights, group.grid, exponent)
        yield *moments, torch.fft.rfft(envelope)[:, :, : group.n_bins]


def _share_out(run: Callable, parents: Array, layer: GroupedLayer, exponent: float) -> None:
    """Call `run` for each group, with the signals shared among PyTorch's number of threads."""
    dtype = parents.dtype.name

    def run_groups(span: tuple[int, int]) -> None:
        for number, group in enumerate(layer.groups):
            grids = _grids.get(group) or _grids.setdefault(group, GridChoices(group.steps, dtype))
            bands = Bands(
                group.steps,
                group.starts,
                _as_reals(group.weights),
                grids.records,
                grids.choices,
                entry_points(dtype),
                float(exponent),
            )
            n_values = max(2 * grids.n_work_bins, ALIAS_WORK_LENGTH)
            work = thread_buffer("scratch", N_WORK_ROWS, n_values, dtype)
            run(slice(*span), number, bands, work)

    n_signals = len(parents)
    most_threads = 1 + n_signals * len(layer.sources) // _BINS_PER_THREAD
    n_threads = min(torch.get_num_threads(), n_signals, most_threads)
    bounds = [n_signals * thread // n_threads for thread in range(n_threads + 1)]
    list(ordered_map(run_groups, pairwise(bounds), n_threads))


def _by_group(values: Sequence) -> list[Summary]:
    size = len(Summary._fields)
    return [Summary(*values[at : at + size]) for at in range(0, len(values), size)]


def _part_of(summary: Summary, signals: slice) -> Summary:
    return Summary(*(values[signals] for values in summary))


def _as_reals(tensor: Tensor) -> Array:
    """A contiguous tensor is not copied."""
    values = np.ascontiguousarray(tensor.numpy(force=True))
    return values.view(values.real.dtype)
