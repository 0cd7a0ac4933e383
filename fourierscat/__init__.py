"""Invariant features and classifiers for sound and sensor signals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fourierscat.core.version import __version__ as __version__

if TYPE_CHECKING:
    from fourierscat.core.errors import DamagedAudioWarning as DamagedAudioWarning
    from fourierscat.core.errors import DataWarning as DataWarning
    from fourierscat.core.errors import InputError as InputError
    from fourierscat.core.errors import ShortSignalWarning as ShortSignalWarning
    from fourierscat.core.samples import Clip as Clip
    from fourierscat.fourier.bank import FilterBank as FilterBank
    from fourierscat.fourier.bank import MorletBank as MorletBank
    from fourierscat.fourier.calls import CallScattering as CallScattering
    from fourierscat.fourier.joint import JointScattering as JointScattering
    from fourierscat.fourier.layers import Layers as Layers
    from fourierscat.fourier.transformer import FourierScattering as FourierScattering
    from fourierscat.fourier.wavelets import Wavelet as Wavelet
    from fourierscat.io.audio import read_audio as read_audio
    from fourierscat.io.feature_tables import read_features as read_features
    from fourierscat.io.series.reading import read_series as read_series
    from fourierscat.jobs.stability.measure import stability as stability
    from fourierscat.learn.classifier import SignalClassifier as SignalClassifier
    from fourierscat.learn.model_file import load as load
    from fourierscat.learn.model_file import save as save
    from fourierscat.learn.regressor import SignalRegressor as SignalRegressor
    from fourierscat.lightwaves.transformer import LightWaveS as LightWaveS
    from fourierscat.presets import preset as preset
    from fourierscat.timeline.stream import Stream as Stream

# Names load on first use: scikit-learn and numba take seconds to import; `--help` needs neither.
_HOMES = {
    "CallScattering": "fourier.calls",
    "Clip": "core.samples",
    "DamagedAudioWarning": "core.errors",
    "DataWarning": "core.errors",
    "FilterBank": "fourier.bank",
    "FourierScattering": "fourier.transformer",
    "InputError": "core.errors",
    "JointScattering": "fourier.joint",
    "Layers": "fourier.layers",
    "LightWaveS": "lightwaves.transformer",
    "MorletBank": "fourier.bank",
    "ShortSignalWarning": "core.errors",
    "SignalClassifier": "learn.classifier",
    "SignalRegressor": "learn.regressor",
    "Stream": "timeline.stream",
    "Wavelet": "fourier.wavelets",
    "load": "learn.model_file",
    "preset": "presets",
    "read_audio": "io.audio",
    "read_features": "io.feature_tables",
    "read_series": "io.series.reading",
    "save": "learn.model_file",
    "stability": "jobs.stability.measure",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in ("jobs", "plots"):
        return import_module(f"fourierscat.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'fourierscat' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"fourierscat.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "jobs", "plots", "__version__"]
