"""A plan's steps, arranged on a device. Paths of one order and one grid size form a group."""

from collections.abc import Iterator
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.plan import Plan, offsets
from fourierscat.fourier.execution.request import WANTED


@dataclass(frozen=True, eq=False)
class Group:
    steps: Array  # the plan's records
    rows: Tensor  # their positions in the plan
    starts: Array  # of their supports, among the layer's bins
    weights: Tensor  # (paths, bins), zero past each support
    blur_rates: Tensor  # (paths, 1): a step's blur is exp of this times a bin's number squared
    ramps: Tensor  # (paths, 1)
    grid: int
    order: int
    n_bins: int  # of the envelopes' spectra, or 0 if none is needed
    wanted: frozenset[str]  # of any of its paths
    has_children: bool

    @property
    def needs_spectrum(self) -> bool:
        return self.n_bins > 0


@dataclass(frozen=True, eq=False)
class Mixing:
    """The joint paths of one rate: a banded matrix, and the bins of the bands that it mixes."""

    rows: Tensor
    ripples: Tensor  # (paths, bands)
    sources: Tensor  # (bands, bins)


@dataclass(frozen=True, eq=False)
class GroupedLayer:
    """The groups of one order, and where each of their bins lies.

    That is among the spectra of the order above, end to end, or else among their mixtures.
    """

    groups: list[Group]
    rows: Tensor
    parents: Tensor
    mixings: list[Mixing]
    sources: Tensor

    def supports(self, spectra: Tensor) -> Iterator[tuple[Group, Tensor]]:
        """Yield each group, with its `(signals, paths, bins)` among these."""
        sizes = [group.weights.numel() for group in self.groups]
        for group, bins in zip(self.groups, spectra.index_select(1, self.sources).split(sizes, 1)):
            yield group, bins.unflatten(1, group.weights.shape)


_arranged: WeakKeyDictionary[Plan, dict[torch.device, list[GroupedLayer]]] = WeakKeyDictionary()


def grouped_layers(plan: Plan, device: torch.device) -> list[GroupedLayer]:
    """Return a plan's layers, which stay on the device for as long as the plan is kept."""
    by_device = _arranged.setdefault(plan, {})
    if device not in by_device:
        by_device[device] = _arrange(plan, device)
    return by_device[device]


@torch.inference_mode(False)
def _arrange(plan: Plan, device: torch.device) -> list[GroupedLayer]:
    steps = plan.steps
    weights = torch.tensor(np.append(plan.weights, np.zeros(1, plan.dtype)), device=device)
    spectrum_at = np.zeros(len(steps) + 1, np.int64)  # the last entry is the signal's own
    layers = []
    for order in np.unique(steps["order"]):
        rows = np.flatnonzero(steps["order"] == order)
        rows = rows[np.argsort(steps["grid"][rows], kind="stable")]
        own = steps[rows]
        mixings: list[Mixing] = []
        starts = spectrum_at[own["parent"]] + own["start"]
        if own["n_bands"].any():
            mixings, starts = _mixings(plan, rows, spectrum_at, device)
        layer = _layer(own, rows, starts, weights, mixings)
        n_bins = np.concatenate([np.full(len(each.steps), each.n_bins) for each in layer.groups])
        spectrum_at[rows] = offsets(n_bins)
        layers.append(layer)
    return layers


def _layer(
    steps: Array, rows: Array, starts: Array, weights: Tensor, mixings: list[Mixing]
) -> GroupedLayer:
    """`steps` are in the order of their grids. The last of the `weights` is a zero."""
    _, firsts, n_paths = np.unique(steps["grid"], return_index=True, return_counts=True)
    widths = np.maximum.reduceat(steps["count"], firsts).clip(min=1)
    width = widths.repeat(n_paths)

    # The tables of bins are as long as several signals, so they are made where they are used.
    facts = [
        rows,
        steps["parent"],
        width,
        offsets(width),
        steps["count"],
        starts,
        steps["weights_at"],
    ]
    row, parent, repeats, first_bin, count, start, weights_at = torch.tensor(
        np.stack(facts), device=weights.device
    )
    path = torch.repeat_interleave(repeats, output_size=int(width.sum()))
    k = torch.arange(len(path), device=path.device) - first_bin[path]
    is_inside = k < count[path]
    sources = torch.where(is_inside, start[path] + k, 0)
    gains = weights[torch.where(is_inside, weights_at[path] + k, -1)]
    blur_rates, ramps = weights.new_tensor(np.stack([-0.5 * steps["blur"] ** 2, steps["ramp"]]))

    groups = []
    for first, n, own_gains in zip(firsts, n_paths, gains.split((widths * n_paths).tolist())):
        here = slice(first, first + n)
        own = steps[here]
        group = Group(
            own,
            row[here],
            starts[here],
            own_gains.view(n, -1),
            blur_rates[here, None],
            ramps[here, None],
            grid=int(own["grid"][0]),
            order=int(own["order"][0]),
            n_bins=max(int(own["bins"].max()), 1) if own["needs_spectrum"].any() else 0,
            wanted=frozenset(name for name in WANTED.names or () if own["wanted"][name].any()),
            has_children=bool(own["has_children"].any()),
        )
        groups.append(group)
    return GroupedLayer(groups, row, parent, mixings, sources)


def _mixings(
    plan: Plan, rows: Array, spectrum_at: Array, device: torch.device
) -> tuple[list[Mixing], Array]:
    """Return each rate's mixing, and where each step's bins then start among all the mixtures.

    A band that holds no such bin reads the one past all spectra, which is to be a zero.
    """
    steps = plan.steps[rows]
    mixings = []
    starts = np.zeros(len(steps), np.int64)
    n_held = 0
    _, rates = np.unique(steps["weights_at"] * plan.length + steps["start"], return_inverse=True)
    for rate in range(rates.max() + 1):
        own = steps[rates == rate]
        bands = np.arange(own["first_band"].min(), (own["first_band"] + own["n_bands"]).max())
        tap = bands - own["first_band"][:, None]
        is_tap = (tap >= 0) & (tap < own["n_bands"][:, None])
        ripples = np.where(is_tap, plan.taps[is_tap * (own["taps_at"][:, None] + tap)], 0)
        n_bins = max(int(own["count"].max()), 1)
        bins = int(own["start"][0]) + torch.arange(n_bins, device=device)
        n_filled = np.where(plan.steps["is_mixed"][bands], plan.steps["bins"][bands], 0)
        first, filled = torch.tensor(np.stack([spectrum_at[bands], n_filled]), device=device)
        sources = torch.where(bins < filled[:, None], first[:, None] + bins, -1)
        mixings.append(
            Mixing(
                torch.tensor(rows[rates == rate], device=device),
                torch.tensor(ripples, device=device),
                sources,
            )
        )
        starts[rates == rate] = n_held + n_bins * np.arange(len(own))
        n_held += n_bins * len(own)
    return mixings, starts
