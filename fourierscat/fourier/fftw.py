"""FFTW, as pyFFTW installs it, called straight from compiled kernels.

A cascade makes thousands of small FFTs. Calling FFTW's own entry points keeps all of them off the
interpreter and its lock, and lets threads share one plan per length. Plans are estimated, never
measured: a measured plan changes from run to run, and the last bits of every result with it.
"""

import ctypes
import sys
import threading
import weakref
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyfftw
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fourierscat.signals import Array

ALIGNMENT = 64
_BACKWARD, _ESTIMATE = 1, 1 << 6
_planner_lock = threading.RLock()  # FFTW's planner is not thread-safe; its execution is


def _ladder(*rungs: tuple[tuple[int, ...], int, int]) -> Array:
    """Return the even lengths from `2**low` to `2**high` that have one of these odd parts."""
    return np.unique(
        [
            odd << shift
            for odd_parts, low, high in rungs
            for odd in odd_parts
            for shift in range(1, high + 1)
            if 2**low <= odd << shift <= 2**high
        ]
    )


# Estimated plans are quickest on powers of two while these fit the first-level cache. Beyond it
# they are up to twice as quick on lengths with several factors of five.
_BAND_LENGTHS = _ladder(
    ((1, 3, 5, 25), 1, 9),
    ((1, 5), 9, 12),
    ((3, 15, 45, 75, 125), 12, 14),
    ((5, 25, 75, 125, 375, 625), 13, 40),
)
_SIGNAL_LENGTHS = _ladder(
    ((1, 3, 5, 7, 9, 15, 25, 45), 1, 14), ((25, 125, 225, 375, 625, 1125, 1375), 14, 40)
)


def band_length(at_least: Array) -> Array:
    """Round up to lengths at which the complex FFT is quick."""
    return _BAND_LENGTHS[np.searchsorted(_BAND_LENGTHS, at_least)]


def signal_length(at_least: float) -> int:
    """Round up to one of a few lengths per octave, so that clips of many lengths share plans."""
    return int(_SIGNAL_LENGTHS[np.searchsorted(_SIGNAL_LENGTHS, int(np.ceil(at_least)))])


def aligned(shape: int | tuple[int, ...], dtype: Any) -> Array:
    return pyfftw.empty_aligned(shape, dtype, n=ALIGNMENT)


@cache
def _function(dtype: str, name: str, *argtypes: Any) -> Any:
    suffix = "f" if dtype == "float32" else ""
    extension = Path(pyfftw.pyfftw.__file__)
    # Elsewhere a library's handle also finds the symbols of the libraries that it links to.
    if sys.platform == "win32":
        extension = extension.with_name(f"libfftw3{suffix}-3.dll")
    function = getattr(ctypes.CDLL(str(extension)), f"fftw{suffix}_{name}")
    function.argtypes, function.restype = argtypes, ctypes.c_void_p
    return function


def _destroy(dtype: str, handle: int) -> None:
    with _planner_lock:
        _function(dtype, "destroy_plan", ctypes.c_void_p)(handle)


class Transform:
    """An unnormalised FFT between two aligned arrays. Whoever uses `handle` must hold this object."""

    def __init__(self, n: int, dtype: str, real: bool) -> None:
        integer, pointer = ctypes.c_int, ctypes.c_void_p
        # An estimated plan looks only at where the arrays start.
        source, target = aligned(1, dtype), aligned(1, dtype)
        arrays = source.ctypes.data, target.ctypes.data
        with _planner_lock:
            _function(dtype, "plan_with_nthreads", integer)(1)
            if real:
                planner = _function(dtype, "plan_dft_r2c_1d", integer, pointer, pointer, integer)
                self.handle: int = planner(n, *arrays, _ESTIMATE)
            else:
                planner = _function(
                    dtype, "plan_dft_1d", integer, pointer, pointer, integer, integer
                )
                self.handle = planner(n, *arrays, _BACKWARD, _ESTIMATE)
        if not self.handle:
            raise MemoryError(f"FFTW could not plan a transform of {n:,} points")
        weakref.finalize(self, _destroy, dtype, self.handle).atexit = False


@lru_cache(maxsize=256)
def band_transform(n: int, dtype: str, real: bool) -> Transform:
    """Return the forward real, or else the inverse complex, FFT of a `band_length`."""
    return Transform(n, dtype, real)


@cache
def entry_points(dtype: str) -> tuple[int, int]:
    """Return the addresses that `execute` takes for a complex and for a real transform."""
    inverse, forward = (
        ctypes.cast(_function(dtype, name), ctypes.c_void_p).value or 0
        for name in ("execute_dft", "execute_dft_r2c")
    )
    return inverse, forward


@intrinsic
def execute(_: Any, entry_point: Any, handle: Any, source: Any, target: Any) -> Any:
    """In a kernel, run a plan on two arrays, all given by address. Addresses keep it cacheable."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = context.get_value_type(types.voidptr)
        function_type = ir.FunctionType(ir.VoidType(), [pointer] * 3)
        function = builder.inttoptr(arguments[0], function_type.as_pointer())
        builder.call(function, [builder.inttoptr(value, pointer) for value in arguments[1:]])

    return types.void(*[types.intp] * 4), generate
