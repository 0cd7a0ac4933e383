"""FFTW, as pyFFTW installs it, called straight from compiled kernels.

A cascade makes thousands of small FFTs. Calling FFTW's own entry points keeps all of them off the
interpreter and its lock, and lets threads share one plan per length. Plans are estimated, never
measured: a measured plan changes from run to run, and the last bits of every result with it.
"""

import ctypes
import sys
import threading
import weakref
from functools import cache
from pathlib import Path
from typing import Any

import pyfftw
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from fourierscat.signals import Array

ALIGNMENT = 64
_BACKWARD, _ESTIMATE = 1, 1 << 6
_planner_lock = threading.RLock()  # FFTW's planner is not thread-safe; its execution is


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
    """An unnormalised FFT between two aligned arrays. Hold it for as long as `handle` is in use.

    It is the forward FFT of `n` reals if `real`, and otherwise the inverse of `n` complex numbers.
    With `columns`, it runs down that many columns of matrices whose rows are `strides` apart.
    """

    def __init__(
        self, n: int, dtype: str, real: bool = False, columns: int = 1, strides: tuple = (1, 1)
    ) -> None:
        integer, pointer = ctypes.c_int, ctypes.c_void_p
        # An estimated plan looks only at where the arrays start.
        arrays = aligned(1, dtype), aligned(1, dtype)
        source, target = ((a.ctypes.data, None, stride, 1) for a, stride in zip(arrays, strides))
        flags = (_ESTIMATE,) if real else (_BACKWARD, _ESTIMATE)
        layout = [pointer, pointer, integer, integer]
        planner = _function(
            dtype,
            "plan_many_dft_r2c" if real else "plan_many_dft",
            *[integer, pointer, integer, *layout, *layout, *[integer] * len(flags)],
        )
        with _planner_lock:
            _function(dtype, "plan_with_nthreads", integer)(1)
            self.handle: int = planner(
                1, ctypes.byref(integer(n)), columns, *source, *target, *flags
            )
        if not self.handle:
            raise MemoryError(f"FFTW could not plan a transform of {n:,} points")
        weakref.finalize(self, _destroy, dtype, self.handle).atexit = False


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


@intrinsic
def pointer_at(_: Any, address: Any, like: Any) -> Any:
    """In a kernel, see the memory at an address as numbers of the array `like`'s type."""
    kind = types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.intp, like), generate
