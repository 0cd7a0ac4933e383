"""Training a model on labelled data."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.fourier.parameters import as_tuple
from fourierscat.jobs.labelled import Labelled
from fourierscat.jobs.models import put_on_device
from fourierscat.learn.card import fingerprints_of
from fourierscat.learn.classifier import SignalClassifier
from fourierscat.learn.predictor import AUTO
from fourierscat.learn.settings import can_detect
from fourierscat.presets import default_preset, preset

_MOSTLY_ALONE = 0.95  # groups per case


def window_to_read(preset_name: str | None, changes: Mapping[str, Any]) -> float | None:
    """Return the seconds that a short annotation should be widened to, before the data is known."""
    window = changes.get("window", preset_name and preset(preset_name).window)
    return None if window == AUTO else window


def model_for(
    data: Labelled, preset_name: str | None, changes: Mapping[str, Any], device: str | None = None
) -> tuple[str, SignalClassifier]:
    """Return the preset, chosen by the kind of data if it is not named, with these parameters."""
    name = preset_name or default_preset(data.is_audio, data.is_audio and data.needs_detector)
    model = preset(name)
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


def train(data: Labelled, model: SignalClassifier, comm: Any = None) -> SignalClassifier:
    """Return a copy of `model`, fitted on `training_cases(data)`."""
    data = training_cases(data.as_learned_by(can_detect(model)))
    fitted = clone(model).fit(data.cases, data.labels, shared_groups(data.groups), comm)
    fitted.channel_names_ = data.channel_names
    card = fitted.predictor_.card
    assert card is not None
    fingerprints = fingerprints_of(set(data.recordings)) if data.recordings else card.fingerprints
    card = replace(
        card,
        source=os.path.basename(os.path.abspath(data.source)) if data.files else "",
        fingerprints=np.sort(fingerprints),
    )
    fitted.predictor_ = replace(fitted.predictor_, card=card)
    return fitted
