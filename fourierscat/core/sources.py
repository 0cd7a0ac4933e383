"""The one form in which a case is read, whether it is in memory or in a file."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from fourierscat.core.samples import Array, Clip, check_finite, mix_down

CHUNK = 2**18  # samples that are read at a time


class Source(ABC):
    """An open case. Its `rate` is in Hz, and a plain array has none."""

    name: str
    rate: float | None
    n_channels: int

    @property
    def is_recording(self) -> bool:
        return self.rate is not None

    @property
    @abstractmethod
    def stated_samples(self) -> float:
        """About how long the case is, without reading it, or 0 if nothing says."""

    @property
    def n_values(self) -> float:
        """About how many numbers it holds, in all channels."""
        return self.stated_samples * self.n_channels

    def seconds(self, array_rate: float) -> float:
        """Return the stated length, taking a plain array to be at `array_rate`."""
        return self.stated_samples / (self.rate or array_rate)

    @abstractmethod
    def chunks(self, *, mix: bool = False) -> Iterator[Array]:
        """Yield `(channels, time)` arrays of `CHUNK` samples, and then the rest."""

    @abstractmethod
    def listen(self, listener: Callable[[Array], None]) -> None:
        """Have each chunk given to `listener`, unmixed, by the time that the case has been read."""

    def as_case(self) -> "Array | Clip | Source":
        """Return what to give a transformer. A file stays open, so that it is opened only once."""
        return self

    def read(self, *, mix: bool = False) -> Array:
        return np.concatenate(list(self.chunks(mix=mix)), axis=-1)

    def batches(self, rows: Any, mix: bool, size: int) -> Iterator[Iterator[Array]]:
        """Yield the channels in `rows`, about `size` at a time, as `(signals, time)` chunks."""
        yield (chunk[rows] for chunk in self.chunks(mix=mix))  # all at once, to decode only once

    def check_finite(self, rows: Array | None = None) -> None:  # noqa: B027
        """Name the first NaN or infinity in these channels. A file does so as it is decoded."""

    def name_largest(self, rows: Array | None = None) -> str:
        """Return the name of the case that holds the largest value in these channels."""
        return self.name


class InMemory(Source):
    """One case, or a stack of cases of one shape. A stack has a first axis, and their `numbers`."""

    def __init__(
        self, samples: Array, rate: float | None, name: str, numbers: Sequence[int] = ()
    ) -> None:
        self._samples = samples
        self._numbers = numbers
        self.rate = rate
        self.name = name
        self.n_channels = samples.shape[-2]

    @property
    def stated_samples(self) -> int:
        return self._samples.shape[-1]

    @property
    def n_values(self) -> int:
        return self._samples.size

    def chunks(self, *, mix: bool = False) -> Iterator[Array]:
        return in_chunks(self.read(mix=mix))

    def listen(self, listener: Callable[[Array], None]) -> None:
        for chunk in self.chunks():
            listener(chunk)

    def as_case(self) -> Array | Clip:
        return self._samples if self.rate is None else Clip(self._samples, self.rate)

    def read(self, *, mix: bool = False) -> Array:
        return mix_down(self._samples) if mix else self._samples

    def batches(self, rows: Any, mix: bool, size: int) -> Iterator[Iterator[Array]]:
        signals = self.read(mix=mix)[..., rows, :].reshape(-1, self.stated_samples)
        for start in range(0, len(signals), size):
            yield in_chunks(signals[start : start + size])

    def check_finite(self, rows: Array | None = None) -> None:
        for name, samples in self._cases():
            check_finite(samples, name, rows)

    def name_largest(self, rows: Array | None = None) -> str:
        channels = slice(None) if rows is None else rows
        return max(self._cases(), key=lambda case: np.abs(case[1][channels]).max())[0]

    def _cases(self) -> list[tuple[str, Array]]:
        if self._samples.ndim == 2:
            return [(self.name, self._samples)]
        return [(f"case {number}", case) for number, case in zip(self._numbers, self._samples)]


def in_chunks(samples: Any) -> Iterator[Any]:
    """Take an array or a tensor whose last axis is time."""
    return (samples[..., at : at + CHUNK] for at in range(0, samples.shape[-1], CHUNK))
