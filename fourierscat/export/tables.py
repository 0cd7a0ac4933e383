"""A model's constants as the tables of `model.c.in`, whose structs these records mirror."""

from typing import Any, cast

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.learn.linear import LinearHead
from fourierscat.learn.targets import Scale
from fourierscat.lightwaves.program import Program

# Aligned as on a 32-bit processor, so that their sizes are those in flash.
_GROUP_FIELDS = "n_terms", "n_paths", "is_differenced", "first_part", "last_part"
_GROUP = np.dtype([("dilation", "i4"), *((name, "u1") for name in _GROUP_FIELDS)], align=True)
_PATH = np.dtype([("threshold", "f4"), ("taps", "i1", 3), ("wanted", "u1")])


def tables_of(program: Program, head: LinearHead, scale: Scale | None) -> dict[str, Array]:
    own = program.paths.groups
    groups = np.zeros(len(own), _GROUP)
    groups["dilation"] = own["dilation"]
    groups["n_terms"] = own["n_terms"]
    groups["n_paths"] = own["stop_path"] - own["start_path"]
    groups["is_differenced"] = own["differenced"]
    groups["first_part"], groups["last_part"] = own["span"].T
    terms = ((own["rows"] + 1) * own["signs"])[own["signs"] != 0]

    columns = program.paths.columns
    paths = np.zeros(program.n_paths, _PATH)
    paths["threshold"] = program.paths.thresholds[: len(paths)]
    paths["taps"] = program.paths.offsets
    paths["wanted"] = (columns >= 0) @ (1 << np.arange(columns.shape[1]))
    features, intercepts = _features(head, scale, columns[columns >= 0])
    return {
        "scaling": program.scaling,
        "groups": groups,
        "terms": terms.astype(np.int16),
        "paths": paths,
        "features": features,
        "intercepts": intercepts,
    }


@np.errstate(over="ignore")  # refused when they are written
def _features(head: LinearHead, scale: Scale | None, order: Array) -> tuple[Array, Array]:
    """Return them in the order in which they are computed. A regressor's are in its own units."""
    means = head.mean.astype(np.float32)
    weights = head.coefficients
    intercepts = head.intercepts + ((means - head.mean) * head.gain) @ weights
    if scale is not None:
        weights = weights * scale.deviation
        intercepts = intercepts * scale.deviation + scale.mean
    record = [("mean", "f4"), ("gain", "f4"), ("weights", "f4", (len(intercepts),))]
    features = np.zeros(len(order), record)
    features["mean"] = means[order]
    features["gain"] = head.gain[order]
    features["weights"] = weights[order]
    return features, intercepts.astype(np.float32)


def as_literal(value: Any) -> str:
    """Write a number, a text, or an array or record of them. Numbers read back to the bit."""
    if isinstance(value, str):
        # Octal escapes have a fixed length, and leave no trigraph, quote or line break.
        letters = (
            chr(byte) if byte in b" _-.+" or bytes([byte]).isalnum() else f"\\{byte:03o}"
            for byte in value.encode(errors="backslashreplace")
        )
        return f'"{"".join(letters)}"'
    if isinstance(value, np.ndarray | np.void | list):
        return f"{{{', '.join(map(as_literal, cast(Any, value)))}}}"
    if isinstance(value, np.integer):
        return str(value)
    if not np.isfinite(value):
        raise InputError("this model has a constant that is too large for a float")
    return f"{value!s}f" if isinstance(value, np.float32) else repr(float(value))
