"""Features or labels of a live signal, window by window."""

from abc import ABC, abstractmethod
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


class WindowLabel(NamedTuple):
    start: float
    end: float
    label: Any
    probability: float


class WindowValue(NamedTuple):
    start: float
    end: float
    value: float


class Answering(ABC):
    """What a stream needs of a trained model."""

    @abstractmethod
    def _stream_timing(
        self, window: float | None, hop: float | None, rate: float | None
    ) -> tuple[float | None, float | None, float]:
        """Fill in those that are None with what it learned from, as far as it knows."""

    @abstractmethod
    def _stream_answers(self, windows: list[Window]) -> list[Any]:
        """Return a `WindowLabel` or a `WindowValue` for each."""


class Stream:
    """Push chunks of a live signal, of any size, and get a row for each window as it completes.

    Every row has its window's `start` and `end`, in seconds. The rest depends on `transformer`.

    Parameters
    ----------
    transformer : a fitted transformer, classifier or regressor
        A transformer gives each row the `(columns,)` `features` of those samples. A classifier
        gives a `label` and its `probability`, and a regressor a `value`.
    window, hop : float, optional
        A window's length, and the time from one to the next, in seconds. A model supplies its
        own. If it knows no rate, these and the rows' times are in steps.
    rate : float, optional
        That of the chunks, in Hz, if it is not the transformer's.

    Examples
    --------
    >>> import fourierscat as fs
    >>> scattering = fs.FourierScattering(sample_rate=8000).fit(np.zeros((1, 1)))
    >>> stream = Stream(scattering, window=1, hop=0.5)
    >>> [(row.start, row.end) for row in stream.push(np.ones(12000))]
    [(0.0, 1.0), (0.5, 1.5)]
    """

    def __init__(
        self,
        transformer: SignalTransformer | Answering,
        window: float | None = None,
        hop: float | None = None,
        rate: float | None = None,
    ) -> None:
        self._transformer = transformer
        self._n_channels = 0
        if isinstance(transformer, Answering):
            window, hop, rate = transformer._stream_timing(window, hop, rate)
        else:
            rate = rate or transformer.sample_rate_
        if rate is None:
            raise InputError("windows are in seconds, so a stream needs a rate")
        if window is None:
            raise InputError("a stream needs the length of its window")
        self._windower = Windower(window, hop, rate)

    def push(self, block: Any) -> list[Any]:
        """Take `(time,)` or `(channels, time)` samples, and return the rows that they complete.

        The caller may reuse the array.
        """
        if np.size(block) == 0:
            return []
        samples = as_samples(block, "the chunk")
        self._n_channels = self._n_channels or len(samples)
        if len(samples) != self._n_channels:
            raise InputError(
                f"the chunk has {len(samples)} channels; the first had {self._n_channels}"
            )
        if not isinstance(self._transformer, Answering):  # a model checks the channels it needs
            check_finite(samples, "the chunk")
        return self._rows(self._windower.push(samples.copy()))

    def finish(self) -> list[Any]:
        """Return the window that ends with the signal, if the others left enough of it out."""
        return self._rows(self._windower.finish())

    def _rows(self, windows: list[Window]) -> list[Any]:
        if not windows:
            return []
        if isinstance(self._transformer, Answering):
            return self._transformer._stream_answers(windows)
        rows = self._transformer.compute(as_cases(windows, self._transformer.is_for_sound_))
        return [WindowFeatures(w.start, w.end, row) for w, row in zip(windows, rows)]
