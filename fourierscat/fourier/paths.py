"""The tree of paths, which depends on the parameters alone and never on a signal."""

import math
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from fourierscat.core.errors import InputError, NoBand, check_choice, check_integer, check_positive
from fourierscat.core.limits import (
    MAX_OCTAVES,
    MAX_PATHS,
)
from fourierscat.core.locks import cached_property
from fourierscat.core.samples import Array
from fourierscat.core.wording import counted
from fourierscat.fourier.bank import Filters
from fourierscat.fourier.parameters import (
    BOUNDARIES,
    DTYPES,
    PATH_RULES,
    Fitted,
    Parameters,
    exponent_of,
    per_layer,
)
from fourierscat.fourier.rates import octaves_above_base, rate_of_features
from fourierscat.fourier.ripples import Ripples

_HEARD_WIDTHS = 2  # past this many widths from its centre, a filter passes under 2 % of the power
GAP_SPREADS = 7  # how long a path's response lasts
ENVELOPE_WIDTHS = 4  # a child centred further out than this many parent widths sees only a tail


@dataclass(frozen=True, eq=False)
class Network:
    """Paths by order, then by filter (equation 11). Path 0 is the signal itself.

    `filters[p]` holds path p's filter index in each layer, and -1 past its order. In a joint
    network, a path of order 2 also has a `ripple`, and its parent is the carrier on which that is
    centred.
    """

    layers: tuple[Filters, ...]
    filters: Array
    parent: Array
    ripples: Ripples | None
    ripple: Array  # each path's index among those, or -1
    rate: float | None
    exponent: float  # the p of the nonlinearity |x|^p
    periodic: bool
    has_every_child: bool
    epsilon: float
    dtype: str
    #: The frequencies, in radians per sample, within which the signal's level is measured.
    band: tuple[float, float]
    has_first_edges: bool

    @classmethod
    def build(cls, parameters: Parameters, fitted: Fitted | None = None) -> "Network":
        """Check the parameters and list the paths."""
        fitted = fitted or Fitted()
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
        ripples = _ripples(parameters, len(layers))
        ripple = np.full(len(parent), -1)
        if ripples is not None:
            plain, ripple = _make_joint(filters, parent, ripples)
            filters = filters[plain]
            parent = parent[plain]
        return cls(
            layers,
            filters,
            parent,
            ripples,
            ripple,
            rate,
            exponent=exponent_of(parameters.nonlinearity),
            periodic=parameters.boundary == "periodic",
            has_every_child=parameters.paths == "all",
            epsilon=parameters.epsilon,
            dtype=_dtype_name(parameters),
            band=band,
            has_first_edges=fitted.has_first_edges,
        )

    @property
    def power(self) -> bool:
        """Whether envelopes are squares, and so band-limited."""
        return self.exponent == 2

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
        return self.exponent**self.order

    @cached_property
    def spread(self) -> Array:
        """The standard deviation in time of each path's response, in samples."""
        return np.sqrt(np.nansum(self.along_paths("widths") ** -2, axis=1))

    @cached_property
    def longest_spread(self) -> Array:
        """The same, but for a joint path by way of the slowest band that it mixes."""
        slowest_parent = self.parents[1] - 1
        extra = self.spread[slowest_parent] ** 2 - self.spread[self.parent] ** 2
        return np.sqrt(self.spread**2 + extra)

    @cached_property
    def first_ancestor(self) -> Array:
        """The first-order path from which each path descends."""
        return np.searchsorted(self.filters[self.order <= 1, 0], self.filters[:, 0])

    @cached_property
    def depth_first(self) -> Array:
        """The paths past the root, each followed at once by its descendants.

        Joint paths have many parents, so they come last, rate by rate.
        """
        keys = self.filters.T[::-1] if self.ripples is None else self.filters.T
        return np.lexsort(keys)[1:]

    @cached_property
    def parents(self) -> tuple[Array, Array]:
        """The range of paths whose envelopes each path filters: one, unless it is joint."""
        begin = self.parent.copy()
        end = self.parent + 1
        if self.ripples is not None:
            joint = np.flatnonzero(self.order == 2)
            carriers = self.parent[joint]
            reach = self.ripples.reaches[self.ripple[joint]]
            fastest_rates = self.first_children[0][self.filters[self.order == 1, 0]]
            n_bands = np.searchsorted(fastest_rates, self.filters[joint, 1], "right")
            begin[joint] = np.maximum(carriers - reach, 1)
            end[joint] = np.minimum(carriers + reach, n_bands) + 1
        return begin, end

    @cached_property
    def first_children(self) -> list[Array]:
        """For each filter of each layer but the last, the highest filter that follows it."""
        return _first_children(self.layers, self.has_every_child)

    @cached_property
    def sweeps(self) -> Array:
        """Each joint path's scale in cycles per octave, negative if it falls. Others have NaN."""
        scales = np.zeros(0) if self.ripples is None else self.ripples.scales
        return np.append(scales * self.layers[0].Q, np.nan)[self.ripple]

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

    def are_parents_of(self, children: Array) -> Array:
        """Return which paths have an envelope that one of these filters."""
        opened, closed = (
            np.bincount(bound[children], minlength=len(self) + 1) for bound in self.parents
        )
        return np.cumsum(opened - closed)[:-1] > 0

    def walk_to(self, is_wanted: Array) -> Array:
        """Return these paths and their ancestors, depth first."""
        is_needed = is_wanted.copy()
        for _ in self.layers:
            is_needed |= self.are_parents_of(is_needed)
        return self.depth_first[is_needed[self.depth_first]]

    @cached_property
    def key(self) -> tuple:
        """What two networks have in common if their paths and filters are the same."""
        banks = tuple(
            (len(layer.centres), layer.Q, layer.wavelet, layer.wavelet.fingerprint())
            for layer in self.layers
        )
        taps = None if self.ripples is None else self.ripples.taps.tobytes()
        paths = self.filters.tobytes(), self.has_every_child
        return banks, taps, self.epsilon, paths, self.exponent, self.dtype


def _dtype_name(parameters: Parameters) -> str:
    try:
        name = np.dtype(parameters.dtype).name
    except TypeError:
        name = parameters.dtype
    check_choice("dtype", name, DTYPES)
    return name


def _layers(parameters: Parameters, extra_octaves: int) -> tuple[Filters, ...]:
    return tuple(
        Filters.geometric(
            check_integer("J", J, 1, MAX_OCTAVES) + extra_octaves, Q, parameters.epsilon, wavelet
        )
        for J, Q, wavelet in per_layer(parameters)
    )


def _ripples(parameters: Parameters, n_layers: int) -> Ripples | None:
    if parameters.J_fr is None:
        if parameters.Q_fr != Parameters.Q_fr:
            raise InputError("Q_fr is for joint scattering, which needs J_fr")
        return None
    if n_layers != 2:
        raise InputError(
            "J_fr makes the second of two layers joint, and J and Q give "
            f"{counted(n_layers, 'layer')}"
        )
    return Ripples.geometric(parameters.J_fr, parameters.Q_fr, parameters.epsilon)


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


def _first_children(layers: tuple[Filters, ...], every_child: bool) -> list[Array]:
    """Return, for each filter of each layer but the last, the highest one that follows it."""
    return [
        np.zeros(len(above.widths), int)
        if every_child
        else (below.centres >= ENVELOPE_WIDTHS * above.widths[:, None]).sum(axis=1)
        for above, below in pairwise(layers)
    ]


def _grow(layers: tuple[Filters, ...], first: Array, every_child: bool) -> tuple[Array, Array]:
    """Return each path's filters and parent, having counted the paths before listing them."""
    first_children = _first_children(layers, every_child)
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
    return _check_count(total)


def _make_joint(filters: Array, parent: Array, ripples: Ripples) -> tuple[Array, Array]:
    """Return the plain path and the ripple of each path of the joint network."""
    second = np.flatnonzero(filters[:, 1] >= 0)
    first = np.arange(len(parent) - len(second))
    path, ripple = np.nonzero((parent[second, None] - 1) % ripples.strides == 0)
    _check_count(len(first) + len(path))
    return np.append(first, second[path]), np.append(np.full(len(first), -1), ripple)


def _check_count(total: float) -> int:
    if total > MAX_PATHS:
        raise InputError(
            f"these parameters give {total:,.0f} paths, past the limit of {MAX_PATHS:,}; "
            "lower J or Q, or use fewer layers"
        )
    return int(total)
