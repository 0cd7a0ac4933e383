"""What an executor of plans does."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, Protocol

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import Moments, Values
from fourierscat.fourier.execution.segments import Segment


class Outputs(NamedTuple):
    """A plan's results in float64, laid out as its steps say. What was not wanted means nothing.

    Moments are over the whole buffer, the envelope counting as zero outside a block's interior.
    Bins are Fourier-series coefficients: a DFT over its length.
    """

    invariants: Any  # (signals, steps), by name
    sizes: Values  # (signals, steps): what the low bins are to be multiplied by
    low_bins: Values  # (signals, smoothed steps, bins): times phi, in the working precision
    residuals: Values  # (signals, steps): the mean square of what phi leaves
    frames: Values  # (signals, framed steps, frames): integrals between successive edges
    bands: Values
    spectra: Values


class Executor(Protocol):
    #: A signal up to about this long is not cut into blocks.
    block_samples: int

    @property
    def batch_samples(self) -> int:
        """Samples to take at once."""

    def in_use(self) -> AbstractContextManager[None]:
        """Return the context in which to work, so that a device's own errors become ours."""

    def load(self, chunks: Iterable[Array]) -> Iterator[Values]:
        """Take `(signals, time)` chunks to where this executor works."""

    def moments(self, samples: Values) -> tuple[Values, Values]:
        """Return each signal's mean and variance, exact for a constant."""

    def transform(self, segment: Segment, samples: Values, level: Moments) -> Values:
        """Fill a segment's buffer with the samples at unit `level`, and return its real FFT."""

    def waveform(self, spectrum: Values, length: int) -> Values:
        """Invert a real FFT, of which only the first bins may be given."""

    def cascade(
        self, segments: Sequence[Segment], spectra: Sequence[Values], n_threads: int
    ) -> list[Outputs]:
        """Filter, square and measure along every path of the plan that the segments share."""


class Walk(Protocol):
    """The steps of `scattering.cascade`, for an executor that works on groups of paths."""

    layers: Sequence[Any]

    def supports(self, layer: Any, parents: list[Values]) -> Iterable[tuple[Any, Values]]:
        """Yield each group of a layer, with the bins of its parents' spectra that it filters."""

    def square(self, group: Any, band: Values) -> Any: ...

    def measure(self, group: Any, envelope: Any) -> None: ...

    def transform(self, group: Any, envelope: Any) -> Values: ...
