"""The second layer of joint scattering, compiled: each path first mixes neighbouring bands."""

from typing import Any

from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.cascade import Extent, Scratch, Tree, follow_path
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at
from fourierscat.fourier.execution.executor import Outputs

_RUN = 2048  # values whose two sums stay in the first-level cache


@compiled(allocates=False)
def joint_cascade(
    envelopes: Array,
    tree: Tree,
    span: tuple[int, int],
    extent: Extent,
    scratch: Scratch,
    out: Outputs,
    extras: bool | None,
) -> None:
    """Take each signal's first-layer spectra through a `span` of joint steps."""
    mixed = scratch.spectra[0]
    through_real = scratch.spectra[2]
    through_imaginary = scratch.spectra[3]
    for signal in range(len(envelopes)):
        for number in range(span[0], span[1]):
            step = tree.steps[number]
            if not step.mirrors_previous:
                _sum_bands(step, tree, envelopes[signal], through_real, through_imaginary)
            _join(step, through_real, through_imaginary, mixed)
            follow_path((signal, number), mixed, 0, tree, extent, scratch, out, extras)


@compiled(reorder=True, inner=True)
def _sum_bands(
    step: Any, tree: Tree, envelopes: Array, through_real: Array, through_imaginary: Array
) -> None:
    """Weigh the bands by a ripple's real part, and by its imaginary part.

    Apart, these two sums also give the ripple of the other direction, which is the conjugate.
    """
    for begin in range(0, 2 * step.count, _RUN):
        n_values = min(_RUN, 2 * step.count - begin)
        real_sum = pointer_at(address(through_real, begin), envelopes)
        imaginary_sum = pointer_at(address(through_imaginary, begin), envelopes)
        for i in range(n_values):
            real_sum[i] = 0
            imaginary_sum[i] = 0
        first = 2 * step.start + begin
        for offset in range(step.n_bands):
            band = tree.steps[step.first_band + offset]
            bins = pointer_at(address(envelopes, 2 * band.envelope_at + first), envelopes)
            real = tree.taps[2 * (step.taps_at + offset)]
            imaginary = tree.taps[2 * (step.taps_at + offset) + 1]
            for i in range(min(n_values, 2 * band.bins - first)):
                value = bins[i]
                real_sum[i] += real * value
                imaginary_sum[i] += imaginary * value


@compiled(inline=True, inner=True)
def _join(step: Any, through_real: Array, through_imaginary: Array, mixed: Array) -> None:
    sign = mixed.dtype.type(-1 if step.mirrors_previous else 1)
    support = mixed[2 * step.start :]
    for k in range(step.count):
        real = index(2 * k)
        imaginary = index(2 * k + 1)
        support[real] = through_real[real] - sign * through_imaginary[imaginary]
        support[imaginary] = through_real[imaginary] + sign * through_imaginary[real]
