"""From samples to a segment's spectrum, and the memory in which each thread works."""

import math
import threading

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.decimation import decimate
from fourierscat.fourier.execution.cpu.fftw import empty_aligned, execute
from fourierscat.fourier.execution.cpu.pointers import address

_VALUES_PER_LINE = 16  # rows that are a multiple of this long are all aligned
_LARGEST_KEPT = 2**22
_kept = threading.local()


def thread_buffer(name: str, n_rows: int, n_values: int, dtype: str) -> Array:
    """Return this thread's array of a name, rows aligned. Fresh memory costs a fault per page."""
    width = math.ceil(n_values / _VALUES_PER_LINE) * _VALUES_PER_LINE
    held = getattr(_kept, name, None)
    if held is None or held.dtype != dtype or len(held) < n_rows * width:
        held = empty_aligned(n_rows * width, dtype)
        if len(held) <= _LARGEST_KEPT:
            setattr(_kept, name, held)
    return held[: n_rows * width].reshape(n_rows, width)


@compiled(reorder=True, allocates=False)
def measure_samples(samples: Array, mean: Array, variance: Array) -> None:
    """Sums are about the first sample, so that a constant has exactly no variance."""
    for row in range(len(samples)):
        x = samples[row]
        first = np.float64(x[0])
        total = 0.0
        for i in range(len(x)):
            total += x[i] - first
        centre = first + total / len(x)
        squares = 0.0
        for i in range(len(x)):
            squares += (x[i] - centre) ** 2
        mean[row] = centre
        variance[row] = squares / len(x)


@compiled(allocates=False)
def transform_samples(
    samples: Array,
    mean: Array,
    deviation: Array,
    fade: Array,
    lead: int,
    length: int,
    is_thinned: bool,
    buffer: Array,
    fft: tuple[int, int],
    out: Array,
) -> None:
    """Standardise, fade and pad each row, and write its FFT. `fft` is an entry point and a plan."""
    n = samples.shape[1]
    inside = buffer[lead : lead + n]
    for row in range(len(samples)):
        for i in range(lead):
            buffer[i] = 0
        for i in range(lead + n, length):
            buffer[np.uint64(i)] = 0
        x = samples[row]
        centre = mean[row]
        gain = 1 / deviation[row] if deviation[row] else 1.0
        for i in range(n):
            inside[i] = (x[i] - centre) * gain
        for i in range(len(fade)):
            inside[i] *= fade[i]
            inside[n - 1 - i] *= fade[i]
        if is_thinned:
            decimate(buffer, length)
        execute(fft[0], fft[1], address(buffer, 0), address(out[row], 0))
