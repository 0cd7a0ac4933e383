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
from fourierscat.timeline.scanning import AUDIBLE_LEVEL, SoundBatch, Windowing
from fourierscat.timeline.windows import check_duration

_FAINT_SHARE = 0.2  # of a clear level, at which a score counts for nothing


@dataclass(frozen=True, eq=False, kw_only=True)
class Detector:
    """There is no softmax: two classes may sound together, and most windows hold none."""

    features: Any  # `OnePass`, unpruned
    window: float
    hop: float | None
    head: Any  # a `KernelHead`, or any other head with a last class for the background
    clear_levels: Array  # of each class: in a fainter window, its score counts for less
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
            scores = gated(scores, batch.levels, self.clear_levels if is_gated else AUDIBLE_LEVEL)
            yield batch, expit(self.slope * scores + self.offset)

    def check(self, n_classes: int) -> None:
        n_outputs = n_classes if isinstance(self.head, KernelHead) else n_classes + 1
        self.head.check(self.features.n_columns_, n_outputs)
        check_duration("window", self.window)
        if self.hop is not None:
            check_duration("hop", self.hop)
        shapes = self.shapes
        n_bands = len(self.features.hertz_)
        if not (
            are_finite(
                [self.clear_levels, shapes.smoothing, shapes.pause, shapes.longest], (n_classes,)
            )
            and are_finite([shapes.bands], (n_classes, 2), np.int64)
            and are_finite([np.array([self.slope, self.offset], float)], (2,))
            and self.clear_levels.min() > 0
            and 0 < shapes.smoothing.min() <= shapes.smoothing.max() <= 1
            and (shapes.bands[:, 0] < shapes.bands[:, 1]).all()
            and 0 <= shapes.bands.min() <= shapes.bands.max() <= n_bands
        ):
            raise InputError("its detector does not fit its classes")


def class_scores(head: Any, values: Array) -> Array:
    scores = head.scores(values)
    return scores if isinstance(head, KernelHead) else head.probabilities(scores)[:, :-1]


def gated(scores: Array, levels: Array, clear_levels: Array | float) -> Array:
    clarity = levels[:, None] / clear_levels
    return scores * np.interp(clarity, [_FAINT_SHARE, 1], [0, 1])
