"""Filling in the two templates, and counting what the result needs."""

import math
import re
import textwrap
from dataclasses import dataclass
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_integer
from fourierscat.core.version import __version__
from fourierscat.export.tables import as_literal, tables_of
from fourierscat.learn.linear import LinearHead
from fourierscat.learn.model import SignalModel
from fourierscat.learn.predictor import Predictor
from fourierscat.lightwaves.candidates import LONGEST_SERIES
from fourierscat.lightwaves.convolution import SPAN_PARTS
from fourierscat.lightwaves.transformer import LightWaveS

_CODE_BYTES = 1700  # on a Cortex-M4, without the maths library: see docs/benchmarks.md
_FLOAT_BYTES = _POINTER_BYTES = 4


@dataclass(frozen=True)
class CSource:
    source: str
    header: str
    channel_names: list[str]
    min_steps: int
    max_steps: int
    flash_bytes: int
    ram_bytes: int
    multiply_accumulates: int  # for the longest input


def as_c(model: SignalModel, name: str, max_steps: int | None = None) -> CSource:
    """`name` starts the names of the function, the macros and the header."""
    if not re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name) or name.lower() == "math":
        raise InputError(
            f"{name!r} cannot name a C function and its header; use letters, digits and _, "
            "from a letter, and not math"
        )
    predictor = model._predictor
    waves, head = _parts(predictor)
    program = waves.program
    min_steps, max_steps = _steps(predictor, max_steps)
    names = model.channel_names_ or [f"c{channel}" for channel in range(model.n_channels_)]
    texts = {
        "channel_names": [names[channel] for channel in program.channels],
        "output_names": list(map(str, predictor.classes)),
    }
    tables = tables_of(program, head, predictor.scale)
    scale = predictor.scale
    limits = (
        {"lowest": scale.lowest, "highest": scale.highest} if scale else {"lowest": 0, "highest": 0}
    )
    values: dict[str, Any] = {
        "name": name,
        "NAME": name.upper(),
        "version": __version__,
        "n_channels": len(program.channels),
        "n_outputs": len(predictor.classes),
        "n_groups": len(tables["groups"]),
        "n_features": program.n_columns,
        "min_steps": min_steps,
        "max_steps": max_steps,
        "is_mixed": int(waves.mixes_channels),
        "is_regression": int(scale is not None),
        "span_parts": SPAN_PARTS,
        "farthest": as_literal(np.float32(head.farthest)),
        **{key: as_literal(np.float32(value)) for key, value in limits.items()},
        **{key: _as_table(rows) for key, rows in {**tables, **texts}.items()},
    }
    return CSource(
        source=_filled("model.c.in", values),
        header=_filled("model.h.in", values),
        channel_names=texts["channel_names"],
        min_steps=min_steps,
        max_steps=max_steps,
        flash_bytes=_flash_bytes(tables, [*texts["channel_names"], *texts["output_names"]]),
        ram_bytes=_ram_bytes(waves, max_steps),
        multiply_accumulates=program.multiply_accumulates(max_steps) + head.coefficients.size,
    )


def _flash_bytes(tables: dict[str, Any], texts: list[str]) -> int:
    of_texts = sum(_POINTER_BYTES + len(text.encode(errors="replace")) + 1 for text in texts)
    return _CODE_BYTES + of_texts + sum(table.nbytes for table in tables.values())


def _ram_bytes(waves: LightWaveS, max_steps: int) -> int:
    """Count the static arrays of `model.c.in`."""
    n_channels = len(waves.channels_)
    second_input = 0 if waves.mixes_channels else (max_steps + 1) // 2
    return _FLOAT_BYTES * ((n_channels + 2) * max_steps + n_channels + second_input)


def _parts(predictor: Predictor) -> tuple[LightWaveS, LinearHead]:
    waves, *others = predictor.features
    if others or not isinstance(waves, LightWaveS):
        kinds = " and ".join(type(each).__name__ for each in predictor.features)
        raise InputError(f"only a model with one LightWaveS can be exported, and this has {kinds}")
    if not isinstance(predictor.head, LinearHead):
        head = predictor.head
        kind = "a forest" if type(head).__name__ == "ForestHead" else str(head)
        raise InputError(
            f"only a ridge or a logistic regression can be exported, and this model has {kind}"
        )
    return waves, predictor.head


def _steps(predictor: Predictor, max_steps: int | None) -> tuple[int, int]:
    """Return the shortest and longest input. Python would repeat or cut any that is further off."""
    lengths = predictor.lengths
    if max_steps is None and lengths is None:
        raise InputError("this model does not know how long its cases were; give --max-steps")
    longest = round(lengths.longest) if max_steps is None and lengths else max_steps
    longest = check_integer("max_steps", longest, 1, LONGEST_SERIES)
    if lengths is None:
        return 1, longest
    lowest, highest = lengths.bounds
    if not lowest <= longest <= highest:
        raise InputError(
            f"this model takes {math.ceil(lowest):,} to {math.floor(highest):,} steps, "
            f"and --max-steps is {longest:,}"
        )
    return math.ceil(lowest), longest


def _as_table(rows: Any) -> str:
    cells = [f"{as_literal(row)}," for row in rows]
    lines = (
        textwrap.wrap(" ".join(cells), 96)
        if np.isscalar(rows[0]) and not isinstance(rows[0], str)
        else cells
    )
    return "{\n" + "".join(f"    {line}\n" for line in lines) + "}"


def _filled(template: str, values: dict[str, Any]) -> str:
    return Template(files("fourierscat.export").joinpath(template).read_text("ascii")).substitute(
        values
    )
