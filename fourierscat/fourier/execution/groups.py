"""A plan's steps, arranged for PyTorch. Paths of one order and one grid size form a group."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor

from fourierscat.core.samples import Array
from fourierscat.fourier.execution.plan import Plan
from fourierscat.fourier.execution.request import WANTED


@dataclass(frozen=True, eq=False)
class Group:
    steps: Array  # the plan's records
    rows: Tensor  # their positions in the plan
    parents: Tensor
    weights: Tensor  # (paths, bins), zero past each support
    grid: int
    n_bins: int  # of the envelopes' spectra, or 0 if none is needed
    wanted: frozenset[str]  # of any of its paths

    @property
    def needs_spectrum(self) -> bool:
        return self.n_bins > 0


@dataclass(frozen=True, eq=False)
class GroupedLayer:
    """The groups of one order, and where each of their bins lies among the order above's."""

    groups: list[Group]
    sources: Tensor


_arranged: WeakKeyDictionary[Plan, dict[torch.device, list[GroupedLayer]]] = WeakKeyDictionary()


def grouped_layers(plan: Plan, device: torch.device) -> list[GroupedLayer]:
    by_device = _arranged.setdefault(plan, {})
    if device not in by_device:
        by_device[device] = _arrange(plan, device)
    return by_device[device]


@torch.inference_mode(False)
def _arrange(plan: Plan, device: torch.device) -> list[GroupedLayer]:
    spectrum_at = np.zeros(len(plan.steps) + 1, np.int64)  # the last entry is the signal's own
    layers = []
    for order in np.unique(plan.steps["order"]):
        is_here = plan.steps["order"] == order
        groups = []
        sources = []
        n_held = 0
        for grid in np.unique(plan.steps["grid"][is_here]).tolist():
            rows = np.flatnonzero(is_here & (plan.steps["grid"] == grid))
            group = _group(plan, rows, device)
            groups.append(group)
            k = np.arange(group.weights.shape[1])
            starts = spectrum_at[group.steps["parent"]] + group.steps["start"]
            is_inside = k < group.steps["count"][:, None]
            sources.append(np.where(is_inside, starts[:, None] + k, 0).ravel())
            spectrum_at[rows] = n_held + group.n_bins * np.arange(len(rows))
            n_held += group.n_bins * len(rows)
        layers.append(GroupedLayer(groups, torch.tensor(np.concatenate(sources), device=device)))
    return layers


def _group(plan: Plan, rows: Array, device: torch.device) -> Group:
    steps = plan.steps[rows]
    k = np.arange(max(steps["count"].max(), 1))
    is_inside = k < steps["count"][:, None]
    weights = np.zeros(is_inside.shape, plan.dtype)
    weights[is_inside] = plan.weights[(steps["weights_at"][:, None] + k)[is_inside]]
    return Group(
        steps,
        rows=torch.tensor(rows, device=device),
        parents=torch.tensor(steps["parent"].copy(), device=device),
        weights=torch.tensor(weights, device=device),
        grid=int(steps["grid"][0]),
        n_bins=max(int(steps["bins"].max()), 1) if steps["needs_spectrum"].any() else 0,
        wanted=frozenset(name for name in WANTED.names or () if steps["wanted"][name].any()),
    )
