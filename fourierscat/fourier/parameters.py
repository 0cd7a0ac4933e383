"""What a user chooses about a scattering. Free of NumPy, so that `--help` can list the choices."""

import warnings
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_LAYERS
from fourierscat.fourier.invariants import symbol_of

#: Each named nonlinearity, and its p in |x|^p. Any p between the two will do too.
#: A root would lift the filters' cut tails into the result, and a higher power needs finer grids.
NONLINEARITIES = {"power": 2.0, "modulus": 1.0}
PATH_RULES = ("envelope", "all")
BOUNDARIES = ("taper", "periodic")
NORMALIZATIONS = ("rms", "l1", None)
#: Each scaling, and what it puts before a column's name.
SCALINGS = {"log": "log", "raw": "", "relative": "rel", "floor": "floor"}
DTYPES = ("float32", "float64")
WAVELETS = ("morlet", "dog")


@dataclass(eq=False, repr=False)
class Parameters:
    """The arguments of `FourierScattering`, which documents them."""

    J: int | Sequence[int] = (8, 12)
    Q: int | Sequence[int] = (8, 1)
    sample_rate: float | None = None
    fmin: float | None = None
    fmax: float | None = None
    nonlinearity: str | float = "power"
    invariants: Sequence[str | Callable] = ("mean", "dispersion")
    averaging: float | Sequence[float] | None = None
    paths: str = "envelope"
    boundary: str = "taper"
    normalize: str | None = "rms"
    scaling: str | Sequence[str] = "log"
    epsilon: float = 1e-4
    dtype: Any = "float32"
    n_jobs: int | None = None
    device: str | None = None
    wavelet: Any = "morlet"
    mix_channels: bool = True
    dynamic_range: float = 120
    J_fr: int | None = None
    Q_fr: int = 1


_FEATURE_PARAMETERS = [
    each.name for each in fields(Parameters) if each.name not in ("n_jobs", "device")
]


@dataclass(frozen=True)
class Fitted:
    """All that a scattering learns from its cases."""

    n_channels: int = 1
    rate: float | None = None  # set where files, not the user, chose it
    n_samples: float | None = None  # at the network's rate; local averaging needs it
    top: float | None = None  # in Hz: nothing above it is read, not even for the level
    #: Models of format version 1 were trained with longer fades, and on what the ends then added.
    has_first_edges: bool = False


def feature_parameters(parameters: Parameters) -> dict[str, Any]:
    """Return the parameters that decide the features, as opposed to where they are computed."""
    values = {name: getattr(parameters, name) for name in _FEATURE_PARAMETERS}
    for name, value in values.items():
        if not isinstance(value, Hashable) or isinstance(value, range):
            values[name] = as_tuple(value)
        try:
            hash(values[name])
        except TypeError:
            raise InputError(f"{name} cannot be {value!r}") from None
    return values


def per_layer(parameters: Parameters) -> list[tuple]:
    """Return each layer's J, Q and wavelet.

    A lone J or wavelet serves every layer. A lone Q is the first layer's, and the others get 1.
    """
    J, Q, wavelets = map(as_tuple, (parameters.J, parameters.Q, parameters.wavelet))
    n_layers = max(len(J), len(Q))
    if len(J) == 1:
        J *= n_layers
    if len(Q) == 1:
        Q += (1,) * (n_layers - 1)
    if len(wavelets) == 1:
        wavelets *= n_layers
    if len(J) != len(Q) or not 1 <= len(J) <= MAX_LAYERS:
        raise InputError(
            f"J and Q need one entry per layer, for 1 to {MAX_LAYERS} layers; got J={J}, Q={Q}"
        )
    if len(wavelets) != n_layers:
        raise InputError(
            f"wavelet needs one entry, or one for each of the {n_layers} layers; got "
            f"{len(wavelets)}"
        )
    return list(zip(J, Q, wavelets))


def warn_of_lone_layer(parameters: Parameters) -> None:
    J, Q = parameters.J, parameters.Q
    if isinstance(J, Integral) and isinstance(Q, Integral):
        warnings.warn(
            f"J={J}, Q={Q} is one layer, where Kymatio makes two. For two, write Q=({Q}, 1); "
            f"for one without this warning, Q=({Q},)",
            stacklevel=3,
        )


def exponent_of(nonlinearity: Any) -> float:
    """Return the p of |x|^p."""
    if isinstance(nonlinearity, str) and nonlinearity in NONLINEARITIES:
        return NONLINEARITIES[nonlinearity]
    is_number = isinstance(nonlinearity, Real) and not isinstance(nonlinearity, bool)
    if is_number and 1 <= nonlinearity <= 2:
        return float(nonlinearity)
    given = (
        f"the function {symbol_of(nonlinearity)}" if callable(nonlinearity) else repr(nonlinearity)
    )
    raise InputError(
        f"nonlinearity must be 'power', 'modulus', or a number p from 1 to 2 for |x|^p; got {given}"
    )


def as_tuple(value: Any) -> tuple:
    """Return a parameter that takes one value or several as a tuple."""
    if hasattr(type(value), "__array_function__"):  # NumPy's, which is not imported here
        value = value.tolist()
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)
