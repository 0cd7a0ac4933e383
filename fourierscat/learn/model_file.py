"""Model files: a zip of one JSON document and plain arrays. Loading runs no code."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, fields
from importlib import import_module
from typing import Any

import numpy as np

import fourierscat
from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_MODEL_BYTES
from fourierscat.core.signals import Array
from fourierscat.core.transformer import SignalTransformer
from fourierscat.fourier.invariants import name_of
from fourierscat.io.files import atomic_write
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.heads import EstimatorHead, ForestHead, LinearHead
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.migrations import from_version_1
from fourierscat.learn.targets import as_objects
from fourierscat.sound.hearing import Hearing

FORMAT_VERSION = 2
_DOCUMENT = "model.json"
_HEADS: dict[str, Any] = {"linear": LinearHead, "forest": ForestHead}
_OURS = ("SignalClassifier", "FourierScattering", "JointScattering", "LightWaveS")
#: The only classes that a file can name, and where they live.
_CLASSES = dict.fromkeys(_OURS, "fourierscat") | {
    "RandomForestClassifier": "sklearn.ensemble",
    "ExtraTreesClassifier": "sklearn.ensemble",
    "LogisticRegression": "sklearn.linear_model",
}


def save(model: SignalClassifier | SignalTransformer, path: str | os.PathLike) -> None:
    """Write a fitted classifier or transformer, replacing `path` only once the file is whole."""
    arrays: list[Array] = []
    document = {
        "format": "fourierscat",
        "format_version": FORMAT_VERSION,
        "written_by": fourierscat.__version__,
        "model": _encode(_fitted(model), arrays),
    }
    if sum(array.nbytes for array in arrays) > MAX_MODEL_BYTES - 2**24:
        raise InputError(f"this model is past the limit of {MAX_MODEL_BYTES:,} bytes")
    with (
        atomic_write(path) as file,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, True, 1) as out,
    ):
        with out.open(_DOCUMENT, "w") as member:
            member.write(json.dumps(document, indent=1).encode())
        for index, array in enumerate(arrays):
            with out.open(f"{index}.npy", "w") as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


def load(path: str | os.PathLike) -> Any:
    """Read what `save` wrote. The file is checked throughout, and need not be trusted."""
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_MODEL_BYTES:
                raise InputError(f"it unpacks to more than the limit of {MAX_MODEL_BYTES:,} bytes")
            document = json.loads(archive.read(_DOCUMENT))
            if document["format_version"] > FORMAT_VERSION:
                raise InputError(
                    f"it has format version {document['format_version']}, which is newer than "
                    f"this fourierscat's {FORMAT_VERSION}; upgrade fourierscat"
                )
            saved = _decode(document["model"], archive)
            return _restore(from_version_1(saved) if document["format_version"] == 1 else saved)
    except InputError as error:
        cause = str(error)
    except (FileNotFoundError, PermissionError, IsADirectoryError) as error:
        cause = str(error.strerror)
    except (
        ArithmeticError, AttributeError, EOFError, LookupError, MemoryError, OSError, RuntimeError,
        TypeError, ValueError, zipfile.BadZipFile, zlib.error,
    ) as error:  # fmt: skip
        cause = f"it is damaged, or is not a fourierscat model ({error})"
    raise InputError(f"cannot load {path}: {cause}")


def _fitted(model: Any) -> dict[str, Any]:
    if not isinstance(model, SignalClassifier | SignalTransformer):
        raise InputError(f"cannot save a {type(model).__name__}: it is not a fourierscat estimator")
    model._check_fitted()
    if isinstance(model, SignalTransformer):
        names = getattr(model, "channel_names_", None)
        return {"estimator": model, "state": model.get_state(), "channel_names": names}
    head, classes = model.head_, model.classes_
    if isinstance(head, EstimatorHead):
        raise InputError(
            f"cannot save a model whose classifier is {type(head.estimator).__name__}: only ridge, "
            "forests and logistic regression can be stored as plain arrays"
        )
    return {
        "estimator": model,
        "classes": classes.tolist() if classes.dtype.kind == "O" else classes,
        "features": [_fitted(each) for each in model.features_],
        "head": next(name for name, kind in _HEADS.items() if type(head) is kind),
        "weights": {field.name: getattr(head, field.name) for field in fields(head)},
        "importances": model.feature_importances_,
        "channel_names": model.channel_names_,
        "hearing": model.hearing_ and asdict(model.hearing_),
        "lengths": model.lengths_ and asdict(model.lengths_),
    }


def _restore(saved: dict[str, Any]) -> Any:
    model = saved["estimator"]
    if isinstance(model, SignalTransformer):
        return _name_channels(model.set_state(saved["state"]), saved["channel_names"])
    features = [_restore(each) for each in saved["features"]]
    classes, importances = saved["classes"], saved["importances"]
    classes = as_objects(classes) if isinstance(classes, list) else classes
    head, n_features = (
        _HEADS[saved["head"]](**saved["weights"]),
        sum(f.n_columns_ for f in features),
    )
    head.check(n_features, len(classes))
    hearing = saved["hearing"] and Hearing(**saved["hearing"])
    lengths = saved["lengths"] and Lengths(**saved["lengths"])
    for part in filter(None, [hearing, lengths]):
        part.check()
    model.adopt(classes, features, head, importances.astype(float), hearing, lengths)
    if classes.ndim != 1 or importances.shape != (n_features,):
        raise InputError("its classes or importances have the wrong shape")
    return _name_channels(model, saved["channel_names"])


def _name_channels(model: Any, names: Any) -> Any:
    if names is not None and len(names) != model.n_channels_:
        raise InputError("its channel names do not match its channels")
    model.channel_names_ = names and list(map(str, names))
    return model


def _encode(value: Any, arrays: list[Array]) -> Any:
    """Return JSON's form of `value`. Every object has one key, which says what it stands for."""
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, list):
        return [_encode(each, arrays) for each in value]
    if isinstance(value, tuple | range):
        return {"tuple": _encode(list(value), arrays)}
    if isinstance(value, dict) and all(type(key) is str for key in value):
        return {"fields": {key: _encode(each, arrays) for key, each in value.items()}}
    if isinstance(value, dict):  # class weights, whose keys are labels of any type
        return {"pairs": _encode(list(value.items()), arrays)}
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        arrays.append(value)
        return {"array": len(arrays) - 1}
    name = type(value).__name__
    if name in _CLASSES and type(value) is getattr(import_module(_CLASSES[name]), name):
        parameters = value.get_params(deep=False)
        # Neither is part of a fitted model: the next machine has its own device and cores.
        parameters.pop("device", None)
        parameters.pop("n_jobs", None)
        if isinstance(parameters.get("random_state"), np.random.RandomState):
            del parameters["random_state"]
        if "dtype" in parameters:
            parameters["dtype"] = np.dtype(parameters["dtype"]).name
        return {name: _encode(parameters, arrays)}
    raise InputError(
        f"cannot save a model that holds {name_of(value) if callable(value) else name}: "
        "a model file stores plain values and no code"
    )


def _decode(value: Any, archive: zipfile.ZipFile) -> Any:
    if isinstance(value, list):
        return [_decode(each, archive) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    if kind == "tuple":
        return tuple(_decode(content, archive))
    if kind == "fields":
        return {key: _decode(each, archive) for key, each in content.items()}
    if kind == "pairs":
        return dict(_decode(content, archive))
    if kind == "array":
        with archive.open(f"{content}.npy") as member:
            array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # the checksum is tested at the end
        return array
    estimator = getattr(import_module(_CLASSES[kind]), kind)()
    parameters = _decode(content, archive)
    if kind not in _OURS:  # only a refit uses these, and scikit-learn's come and go
        parameters = {key: parameters[key] for key in parameters.keys() & estimator.get_params()}
    return estimator.set_params(**parameters)
