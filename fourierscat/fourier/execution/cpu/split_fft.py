"""To and from an envelope's grid, through FFTs that stay in cache.

A grid of `rows * width` points is held a row at a time, point t at row `t % rows` and column
`t // rows`. A sum does not care about the order, so the usual transposition is never needed.
"""

from functools import lru_cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.cpu.fftw import Transform, execute
from fourierscat.fourier.execution.cpu.pointers import address, pointer_at
from fourierscat.fourier.execution.fft_lengths import STRIP, count_rows

#: Complex numbers between the rows of a matrix, or its columns would all share a few cache lines.
ROW_GAP = 8
_VECTOR = 8
GRID = np.dtype(
    [
        (name, "i8")
        for name in ("n", "rows", "width", "along_row", "down_columns", "forward", "twiddles")
    ]
)


class Grid:
    """The plans for one length. Hold it for as long as `record`, a `GRID`, is in use."""

    def __init__(self, n: int, dtype: str) -> None:
        rows = count_rows(n)
        width = n // rows
        if rows == 1:
            plans = [Transform(n, dtype)] * 2 + [Transform(n, dtype, real=True)]
        else:
            plans = [
                _row_transform(width, dtype),
                Transform(rows, dtype, columns=width, strides=(width, width + ROW_GAP)),
                Transform(rows // 2, dtype, columns=width, strides=(width + ROW_GAP, width)),
            ]
        self._plans = plans
        self._twiddles = _twiddles(n, rows).astype(np.result_type(dtype, 1j))
        self.record = n, rows, width, *(plan.handle for plan in plans), self._twiddles.ctypes.data


class GridChoices:
    """The three grids that each of some steps tries in turn. Hold it while they are in use."""

    def __init__(self, steps: Array, dtype: str) -> None:
        sizes = np.column_stack([steps["coarse_grids"], steps["grid"]])
        distinct, choices = np.unique(sizes, return_inverse=True)
        self._grids = [_grid_of(n, dtype) for n in distinct.tolist()]
        self.records = np.array([grid.record for grid in self._grids], GRID)
        self.choices = choices.reshape(sizes.shape)
        #: Complex numbers that a buffer must hold, to serve any of them.
        self.n_work_bins = int((self.records["n"] + ROW_GAP * self.records["rows"]).max(initial=1))


def _twiddles(n: int, rows: int) -> Array:
    """exp(2 pi i r k / n) is a product of two small tables: one for k's strip, one within it."""
    if rows == 1:
        return np.zeros(0)
    k = np.concatenate([np.arange(STRIP), np.arange(0, n // rows, STRIP)])
    steps = np.concatenate([np.outer(np.arange(rows), k).ravel(), np.arange(0, n // 2, STRIP)])
    return np.exp(2j * np.pi / n * steps)


_row_transform = lru_cache(maxsize=64)(Transform)
_grid_of = lru_cache(maxsize=512)(Grid)


@intrinsic
def _multiply(_: Any, source: Any, factors: Any, factor: Any, target: Any, like: Any) -> Any:
    """Multiply the `_VECTOR` complex numbers at `source` by as many `factors`, and by one `factor`.

    Left to itself the compiler separates real from imaginary parts, which takes twice as long.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        real = context.get_value_type(like.dtype)
        vector = ir.VectorType(real, 2 * _VECTOR)
        indices = ir.VectorType(ir.IntType(32), 2 * _VECTOR)
        lanes = range(2 * _VECTOR)
        signs = vector([-1.0, 1.0] * _VECTOR)

        def at(address: Any, kind: Any = vector) -> Any:
            return builder.inttoptr(address, kind.as_pointer())

        def pick(values: Any, order: list[int]) -> Any:
            return builder.shuffle_vector(values, values, indices(order))

        def times(x: Any, y: Any, reals: list[int]) -> Any:
            straight = builder.fmul(x, pick(y, reals), flags=["contract"])
            imaginary = builder.fmul(pick(y, [lane + 1 for lane in reals]), signs)
            crossed = builder.fmul(pick(x, [lane ^ 1 for lane in lanes]), imaginary)
            return builder.fadd(straight, crossed, flags=["contract"])

        x, many = (builder.load(at(address), align=4) for address in arguments[:2])
        one = ir.VectorType(real, 2)(None)
        for part in range(2):
            one = builder.insert_element(
                one, builder.extract_value(arguments[2], part), ir.IntType(32)(part)
            )
        x = times(times(x, many, [lane & ~1 for lane in lanes]), one, [0] * len(lanes))
        builder.store(x, at(arguments[3]), align=4)

    return types.void(types.intp, types.intp, factor, types.intp, like), generate


@compiled(inline=True, inner=True)
def _twiddle(grid: Any, row: int, source: int, target: int, like: Array) -> None:
    """Multiply each `source[k]` by exp(2 pi i row k / n)."""
    n_strips = grid.width // STRIP
    size = 2 * like.itemsize
    inner = grid.twiddles + size * row * (STRIP + n_strips)
    outer = pointer_at(inner + size * STRIP, like)
    for strip in range(n_strips):
        factor = outer[2 * strip], outer[2 * strip + 1]
        for k in range(0, STRIP, _VECTOR):
            at = size * (STRIP * strip + k)
            _multiply(source + at, inner + size * k, factor, target + at, like)


@compiled(reorder=True, inline=True, inner=True)
def inverse_row(grid: Any, row: int, inverse: int, band: Array, matrix: Array, out: Array) -> None:
    """Write one row of `band`'s inverse FFT to the start of `out`. Rows must be asked in order."""
    source = address(band, 0)
    if grid.rows > 1:
        if row == 0:
            execute(inverse, grid.down_columns, source, address(matrix, 0))
        source = address(out, 2 * (grid.width + ROW_GAP))
        _twiddle(grid, row, address(matrix, 2 * row * (grid.width + ROW_GAP)), source, band)
    execute(inverse, grid.along_row, source, address(out, 0))


@compiled(reorder=True, inline=True, inner=True)
def add_row(grid: Any, row: int, inverse: int, points: Array, rows: Array) -> None:
    """Begin the inverse FFT of a grid with one row of complex `points`, which has room after."""
    target = address(rows, 2 * row * grid.width)
    transformed = address(points, 2 * (grid.width + ROW_GAP)) if grid.rows > 1 else target
    execute(inverse, grid.along_row, address(points, 0), transformed)
    if grid.rows > 1:
        _twiddle(grid, row, transformed, target, points)


@compiled(inline=True, inner=True)
def finish_rows(grid: Any, inverse: int, rows: Array, matrix: Array) -> Array:
    """Return the FFT that `add_row` began: in order, but with `ROW_GAP` after each `width` bins."""
    if grid.rows == 1:
        return rows
    execute(inverse, grid.down_columns, address(rows, 0), address(matrix, 0))
    return matrix


@compiled(reorder=True, inner=True)
def forward_real(
    grid: Any,
    ffts: tuple[int, int],
    envelope: Array,
    matrix: Array,
    spare: Array,
    n_bins: int,
    out: Array,
) -> None:
    """Write at least the first `n_bins` of the FFT of a real envelope."""
    inverse, real = ffts
    if grid.rows == 1:
        execute(real, grid.forward, address(envelope, 0), address(out, 0))
        return
    width = grid.width
    # Even and odd points go in as the real and imaginary parts of one FFT of half the length.
    packed = pointer_at(address(spare, 0), spare)
    transformed = address(spare, 2 * (width + ROW_GAP))
    for row in range(0, grid.rows, 2):
        points = pointer_at(address(envelope, row * width), envelope)
        for j in range(width):
            packed[2 * j] = points[j]
            packed[2 * j + 1] = points[width + j]
        execute(inverse, grid.along_row, address(spare, 0), transformed)
        _twiddle(grid, row, transformed, address(matrix, row * (width + ROW_GAP)), spare)
    execute(inverse, grid.forward, address(matrix, 0), address(spare, 0))
    _unpack(grid, spare, n_bins, out)


@compiled(reorder=True, inline=True, inner=True)
def _unpack(grid: Any, packed: Array, n_bins: int, out: Array) -> None:
    """Part the even and odd points' spectra. `packed` is an inverse FFT, so it runs backwards."""
    half = grid.n // 2
    one_half = packed.dtype.type(0.5)
    packed[2 * half] = packed[0]
    packed[2 * half + 1] = packed[1]
    row_length = 2 * packed.itemsize * (STRIP + grid.width // STRIP)
    inner = pointer_at(grid.twiddles + row_length, packed)
    outer = pointer_at(grid.twiddles + grid.rows * row_length, packed)
    for strip in range((min(n_bins, half) + STRIP - 1) // STRIP):
        at = 2 * STRIP * strip
        rising = pointer_at(address(packed, at), packed)
        falling = pointer_at(address(packed, 2 * half - at), packed)
        bins = pointer_at(address(out, at), out)
        outer_real, outer_imaginary = outer[2 * strip], outer[2 * strip + 1]
        for k in range(STRIP):
            cosine = inner[2 * k] * outer_real - inner[2 * k + 1] * outer_imaginary
            sine = inner[2 * k] * outer_imaginary + inner[2 * k + 1] * outer_real
            a, b = falling[-2 * k], falling[1 - 2 * k]  # bin k, as a + bi
            c, d = rising[2 * k], rising[2 * k + 1]  # bin half - k
            bins[2 * k] = one_half * (a + c + cosine * (b + d) + sine * (c - a))
            bins[2 * k + 1] = one_half * (b - d + cosine * (c - a) - sine * (b + d))
    out[2 * half] = packed[0] - packed[1]  # Nyquist's bin
    out[2 * half + 1] = 0


@compiled(inner=True)
def in_time_order(grid: Any, envelope: Array, out: Array) -> None:
    source = pointer_at(address(envelope, 0), envelope)
    target = pointer_at(address(out, 0), out)
    for start in range(0, grid.width, STRIP):
        for row in range(grid.rows):
            for j in range(start, min(start + STRIP, grid.width)):
                target[j * grid.rows + row] = source[row * grid.width + j]
