"""The passes over a band and its envelope: filtering, squaring, sums, maxima and integrals."""

import math
from typing import Any

import numpy as np
from numpy import uint64 as index

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at

RUN = 2048  # terms summed in the working precision before they join a float64 total
_INT32 = np.zeros(1, np.int32)
_PEAK_RUN = 256  # points that are passed over together if none comes near the peak so far
_NEAR_PEAK = 0.8  # no summit between grid points rises further above them than this allows


@compiled(reorder=True, inline=True, inner=True)
def weigh_support(support: Array, gains: Array, scale: float, count: int, band: Array) -> float:
    """Write a filter's support, times its gains, to `band` (equation 11). Return its energy."""
    to_series = gains.dtype.type(scale)
    energy = 0.0
    for begin in range(0, count, RUN):
        run = gains.dtype.type(0)
        for k in range(begin, min(begin + RUN, count)):
            gain = gains[index(k)] * to_series
            real = support[index(2 * k)] * gain
            imaginary = support[index(2 * k + 1)] * gain
            band[index(2 * k)] = real
            band[index(2 * k + 1)] = imaginary
            run += real * real + imaginary * imaginary
        energy += run
    return energy


@compiled(reorder=True, inline=True, inner=True)
def rectify(response: Array, gain: Any, exponent: float, out: Array) -> None:
    """Write the envelope: the response's squared modulus, times `gain`, to half the `exponent`."""
    is_modulus = exponent == 1
    for i in range(len(out)):
        real = response[index(2 * i)]
        imaginary = response[index(2 * i + 1)]
        squared = (real * real + imaginary * imaginary) * gain
        out[index(i)] = np.sqrt(squared) if is_modulus else squared
    if exponent != 1 and exponent != 2:
        half = out.dtype.type(exponent / 2)
        for i in range(len(out)):
            out[index(i)] **= half


@compiled(reorder=True, inline=True, inner=True)
def sums_about(values: Array, begin: int, end: int, centre: Any) -> tuple[float, float]:
    """Return the sums of `values - centre` and of its square."""
    first = second = 0.0
    for start in range(begin, end, RUN):
        run_first = run_second = values.dtype.type(0)
        for i in range(start, min(start + RUN, end)):
            deviation = values[index(i)] - centre
            run_first += deviation
            run_second += deviation * deviation
        first += run_first
        second += run_second
    return first, second


@compiled(inner=True)
def crossfaded_sums(values: Array, begin: float, end: float, ramp: float) -> tuple[float, float]:
    """Return the sums about 1 of a block's share of `values`, which count as zero outside it.

    Neighbouring blocks have other grids, so their shares must blend smoothly.
    """
    n = len(values)
    inner_begin = max(math.ceil(begin + ramp), 0)
    inner_end = max(min(math.ceil(end - ramp), n), inner_begin)
    first, second = sums_about(values, inner_begin, inner_end, values.dtype.type(1))
    n_outside = n - (inner_end - inner_begin)
    first -= n_outside
    second += n_outside
    rising = max(math.ceil(begin - ramp), 0), inner_begin
    falling = inner_end, min(math.ceil(end + ramp), n)
    for low, high in rising, falling:
        for i in range(low, high):
            value = values[index(i)]
            depth = min(i - begin, end - i) / ramp
            share = (0.5 + 0.5 * math.sin(0.5 * math.pi * depth)) * value
            first += share
            second += share * (value - 2.0)
    return first, second


@compiled(reorder=True, inner=True)
def largest(values: Array, begin: int, end: int) -> float:
    """Return the maximum of non-negative values."""
    if values.itemsize == 4:  # their bits order them too, and vectorise better
        bits = pointer_at(address(values, 0), _INT32)
        top_bits = np.int32(0)
        for i in range(begin, end):
            top_bits = max(top_bits, bits[i])
        return float(np.int32(top_bits).view(np.float32))
    top = 0.0
    for i in range(begin, end):
        top = max(top, values[index(i)])
    return top


@compiled(inner=True)
def peak(envelope: Array, n: int, begin: int, end: int) -> float:
    """Return the maximum between grid points too, from a parabola through each high summit."""
    top = 0.0
    for start in range(begin, end, _PEAK_RUN):
        stop = min(start + _PEAK_RUN, end)
        if largest(envelope, start, stop) <= _NEAR_PEAK * top:
            continue
        for i in range(start, stop):
            here = envelope[i]
            if here > _NEAR_PEAK * top:
                before = envelope[i - 1 if i else n - 1]
                after = envelope[i + 1 if i + 1 < n else 0]
                bend = 2 * here - before - after
                is_summit = before <= here >= after and bend > 0
                top = max(top, here + (after - before) ** 2 / (8 * bend) if is_summit else here)
    return top


@compiled(inner=True)
def integrate(
    envelope: Array, n: int, edges: Array, spacing: float, gain: float, work: Array, out: Array
) -> None:
    """Integrate between `edges`, each grid point standing for the cell around it.

    Frames hold few points each, so differences of a running sum are faster than a loop for each.
    `work` has room for that sum: `n + 1` numbers in float64.
    """
    sums = pointer_at(address(work, 0), out)
    total = 0.0
    for i in range(n):
        sums[i] = total
        total += envelope[index(i)]
    sums[n] = total
    per_sample = 1 / spacing
    before = 0.0
    for edge in range(len(edges)):
        position = edges[index(edge)] * per_sample + 0.5
        point = int(position)
        up_to = sums[point] + envelope[index(point if point < n else 0)] * (position - point)
        if edge:
            out[index(edge - 1)] = (up_to - before) * (spacing * gain)
        before = up_to
