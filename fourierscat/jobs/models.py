"""The models that jobs are given: loading them, placing them, and matching data to them."""

import hashlib
import os
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from joblib import hash as digest

from fourierscat.core.errors import InputError
from fourierscat.core.signals import Signals
from fourierscat.fourier.parameters import as_tuple
from fourierscat.io.choices import Choices, ModelChannels
from fourierscat.io.files import SERIES_SUFFIXES, suffix_of
from fourierscat.io.series.channels import match_channels, wanted_names
from fourierscat.learn.model import SignalModel
from fourierscat.learn.model_file import load


def load_model(path: str, n_jobs: int | None = None, device: str | None = None) -> SignalModel:
    model = load(path)
    if not isinstance(model, SignalModel):
        raise InputError(f"{path} holds a {type(model).__name__}, not a classifier or a regressor")
    put_on_device(model.predictor_.all_features, device)
    return model.set_params(n_jobs=n_jobs)


def put_on_device(transformers: Any, device: str | None) -> None:
    if device is None:
        return
    for each in as_tuple(transformers):
        if "device" not in each.get_params():
            raise InputError(
                f"--device is for scattering; {type(each).__name__} runs on the processor"
            )
        each.set_params(device=device)


def fingerprint(model: SignalModel) -> str:
    """Return a digest of all that a model's predictions depend on."""
    predictor = model.predictor_
    features = [
        (each.get_params() | {"n_jobs": None}, each.get_state()) for each in predictor.all_features
    ]
    settings = (
        predictor.window,
        predictor.hop,
        predictor.weighting,
        predictor.hearing,
        predictor.lengths,
    )
    detector = predictor.detector and replace(predictor.detector, features=None)
    parts = map(
        digest, [features, predictor.head, predictor.classes, predictor.scale, settings, detector]
    )
    return hashlib.sha256("".join(parts).encode()).hexdigest()


def channels_of(model: SignalModel) -> ModelChannels:
    """Return what a reader needs to give a model just its channels. Others may hold anything."""
    cutting = model.predictor_.cutting
    columns = {"label": cutting.label_column, "group": cutting.group_column} if cutting else {}
    return ModelChannels(model.n_channels_, model.channel_names_, model.channels_, columns)


def reading_for(model: SignalModel) -> dict[str, Any]:
    """Return the arguments with which `load_labelled` gives a model cases like its own."""
    cutting = model.predictor_.cutting
    return {
        "window": cutting or model.window_,
        "cuts_logs": cutting is not None,
        "model": channels_of(model),
        "regression": model._is_regression,
    }


def is_for_series(model: SignalModel, inputs: Iterable[str | os.PathLike]) -> bool:
    predictor = model.predictor_
    are_series = all(suffix_of(each) in SERIES_SUFFIXES for each in inputs)
    return are_series or not predictor.is_for_sound or predictor.cutting is not None


def in_model_order(
    cases: Signals, names: list[str] | None, model: SignalModel, where: Any
) -> Signals:
    """Match channels by name, where both the model and the cases have names."""
    wanted = wanted_names(Choices(model=channels_of(model)))
    if names is None or wanted is None or names in (wanted, model.channel_names_):
        return cases
    rows = match_channels(wanted, names, where)
    return [np.asarray(case)[rows] for case in cases]
