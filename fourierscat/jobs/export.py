"""Writing a model as a C file and its header."""

import os
from pathlib import Path

from fourierscat.core.errors import InputError
from fourierscat.core.wording import aligned
from fourierscat.export.c_source import as_c
from fourierscat.io.files import atomic_write
from fourierscat.io.outputs import Output
from fourierscat.learn.model import SignalModel


def export(
    model: SignalModel,
    output: str | os.PathLike,
    *,
    max_steps: int | None = None,
    overwrite: bool = False,
) -> str:
    """Write a model of series as `NAME.c` and `NAME.h`, and return what they need, in words.

    `max_steps` is the longest case that the C will take, and sizes its buffers. It is the longest
    training case's length unless given. `overwrite` is as in `Running`.
    """
    source = Path(output)
    if source.suffix != ".c":
        raise InputError(f"cannot write {output}: its name must end in .c")
    header = source.with_suffix(".h")
    code = as_c(model, source.stem, max_steps)
    outputs = [Output(path, "export", overwrite) for path in (source, header)]
    for each, text in zip(outputs, (code.source, code.header)):
        with each.replacing(), atomic_write(each.path) as file:
            file.write(text.encode())
    cutting = model.predictor_.cutting
    rate = f", at {1 / cutting.step_seconds:.6g} Hz" if cutting and cutting.step_seconds else ""
    rows = [
        ("Channels, in order", ", ".join(code.channel_names)),
        ("Steps", f"{code.min_steps:,} to {code.max_steps:,}{rate}"),
        ("Flash", f"about {code.flash_bytes / 1000:,.1f} kB"),
        ("RAM", f"{code.ram_bytes / 1000:,.1f} kB, besides the input and the stack"),
        ("Multiply-accumulates", f"{code.multiply_accumulates:,} for {code.max_steps:,} steps"),
    ]
    return f"Wrote {source} and {header}\n{aligned(rows)}"
