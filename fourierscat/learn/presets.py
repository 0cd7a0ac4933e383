"""Ready-made classifiers. docs/benchmarks.md says how each was chosen and what it scores."""

from collections.abc import Callable

from fourierscat.errors import InputError, check_choice, check_positive
from fourierscat.fourier.joint import JointScattering
from fourierscat.fourier.network import rate_to_hold
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.lightwaves.transformer import LightWaveS

PRESETS: dict[str, Callable[[], SignalClassifier]] = {
    "birds": lambda: SignalClassifier(
        JointScattering(), selector=None, window=3.0, weighting="activity", class_weight="balanced"
    ),
    "audio": lambda: SignalClassifier(
        [
            FourierScattering(nonlinearity="modulus", scaling="relative", dynamic_range=70),
            JointScattering(fmin=60, fmax=16_000, Q=8, denoise=False),
        ],
        selector=None,
        window="auto",
        weighting="level",
    ),
    "sensors": lambda: SignalClassifier(LightWaveS(levels=(1,), candidates="mixed"), window="auto"),
    "paper-birds": lambda: SignalClassifier(
        FourierScattering(normalize="l1"),
        selector=None,
        classifier="forest",
        window="auto",
        weighting="level",
    ),
    "paper-lightwaves": lambda: SignalClassifier(
        LightWaveS(), selector="anova-mrmr", window="auto"
    ),
}


def preset(name: str) -> SignalClassifier:
    """Return an unfitted classifier, which `set_params` can change.

    "birds" is for field recordings, "audio" for sound in general and "sensors" for multichannel
    series. "paper-birds" and "paper-lightwaves" are the two papers' recipes.
    """
    check_choice("preset", name, PRESETS)
    return PRESETS[name]()


def set_band(model: SignalClassifier, **band: float | None) -> SignalClassifier:
    """Give all of a model's features this `fmin`, `fmax` or `sample_rate`, where it is not None.

    A fixed sample rate that was not given rises to hold `fmax`.
    """
    given = {name: value for name, value in band.items() if value is not None}
    for each in as_tuple(model.features):
        if unknown := given.keys() - each.get_params().keys():
            option = f"--{min(unknown).replace('_', '-')}"
            raise InputError(f"{option} is for scattering, which this preset does not use")
        each.set_params(**given)
        if "fmax" in given and "sample_rate" not in given and each.sample_rate is not None:
            each.sample_rate = max(
                each.sample_rate, rate_to_hold(2 * check_positive("fmax", each.fmax))
            )
    return model
