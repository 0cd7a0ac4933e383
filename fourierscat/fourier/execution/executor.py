"""What an executor of plans does, and which one a `device` means."""

from dataclasses import dataclass
from typing import Protocol

from fourierscat.core.errors import import_extra
from fourierscat.core.signals import Array
from fourierscat.fourier.execution.arrays import Moments, Values
from fourierscat.fourier.execution.plan import Plan
from fourierscat.fourier.execution.segments import Segment


@dataclass(frozen=True, eq=False)
class Outputs:
    """A plan's results in float64, laid out as its steps say. What was not wanted means nothing.

    Moments are over the whole buffer, the envelope counting as zero outside a block's interior.
    Bins are Fourier-series coefficients: a DFT over its length.
    """

    mean: Values
    variance: Values
    peak: Values
    beyond: Values  # the part of the variance that lies past the SPECTRUM bins handed back
    frames: Values  # (signals, paths with FRAMES, frames): integrals between successive edges
    bands: Values
    spectra: Values


class Executor(Protocol):
    #: Samples to take at once.
    batch_samples: int

    def load(self, samples: Array) -> Values:
        """Take `(signals, time)` samples to where this executor works."""

    def moments(self, samples: Values) -> Moments:
        """Return each signal's moments, exact for a constant."""

    def spectrum(self, segment: Segment, offset: Values, gain: Values) -> Values:
        """Fill a segment's buffer, times `gain`, and return its real FFT."""

    def waveform(self, spectrum: Values, length: int) -> Values:
        """Invert a real FFT, of which only the first bins may be given."""

    def cascade(
        self,
        plan: Plan,
        spectrum: Values,
        interior: tuple[int, int] | None,
        edges: Array,
        ends: Array,
        n_threads: int,
    ) -> Outputs:
        """Run a plan on the real FFTs of signals of about unit level. `ends` are `ends_of`'s."""


def executor_for(device: str | None, dtype: str) -> Executor:
    if device is None:
        from fourierscat.fourier.execution.cpu.executor import NumbaExecutor

        return NumbaExecutor(dtype)
    import_extra("torch", "torch")
    from fourierscat.fourier.execution.pytorch import TorchExecutor

    return TorchExecutor(device, dtype)
