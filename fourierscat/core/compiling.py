"""The one way in which functions are compiled."""

from collections.abc import Callable
from typing import Any

import numba
from numba.core.compiler_lock import global_compiler_lock

from fourierscat.core.locks import wait_before_fork

wait_before_fork(global_compiler_lock)  # a function's first call holds it, to compile or to load


def compiled(
    *, reorder: bool = False, inline: bool = False, inner: bool = False, allocates: bool = True
) -> Callable[[Callable], Any]:
    """Compile a function that releases the GIL, so that our own threads can run it.

    `reorder` lets sums be regrouped, which vector instructions need. NaN and infinity keep their
    meaning either way. A function that never `allocates` counts no references to its arrays, and
    nor do those that it calls, so it can pass whole tuples of them for nothing.

    An `inner` function is called by compiled code alone, never from Python. It then needs no
    wrapper and no cache of its own, which would take longer to make than the function.
    """
    options = {
        "nogil": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "contract", "nsz"} if reorder else False,
        "forceinline": inline,
        "no_cpython_wrapper": inner,
        "no_cfunc_wrapper": True,
    }
    if not allocates:
        options["_nrt"] = False

    def compile_function(function: Callable) -> Any:
        try:
            return numba.njit(cache=not inner, **options)(function)
        except RuntimeError:  # no folder is writable, so each process compiles for itself
            return numba.njit(**options)(function)

    return compile_function
