"""A plan as PyTorch operations, on any device, with gradients.

Paths of one order and one grid size form a group, and a group is a handful of operations.
"""

import math
from collections import defaultdict
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.errors import InputError
from fourierscat.core.locks import fork_safe_lock
from fourierscat.core.signals import Array, as_floats
from fourierscat.fourier.execution.arrays import Moments
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import BAND, CHILDREN, FRAMES, PEAK, SILENT, SPECTRUM, Plan
from fourierscat.fourier.execution.segments import Segment, fade_in

_VALUES_PER_SAMPLE = 256  # held at once by a two-layer cascade, with room to spare
_PROCESSOR_BATCH = 2**18
_device_lock = fork_safe_lock()  # threads decode side by side, and take turns with the memory


@dataclass(frozen=True, eq=False)
class _Group:
    steps: Array  # the plan's records
    rows: Tensor  # their positions in the plan
    parents: Tensor
    weights: Tensor  # (paths, bins), zero past each support
    grid: int
    n_bins: int  # of the envelopes' spectra, or 0 if none is needed
    wanted: int


@dataclass(frozen=True, eq=False)
class _Stage:
    """The groups of one order, and where each of their bins lies among the order above's."""

    groups: list[_Group]
    sources: Tensor


_stages: WeakKeyDictionary[Plan, dict[torch.device, list[_Stage]]] = WeakKeyDictionary()


@torch.inference_mode(False)
def _arrange(plan: Plan, device: torch.device) -> list[_Stage]:
    spectrum_at = np.zeros(len(plan.steps) + 1, np.int64)  # the last entry is the root's
    stages = []
    for order in np.unique(plan.steps["order"]):
        here, groups, sources, n_held = plan.steps["order"] == order, [], [], 0
        for grid in np.unique(plan.steps["grid"][here]).tolist():
            rows = np.flatnonzero(here & (plan.steps["grid"] == grid))
            steps = plan.steps[rows]
            k = np.arange(max(steps["count"].max(), 1))
            inside = k < steps["count"][:, None]
            starts = spectrum_at[steps["parent"]] + steps["start"]
            sources.append(np.where(inside, starts[:, None] + k, 0).ravel())
            weights = np.zeros(inside.shape, plan.dtype)
            weights[inside] = plan.weights[(steps["weights_at"][:, None] + k)[inside]]
            wanted = int(np.bitwise_or.reduce(steps["wanted"]))
            n_bins = max(steps["bins"].max(), 1) if wanted & (CHILDREN | SPECTRUM) else 0
            spectrum_at[rows] = n_held + n_bins * np.arange(len(rows))
            n_held += n_bins * len(rows)
            at, parents, gains = (
                torch.tensor(each, device=device)
                for each in (rows, steps["parent"].copy(), weights)
            )
            groups.append(_Group(steps, at, parents, gains, grid, int(n_bins), wanted))
        stages.append(_Stage(groups, torch.tensor(np.concatenate(sources), device=device)))
    return stages


def _squared(z: Tensor) -> Tensor:
    return torch.addcmul(z.real * z.real, z.imag, z.imag)


class _Envelope(torch.autograd.Function):
    """A band's envelope on a grid, with its mean and variance.

    Only the band is kept for the way back. One more FFT there is cheaper than the grid-sized
    copies that autograd would keep and make.
    """

    @staticmethod
    def forward(ctx: Any, band: Tensor, grid: int, power: bool) -> tuple[Tensor, Tensor, Tensor]:
        ctx.save_for_backward(band)
        ctx.set_materialize_grads(False)
        ctx.grid, ctx.power = grid, power
        envelope = _squared(torch.fft.ifft(band, grid, norm="forward"))
        envelope = envelope if power else envelope.sqrt_()
        return envelope, *_mean_and_variance(envelope)

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> tuple[Tensor, None, None]:
        (band,), n = ctx.saved_tensors, ctx.grid
        of_envelope, of_mean, of_variance = gradients
        response = torch.fft.ifft(band, n, norm="forward")
        envelope = _squared(response) if ctx.power else _squared(response).clip(min=SILENT).sqrt()
        total = envelope.new_zeros(()) if of_mean is None else of_mean[:, :, None] / n
        if of_variance is not None:
            centred = envelope - envelope.mean(dim=2, keepdim=True)
            total = torch.addcmul(total, centred, of_variance[:, :, None] * (2 / n))
        if of_envelope is not None:
            total = total + of_envelope
        slope = 2 * total if ctx.power else total / envelope
        return torch.fft.fft(response * slope)[:, :, : band.shape[2]].clone(), None, None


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

    def moments(self, samples: Tensor) -> Moments:
        first = samples[:, :1].detach()
        mean, variance = _mean_and_variance(samples - first)
        return Moments(samples.shape[1], mean + first[:, 0], variance)

    def spectrum(self, segment: Segment, offset: Tensor, gain: Tensor) -> Tensor:
        n = segment.samples.shape[1]
        fade = torch.tensor(fade_in(segment.fade), dtype=self.dtype, device=self.device)
        window = torch.cat([fade, fade.new_ones(n - 2 * len(fade)), fade.flip(0)])
        inside = ((segment.samples - offset[:, None]) * gain[:, None]).to(self.dtype) * window
        padding = segment.lead, segment.length - segment.lead - n
        return torch.fft.rfft(torch.nn.functional.pad(inside, padding))

    def waveform(self, spectrum: Tensor, length: int) -> Tensor:
        return torch.fft.irfft(spectrum, length)

    def cascade(
        self,
        plan: Plan,
        spectrum: Tensor,
        interior: tuple[int, int] | None,
        edges: Array,
        ends: Array,
        n_threads: int,
    ) -> Outputs:
        with _device_lock:
            by_device = _stages.setdefault(plan, {})
            if self.device not in by_device:
                by_device[self.device] = _arrange(plan, self.device)
            run = _Run(plan, spectrum, interior, edges, ends)
            above = spectrum.to(self.dtype.to_complex()) * (1 / plan.length)
            for stage in by_device[self.device]:
                sizes = [group.weights.numel() for group in stage.groups]
                bands = above.index_select(1, stage.sources).split(sizes, dim=1)
                spectra = [run.advance(group, band) for group, band in zip(stage.groups, bands)]
                above = torch.cat(
                    [above[:, :0], *(s.flatten(1) for s in spectra if s is not None)], 1
                )
            return run.outputs()


class _Run:
    """One cascade's results, gathered group by group."""

    def __init__(
        self,
        plan: Plan,
        spectrum: Tensor,
        interior: tuple[int, int] | None,
        edges: Array,
        ends: Array,
    ) -> None:
        self.ends = torch.tensor(ends, device=spectrum.device)
        self.plan, self.interior = plan, interior
        self.edges = torch.tensor(edges, device=spectrum.device)
        # Each envelope's true size, the root's last. Envelopes are brought to unit size, or an
        # eighth power would leave float32. They are homogeneous, so a size needs no gradient.
        self.size = self.edges.new_ones((len(spectrum), len(plan.steps) + 1))
        self.found: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def advance(self, group: _Group, bins: Tensor) -> Tensor | None:
        """Measure one group, and return its envelopes' spectra if anything needs them."""
        band = bins.unflatten(1, group.weights.shape) * group.weights
        above = self.size[:, group.parents]
        energy = torch.view_as_real(band.detach()).square().sum(dim=(2, 3))
        gain = torch.where(energy < SILENT, 0, energy.rsqrt())
        amplitude = torch.where(energy < SILENT, 0, above / gain)
        size = self.size[:, group.rows] = amplitude**2 if self.plan.power else amplitude
        unit = band * gain[:, :, None]
        envelope, mean, variance = _Envelope.apply(unit, group.grid, self.plan.power)

        depth = self._depth_inside(group)
        if depth is not None:
            share = envelope * (0.5 + 0.5 * torch.sin(math.pi / 2 * depth.clip(-1, 1)))
            mean = share.mean(dim=2)
            variance = (share * envelope).mean(dim=2) - mean**2
        self.found["mean"].append((group.rows, mean * size))
        self.found["variance"].append((group.rows, variance * size**2))
        if group.wanted & PEAK:
            summits = _summits(envelope) if group.grid < self.plan.length else envelope
            summits = summits if depth is None else summits * (depth > -1)
            self.found["peak"].append((group.rows, summits.amax(dim=2) * size))
        if group.wanted & FRAMES:
            framed = np.flatnonzero(group.steps["wanted"] & FRAMES)
            integrals = self._integrate(envelope[:, framed]) * size[:, framed, None]
            self.found["frames"].append((self._tensor(group.steps["frames_at"][framed]), integrals))
        if group.wanted & BAND:
            counts = np.where(group.steps["wanted"] & BAND, group.steps["count"], 0)
            self._hand_back("bands", band * above[:, :, None], counts, group.steps["band_at"])
        if not group.n_bins:
            return None
        spectra = torch.fft.rfft(envelope, norm="forward")[:, :, : group.n_bins]
        if group.wanted & SPECTRUM:
            kept = np.minimum(group.steps["spectrum_bins"], group.steps["bins"])
            self._hand_back("spectra", spectra * size[:, :, None], kept, group.steps["spectrum_at"])
            k = np.arange(group.n_bins)
            past = self._tensor((kept[:, None] <= k) & (k < group.steps["bins"][:, None]))
            rest = (_squared(spectra) * past).sum(dim=2)
            self.found["beyond"].append((group.rows, 2 * rest * size**2))
        return self._without_ends(group, spectra) if group.wanted & CHILDREN else spectra

    def _without_ends(self, group: _Group, spectra: Tensor) -> Tensor:
        n_bins = min(self.ends.shape[2], group.n_bins)
        probes, steps = self.ends[:, :, :n_bins].to(spectra.dtype)
        k = np.arange(n_bins)
        is_held = k < group.steps["bins"][:, None]
        blur = self._tensor(is_held * np.exp(-0.5 * (group.steps["blur"][:, None] * k) ** 2))
        low = spectra[:, :, :n_bins]
        levels = (low @ probes.conj().T).real.to(spectra.dtype)
        evened = low - levels @ steps * blur.to(low.real.dtype)
        return torch.cat([evened, spectra[:, :, n_bins:]], dim=2)

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(np.array(values), device=self.size.device)

    def _depth_inside(self, group: _Group) -> Tensor | None:
        """Return how far each grid point lies inside a block's interior, in half crossfades."""
        if self.interior is None:
            return None
        at = self._tensor(np.arange(group.grid) * (self.plan.length / group.grid))
        inside = torch.minimum(at - self.interior[0], self.interior[1] - at)
        return inside / self._tensor(group.steps["ramp"])[:, None]

    def _integrate(self, envelope: Tensor) -> Tensor:
        """Integrate between the edges, each grid point standing for the cell around it."""
        spacing = self.plan.length / envelope.shape[2]
        cells = torch.cat([envelope, envelope[:, :, :1]], dim=2).double()
        position = self.edges / spacing + 0.5
        cell = position.long()
        running = cells.cumsum(dim=2)[:, :, cell] - cells[:, :, cell] * (cell + 1 - position)
        return running.diff(dim=2) * spacing

    def _hand_back(self, name: str, bins: Tensor, counts: Array, starts: Array) -> None:
        row, k = np.nonzero(np.arange(bins.shape[2]) < counts[:, None])
        values = bins[:, self._tensor(row), self._tensor(k)]
        self.found[name].append((self._tensor(starts[row] + k), values))

    def outputs(self) -> Outputs:
        n_band_bins, n_spectrum_bins, n_framed = self.plan.output_sizes
        shapes: dict[str, tuple[int, ...]] = {
            **dict.fromkeys(["mean", "variance", "peak", "beyond"], (len(self.plan.steps),)),
            "frames": (n_framed, max(len(self.edges) - 1, 0)),
            "bands": (n_band_bins,),
            "spectra": (n_spectrum_bins,),
        }
        arrays = {}
        for name, shape in shapes.items():
            dtype = torch.complex128 if name in ("bands", "spectra") else torch.float64
            arrays[name] = self.size.new_zeros((len(self.size), *shape), dtype=dtype)
            if self.found[name]:
                where, values = zip(*self.found[name])
                arrays[name][:, torch.cat(where)] = torch.cat(values, dim=1)
        return Outputs(**arrays)


def _mean_and_variance(values: Tensor) -> tuple[Tensor, Tensor]:
    """Use two passes, which on a processor is several times quicker than `torch.var_mean`."""
    mean = values.mean(dim=-1, keepdim=True)
    return mean[..., 0], (values - mean).square().mean(dim=-1)


def _summits(envelope: Tensor) -> Tensor:
    """Raise each local maximum to the top of the parabola through it and its neighbours."""
    before, after = envelope.roll(1, dims=2), envelope.roll(-1, dims=2)
    bend = 2 * envelope - before - after
    is_summit = (before <= envelope) & (envelope >= after) & (bend > 0)
    return envelope + is_summit * (after - before) ** 2 / (8 * torch.where(is_summit, bend, 1))
