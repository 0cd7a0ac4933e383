"""The door: where arrays, `Clip`s and paths become a `Source`."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from fourierscat.core.samples import rate_of, samples_of
from fourierscat.core.signals import Case, Signals
from fourierscat.core.sources import InMemory, Source
from fourierscat.io.audio import AudioFile


@contextmanager
def opened(case: Case, name: str = "the signal", *, warns: bool = True) -> Iterator[Source]:
    """Open a checked case. A file goes by its own name, and `warns` of any damage met."""
    if isinstance(case, Source):
        yield case
    elif isinstance(case, Path):
        with AudioFile(case) as file:
            yield file
        if warns:
            file.warn()
    else:
        yield InMemory(samples_of(case), rate_of(case), name)


def opened_together(signals: Signals, group: Any) -> AbstractContextManager[Source]:
    """Open one of the groups that `equal_shapes` gives."""
    name = f"case {group[0]}"
    if isinstance(signals, np.ndarray):
        return nullcontext(InMemory(signals[group.start : group.stop], None, name, group))
    cases: list[Any] = [signals[index] for index in group]
    if len(cases) == 1:
        return opened(cases[0], name)
    stack = np.stack([samples_of(case) for case in cases])
    return nullcontext(InMemory(stack, rate_of(cases[0]), name, group))


def name_of_case(case: Case, index: int) -> str:
    if isinstance(case, Source):
        return case.name
    return str(case) if isinstance(case, Path) else f"case {index}"


def size_of(case: Case) -> float:
    """Return a rough measure of the work in a case, without opening it."""
    if isinstance(case, Source):
        return case.n_values
    if isinstance(case, Path):
        return case.stat().st_size if case.is_file() else 0
    return samples_of(case).size
