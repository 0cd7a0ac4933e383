"""Taking the steps that `execution/ends.py` describes off an envelope's spectrum."""

from typing import Any

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at

_BLUR_REACH = 6  # deviations, past which a Gaussian is below float32's rounding


@compiled(reorder=True, inline=True, inner=True)
def _decay(x: Any, real: Any) -> Any:
    """Return exp(-x) to within 1e-5, for x up to 18, in a form that vectorises as exp does not."""
    u = x * real(1 / 32)
    root = real(1) - u * (real(1) - u * (real(1 / 2) - u * (real(1 / 6) - u * real(1 / 24))))
    for _ in range(5):
        root *= root
    return root


@compiled(reorder=True, inline=True, inner=True)
def remove_ends(spectrum: Array, n_bins: int, ends: Array, blur: float) -> None:
    """Measure the envelope's level at the signal's start and stop, and subtract a step at each."""
    real = spectrum.dtype.type
    row = ends.shape[2]
    n_bins = min(n_bins, row // 2)
    bins = pointer_at(address(spectrum, 0), spectrum)
    probes = pointer_at(address(ends, 0), spectrum)
    steps = pointer_at(address(ends, 2 * row), spectrum)
    start = stop = real(0)
    for i in range(2 * n_bins):
        start += probes[i] * bins[i]
        stop += probes[row + i] * bins[i]
    rate = real(blur * blur / 2)
    for i in range(2 * min(n_bins, int(_BLUR_REACH / blur) + 1)):
        k = real(np.int32(i) >> np.int32(1))
        bins[i] -= _decay(rate * k * k, real) * (start * steps[i] + stop * steps[row + i])
