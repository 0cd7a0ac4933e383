"""Memory by address, for FFTW and for loops that must carry no bookkeeping of arrays."""

from typing import Any

import numpy as np
from numba import types
from numba.extending import intrinsic

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array


@compiled(inline=True, inner=True)
def address(array: Array, at: int) -> Any:
    return np.intp(array.ctypes.data) + at * array.itemsize


@intrinsic
def pointer_at(_: Any, address: Any, like: Any) -> Any:
    """In compiled code, see the memory at an address as numbers of the array `like`'s type."""
    kind = types.CPointer(like.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(kind))

    return kind(types.intp, like), generate
