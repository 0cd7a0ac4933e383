"""Ready-made classifiers. docs/benchmarks.md says how each was chosen and what it scores."""

from collections.abc import Callable

from fourierscat.core.errors import check_choice
from fourierscat.fourier.joint import JointScattering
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
