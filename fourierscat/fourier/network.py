"""The tree of paths, which depends on the parameters alone and never on a signal."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourierscat.errors import InputError, check_choice, check_integer, check_positive
from fourierscat.fourier.bank import Filters
from fourierscat.fourier.parameters import Parameters, as_tuple
from fourierscat.limits import MAX_LAYERS, MAX_OCTAVES, MAX_PATHS, MAX_SAMPLE_RATE, MIN_SAMPLE_RATE
from fourierscat.locks import cached_property
from fourierscat.signals import Array

BASE_RATE = 48_000
ENVELOPE_WIDTHS = 4  # a child centred further out than this many parent widths sees only a tail


def check_sample_rate(value: float) -> float:
    rate = check_positive("sample_rate", value, MAX_SAMPLE_RATE)
    if rate < MIN_SAMPLE_RATE:
        raise InputError(f"sample_rate must be at least {MIN_SAMPLE_RATE:g} Hz; got {value!r}")
    return rate


def octaves_to_hold(rate: float) -> int:
    """Return how often `BASE_RATE` must be doubled to hold a recording at `rate`."""
    return max(0, math.ceil(math.log2(rate / BASE_RATE)))


@dataclass(frozen=True, eq=False)
class Network:
    """Paths by order, then by filter. Path 0 is the signal itself.

    `filters[p]` holds path p's filter index in each layer, and -1 past its order.
    """

    layers: tuple[Filters, ...]
    filters: Array
    parent: Array
    rate: float | None
    power: bool
    periodic: bool
    epsilon: float
    dtype: str

    @classmethod
    def build(cls, parameters: Parameters, extra_octaves: int | None = None) -> "Network":
        """Check the parameters and list the paths. `extra_octaves` is what files made `fit` add."""
        check_choice("nonlinearity", parameters.nonlinearity, ("power", "modulus"))
        check_choice("boundary", parameters.boundary, ("taper", "periodic"))
        check_choice("paths", parameters.paths, ("envelope", "all"))
        rate = None
        if parameters.sample_rate is not None:
            rate = check_sample_rate(parameters.sample_rate)
            extra_octaves = 0
        elif extra_octaves is not None:
            rate = float(BASE_RATE << extra_octaves)
        layers = _layers(parameters, extra_octaves or 0)
        first = _first_layer(layers[0], parameters, rate)
        filters, parent = _grow(layers, first, parameters.paths == "all")
        return cls(
            layers,
            filters,
            parent,
            rate,
            power=parameters.nonlinearity == "power",
            periodic=parameters.boundary == "periodic",
            epsilon=parameters.epsilon,
            dtype=_dtype_name(parameters),
        )

    def __len__(self) -> int:
        return len(self.parent)

    @cached_property
    def order(self) -> Array:
        return (self.filters >= 0).sum(axis=1)

    @cached_property
    def degree(self) -> Array:
        """The power of the signal's level by which each path's envelope scales."""
        return 2.0**self.order if self.power else np.ones(len(self))

    @cached_property
    def spread(self) -> Array:
        """The standard deviation in time of each path's response, in samples."""
        return np.sqrt(np.nansum(self.along_paths("widths") ** -2, axis=1))

    @cached_property
    def first_ancestor(self) -> Array:
        """The first-order path from which each path descends."""
        return np.searchsorted(self.filters[self.order <= 1, 0], self.filters[:, 0])

    @cached_property
    def depth_first(self) -> Array:
        """The paths past the root, each followed at once by its descendants."""
        return np.lexsort(self.filters.T[::-1])[1:]

    @cached_property
    def frequencies(self) -> Array:
        """Each path's centre in each layer: in Hz, or in cycles per sample if there is no rate."""
        return self.along_paths("centres") / (2 * math.pi) * (self.rate or 1)

    def along_paths(self, attribute: str) -> Array:
        """Return `(paths, layers)` values of an attribute of `Filters`, NaN past a path's order."""
        return np.stack(
            [
                np.append(getattr(layer, attribute), np.nan)[index]
                for layer, index in zip(self.layers, self.filters.T)
            ],
            axis=1,
        )

    def with_ancestors(self, wanted: Array) -> Array:
        needed = wanted.copy()
        for _ in self.layers:
            needed[self.parent[needed]] = True
        return needed


def _dtype_name(parameters: Parameters) -> str:
    try:
        name = np.dtype(parameters.dtype).name
    except TypeError:
        name = parameters.dtype
    check_choice("dtype", name, ("float32", "float64"))
    return name


def _layers(parameters: Parameters, extra_octaves: int) -> tuple[Filters, ...]:
    J, Q = as_tuple(parameters.J), as_tuple(parameters.Q)
    if len(J) != len(Q) or not 1 <= len(J) <= MAX_LAYERS:
        raise InputError(
            f"J and Q need one entry per layer, for 1 to {MAX_LAYERS} layers; got J={J}, Q={Q}"
        )
    return tuple(
        Filters.geometric(
            check_integer("J", j, 1, MAX_OCTAVES) + extra_octaves,
            q,
            parameters.epsilon,
            parameters.wavelet,
        )
        for j, q in zip(J, Q)
    )


def _first_layer(layer: Filters, parameters: Parameters, rate: float | None) -> Array:
    fmin, fmax = parameters.fmin, parameters.fmax
    if fmin is None and fmax is None:
        return np.arange(len(layer.centres))
    if rate is None:
        raise InputError("fmin and fmax are in Hz, so they need a sample_rate")
    low = check_positive("fmin", fmin) if fmin else 0
    high = math.inf if fmax is None else check_positive("fmax", fmax)
    hertz = layer.centres * rate / (2 * math.pi)
    kept = np.flatnonzero((low <= hertz) & (hertz <= high))
    if not len(kept):
        raise InputError(
            f"no filter is centred between fmin={fmin} and fmax={fmax}; "
            f"the first layer runs from {hertz[-1]:.4g} to {hertz[0]:.5g} Hz"
        )
    return kept


def _grow(layers: tuple[Filters, ...], first: Array, every_child: bool) -> tuple[Array, Array]:
    """Return each path's filters and parent, having counted the paths before listing them."""
    first_children = [
        np.zeros(len(above.widths), int)
        if every_child
        else (below.centres >= ENVELOPE_WIDTHS * above.widths[:, None]).sum(axis=1)
        for above, below in pairwise(layers)
    ]
    ending_in = np.bincount(first, minlength=len(layers[0].centres)).astype(float)
    total = ending_in.sum()
    for first_child, layer in zip(first_children, layers[1:]):
        n_filters = len(layer.centres)
        ending_in = np.bincount(first_child, ending_in, n_filters + 1)[:n_filters].cumsum()
        total += ending_in.sum()
    if total > MAX_PATHS:
        raise InputError(
            f"these parameters give {total:,.0f} paths, past the limit of {MAX_PATHS:,}; "
            "lower J or Q, or use fewer layers"
        )

    filters = np.full((1 + int(total), len(layers)), -1)
    parent = np.zeros(len(filters), int)
    paths = np.arange(1, 1 + len(first))
    filters[paths, 0], end = first, 1 + len(first)
    for depth, first_child in enumerate(first_children, 1):
        is_child = (
            np.arange(len(layers[depth].centres)) >= first_child[filters[paths, depth - 1], None]
        )
        above, child = np.nonzero(is_child)
        parents, paths = paths[above], np.arange(end, end + len(child))
        parent[paths], filters[paths] = parents, filters[parents]
        filters[paths, depth], end = child, end + len(child)
    return filters, parent
