"""The statistics that can be taken of an envelope. Free of NumPy, so that `--help` can list them.

To add one, give it an entry here, and compute it in the `measure` step of each executor.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Invariant:
    """`degree` is the power of the envelope's size by which the invariant scales.

    `pool(first, second, share)` joins its values on two parts of a signal, of which the second
    has that share of the time.
    """

    symbol: str
    degree: int
    pool: Callable[[Any, Any, float], Any] | None = None


INVARIANTS = {
    "mean": Invariant("S", degree=1),
    "dispersion": Invariant("V", degree=2),
    "max": Invariant("max", degree=1, pool=lambda first, second, _: first.clip(min=second)),
}
#: The paper's two. They are pooled together, have an order 0, and can be averaged locally.
MOMENTS = ("mean", "dispersion")
#: The others are taken on the whole envelope, in order of time, on its exact grid.
OTHER_INVARIANTS = tuple(name for name in INVARIANTS if name not in MOMENTS)


def symbol_of(invariant: Any) -> str:
    """Return what an invariant, or a user's callable, is called in columns and messages."""
    if not callable(invariant):
        return INVARIANTS[invariant].symbol
    named = getattr(invariant, "func", invariant)  # functools.partial
    return getattr(named, "__name__", type(named).__name__).strip("<>")
