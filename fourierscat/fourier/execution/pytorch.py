"""The executor for PyTorch: on any device, and with gradients."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.errors import InputError
from fourierscat.core.locks import fork_safe_lock
from fourierscat.core.samples import Array, as_floats
from fourierscat.fourier.execution.arrays import Moments, nonzero_or_one, squared_modulus
from fourierscat.fourier.execution.ends import ends_of
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.groups import Group, GroupedLayer, grouped_layers
from fourierscat.fourier.execution.plan import SILENT_POWER, Plan, plan_for
from fourierscat.fourier.execution.segments import Segment, fade_in
from fourierscat.fourier.invariants import INVARIANTS
from fourierscat.fourier.scattering import cascade, measure, square

_VALUES_PER_SAMPLE = 256  # held at once by a two-layer cascade, with room to spare
_PROCESSOR_BATCH = 2**18
_device_lock = fork_safe_lock()  # threads decode side by side, and take turns with the memory


class TorchExecutor:
    def __init__(self, device: str | torch.device, dtype: str) -> None:
        try:
            self.device = torch.zeros(1, dtype=torch.float64, device=device).device
        except (RuntimeError, AssertionError, TypeError, ImportError) as error:
            raise InputError(
                f"device {str(device)!r} cannot be used ({str(error).splitlines()[0]}). Install a "
                "PyTorch built for it, or leave the device unset to run on the processor"
            ) from None
        self.dtype = getattr(torch, dtype)
        self.batch_samples = _PROCESSOR_BATCH
        if self.device.type == "cuda":
            free = torch.cuda.mem_get_info(self.device)[0] + torch.cuda.memory_reserved(self.device)
            free -= torch.cuda.memory_allocated(self.device)
            self.batch_samples = max(1, free // (_VALUES_PER_SAMPLE * self.dtype.itemsize))

    def load(self, samples: Array | Tensor) -> Tensor:
        if isinstance(samples, Tensor):
            return samples.to(self.device, torch.float64)
        return torch.tensor(as_floats(samples), device=self.device).double()

    def moments(self, samples: Tensor) -> tuple[Tensor, Tensor]:
        first = samples[:, :1].detach()
        mean, variance = measure(samples - first)
        return mean + first[:, 0], variance

    def transform(self, segment: Segment, samples: Tensor, level: Moments) -> Tensor:
        fade = torch.tensor(fade_in(segment.fade), dtype=self.dtype, device=self.device)
        window = torch.cat([fade, fade.new_ones(segment.n_samples - 2 * len(fade)), fade.flip(0)])
        gain = 1 / nonzero_or_one(level.deviation)
        inside = ((samples - level.mean[:, None]) * gain[:, None]).to(self.dtype) * window
        padding = segment.lead, segment.length - segment.lead - segment.n_samples
        return torch.fft.rfft(torch.nn.functional.pad(inside, padding))

    def waveform(self, spectrum: Tensor, length: int) -> Tensor:
        return torch.fft.irfft(spectrum, length)

    def cascade(self, segment: Segment, spectrum: Tensor, n_threads: int) -> Outputs:
        plan = plan_for(segment)
        ends = ends_of(segment)
        with _device_lock:
            walk = _Walk(plan, segment, torch.tensor(ends, device=self.device), len(spectrum))
            cascade(spectrum.to(self.dtype.to_complex()) * (1 / plan.length), walk)
            return walk.outputs()


class _Envelope(NamedTuple):
    """A group's envelopes at unit size, or an eighth power would leave float32."""

    values: Tensor  # (signals, paths, grid)
    mean: Tensor
    variance: Tensor
    size: Tensor  # the true one, in float64. Envelopes are homogeneous, so it needs no gradient


class _SquareAndMeasure(torch.autograd.Function):
    """Only the band is kept for the way back.

    One more FFT there is cheaper than the grid-sized copies that autograd would keep and make.
    """

    @staticmethod
    def forward(ctx: Any, band: Tensor, grid: int, power: bool) -> tuple[Tensor, Tensor, Tensor]:
        ctx.save_for_backward(band)
        ctx.set_materialize_grads(False)
        ctx.grid = grid
        ctx.power = power
        envelope = square(band, grid, power)
        return envelope, *measure(envelope)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor, None, None]:
        of_envelope, of_mean, of_variance = gradients
        (band,) = ctx.saved_tensors
        response = torch.fft.ifft(band, ctx.grid, norm="forward")
        envelope = squared_modulus(response)
        if not ctx.power:
            envelope = envelope.clip(min=SILENT_POWER).sqrt()
        total = envelope.new_zeros(()) if of_mean is None else of_mean[:, :, None] / ctx.grid
        if of_variance is not None:
            centred = envelope - envelope.mean(dim=2, keepdim=True)
            total = torch.addcmul(total, centred, of_variance[:, :, None] * (2 / ctx.grid))
        if of_envelope is not None:
            total = total + of_envelope
        slope = 2 * total if ctx.power else total / envelope
        return torch.fft.fft(response * slope)[:, :, : band.shape[2]].clone(), None, None


class _Walk:
    """One cascade's steps, and its results as they are gathered group by group."""

    def __init__(self, plan: Plan, segment: Segment, ends: Tensor, n_signals: int) -> None:
        self.layers: Sequence[GroupedLayer] = grouped_layers(plan, ends.device)
        self._plan = plan
        self._interior = segment.interior
        self._ends = ends
        self._edges = self._tensor(segment.frames()[1])
        self._sizes = self._edges.new_ones((n_signals, len(plan.steps) + 1))  # the signal's is last
        self._found: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def supports(
        self, layer: GroupedLayer, parents: list[Tensor]
    ) -> Iterable[tuple[Group, Tensor]]:
        joined = torch.cat([spectra.flatten(1) for spectra in parents], dim=1)
        sizes = [group.weights.numel() for group in layer.groups]
        for group, bins in zip(layer.groups, joined.index_select(1, layer.sources).split(sizes, 1)):
            yield group, bins.unflatten(1, group.weights.shape)

    def square(self, group: Group, band: Tensor) -> _Envelope:
        parent_size = self._sizes[:, group.parents]
        if "band" in group.wanted:
            counts = np.where(group.steps["wanted"]["band"], group.steps["count"], 0)
            self._hand_back("bands", band * parent_size[:, :, None], counts, group.steps["band_at"])
        energy = torch.view_as_real(band.detach()).square().sum(dim=(2, 3))
        gain = torch.where(energy < SILENT_POWER, 0, energy.rsqrt())
        amplitude = torch.where(energy < SILENT_POWER, 0, parent_size / gain)
        size = amplitude**2 if self._plan.power else amplitude
        self._sizes[:, group.rows] = size
        at_unit_energy = band * gain[:, :, None]
        values, mean, variance = _SquareAndMeasure.apply(
            at_unit_energy, group.grid, self._plan.power
        )
        return _Envelope(values, mean, variance, size)

    def measure(self, group: Group, envelope: _Envelope) -> None:
        values, mean, variance, size = envelope
        depth = self._depth_inside(group)
        if depth is not None:
            share = values * (0.5 + 0.5 * torch.sin(math.pi / 2 * depth.clip(-1, 1)))
            mean = share.mean(dim=2)
            variance = (share * values).mean(dim=2) - mean**2
        self._found["mean"].append((group.rows, mean * size))
        self._found["dispersion"].append((group.rows, variance * size**2))
        if "max" in group.wanted:
            summits = _summits(values) if group.grid < self._plan.length else values
            summits = summits if depth is None else torch.where(depth > -1, summits, 0)
            self._found["max"].append((group.rows, summits.amax(dim=2) * size))
        if "frames" in group.wanted:
            framed = np.flatnonzero(group.steps["wanted"]["frames"])
            integrals = self._integrate(values[:, framed]) * size[:, framed, None]
            self._found["frames"].append(
                (self._tensor(group.steps["frames_at"][framed]), integrals)
            )

    def transform(self, group: Group, envelope: _Envelope) -> Tensor:
        steps = group.steps
        spectra = torch.fft.rfft(envelope.values, norm="forward")[:, :, : group.n_bins]
        if "spectrum" in group.wanted:
            n_kept = np.minimum(steps["spectrum_bins"], steps["bins"])
            self._hand_back(
                "spectra", spectra * envelope.size[:, :, None], n_kept, steps["spectrum_at"]
            )
            k = np.arange(group.n_bins)
            is_beyond = self._tensor((n_kept[:, None] <= k) & (k < steps["bins"][:, None]))
            beyond = 2 * (squared_modulus(spectra) * is_beyond).sum(dim=2)
            self._found["beyond"].append((group.rows, beyond * envelope.size**2))
        return self._remove_ends(group, spectra) if steps["has_children"].any() else spectra

    def _remove_ends(self, group: Group, spectra: Tensor) -> Tensor:
        """Take off each envelope's steps at the signal's start and stop (see `ends.py`)."""
        n_bins = min(self._ends.shape[2], group.n_bins)
        probes, steps = self._ends[:, :, :n_bins].to(spectra.dtype)
        k = np.arange(n_bins)
        gains = np.exp(-0.5 * (group.steps["blur"][:, None] * k) ** 2)
        blur = self._tensor(np.where(k < group.steps["bins"][:, None], gains, 0))
        low = spectra[:, :, :n_bins]
        levels = (low @ probes.conj().T).real.to(spectra.dtype)
        evened = low - levels @ steps * blur.to(low.real.dtype)
        return torch.cat([evened, spectra[:, :, n_bins:]], dim=2)

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(np.array(values), device=self._ends.device)

    def _depth_inside(self, group: Group) -> Tensor | None:
        """Return how far each grid point lies inside a block's interior, in half crossfades."""
        if self._interior is None:
            return None
        begin, end = self._interior
        at = self._tensor(np.arange(group.grid) * (self._plan.length / group.grid))
        return torch.minimum(at - begin, end - at) / self._tensor(group.steps["ramp"])[:, None]

    def _integrate(self, envelope: Tensor) -> Tensor:
        """Integrate between the edges, each grid point standing for the cell around it."""
        spacing = self._plan.length / envelope.shape[2]
        cells = torch.cat([envelope, envelope[:, :, :1]], dim=2).double()
        position = self._edges / spacing + 0.5
        cell = position.long()
        running = cells.cumsum(dim=2)[:, :, cell] - cells[:, :, cell] * (cell + 1 - position)
        return running.diff(dim=2) * spacing

    def _hand_back(self, name: str, bins: Tensor, counts: Array, starts: Array) -> None:
        row, k = np.nonzero(np.arange(bins.shape[2]) < counts[:, None])
        values = bins[:, self._tensor(row), self._tensor(k)]
        self._found[name].append((self._tensor(starts[row] + k), values))

    def outputs(self) -> Outputs:
        plan = self._plan
        n_frames = max(len(self._edges) - 1, 0)
        return Outputs(
            invariants={name: self._gather(name, len(plan.steps)) for name in INVARIANTS},
            beyond=self._gather("beyond", len(plan.steps)),
            frames=self._gather("frames", plan.n_framed, n_frames),
            bands=self._gather("bands", plan.n_band_bins, dtype=torch.complex128),
            spectra=self._gather("spectra", plan.n_spectrum_bins, dtype=torch.complex128),
        )

    def _gather(self, name: str, *shape: int, dtype: torch.dtype = torch.float64) -> Tensor:
        gathered = self._sizes.new_zeros((len(self._sizes), *shape), dtype=dtype)
        if self._found[name]:
            where, values = zip(*self._found[name])
            gathered[:, torch.cat(where)] = torch.cat(values, dim=1)
        return gathered


def _summits(envelope: Tensor) -> Tensor:
    """Raise each local maximum to the top of the parabola through it and its neighbours."""
    before = envelope.roll(1, dims=2)
    after = envelope.roll(-1, dims=2)
    bend = 2 * envelope - before - after
    is_summit = (before <= envelope) & (envelope >= after) & (bend > 0)
    rise = (after - before) ** 2 / (8 * torch.where(is_summit, bend, 1))
    return torch.where(is_summit, envelope + rise, envelope)
