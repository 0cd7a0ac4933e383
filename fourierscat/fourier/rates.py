"""The sample rate for which a scattering's filters are made."""

import math

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.limits import MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from fourierscat.fourier.parameters import Fitted, Parameters

BASE_RATE = 48_000.0
_SLOWEST_AUDIO = 8000  # Hz


def check_sample_rate(value: float) -> float:
    rate = check_positive("sample_rate", value, MAX_SAMPLE_RATE)
    if rate < MIN_SAMPLE_RATE:
        raise InputError(f"sample_rate must be at least {MIN_SAMPLE_RATE:g} Hz; got {value!r}")
    return rate


def rate_to_hold(highest_rate: float) -> float:
    """Return the features' rate for some recordings: one grid for all audio, or else their own."""
    if highest_rate < _SLOWEST_AUDIO:
        return float(highest_rate)
    return BASE_RATE * 2 ** octaves_above_base(highest_rate)


def octaves_above_base(rate: float) -> int:
    return max(0, math.ceil(math.log2(rate / BASE_RATE)))


def rate_of_features(parameters: Parameters, fitted: Fitted) -> float | None:
    """Return the rate that the user gave, or else the one that the recordings chose."""
    if parameters.sample_rate is None:
        return fitted.rate
    return check_sample_rate(parameters.sample_rate)
