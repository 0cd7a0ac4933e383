"""Which columns a scattering has, in what order, and their names."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fourierscat.core.errors import InputError, check_choice
from fourierscat.core.signals import Array
from fourierscat.fourier.invariants import INVARIANTS, SCALINGS, name_of
from fourierscat.fourier.parameters import as_tuple
from fourierscat.fourier.paths import Network


@dataclass(frozen=True, eq=False)
class Block:
    """One invariant under one scaling, for the paths from `first_path` on, frame by frame."""

    scaling: str
    invariant: str | Callable
    first_path: int
    n_frames: int
    size: int

    def locate(self, columns: Array) -> tuple[Array, Array]:
        """Return the path and the frame of each of this block's `columns`."""
        return self.first_path + columns // self.n_frames, columns % self.n_frames


def list_blocks(network: Network, invariants: Any, scalings: Any, n_frames: int) -> list[Block]:
    invariants, scalings = as_tuple(invariants), as_tuple(scalings)
    for scaling in scalings:
        check_choice("scaling", scaling, SCALINGS)
    for invariant in invariants:
        if not callable(invariant):
            check_choice("an invariant that is not a callable", invariant, INVARIANTS)
    for what, names in ("invariants", list(map(name_of, invariants))), ("scaling", scalings):
        if not names or len(set(names)) < len(names):
            raise InputError(f"{what} needs at least one entry, and distinct names; got {names}")

    blocks = []
    # A callable's degree and sign are unknown, so it is never scaled.
    pairs = [(scaling, each) for scaling in scalings for each in invariants if not callable(each)]
    for scaling, invariant in pairs + [("raw", each) for each in invariants if callable(each)]:
        has_order_zero = scaling == scalings[0] and invariant in ("mean", "dispersion")
        first_path, frames = int(not has_order_zero), n_frames if invariant == "mean" else 1
        size = (len(network) - first_path) * frames
        blocks.append(Block(scaling, invariant, first_path, frames, size))
    return blocks


def path_labels(network: Network) -> list[str]:
    """Return each path's order and filters: `2_3_5`, or with a rate `2_4186Hz_31.2Hz`."""
    labels = []
    for layer in network.layers:
        if network.rate is None:
            labels.append([str(index) for index in range(len(layer.centres))])
            continue
        digits = max(3, 1 + math.ceil(-math.log10(2 ** (1 / layer.Q) - 1)))
        labels.append(
            [
                f"{hertz:.{max(0, digits - 1 - math.floor(math.log10(hertz)))}f}Hz"
                for hertz in layer.centres * network.rate / (2 * math.pi)
            ]
        )
    return [
        "_".join([str(order), *(labels[depth][index] for depth, index in enumerate(path[:order]))])
        for order, path in zip(network.order.tolist(), network.filters.tolist())
    ]


def path_table(network: Network, paths: Array) -> dict[str, Array]:
    """Describe paths. Past a path's order, its filter is -1 and its frequency NaN."""
    table = {"order": network.order[paths]}
    for depth in range(len(network.layers)):
        table[f"filter{depth + 1}"] = network.filters[paths, depth]
        table[f"frequency{depth + 1}"] = network.frequencies[paths, depth]
    return table


def column_table(
    network: Network, blocks: list[Block], n_channels: int, columns: Array, local: bool
) -> dict[str, Array]:
    """Describe `columns`, numbered through the blocks and then through the channels."""
    labels = path_labels(network)
    facts = []
    for block in blocks:
        paths, frames = block.locate(np.arange(block.size))
        for path, frame in zip(paths.tolist(), frames.tolist()):
            scaling = "log" if path == 0 and block.scaling != "raw" else block.scaling
            symbol = name_of(block.invariant)
            suffix = f"_t{frame}" if local and block.invariant == "mean" else ""
            name = f"{SCALINGS[scaling]}{symbol}{labels[path]}{suffix}"
            facts.append((name, symbol, scaling, path, frame))
    channel, within = np.divmod(columns, len(facts))
    names, symbols, scalings, paths, frames = (np.array(values)[within] for values in zip(*facts))
    if n_channels > 1:
        names = np.char.add(np.char.mod("c%d_", channel), names)
    table = {"name": names, "channel": channel, "invariant": symbols, "scaling": scalings}
    return table | path_table(network, paths) | ({"frame": frames} if local else {})
