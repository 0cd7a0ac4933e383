"""Which columns a scattering has, in what order, and their names."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from fourierscat.core.columns import check_columns
from fourierscat.core.errors import InputError, check_choice
from fourierscat.core.limits import MAX_COLUMNS
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.fourier.execution.arrays import Values, like
from fourierscat.fourier.invariants import INVARIANTS, MOMENTS, symbol_of
from fourierscat.fourier.parameters import SCALINGS, Parameters, as_tuple
from fourierscat.fourier.paths import Network


@dataclass(frozen=True, eq=False)
class Section:
    """One invariant under one scaling, for the paths from `first_path` on, frame by frame."""

    scaling: str
    invariant: str | Callable
    first_path: int
    n_frames: int
    size: int

    def locate(self, columns: Array) -> tuple[Array, Array]:
        """Return the path and the frame of each of this section's `columns`."""
        return self.first_path + columns // self.n_frames, columns % self.n_frames


class Columns:
    """Columns are numbered through the sections, and then through the channels.

    `n_frames` is None unless S is local. `kept` is None unless the columns were pruned.
    Those that are wanted `as_frames` get no names, so there may be any number.
    """

    def __init__(
        self,
        network: Network,
        parameters: Parameters,
        n_channels: int,
        n_frames: int | None,
        kept: Array | None,
        as_frames: bool = False,
    ) -> None:
        self._network = network
        self._n_channels = n_channels
        self.n_frames = n_frames
        self.sections = _list_sections(len(network), parameters, n_frames or 1)
        self._per_channel = sum(section.size for section in self.sections)
        n_all = self._per_channel * n_channels
        if n_all > MAX_COLUMNS and not as_frames:
            raise InputError(
                f"these parameters give {n_all:,} columns, past the limit of {MAX_COLUMNS:,}"
            )
        self.kept = None if kept is None else check_columns(kept, n_all)
        self.count = n_all if self.kept is None else len(self.kept)
        #: The channels that the columns need.
        self.channels = np.arange(n_channels)
        if self.kept is not None:
            channel, self._within_channel = np.divmod(self.kept, self._per_channel)
            self.channels, rank = np.unique(channel, return_inverse=True)
            self._picks = rank * self._per_channel + self._within_channel

    @cached_property
    def paths(self) -> list[Array]:
        """For each section, the paths that have a column in it."""
        if self.kept is None:
            return [np.arange(each.first_path, len(self._network)) for each in self.sections]
        paths = []
        columns = self._within_channel
        for section in self.sections:
            own = columns[(columns >= 0) & (columns < section.size)]
            paths.append(np.unique(section.locate(own)[0]))
            columns = columns - section.size
        return paths

    def rows(self, features: Values) -> Values:
        """Turn all columns of the needed channels of each case into one row per case."""
        rows = features.reshape(-1, len(self.channels) * self._per_channel)
        return rows if self.kept is None else rows[:, like(rows, self._picks)]

    def table(self) -> dict[str, Array]:
        columns = np.arange(self.count) if self.kept is None else self.kept
        channel, within = np.divmod(columns, self._per_channel)
        facts = zip(*self._describe_one_channel())
        names, symbols, scalings, paths, frames = (np.array(each)[within] for each in facts)
        names = with_channels(names, channel, self._n_channels)
        table = {"name": names, "channel": channel, "invariant": symbols, "scaling": scalings}
        table |= path_table(self._network, paths)
        return table if self.n_frames is None else table | {"frame": frames}

    def _describe_one_channel(self) -> Iterator[tuple[str, str, str, int, int]]:
        labels = path_labels(self._network)
        for section in self.sections:
            symbol = symbol_of(section.invariant)
            has_frames = self.n_frames is not None and section.invariant == "mean"
            paths, frames = section.locate(np.arange(section.size))
            for path, frame in zip(paths.tolist(), frames.tolist()):
                scaling = "log" if path == 0 and section.scaling != "raw" else section.scaling
                suffix = f"_t{frame}" if has_frames else ""
                name = f"{SCALINGS[scaling]}{symbol}{labels[path]}{suffix}"
                yield name, symbol, scaling, path, frame


def _list_sections(n_paths: int, parameters: Parameters, n_frames: int) -> list[Section]:
    invariants = as_tuple(parameters.invariants)
    scalings = as_tuple(parameters.scaling)
    built_in = [each for each in invariants if not callable(each)]
    for scaling in scalings:
        check_choice("scaling", scaling, SCALINGS)
    for invariant in built_in:
        check_choice("an invariant that is not a callable", invariant, INVARIANTS)
    for what, names in ("invariants", list(map(symbol_of, invariants))), ("scaling", scalings):
        if not names or len(set(names)) < len(names):
            raise InputError(f"{what} needs at least one entry, and distinct names; got {names}")

    pairs = [(scaling, invariant) for scaling in scalings for invariant in built_in]
    # A callable's degree and sign are unknown, so it is never scaled.
    pairs += [("raw", each) for each in invariants if callable(each)]
    sections = []
    for scaling, invariant in pairs:
        has_order_zero = scaling == scalings[0] and invariant in MOMENTS
        first_path = 0 if has_order_zero else 1
        own_frames = n_frames if invariant == "mean" else 1
        size = (n_paths - first_path) * own_frames
        sections.append(Section(scaling, invariant, first_path, own_frames, size))
    return sections


def with_channels(names: Array, channel: Array, n_channels: int) -> Array:
    """Put its channel before each name, if there are several."""
    return np.char.add(np.char.mod("c%d_", channel), names) if n_channels > 1 else names


def path_labels(network: Network) -> list[str]:
    """Return each path's order and filters: `2_3_5`, or with a rate `2_4186Hz_31.2Hz`.

    A joint path adds its direction and scale: `2_3_5_up1.5`.
    """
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
    names = [
        "_".join([str(order), *(labels[depth][index] for depth, index in enumerate(path[:order]))])
        for order, path in zip(network.order.tolist(), network.filters.tolist())
    ]
    return [name + _sweep_label(sweep) for name, sweep in zip(names, network.sweeps.tolist())]


def _sweep_label(sweep: float) -> str:
    if math.isnan(sweep):
        return ""
    return f"_{'up' if sweep > 0 else 'down'}{abs(sweep):.3g}" if sweep else "_flat"


def path_table(network: Network, paths: Array) -> dict[str, Array]:
    """Describe paths. Past a path's order, its filter is -1 and its frequency NaN."""
    table = {"order": network.order[paths]}
    for depth in range(len(network.layers)):
        table[f"filter{depth + 1}"] = network.filters[paths, depth]
        table[f"frequency{depth + 1}"] = network.frequencies[paths, depth]
    if network.ripples is not None:
        table["scale"] = np.abs(network.sweeps[paths])
        table["direction"] = np.nan_to_num(np.sign(network.sweeps[paths])).astype(int)
    return table
