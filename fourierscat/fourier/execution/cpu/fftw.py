"""FFTW's plans, made by pyFFTW and run straight from compiled code.

A cascade makes thousands of small FFTs. Running them by address keeps all of them off the
interpreter and its lock, and lets threads share one plan per length. Plans are estimated, never
measured: a measured plan changes from run to run, and the last bits of every result with it.

A process has one FFTW planner, which is not thread-safe, and the lock with which pyFFTW guards it
is private. So pyFFTW makes and destroys every plan, and no library has to be looked for.
"""

import ctypes
from functools import cache
from typing import Any, ClassVar

import numpy as np
import pyfftw
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy.lib.stride_tricks import as_strided

from fourierscat.core.errors import InputError
from fourierscat.core.locks import fork_safe_lock
from fourierscat.core.samples import Array

ALIGNMENT = 64
_planner_lock = fork_safe_lock()  # held around pyFFTW's own lock, for which a fork does not wait


def empty_aligned(shape: int | tuple[int, ...], dtype: Any) -> Array:
    return pyfftw.empty_aligned(shape, dtype, n=ALIGNMENT)


class _PlanFields(ctypes.Structure):
    """The start of a `pyfftw.FFTW` object, as pyfftw.pxd declares it for compiled callers."""

    _fields_ = (
        ("python_header", ctypes.c_byte * object.__basicsize__),
        ("methods", ctypes.c_void_p),
        ("planner", ctypes.c_void_p),
        ("execute", ctypes.c_void_p),
        ("destroy", ctypes.c_void_p),
        ("set_threads", ctypes.c_void_p),
        ("handle", ctypes.c_void_p),
        ("input_array", ctypes.c_void_p),
    )


def _addresses(plan: pyfftw.FFTW) -> tuple[int, int]:
    """Return the address of the function that runs a plan, and that of the plan within FFTW."""
    fields = _PlanFields.from_address(id(plan))
    if fields.input_array != id(plan.input_array):
        raise InputError(
            f"pyFFTW {pyfftw.__version__} keeps its plans where fourierscat cannot find them; "
            "install pyFFTW 0.15"
        )
    return fields.execute, fields.handle


def _stand_in(n_rows: int, n_columns: int, row_stride: int, dtype: Any) -> Array:
    """Return a matrix with no memory behind it: an estimated plan looks only at where it starts."""
    start = empty_aligned(1, dtype)
    return as_strided(start, (n_rows, n_columns), (row_stride * start.itemsize, start.itemsize))


class Transform:
    """An unnormalised FFT between two aligned arrays. Hold it for as long as `handle` is in use.

    It is the forward FFT of `n` reals if `real`, and otherwise the inverse of `n` complex numbers.
    With `columns`, it runs down that many columns of matrices whose rows are `strides` apart.
    """

    # Garbage collection can run while any lock is held, so it takes none. It leaves a plan here,
    # to be destroyed when the next one is made.
    _retired: ClassVar[list[pyfftw.FFTW | None]] = []

    def __init__(
        self, n: int, dtype: str, real: bool = False, columns: int = 1, strides: tuple = (1, 1)
    ) -> None:
        complex_type = np.result_type(dtype, 1j)
        source = _stand_in(n, columns, strides[0], dtype if real else complex_type)
        target = _stand_in(n // 2 + 1 if real else n, columns, strides[1], complex_type)
        direction = "FFTW_FORWARD" if real else "FFTW_BACKWARD"
        with _planner_lock:
            self._retired.clear()
            self._plan = pyfftw.FFTW(
                source, target, axes=[0], direction=direction, flags=["FFTW_ESTIMATE"], threads=1
            )
        self.entry_point, self.handle = _addresses(self._plan)

    def __del__(self) -> None:
        self._retired.append(vars(self).pop("_plan", None))


@cache
def entry_points(dtype: str) -> tuple[int, int]:
    """Return the addresses that `execute` takes for a complex and for a real transform."""
    return Transform(2, dtype).entry_point, Transform(2, dtype, real=True).entry_point


@intrinsic
def execute(_: Any, entry_point: Any, handle: Any, source: Any, target: Any) -> Any:
    """In compiled code, run a plan on two arrays. All go by address, which keeps it cacheable."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = context.get_value_type(types.voidptr)
        function_type = ir.FunctionType(ir.VoidType(), [pointer] * 3)
        function = builder.inttoptr(arguments[0], function_type.as_pointer())
        builder.call(function, [builder.inttoptr(value, pointer) for value in arguments[1:]])

    return types.void(*[types.intp] * 4), generate
