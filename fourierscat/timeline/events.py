"""Events: runs of touching windows in which one class is found."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fourierscat.core.samples import Array

EVENT = np.dtype([("start", "f8"), ("end", "f8"), ("class", "i8"), ("probability", "f8")])
_TOUCHING_SECONDS = 1e-4  # windows are cut at whole samples


@dataclass
class Event:
    start: float
    end: float
    label: int
    probability: float


def join_events(found: Iterable[Event]) -> Array:
    """Take windows in order of time. Return `EVENT` records, with each run's best probability."""
    events = []
    latest: dict[int, Event] = {}
    for window in found:
        run = latest.get(window.label)
        if run is not None and window.start <= run.end + _TOUCHING_SECONDS:
            run.end = window.end
            run.probability = max(run.probability, window.probability)
        else:
            latest[window.label] = window
            events.append(window)
    return np.array([(e.start, e.end, e.label, e.probability) for e in events], EVENT)
