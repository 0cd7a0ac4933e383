"""What phi keeps of an envelope's spectrum, and what it leaves. `high_pass` is 1 less phi."""

from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.reductions import sums_about


@compiled(reorder=True, inner=True)
def smooth(spectrum: Array, n_bins: int, high_pass: Array, gain: float, out: Array) -> None:
    """Write the bins times phi (equation 12)."""
    real = spectrum.dtype.type
    for k in range(min(n_bins, len(high_pass))):
        phi = (real(1) - high_pass[index(k)]) * real(gain)
        out[index(2 * k)] = spectrum[index(2 * k)] * phi
        out[index(2 * k + 1)] = spectrum[index(2 * k + 1)] * phi


@compiled(reorder=True, inner=True)
def leave(spectrum: Array, n_bins: int, high_pass: Array, gain: float, out: Array) -> None:
    """Write the bins times 1 less phi."""
    for i in range(2 * n_bins):
        out[index(i)] = spectrum[index(i)] * spectrum.dtype.type(gain)
    for k in range(min(n_bins, len(high_pass))):
        out[index(2 * k)] *= high_pass[index(k)]
        out[index(2 * k + 1)] *= high_pass[index(k)]


@compiled(reorder=True, inner=True)
def residual_power(spectrum: Array, n_bins: int, high_pass: Array) -> float:
    """Return Parseval's sum over what phi leaves (equations 26 and 28)."""
    n_low = min(n_bins, len(high_pass))
    _, total = sums_about(spectrum, 2 * n_low, 2 * n_bins, spectrum.dtype.type(0))
    for k in range(n_low):
        real = spectrum[index(2 * k)] * high_pass[index(k)]
        imaginary = spectrum[index(2 * k + 1)] * high_pass[index(k)]
        total += real * real + imaginary * imaginary
    return 2 * total
