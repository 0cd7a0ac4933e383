"""Series in NumPy's NPZ: `X`, and what is known of each case."""

import os
import zipfile
import zlib
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.signals import as_signals
from fourierscat.core.wording import listed
from fourierscat.io.choices import Choices
from fourierscat.io.facts import HEADINGS, settle
from fourierscat.io.notes import Notes
from fourierscat.io.series.cases import Series, numbered
from fourierscat.io.text import as_key

_KEYS = HEADINGS | {"label": ("y", *HEADINGS["label"])}


def read_npz(path: str | os.PathLike, choices: Choices) -> Series:
    notes = Notes()
    try:
        with open(path, "rb") as file, np.lib.npyio.NpzFile(file) as archive:
            names = _array_names(path, archive.files, choices)
            notes.leave_out("as unused arrays", *(n for n in archive if n not in names.values()))
            arrays = {role: archive[name] for role, name in names.items()}
    except InputError:
        raise
    except (OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
        holds_objects = "pickle" in str(error)
        way_out = "; save text with astype(str), and X as one array" if holds_objects else ""
        raise InputError(f"cannot read {path} as NPZ: {error}{way_out}") from None
    cases = as_signals(arrays.pop("cases"))
    if not isinstance(cases, np.ndarray):
        raise InputError(f"{path}: X must hold numbers")
    facts = {}
    for fact, values in arrays.items():
        if values.shape not in (cases.shape[:1], (len(cases), 1)):
            raise InputError(
                f"{path}: {names[fact]} has shape {values.shape}; "
                f"it needs one {fact} for each of the {len(cases)} rows of X"
            )
        facts[fact] = _as_facts(path, fact, values.ravel(), notes)
    return Series(cases, numbered(len(cases)), "an NPZ file", facts, notes=notes)


def _array_names(path: str | os.PathLike, names: list[str], choices: Choices) -> dict[str, str]:
    by_key = {as_key(name): name for name in names}
    if "x" not in by_key:
        raise InputError(
            f"{path} needs an array named X and, for labels, one named y; it has {listed(names)}"
        )
    found = {"cases": by_key["x"]}
    for fact in choices.facts:
        chosen = choices.chosen(fact)
        if chosen is not None and as_key(chosen) not in by_key:
            raise InputError(
                f"{path} has no array {chosen!r} for --{fact}-column; it has {listed(names)}"
            )
        keys = _KEYS[fact] if chosen is None else [as_key(chosen)]
        present = [by_key[key] for key in keys if key in by_key]
        if present:
            found[fact] = present[0]
    return found


def _as_facts(path: str | os.PathLike, fact: str, values: Array, notes: Notes) -> Any:
    """Labels that are numbers stay numbers. All else is text, as it is in a table."""
    if fact == "label" and values.dtype.kind not in "SU":
        return values
    if values.dtype.kind == "S":
        values = np.char.decode(values, errors="backslashreplace")
    is_nan = values != values
    texts = np.where(is_nan, "", values.astype(str)).tolist()
    return settle(fact, texts, lambda index: f"{path}, case {index}", notes)
