"""Training a model on labelled data."""

from typing import Any

import numpy as np
from sklearn.base import clone

from fourierscat.core.errors import InputError
from fourierscat.jobs.labelled import Labelled
from fourierscat.learn.classifier import SignalClassifier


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
    return groups if len(np.unique(groups)) < 0.95 * len(groups) else None


def train(data: Labelled, model: SignalClassifier, comm: Any = None) -> SignalClassifier:
    """Return a copy of `model`, fitted on `training_cases(data)`."""
    data = training_cases(data)
    fitted = clone(model).fit(data.cases, data.labels, shared_groups(data.groups), comm)
    fitted.channel_names_ = data.channel_names
    return fitted
