"""What a user chooses about a scattering. Free of NumPy, so that `--help` can list the choices."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields
from typing import Any

from fourierscat.core.errors import InputError

NONLINEARITIES = ("power", "modulus")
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
    nonlinearity: str = "power"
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


def as_tuple(value: Any) -> tuple:
    """Return a parameter that takes one value or several as a tuple."""
    if hasattr(type(value), "__array_function__"):  # NumPy's, which is not imported here
        value = value.tolist()
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)
