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
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.encoding import decode_value, encode_value
from fourierscat.learn.forest import ForestHead
from fourierscat.learn.lengths import Lengths
from fourierscat.learn.linear import LinearHead
from fourierscat.learn.migrations import from_version_1
from fourierscat.learn.predictor import Predictor
from fourierscat.learn.settings import check_settings
from fourierscat.learn.targets import as_objects
from fourierscat.sound.hearing import Hearing

FORMAT_VERSION = 2
_DOCUMENT = "model.json"
_HEADS: dict[str, Any] = {"linear": LinearHead, "forest": ForestHead}


def save(model: SignalClassifier | SignalTransformer, path: str | os.PathLike) -> None:
    """Write a fitted classifier or transformer, replacing `path` only once the file is whole."""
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
            saved = decode_value(document["model"], archive)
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
    predictor = model.predictor_
    head = predictor.head
    classes = predictor.classes
    if not isinstance(head, LinearHead | ForestHead):
        raise InputError(
            f"cannot save a model whose classifier is {head}: only ridge, "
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
        "hearing": predictor.hearing and asdict(predictor.hearing),
        "lengths": predictor.lengths and asdict(predictor.lengths),
    }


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
    head = _HEADS[saved["head"]](**saved["weights"])
    head.check(n_features, len(classes))
    hearing = saved["hearing"] and Hearing(**saved["hearing"])
    lengths = saved["lengths"] and Lengths(**saved["lengths"])
    for part in filter(None, [hearing, lengths]):
        part.check()
    check_settings(model)
    model.predictor_ = Predictor(
        classes=classes,
        features=features,
        head=head,
        importances=importances,
        window=model.window,
        hop=model.hop,
        weighting=model.weighting,
        hearing=hearing,
        lengths=lengths,
    )
    return _name_channels(model, saved["channel_names"])


def _name_channels(model: Any, names: Any) -> Any:
    if names is not None and len(names) != model.n_channels_:
        raise InputError("its channel names do not match its channels")
    model.channel_names_ = names and list(map(str, names))
    return model
