"""A probability for each class in each window of a sound, and the calls that those give."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.sources import Source
from fourierscat.learn.heads import are_finite
from fourierscat.learn.kernel import KernelHead
from fourierscat.timeline.events import CallShapes
from fourierscat.timeline.scanning import SoundBatch, Windowing
from fourierscat.timeline.windows import check_duration


@dataclass(frozen=True, eq=False, kw_only=True)
class Detector:
    """There is no softmax: two classes may sound together, and most windows hold none."""

    features: Any  # `OnePass`, unpruned
    window: float
    hop: float | None
    head: Any  # a `KernelHead`, or any other head with a last class for the background
    gate: tuple[float, float]  # the levels between which a window's scores come to count
    slope: float  # from scores to log odds
    offset: float
    shapes: CallShapes

    def scan(
        self, source: Source, n_threads: int = 1, is_gated: bool = True
    ) -> Iterator[tuple[SoundBatch, Array]]:
        """Yield one sound's windows, a batch at a time, with `(windows, classes)` probabilities."""
        windowing = Windowing(self.window, self.hop, "equal")
        for batch in self.features.scan(source, windowing, n_threads):
            scores = class_scores(self.head, batch.tables[0])
            gate = self.gate if is_gated else SILENCE_GATE
            yield batch, expit(self.slope * gated(scores, batch.levels, gate) + self.offset)

    def check(self, n_classes: int) -> None:
        n_outputs = n_classes if isinstance(self.head, KernelHead) else n_classes + 1
        self.head.check(self.features.n_columns_, n_outputs)
        check_duration("window", self.window)
        if self.hop is not None:
            check_duration("hop", self.hop)
        shapes = self.shapes
        n_bands = len(self.features.hertz_)
        if not (
            are_finite([shapes.smoothing, shapes.pause], (n_classes,))
            and are_finite([shapes.bands], (n_classes, 2), np.int64)
            and are_finite([np.array([*self.gate, self.slope, self.offset], float)], (4,))
            and 0 < shapes.smoothing.min() <= shapes.smoothing.max() <= 1
            and (shapes.bands[:, 0] < shapes.bands[:, 1]).all()
            and 0 <= shapes.bands.min() <= shapes.bands.max() <= n_bands
        ):
            raise InputError("its detector does not fit its classes")


#: Levels of foreground: under this gate, only what is as good as silent does not count.
SILENCE_GATE = (0.0, 0.005)


def class_scores(head: Any, values: Array) -> Array:
    scores = head.scores(values)
    return scores if isinstance(head, KernelHead) else head.probabilities(scores)[:, :-1]


def gated(scores: Array, levels: Array, gate: tuple[float, float]) -> Array:
    return scores * np.interp(levels, gate, [0, 1])[:, None]
