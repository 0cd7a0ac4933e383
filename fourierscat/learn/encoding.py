"""Estimators and their values as JSON and plain arrays, and back, without running any code."""

import zipfile
from importlib import import_module
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.fourier.calls import CallScattering
from fourierscat.fourier.invariants import symbol_of
from fourierscat.fourier.joint import JointScattering
from fourierscat.fourier.transformer import FourierScattering
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.regressor import SignalRegressor
from fourierscat.lightwaves.transformer import LightWaveS

#: The only classes that a file can name. scikit-learn's are imported only if it does.
_OURS = {
    each.__name__: each
    for each in (
        SignalClassifier,
        SignalRegressor,
        FourierScattering,
        JointScattering,
        CallScattering,
        LightWaveS,
    )
}
_SCIKIT_LEARNS = {
    "RandomForestClassifier": "sklearn.ensemble",
    "ExtraTreesClassifier": "sklearn.ensemble",
    "RandomForestRegressor": "sklearn.ensemble",
    "ExtraTreesRegressor": "sklearn.ensemble",
    "LogisticRegression": "sklearn.linear_model",
}


def _class_named(name: str) -> Any:
    return _OURS.get(name) or getattr(import_module(_SCIKIT_LEARNS[name]), name)


def encode_value(value: Any, arrays: list[Array]) -> Any:
    """Return JSON's form of `value`. Every object has one key, which says what it stands for."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [encode_value(each, arrays) for each in value]
    if isinstance(value, tuple | range):
        return {"tuple": encode_value(list(value), arrays)}
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {"fields": {key: encode_value(each, arrays) for key, each in value.items()}}
    if isinstance(value, dict):  # class weights, whose keys are labels of any type
        return {"pairs": encode_value(list(value.items()), arrays)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    name = type(value).__name__
    if (name in _OURS or name in _SCIKIT_LEARNS) and type(value) is _class_named(name):
        parameters = value.get_params(deep=False)
        # Neither is part of a fitted model: the next machine has its own device and cores.
        parameters.pop("device", None)
        parameters.pop("n_jobs", None)
        if isinstance(parameters.get("random_state"), np.random.RandomState):
            del parameters["random_state"]
        if "dtype" in parameters:
            parameters["dtype"] = np.dtype(parameters["dtype"]).name
        return {name: encode_value(parameters, arrays)}
    raise InputError(
        f"cannot save a model that holds {symbol_of(value) if callable(value) else name}: "
        "a model file stores plain values and no code"
    )


def decode_value(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [decode_value(each, archive) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tuple":
        return tuple(decode_value(content, archive))
    if kind == "fields":
        return {key: decode_value(each, archive) for key, each in content.items()}
    if kind == "pairs":
        return dict(decode_value(content, archive))
    if kind == "array":
        with archive.open(f"{content}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is tested at the end
        return array
    estimator = _class_named(kind)()
    parameters = decode_value(content, archive)
    if kind not in _OURS:  # only a refit uses these, and scikit-learn's come and go
        parameters = {key: parameters[key] for key in parameters.keys() & estimator.get_params()}
    return estimator.set_params(**parameters)
