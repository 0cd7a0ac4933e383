"""Model files: a zip of one JSON document and plain arrays. Loading runs no code."""

import json
import os
import zipfile
import zlib
from dataclasses import asdict, fields
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.limits import MAX_MODEL_BYTES
from fourierscat.core.samples import Array
from fourierscat.core.transformer import SignalTransformer
from fourierscat.core.version import __version__
from fourierscat.io.files import atomic_write
from fourierscat.learn.card import Card, ChannelGains
from fourierscat.learn.detector import Detector
from fourierscat.learn.encoding import decode_value, encode_value
from fourierscat.learn.forest import ForestHead
from fourierscat.learn.kernel import KernelHead
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.linear import LinearHead
from fourierscat.learn.migrations import brought_up_to_date
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.sensors import Sensors
from fourierscat.learn.settings import check_settings
from fourierscat.learn.targets import Scale, as_objects
from fourierscat.sound.hearing import Hearing
from fourierscat.timeline.cutting import Cutting
from fourierscat.timeline.events import CallShapes

FORMAT_VERSION = 4
_PLAIN_DETECTOR_FIELDS = ("window", "hop", "clear_levels", "slope", "offset")
_PLAIN_PARTS: dict[str, Any] = {
    "hearing": Hearing,
    "lengths": Lengths,
    "card": Card,
    "scale": Scale,
    "channel_gains": ChannelGains,
    "cutting": Cutting,
    "sensors": Sensors,
}
_DOCUMENT = "model.json"
_HEADS: dict[str, Any] = {"linear": LinearHead, "forest": ForestHead, "kernel": KernelHead}


def save(model: SignalModel | SignalTransformer, path: str | os.PathLike) -> None:
    """Write a fitted model or transformer, replacing `path` only once the file is whole.

    By custom, the name ends in `.fsm`. docs/formats.md describes the file.
    """
    arrays: list[Array] = []
    document = {
        "format": "fourierscat",
        "format_version": FORMAT_VERSION,
        "written_by": __version__,
        "model": encode_value(_fitted(model), arrays),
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
    """Return the fitted model or transformer that `save` wrote.

    The file is checked throughout, and need not be trusted.
    """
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
            saved = decode_value(document["model"], archive)
            return _restore(brought_up_to_date(saved, document["format_version"]))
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
    if not isinstance(model, SignalModel | SignalTransformer):
        raise InputError(f"cannot save a {type(model).__name__}: it is not a fourierscat estimator")
    model._check_fitted()
    if isinstance(model, SignalTransformer):
        names = getattr(model, "channel_names_", None)
        return {"estimator": model, "state": model.get_state(), "channel_names": names}
    predictor = model.predictor_
    classes = predictor.classes
    detector = predictor.detector
    is_detectors = detector is not None and predictor.head is detector.head
    return {
        "estimator": model,
        "classes": classes.tolist() if classes.dtype.kind == "O" else classes,
        "features": [_fitted(each) for each in model.features_],
        **({"head": None} if is_detectors else _head_fields(predictor.head)),
        "importances": model.feature_importances_,
        "channel_names": model.channel_names_,
        **{name: (part := getattr(predictor, name)) and asdict(part) for name in _PLAIN_PARTS},
        "detector": detector and _detector_fields(detector),
        "lists_classes": predictor.lists_classes,
    }


def _head_fields(head: Any) -> dict[str, Any]:
    name = next((name for name, kind in _HEADS.items() if type(head) is kind), None)
    if name is None:
        raise InputError(
            f"cannot save a model whose classifier is {head}: only ridge, "
            "forests and logistic regression can be stored as plain arrays"
        )
    return {
        "head": name,
        "weights": {field.name: getattr(head, field.name) for field in fields(head)},
    }


def _detector_fields(detector: Detector) -> dict[str, Any]:
    plain = {name: getattr(detector, name) for name in _PLAIN_DETECTOR_FIELDS}
    parts = {"features": _fitted(detector.features), "shapes": asdict(detector.shapes)}
    return plain | parts | _head_fields(detector.head)


def _restore_detector(saved: dict[str, Any], n_classes: int) -> Detector:
    detector = Detector(
        features=_restore(saved["features"]),
        head=_HEADS[saved["head"]](**saved["weights"]),
        shapes=CallShapes(**saved["shapes"]),
        **{name: saved[name] for name in _PLAIN_DETECTOR_FIELDS},
    )
    detector.check(n_classes)
    return detector


def _restore(saved: dict[str, Any]) -> Any:
    model = saved["estimator"]
    if isinstance(model, SignalTransformer):
        return _name_channels(model.set_state(saved["state"]), saved["channel_names"])
    features = [_restore(each) for each in saved["features"]]
    n_features = sum(each.n_columns_ for each in features)
    classes = saved["classes"]
    classes = as_objects(classes) if isinstance(classes, list) else classes
    importances = saved["importances"].astype(float)
    if classes.ndim != 1 or importances.shape != (n_features,):
        raise InputError("its classes or importances have the wrong shape")
    detector = saved["detector"] and _restore_detector(saved["detector"], len(classes))
    lists_classes = bool(saved["lists_classes"] and detector.head)
    head = detector.head if saved["head"] is None else _HEADS[saved["head"]](**saved["weights"])
    if not lists_classes:
        head.check(n_features, len(classes))
    parts = {name: saved[name] and kind(**saved[name]) for name, kind in _PLAIN_PARTS.items()}
    n_channels = max(each.n_channels_ for each in features)
    sizes = {"card": [len(classes)], "channel_gains": [n_channels], "sensors": [n_channels]}
    for name, part in parts.items():
        if part is not None:
            part.check(*sizes.get(name, ()))
    if model._is_regression != (parts["scale"] is not None):
        raise InputError("it is part classifier and part regressor")
    check_settings(model)
    model.predictor_ = Predictor(
        classes=classes,
        features=features,
        head=head,
        importances=importances,
        window=model.window,
        hop=model.hop,
        weighting=model.weighting,
        detector=detector,
        lists_classes=lists_classes,
        **parts,
    )
    return _name_channels(model, saved["channel_names"])


def _name_channels(model: Any, names: Any) -> Any:
    if names is not None and len(names) != model.n_channels_:
        raise InputError("its channel names do not match its channels")
    model.channel_names_ = names and list(map(str, names))
    return model
