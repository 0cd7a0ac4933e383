"""Features of a live signal, window by window."""

from typing import Any, NamedTuple

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array, check_finite
from fourierscat.core.signals import as_samples
from fourierscat.core.transformer import SignalTransformer
from fourierscat.timeline.windows import Window, Windower, as_cases


class WindowFeatures(NamedTuple):
    start: float  # seconds
    end: float
    features: Array


class Stream:
    """Push chunks of any size, and get each window's features as it completes.

    A window's row is the one that the fitted `transformer` gives for those samples. `window` and
    `hop` are in seconds, and `rate` is the chunks' own, if that is not the transformer's.

    >>> import fourierscat as fs
    >>> scattering = fs.FourierScattering(sample_rate=8000).fit(np.zeros((1, 1)))
    >>> stream = Stream(scattering, window=1, hop=0.5)
    >>> [(row.start, row.end) for row in stream.push(np.ones(12000))]
    [(0.0, 1.0), (0.5, 1.5)]
    """

    def __init__(
        self,
        transformer: SignalTransformer,
        window: float,
        hop: float | None = None,
        rate: float | None = None,
    ) -> None:
        self._transformer = transformer
        self._n_channels = 0
        rate = rate or transformer.sample_rate_
        if rate is None:
            raise InputError("windows are in seconds, so a stream needs a rate")
        self._windower = Windower(window, hop, rate)

    def push(self, block: Any) -> list[WindowFeatures]:
        """Take `(time,)` or `(channels, time)` samples. The caller may reuse the array."""
        if np.size(block) == 0:
            return []
        samples = as_samples(block, "the chunk")
        self._n_channels = self._n_channels or len(samples)
        if len(samples) != self._n_channels:
            raise InputError(
                f"the chunk has {len(samples)} channels; the first had {self._n_channels}"
            )
        check_finite(samples, "the chunk")
        return self._rows(self._windower.push(samples.copy()))

    def finish(self) -> list[WindowFeatures]:
        """Return the window that ends with the signal, if the others left enough of it out."""
        return self._rows(self._windower.finish())

    def _rows(self, windows: list[Window]) -> list[WindowFeatures]:
        if not windows:
            return []
        rows = self._transformer.compute(as_cases(windows, self._transformer.is_for_sound_))
        return [WindowFeatures(w.start, w.end, row) for w, row in zip(windows, rows)]
