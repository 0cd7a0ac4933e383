"""Bringing the documents of earlier model files up to date. They then predict as they did."""

from typing import Any

import numpy as np

from fourierscat.core.errors import check_integer
from fourierscat.core.limits import MAX_OCTAVES

_VERSION_1_BASE_RATE = 48_000
_WHOLE_SPAN = (0, 16)  # as version 3 counts it


def brought_up_to_date(saved: dict[str, Any], version: int) -> dict[str, Any]:
    if version < 2:
        saved = _from_version_1(saved)
    if version < 3:  # such a model scans with its softmax, and says nothing of its training
        parts = "detector", "card", "scale", "channel_gains", "cutting"
        saved = saved | dict.fromkeys(parts) | {"lists_classes": False}
        for features in saved.get("features", [saved]):
            if drawn := features["state"].get("drawn"):  # every path pooled the whole case
                drawn["spans"] = np.tile(_WHOLE_SPAN, (len(drawn["dilations"]), 1))
    if version < 4:
        saved = saved | {"sensors": None}
    return saved


def _from_version_1(saved: dict[str, Any]) -> dict[str, Any]:
    """Such a model was trained with the first edges, on all frequencies, at any length.

    It keeps those for as long as it is not fitted again.
    """
    estimator = saved["estimator"]
    estimator.set_params(n_jobs=None)
    if "features" in saved:
        if estimator.window is not None:
            estimator.set_params(weighting="activity-v1", class_weight="balanced")
        features = list(map(_from_version_1, saved["features"]))
        return saved | {"features": features, "hearing": None, "lengths": None}
    state = saved["state"] | {"top": None, "has_first_edges": True}
    if "extra_octaves" in state:
        octaves = state.pop("extra_octaves")
        if octaves is not None:
            octaves = check_integer("extra_octaves", octaves, 0, MAX_OCTAVES)
        state["rate"] = None if octaves is None else float(_VERSION_1_BASE_RATE << octaves)
    return saved | {"state": state, "channel_names": None}
