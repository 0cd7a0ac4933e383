"""What a user chooses about a scattering. Free of scikit-learn, which is slow to import."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError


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
    values = {field.name: getattr(parameters, field.name) for field in fields(Parameters)}
    del values["n_jobs"], values["device"]
    for name, value in values.items():
        if isinstance(value, list | range | np.ndarray):
            values[name] = as_tuple(value)
        try:
            hash(values[name])
        except TypeError:
            raise InputError(f"{name} cannot be {value!r}") from None
    return values


def as_tuple(value: Any) -> tuple:
    """Return a parameter that takes one value or several as a tuple."""
    if isinstance(value, np.ndarray):
        value = value.tolist()
    return tuple(value) if isinstance(value, list | tuple | range) else (value,)
