"""Training a model on labelled data."""

import os
from collections.abc import Mapping
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.fourier.parameters import as_tuple
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.models import put_on_device
from fourierscat.learn.card import fingerprints_of
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import AUTO
from fourierscat.learn.regressor import SignalRegressor
from fourierscat.learn.sensors import Sensors
from fourierscat.learn.settings import can_detect
from fourierscat.presets import default_preset, preset

Model = TypeVar("Model", bound=SignalModel)
_MOSTLY_ALONE = 0.95  # groups per case


def reading_to_train(preset_name: str | None, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Return arguments of `load_labelled`. Only a window that was asked for cuts logs."""
    window = changes.get("window", preset_name and preset(preset_name).window)
    return {
        "window": None if window == AUTO else window,
        "hop": changes.get("hop"),
        "sample_rate": changes.get("sample_rate"),
        "cuts_logs": "window" in changes,
    }


def model_for(
    data: Labelled, preset_name: str | None, changes: Mapping[str, Any], device: str | None = None
) -> tuple[str, SignalModel]:
    """Return the preset, chosen by the kind of data if it is not named, with these parameters."""
    name = preset_name or default_preset(data.is_audio, data.is_audio and data.needs_detector)
    model: SignalModel = preset(name)
    if data.is_regression:
        weighting = "level" if model.weighting == "activity" else model.weighting
        parameters = model.get_params(deep=False) | {"class_weight": None, "weighting": weighting}
        model = SignalRegressor(**parameters)
    if data.cutting is not None:  # its cases are windows already
        changes = {key: changes[key] for key in changes.keys() - {"window", "hop", "sample_rate"}}
        changes["window"] = AUTO
        if data.cutting.step_seconds and as_tuple(model.features)[0].takes_recordings:
            changes["sample_rate"] = 1 / data.cutting.step_seconds
    if data.is_audio and not as_tuple(model.features)[0].takes_recordings:
        raise InputError(f"the {name} preset is for series; {data.source} holds recordings")
    if "n_features" in changes:  # which means nothing without a selector
        model.set_params(selector=model.selector or "ridge")
    put_on_device(model.features, device)
    return name, model.set_params(**changes)


def training_cases(data: Labelled) -> Labelled:
    """Leave out a given test split, and whatever shares a group with it."""
    if data.is_test is None or not data.is_test.any():
        return data
    rows = data.apart_from(np.flatnonzero(data.is_test))
    if not len(rows):
        raise InputError("no case is left to train on: all are in the test split or its groups")
    return data.subset(rows)


def shared_groups(groups: np.ndarray) -> np.ndarray | None:
    """Return `groups` if they matter. A stray duplicate is not worth giving up leave-one-out."""
    return groups if len(np.unique(groups)) < _MOSTLY_ALONE * len(groups) else None


def train(data: Labelled, model: Model, comm: Any = None) -> Model:
    """Return a copy of `model`, fitted on the data that `load_labelled` read.

    A given test split is left out, with whatever shares a group with it. `comm` is an mpi4py
    communicator.
    """
    data = training_cases(data.as_learned_by(can_detect(model)))
    fitted = clone(model).fit(data.cases, data.labels, shared_groups(data.groups), comm)
    fitted.channel_names_ = data.channel_names
    card = fitted.predictor_.card
    assert card is not None
    sources = set(data.recordings) if data.is_audio else set(map(Path, data.files))
    fingerprints = fingerprints_of(sources) if sources else card.fingerprints
    card = replace(
        card,
        source=os.path.basename(os.path.abspath(data.source)) if data.files else "",
        fingerprints=np.sort(fingerprints),
    )
    sensors = None
    if data.files and not data.is_audio:
        sensors = Sensors.of(data.cases, **asdict(data.logging))
    fitted.predictor_ = replace(fitted.predictor_, card=card, cutting=data.cutting, sensors=sensors)
    return fitted
