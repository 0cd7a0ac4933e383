"""The steps of `scattering.cascade` on tensors, and their results."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import joined, like, squared_modulus
from fourierscat.fourier.execution.executor import Outputs
from fourierscat.fourier.execution.plan import SILENT_POWER, Plan
from fourierscat.fourier.execution.pytorch.envelopes import SquareAndMeasure, integrate, summits
from fourierscat.fourier.execution.pytorch.groups import Group, GroupedLayer, Mixing, grouped_layers
from fourierscat.fourier.execution.pytorch.summaries import summarise_layer
from fourierscat.fourier.invariants import INVARIANTS

_ROOM_TO_DIVIDE = 1e4  # times the smallest number: the gradient of a logarithm is a reciprocal


class Envelope(NamedTuple):
    values: Tensor  # (signals, paths, grid)
    mean: Tensor
    variance: Tensor


class Walk:
    """One cascade. `ends` and `edges` have a first axis of signals, or of one that serves all.

    A group's work is a few operations, since each has a cost of its own on a GPU. Every spectrum
    is divided by its envelope's mean, its unit, or an eighth power would leave float32. The true
    sizes are put back at the end. Envelopes are homogeneous, so units need no gradient.
    """

    def __init__(
        self,
        plan: Plan,
        interior: tuple[int, int] | None,
        ends: Tensor,
        edges: Tensor,
        n_signals: int,
    ) -> None:
        self.layers: Sequence[GroupedLayer] = grouped_layers(plan, ends.device)
        self._plan = plan
        self._interior = interior
        self._ends = torch.view_as_real(ends).flatten(3)
        self._bins_squared = torch.arange(ends.shape[3], device=ends.device).square()
        self._edges = edges
        self._n_signals = n_signals
        self._found: dict[str, list[tuple[Tensor, Tensor]]] = defaultdict(list)

    def supports(
        self, layer: GroupedLayer, parents: list[Tensor]
    ) -> Iterable[tuple[Group, Tensor]]:
        return layer.supports(self._heard_by(layer, parents))

    def cascade_compiled(self, spectrum: Tensor) -> None:
        """Do as `scattering.cascade` does, with each layer filtered and squared in one call."""
        parents = [spectrum]
        for layer in self.layers:
            summaries = summarise_layer(self._heard_by(layer, parents), layer, self._plan.exponent)
            parents = []
            for group, summary in zip(layer.groups, summaries):
                self._keep_moments(group, summary.mean, summary.variance)
                if group.needs_spectrum:
                    parents.append(self._pass_on(group, summary.spectrum, summary.mean))

    def _heard_by(self, layer: GroupedLayer, parents: list[Tensor]) -> Tensor:
        """Return the bins that a layer filters, end to end."""
        spectra = _end_to_end(parents)
        if not layer.mixings:
            return spectra
        spectra = pad(spectra, (0, 1))
        return _end_to_end([self._mix(each, spectra) for each in layer.mixings])

    def _mix(self, mixing: Mixing, spectra: Tensor) -> Tensor:
        """Bands are mixed at their true sizes, so each mixture needs a unit of its own."""
        mixed = mixing.ripples @ spectra[:, mixing.sources]
        parts = torch.view_as_real(mixed.detach())
        unit = torch.linalg.vector_norm(parts, dim=(2, 3)).clip(min=SILENT_POWER**0.5)
        self._found["mixed units"].append((mixing.rows, unit))
        return mixed * unit.reciprocal()[:, :, None]

    def square(self, group: Group, band: Tensor) -> Envelope:
        if "band" in group.wanted:
            self._hand_back("band", group, band, "count")
        return Envelope(*SquareAndMeasure.apply(band, group.grid, self._plan.exponent))

    def measure(self, group: Group, envelope: Envelope) -> None:
        values, mean, variance = envelope
        share = self._share_inside(group)
        if share is not None:
            inside = values * share
            mean = inside.mean(dim=2)
            variance = (inside * values).mean(dim=2) - mean**2
        self._keep_moments(group, mean, variance)
        if "max" in group.wanted:
            tops = summits(values) if group.grid < self._plan.length else values
            tops = tops if share is None else torch.where(share > 0, tops, 0)
            self._found["max"].append((group.rows, tops.amax(dim=2)))
        if "frames" in group.wanted:
            integrals = integrate(values, self._edges, self._plan.length)
            self._found["frames"].append((group.rows, integrals))

    def _keep_moments(self, group: Group, mean: Tensor, variance: Tensor) -> None:
        self._found["mean"].append((group.rows, mean))
        self._found["dispersion"].append((group.rows, variance))

    def transform(self, group: Group, envelope: Envelope) -> Tensor:
        spectra = torch.fft.rfft(envelope.values)[:, :, : group.n_bins]
        return self._pass_on(group, spectra, envelope.mean)

    def _pass_on(self, group: Group, spectra: Tensor, mean: Tensor) -> Tensor:
        """Keep what is wanted of envelopes' spectra, and make them ready for the next layer."""
        if self._plan.n_mixed_bins and group.order == 1:  # see `_mix`
            spectra = spectra * (1 / group.grid)
        else:
            unit = mean.detach().clip(min=SILENT_POWER ** (self._plan.exponent / 2))
            spectra = spectra * (unit * group.grid).reciprocal_()[:, :, None]
            self._found["units"].append((group.rows, unit))
        if "spectrum" in group.wanted:
            self._hand_back("spectrum", group, spectra, "bins")
        if group.wanted & {"smooth", "residual"}:
            self._smooth(group, spectra)
        if group.has_children and self._ends.shape[3]:
            self._remove_ends(group, spectra)
        return spectra

    def _smooth(self, group: Group, spectra: Tensor) -> None:
        high_pass = like(spectra, self._plan.high_pass[group.order])
        low = spectra[:, :, : len(high_pass)]
        n_low = low.shape[2]
        if "smooth" in group.wanted:
            kept = pad(low * (1 - high_pass[:n_low]), (0, len(high_pass) - n_low))
            self._found["smooth"].append((group.rows, kept))
        if "residual" in group.wanted:
            left = torch.cat([low * high_pass[:n_low], spectra[:, :, n_low:]], dim=2)
            share = self._share_inside(group)
            if share is None:
                residual = 2 * squared_modulus(left).sum(dim=2)
            else:
                values = torch.fft.irfft(left, group.grid, norm="forward")
                residual = (values.square() * share).mean(dim=2)
            self._found["residual"].append((group.rows, residual))

    def _remove_ends(self, group: Group, spectra: Tensor) -> None:
        """Take off each envelope's steps at the signal's start and stop (see `ends.py`)."""
        n_bins = min(len(self._bins_squared), group.n_bins)
        probes, steps = self._ends[..., : 2 * n_bins].unbind(1)
        low = torch.view_as_real(spectra[:, :, :n_bins])
        levels = low.flatten(2) @ probes.mT
        blur = (group.blur_rates * self._bins_squared[:n_bins]).exp_()
        low.addcmul_((levels @ steps).view(low.shape), blur[:, :, None], value=-1)

    def _share_inside(self, group: Group) -> Tensor | None:
        """Return a block's share of each grid point, which crossfades with its neighbours'."""
        if self._interior is None:
            return None
        begin, end = self._interior
        at = torch.arange(group.grid, dtype=torch.float64, device=group.rows.device)
        at *= self._plan.length / group.grid
        depth = torch.minimum(at - begin, end - at).to(group.ramps.dtype) / group.ramps
        return 0.5 + 0.5 * torch.sin(math.pi / 2 * depth.clip(-1, 1))

    def _hand_back(self, name: str, group: Group, bins: Tensor, count_field: str) -> None:
        counts = np.where(group.steps["wanted"][name], group.steps[count_field], 0)
        row, k = np.nonzero(np.arange(bins.shape[2]) < counts[:, None])
        positions = like(bins, group.steps[f"{name}_at"][row] + k)
        self._found[name].append((positions, bins[:, like(bins, row), like(bins, k)]))

    def outputs(self) -> Outputs:
        plan = self._plan
        steps = plan.steps
        wanted = steps["wanted"]
        scales, sizes = self._true_sizes()
        invariants = {
            name: self._invariant(name) * scales**each.degree for name, each in INVARIANTS.items()
        }
        n_frames = max(self._edges.shape[1] - 1, 0)
        frames = (
            self._of_steps("frames", n_frames) * self._pick(scales, wanted["frames"])[..., None]
        )
        low_type = getattr(torch, plan.dtype).to_complex()
        return Outputs(
            invariants,
            sizes,
            low_bins=self._of_steps("smooth", plan.high_pass.shape[1], low_type),
            residuals=self._invariant("residual") * sizes**2,
            frames=frames,
            bands=self._bins("band", "count", scales ** (1 / plan.exponent)),
            spectra=self._bins("spectrum", "bins", sizes),
        )

    def _true_sizes(self) -> tuple[Tensor, Tensor]:
        """Return what each step's envelope is to be multiplied by, and what its spectrum is."""
        n_steps = len(self._plan.steps)
        units = self._gather("units", n_steps + 1, fill=1)  # the last is the signal's
        scales = torch.ones_like(units)
        for layer in self.layers[1:]:
            parent_sizes = (scales * units)[:, layer.parents]
            if layer.mixings:
                parent_sizes = self._gather("mixed units", n_steps)[:, layer.rows]
            scales[:, layer.rows] = parent_sizes**self._plan.exponent
        return scales[:, :n_steps], (scales * units)[:, :n_steps]

    def _invariant(self, name: str) -> Tensor:
        values = self._gather(name, len(self._plan.steps))
        smallest = _ROOM_TO_DIVIDE * float(np.finfo(self._plan.dtype).tiny)
        return torch.where(values < smallest, 0, values)

    def _of_steps(self, name: str, width: int, dtype: torch.dtype = torch.float64) -> Tensor:
        """Return a row of values for each step that wants them."""
        is_wanted = self._plan.steps["wanted"][name]
        if not is_wanted.any():
            return self._edges.new_zeros((self._n_signals, 0, width), dtype=dtype)
        rows, values = zip(*self._found[name])
        return torch.cat(values, dim=1)[:, self._pick_sorted(rows, is_wanted)]

    def _pick_sorted(self, rows: Sequence[Tensor], is_wanted: Array) -> Tensor:
        """Return where each wanted step is among these rows."""
        found = torch.cat(list(rows))
        places = found.new_zeros(len(is_wanted))
        places[found] = torch.arange(len(found), device=found.device)
        return places[like(places, np.flatnonzero(is_wanted))]

    def _pick(self, values: Tensor, counts: Array) -> Tensor:
        """Return each step's value, as many times as it `counts`."""
        steps = np.repeat(np.arange(len(counts)), counts)
        return values[:, like(values, steps)] if len(steps) else values[:, :0]

    def _bins(self, name: str, count_field: str, sizes: Tensor) -> Tensor:
        counts = np.where(self._plan.steps["wanted"][name], self._plan.steps[count_field], 0)
        return self._gather(name, counts.sum(), torch.complex128) * self._pick(sizes, counts)

    def _gather(
        self, name: str, n_values: int, dtype: torch.dtype = torch.float64, fill: float = 0
    ) -> Tensor:
        gathered = self._edges.new_full((self._n_signals, n_values), fill, dtype=dtype)
        if self._found[name]:
            where, values = zip(*self._found[name])
            gathered[:, torch.cat(where)] = torch.cat(values, dim=1).to(dtype)
        return gathered


def _end_to_end(spectra: list[Tensor]) -> Tensor:
    return joined([each.flatten(1) for each in spectra], axis=1)
