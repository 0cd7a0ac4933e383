"""Ready-made classifiers. docs/benchmarks.md says how each was chosen and what it scores."""

from typing import TYPE_CHECKING

from fourierscat.core.errors import check_choice

if TYPE_CHECKING:
    from fourierscat.learn.classifier import SignalClassifier

PRESETS = ("birds", "audio", "sensors", "paper-birds", "paper-lightwaves")


def default_preset(is_audio: bool, needs_detector: bool) -> str:
    if needs_detector:
        return "birds"
    return "audio" if is_audio else "sensors"


def preset(name: str) -> "SignalClassifier":
    """Return an unfitted classifier, which `set_params` can change.

    "birds" is for field recordings, "audio" for sound in general and "sensors" for multichannel
    series. "paper-birds" and "paper-lightwaves" are the two papers' recipes.
    """
    check_choice("preset", name, PRESETS)
    # Imported here, so that `--help` can list the names without loading NumPy.
    from fourierscat.fourier.calls import CallScattering
    from fourierscat.fourier.joint import JointScattering
    from fourierscat.fourier.transformer import FourierScattering
    from fourierscat.learn.classifier import SignalClassifier
    from fourierscat.lightwaves.transformer import LightWaveS

    if name == "birds":
        return SignalClassifier(
            CallScattering(),
            selector=None,
            window=1.0,
            weighting="activity",
            class_weight="balanced",
        )
    if name == "audio":
        features = [
            FourierScattering(nonlinearity="modulus", scaling="relative", dynamic_range=70),
            JointScattering(fmin=60, fmax=16_000, Q=8, denoise=False),
        ]
        return SignalClassifier(features, selector=None, window="auto", weighting="level")
    if name == "sensors":
        return SignalClassifier(LightWaveS(levels=(1,), candidates="mixed"), window="auto")
    if name == "paper-birds":
        return SignalClassifier(
            FourierScattering(normalize="l1"),
            selector=None,
            classifier="forest",
            window="auto",
            weighting="level",
        )
    return SignalClassifier(LightWaveS(), selector="anova-mrmr", window="auto")
