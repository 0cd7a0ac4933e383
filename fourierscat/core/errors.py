"""How bad input is reported, and the checks that raise it."""

import math
import sys
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """Something the user gave cannot be used. The message names the thing and the cause."""


class NoBand(InputError):
    """A transformer has no filter within the band that some recordings hold."""


class OutOfMemory(InputError):
    """A device has too little memory for the signals that it was given at once."""


class DamagedAudioWarning(UserWarning):
    """A recording was read, but part of it is missing or could not be decoded."""


class ShortSignalWarning(UserWarning):
    """Most of a scattering's filters respond for longer than its cases last."""


class DataWarning(UserWarning):
    """Data was read, but some of it was left out, or a reader had to decide what it meant."""


def check_choice(name: str, value: Any, choices: Collection[str | None]) -> None:
    if not (isinstance(value, str | None) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}")


def check_integer(name: str, value: Any, low: int = 1, high: float = math.inf) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        limits = f"of at least {low}" if high == math.inf else f"from {low} to {high:,}"
        raise InputError(f"{name} must be a whole number {limits}; got {value!r}")
    return int(value)


def check_positive(name: str, value: Any, below: float = math.inf) -> float:
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not is_real or not 0 < value < min(below, sys.float_info.max):
        limit = "" if below == math.inf else f" below {below:,}"
        raise InputError(f"{name} must be a positive number{limit}; got {value!r}")
    return float(value)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional library, or say how to get it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{module} is needed and could not be imported ({error}); "
            f'in the fourierscat folder, run: pip install ".[{extra}]"'
        ) from error
