"""Taking signals to a device, and segments through the cascade there."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.errors import InputError, OutOfMemory
from fourierscat.core.launchers import local_rank
from fourierscat.core.locks import cached_property, fork_safe_lock
from fourierscat.core.samples import Array, as_floats
from fourierscat.fourier.execution.arrays import (
    Moments,
    joined,
    like,
    like_in_precision,
    nonzero_or_one,
)
from fourierscat.fourier.execution.ends import ends_of
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import plan_for
from fourierscat.fourier.execution.pytorch.summaries import can_summarise
from fourierscat.fourier.execution.pytorch.walk import Walk
from fourierscat.fourier.execution.segments import Segment, fade_in
from fourierscat.fourier.scattering import cascade, measure

_VALUES_PER_SAMPLE = 256  # held at once by a two-layer cascade, with room to spare
_PROCESSOR_BATCH = 2**20
_LARGEST_BATCH = 2**26  # samples, at which a GPU is kept busy
_device_lock = fork_safe_lock()  # threads decode side by side, and take turns with the memory


class _DeviceIsFull(OutOfMemory, torch.OutOfMemoryError):
    """Training loops look for PyTorch's own error."""


class TorchExecutor:
    block_samples = 2**21  # a minute of sound is then one piece

    def __init__(self, device: str | torch.device, dtype: str) -> None:
        self.device = _usable(device)
        self.dtype = getattr(torch, dtype)

    @cached_property
    def batch_samples(self) -> int:
        if self.device.type != "cuda":
            return _PROCESSOR_BATCH
        free = torch.cuda.mem_get_info(self.device)[0] + torch.cuda.memory_reserved(self.device)
        free -= torch.cuda.memory_allocated(self.device)
        fitting = max(1, free // (_VALUES_PER_SAMPLE * self.dtype.itemsize))
        return min(2 ** (fitting.bit_length() - 1), _LARGEST_BATCH)  # FFT plans are made per size

    @contextmanager
    def in_use(self) -> Iterator[None]:
        try:
            yield
        except torch.OutOfMemoryError:
            raise _DeviceIsFull(
                f"{self.device} ran out of memory. Free some, use fewer or shorter signals at a "
                "time, or leave the device unset to run on the processor"
            ) from None

    def load(self, chunks: Iterable[Array | Tensor]) -> Iterator[Tensor]:
        """Chunks are joined first, since each copy waits for all work before it."""
        waiting: list[Array] = []
        for chunk in chunks:
            if isinstance(chunk, Tensor):
                yield chunk.to(self.device, torch.float64)
                continue
            waiting.append(as_floats(chunk))
            if sum(each.shape[1] for each in waiting) >= 2 * self.block_samples:
                yield self._copy(waiting)
                waiting = []
        if waiting:
            yield self._copy(waiting)

    def _copy(self, chunks: list[Array]) -> Tensor:
        samples = chunks[0] if len(chunks) == 1 else np.concatenate(chunks, axis=1)
        samples = np.require(samples, requirements=["C", "W"])
        return torch.from_numpy(samples).to(self.device).double()

    def moments(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        first = samples[:, :1].detach()
        mean, variance = measure(samples - first)
        return mean + first[:, 0], variance

    def transform(self, segment: Segment, samples: Tensor, level: Moments) -> Tensor:
        gain = 1 / nonzero_or_one(level.deviation)
        inside = ((samples - level.mean[:, None]) * gain[:, None]).to(self.dtype)
        if segment.fade:
            fade = like_in_precision(inside, fade_in(segment.fade))
            inside[:, : len(fade)] *= fade
            inside[:, segment.n_samples - len(fade) :] *= fade.flip(0)
        padding = segment.lead, segment.length - segment.lead - segment.n_samples
        return torch.fft.rfft(torch.nn.functional.pad(inside, padding))

    def waveform(self, spectrum: Tensor, length: int) -> Tensor:
        return torch.fft.irfft(spectrum, length)

    def cascade(
        self, segments: Sequence[Segment], spectra: Sequence[Tensor], n_threads: int
    ) -> list[Outputs]:
        plan = plan_for(segments[0])
        counts = [len(each) for each in spectra]
        edges = [segment.frames()[1] for segment in segments]
        with _device_lock:
            spectrum = joined(spectra, axis=0)
            spectrum = spectrum.to(self.dtype.to_complex()) * (1 / plan.length)
            ends = _per_signal(spectrum, list(map(ends_of, segments)), counts, "constant")
            all_edges = _per_signal(spectrum, edges, counts, "edge")
            walk = Walk(plan, segments[0].interior, ends, all_edges, len(spectrum))
            if self.device.type == "cpu" and can_summarise(plan, segments[0]):
                walk.cascade_compiled(spectrum)
            else:
                cascade(spectrum, walk)
            outputs = walk.outputs()
        stops = np.cumsum(counts).tolist()
        return [
            _part_of(outputs, slice(stop - count, stop), len(own_edges) - 1)
            for stop, count, own_edges in zip(stops, counts, edges)
        ]


def _usable(name: str | torch.device) -> torch.device:
    """Return the device, on which something has now been computed."""
    if str(name).partition(":")[0] == "mps":
        raise InputError(
            "device 'mps' cannot be used: Apple's MPS has no float64, which a signal's level and "
            "the deeper layers need. Leave the device unset to run on the processor"
        )
    try:
        if name == "cuda" and torch.cuda.device_count() > 1 and torch.cuda.current_device() == 0:
            name = f"cuda:{local_rank() % torch.cuda.device_count()}"
        return torch.zeros(1, dtype=torch.float64, device=name).device
    except (RuntimeError, AssertionError, TypeError, ImportError) as error:
        cause = str(error).splitlines()[0]
        way_out = "Free some" if "out of memory" in cause else "Install a PyTorch built for it"
        raise InputError(
            f"device {str(name)!r} cannot be used ({cause}). {way_out}, or leave the device unset "
            "to run on the processor"
        ) from None


def _per_signal(beside: Tensor, tables: list[Array], counts: list[int], filling: Any) -> Tensor:
    """Stack the segments' tables, filled up to one length, with one for each of their signals."""
    if len(tables) == 1:
        return like(beside, tables[0][None])
    longest = max(table.shape[-1] for table in tables)
    filled = [
        np.pad(table, [(0, 0)] * (table.ndim - 1) + [(0, longest - table.shape[-1])], filling)
        for table in tables
    ]
    return like(beside, np.repeat(filled, counts, axis=0))


def _part_of(outputs: Outputs, signals: slice, n_frames: int) -> Outputs:
    invariants, *others = outputs
    part = Outputs(
        {name: values[signals] for name, values in invariants.items()},
        *(values[signals] for values in others),
    )
    return part._replace(frames=part.frames[:, :, :n_frames])
