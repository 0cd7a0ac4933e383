"""The tree of paths, which depends on the parameters alone and never on a signal."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourierscat.core.errors import InputError, NoBand, check_choice, check_integer, check_positive
from fourierscat.core.limits import (
    MAX_LAYERS,
    MAX_OCTAVES,
    MAX_PATHS,
)
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.fourier.bank import Filters
from fourierscat.fourier.parameters import (
    BOUNDARIES,
    DTYPES,
    NONLINEARITIES,
    PATH_RULES,
    Fitted,
    Parameters,
    as_tuple,
)
from fourierscat.fourier.rates import octaves_above_base, rate_of_features

_HEARD_WIDTHS = 2  # past this many widths from its centre, a filter passes under 2 % of the power
GAP_SPREADS = 7  # how long a path's response lasts
ENVELOPE_WIDTHS = 4  # a child centred further out than this many parent widths sees only a tail


@dataclass(frozen=True, eq=False)
class Network:
    """Paths by order, then by filter (equation 11). Path 0 is the signal itself.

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
    #: The frequencies, in radians per sample, within which the signal's level is measured.
    band: tuple[float, float]
    has_first_edges: bool

    @classmethod
    def build(cls, parameters: Parameters, fitted: Fitted | None = None) -> "Network":
        """Check the parameters and list the paths."""
        fitted = fitted or Fitted()
        check_choice("nonlinearity", parameters.nonlinearity, NONLINEARITIES)
        check_choice("boundary", parameters.boundary, BOUNDARIES)
        check_choice("paths", parameters.paths, PATH_RULES)
        rate = rate_of_features(parameters, fitted)
        extra_octaves = 0
        if parameters.sample_rate is None and rate is not None:
            extra_octaves = octaves_above_base(rate)  # so that the lowest filter stays where it is
        layers = _layers(parameters, extra_octaves)
        first = _first_layer(layers[0], parameters, rate)
        band = 0.0, math.pi
        if fitted.top is not None and rate is not None:
            first, band = _within(layers[0], first, parameters, 2 * math.pi * fitted.top / rate)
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
            band=band,
            has_first_edges=fitted.has_first_edges,
        )

    @property
    def evens_out_ends(self) -> bool:
        """Whether a steady signal is to read the same at any length."""
        return not (self.periodic or self.has_first_edges)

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

    def outlasting(self, n_samples: float) -> Array:
        """Return which paths respond for longer than a signal lasts."""
        return GAP_SPREADS * self.spread > n_samples

    def along_paths(self, attribute: str) -> Array:
        """Return `(paths, layers)` values of an attribute of `Filters`, NaN past a path's order."""
        return np.stack(
            [
                np.append(getattr(layer, attribute), np.nan)[index]
                for layer, index in zip(self.layers, self.filters.T)
            ],
            axis=1,
        )

    def walk_to(self, is_wanted: Array) -> Array:
        """Return these paths and their ancestors, depth first."""
        is_needed = is_wanted.copy()
        for _ in self.layers:
            is_needed[self.parent[is_needed]] = True
        return self.depth_first[is_needed[self.depth_first]]

    @cached_property
    def key(self) -> tuple:
        """What two networks have in common if their paths and filters are the same."""
        wavelet = self.layers[0].wavelet
        banks = tuple((len(layer.centres), layer.Q) for layer in self.layers)
        filters = wavelet, wavelet.fingerprint(), self.epsilon, banks
        return filters, self.filters.tobytes(), self.power, self.dtype


def _dtype_name(parameters: Parameters) -> str:
    try:
        name = np.dtype(parameters.dtype).name
    except TypeError:
        name = parameters.dtype
    check_choice("dtype", name, DTYPES)
    return name


def _layers(parameters: Parameters, extra_octaves: int) -> tuple[Filters, ...]:
    J = as_tuple(parameters.J)
    Q = as_tuple(parameters.Q)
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
    fmin = parameters.fmin
    fmax = parameters.fmax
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


def _within(
    layer: Filters, first: Array, parameters: Parameters, top: float
) -> tuple[Array, tuple[float, float]]:
    """Return those of the `first` filters that hear nothing above `top`, and the band they hear."""
    reach = _HEARD_WIDTHS * layer.widths
    first = first[(layer.centres + reach)[first] <= top]
    if not len(first):
        raise NoBand("no filter lies within the band that the recordings hold")
    low = max((layer.centres - reach)[first[-1]], 0) if parameters.fmin else 0
    return first, (low, (layer.centres + reach)[first[0]])


def _grow(layers: tuple[Filters, ...], first: Array, every_child: bool) -> tuple[Array, Array]:
    """Return each path's filters and parent, having counted the paths before listing them."""
    first_children = [
        np.zeros(len(above.widths), int)
        if every_child
        else (below.centres >= ENVELOPE_WIDTHS * above.widths[:, None]).sum(axis=1)
        for above, below in pairwise(layers)
    ]
    filters = np.full((1 + _count_paths(layers, first, first_children), len(layers)), -1)
    parent = np.zeros(len(filters), int)
    paths = np.arange(1, 1 + len(first))
    filters[paths, 0] = first
    n_listed = 1 + len(first)
    for depth, first_child in enumerate(first_children, 1):
        candidates = np.arange(len(layers[depth].centres))
        above, child = np.nonzero(candidates >= first_child[filters[paths, depth - 1], None])
        parents = paths[above]
        paths = np.arange(n_listed, n_listed + len(child))
        n_listed += len(child)
        parent[paths] = parents
        filters[paths] = filters[parents]
        filters[paths, depth] = child
    return filters, parent


def _count_paths(layers: tuple[Filters, ...], first: Array, first_children: list[Array]) -> int:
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
    return int(total)
