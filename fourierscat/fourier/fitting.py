"""What a scattering learns from its cases: their channels, a rate that holds them, a length."""

from dataclasses import replace

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.signals import Signals
from fourierscat.fourier.parameters import Fitted, Parameters
from fourierscat.fourier.rates import rate_of_features, rate_to_hold
from fourierscat.io.opening import opened

_CASES_MEASURED = 50


def fit_to(signals: Signals, parameters: Parameters, lowest_rate: float = 0) -> Fitted:
    """The rate that is chosen holds `lowest_rate` too."""
    n_channels = 0
    rates = []
    for index, case in enumerate(signals[:1] if isinstance(signals, np.ndarray) else signals):
        with opened(case, f"case {index}", warns=False) as source:
            is_mixed = source.is_recording and parameters.mix_channels
            own_channels = 1 if is_mixed else source.n_channels
            n_channels = n_channels or own_channels
            if own_channels != n_channels:
                raise InputError(
                    f"{source.name} has {own_channels} channels; case 0 has {n_channels}"
                )
            if source.rate is not None:
                rates.append(source.rate)
    fitted = Fitted(n_channels, rate_to_hold(max(lowest_rate, *rates)) if rates else None)
    # With local averaging each frame is a column, so the length must be exact.
    is_exact = parameters.averaging is not None
    n_samples = first_length(signals, rate_of_features(parameters, fitted), is_exact)
    return replace(fitted, n_samples=n_samples)


def first_length(signals: Signals, rate: float | None, is_exact: bool) -> float | None:
    """Return the first case's length, in samples at `rate`, if it is known."""
    with opened(signals[0], warns=False) as first:
        n_samples = first.stated_samples
        if is_exact:
            n_samples = sum(chunk.shape[1] for chunk in first.chunks())
        if first.rate is not None:
            n_samples = n_samples * (rate or 0) / first.rate
    return n_samples or None


def usual_length(signals: Signals, rate: float | None) -> float:
    """Return the median length, in samples at `rate`. A file that does not say counts as long."""
    lengths = []
    for case in signals[:: max(1, len(signals) // _CASES_MEASURED)]:
        with opened(case, warns=False) as source:
            ratio = (rate or 1) / source.rate if source.rate else 1
            lengths.append((source.stated_samples or np.inf) * ratio)
    return float(np.median(lengths))
