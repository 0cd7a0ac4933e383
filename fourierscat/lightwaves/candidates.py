"""Which paths there are to choose from: the paper's grid, or a random mix beyond it."""

import itertools
import math
from dataclasses import dataclass, fields

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals
from fourierscat.lightwaves.convolution import (
    CENTRE_TAP,
    MOST_TERMS,
    N_TAPS,
    SPAN_PARTS,
    pooled_steps,
)

#: The three taps at which each of the paper's 84 kernels is 2. The last kernel is -1 at all nine.
KERNEL_TAPS = np.array([*itertools.combinations(range(N_TAPS), 3), (CENTRE_TAP,) * 3])
LEVEL_KERNEL = len(KERNEL_TAPS) - 1
KERNEL_MASKS = np.eye(N_TAPS, dtype=np.float32)[KERNEL_TAPS].sum(axis=1)
KERNEL_MASKS[LEVEL_KERNEL] = 0
DILATIONS = 2 ** np.arange(6)  # the paper's, 1 to 32
LONGEST_SERIES = 2**24  # float32 counts no further

# The mixed candidates: groups on each channel alone, and then groups on signed sums.
# The numbers were chosen by cross-validation on training splits: see docs/benchmarks.md.
_KERNELS_PER_GROUP = 16  # two full vectors
_GROUPS_PER_CHANNEL = 3
_FEWEST_SINGLE_GROUPS = 64  # with few channels, each gets more
_SUMMED_GROUPS = 128
_COHERENT_GROUPS = 56
_COHERENCE = 4  # the power of a correlation that is a channel's chance to join such a sum
_STEPS_COMPARED = 1000
_SHARE_DIFFERENCED = 0.125
_LEVELS_PER_GROUP = 2  # paths with the level kernel
_SHARE_SPANNED = 0.25
_SPAN_LENGTHS = (6, 13)  # in `SPAN_PARTS`: from the first, and under the second
_OFF_TIES = 0.1  # of a usual output, by which a threshold may move
_GOLDEN_STEP = 0.6180339887  # the golden ratio less 1: any few steps of it spread evenly over 0..1
_CASES_FOR_LENGTH = 1000  # enough for a median
_KERNEL_SPAN = N_TAPS - 1  # in dilations; the widest kernel should just fit a case


@dataclass(frozen=True, eq=False)
class Candidates:
    """Groups of paths that share an input and a dilation, one row per group.

    An input is a signed sum of `channels`, whose unused terms have sign 0, or its first difference.
    """

    channels: Array  # (groups, terms)
    signs: Array  # (groups, terms)
    differenced: Array
    dilations: Array
    spans: Array  # (groups, 2): the steps that are pooled, in `SPAN_PARTS` of a case
    kernels: Array  # (groups, paths per group)
    thresholds: Array  # (groups, paths per group)

    @classmethod
    def paper(cls, n_channels: int) -> "Candidates":
        n_groups = n_channels * len(DILATIONS)
        n_kernels = LEVEL_KERNEL
        return cls(
            channels=np.repeat(np.arange(n_channels), len(DILATIONS))[:, None],
            signs=np.ones((n_groups, 1), int),
            differenced=np.zeros(n_groups, bool),
            dilations=np.tile(DILATIONS, n_channels),
            spans=np.broadcast_to([0, SPAN_PARTS], (n_groups, 2)),
            kernels=np.broadcast_to(np.arange(n_kernels), (n_groups, n_kernels)),
            thresholds=np.broadcast_to(np.float32(0), (n_groups, n_kernels)),
        )

    @classmethod
    def mixed(
        cls, cases: Signals, scaling: Array, among: Array, rng: np.random.RandomState
    ) -> "Candidates":
        """Draw groups on each of these channels and on sums, with dilations that fit the cases."""
        inputs = _draw_inputs(len(among), rng), _draw_coherent_inputs(cases, among, rng)
        positions, signs = map(np.vstack, zip(*inputs))
        n_groups = len(signs)
        kernels = rng.random_sample((n_groups, LEVEL_KERNEL)).argsort()[:, :_KERNELS_PER_GROUP]
        kernels[:, :_LEVELS_PER_GROUP] = LEVEL_KERNEL
        drawn = cls(
            channels=among[positions],
            signs=signs,
            differenced=rng.random_sample(n_groups) < _SHARE_DIFFERENCED,
            dilations=_draw_dilations(n_groups, cases, rng),
            spans=_draw_spans(n_groups, rng),
            kernels=kernels,
            thresholds=np.zeros(kernels.shape, np.float32),
        )
        for group in range(n_groups):
            case = np.asarray(cases[rng.randint(len(cases))])
            drawn.thresholds[group] = drawn._sample_outputs(group, case, scaling, rng)
        return drawn

    def _sample_outputs(
        self, group: int, case: Array, scaling: Array, rng: np.random.RandomState
    ) -> Array:
        """Return each path's output at a random step, which is a random quantile of it."""
        rows = self.channels[group]
        length = case.shape[1]
        first_part, last_part = self.spans[group]
        begin, end = pooled_steps(first_part, last_part, length)
        centres = rng.randint(begin, end, size=(self.kernels.shape[1], 1))
        steps = centres + self.dilations[group] * (np.arange(N_TAPS) - CENTRE_TAP)
        here = steps.clip(0, length - 1)
        terms = case[rows[:, None, None], here].astype(float)
        if self.differenced[group]:
            terms -= case[rows[:, None, None], np.maximum(here - 1, 0)]
        else:
            terms -= scaling[rows, 0, None, None]
        inputs = np.tensordot(self.signs[group] * scaling[rows, 1], terms, 1)
        padded = np.where(steps == here, inputs, 0)
        weights = 3 * KERNEL_MASKS[self.kernels[group]] - 1
        outputs = (padded * weights).sum(axis=1)
        # A coarse sensor gives the same output again and again, and rounding would decide each tie.
        return outputs + _OFF_TIES * np.median(np.abs(outputs)) * rng.uniform(-1, 1, len(outputs))

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], n_channels: int) -> "Candidates":
        """Check candidates from a file: compiled code will index memory with them."""
        found = cls(**{field.name: np.asarray(arrays[field.name]) for field in fields(cls)})
        n_groups = len(found.dilations)
        integers = [
            (found.channels, (n_groups, MOST_TERMS), 0, n_channels - 1),
            (found.signs, (n_groups, MOST_TERMS), -1, 1),
            (found.differenced, (n_groups,), 0, 1),
            (found.dilations, (n_groups,), 1, LONGEST_SERIES // _KERNEL_SPAN + 1),
            (found.spans, (n_groups, 2), 0, SPAN_PARTS),
            (found.kernels, (n_groups, _KERNELS_PER_GROUP), 0, len(KERNEL_TAPS) - 1),
        ]
        if not (
            all(
                a.dtype.kind in "iub" and a.shape == shape and low <= a.min() <= a.max() <= high
                for a, shape, low, high in integers
            )
            and found.signs[:, 0].all()
            and (found.spans[:, 0] < found.spans[:, 1]).all()
            and found.thresholds.shape == found.kernels.shape
            and np.isfinite(found.thresholds).all()
        ):
            raise InputError("its LightWaveS paths are out of range")
        return found

    def input_names(self, groups: Array) -> Array:
        """Return names such as `c0`, `c0-c3+c5` and `c2_diff`."""
        unique, which = np.unique(groups, return_inverse=True)
        return np.array([self._input_name(group) for group in unique])[which]

    def _input_name(self, group: int) -> str:
        terms = [
            f"+c{channel}" if sign > 0 else f"-c{channel}"
            for channel, sign in zip(self.channels[group], self.signs[group])
            if sign
        ]
        name = "".join(terms).removeprefix("+")
        return f"{name}_diff" if self.differenced[group] else name


def _draw_inputs(n_channels: int, rng: np.random.RandomState) -> tuple[Array, Array]:
    """Return each group's channels and their signs: every channel alone, and then random sums."""
    per_channel = max(_GROUPS_PER_CHANNEL, math.ceil(_FEWEST_SINGLE_GROUPS / n_channels))
    n_single = per_channel * n_channels
    n_groups = n_single + _SUMMED_GROUPS
    channels = np.zeros((n_groups, MOST_TERMS), int)
    signs = np.zeros((n_groups, MOST_TERMS), int)
    channels[:n_single, 0] = np.arange(n_single) // per_channel
    signs[:n_single, 0] = 1
    most_terms = min(n_channels, MOST_TERMS)
    for group in range(n_single, n_groups):
        exponent = rng.uniform(1, np.log2(most_terms + 1))
        n_terms = min(int(2**exponent), n_channels)
        channels[group, :n_terms] = np.sort(rng.choice(n_channels, n_terms, replace=False))
        signs[group, :n_terms] = [1, *rng.choice([-1, 1], n_terms - 1)]
    return channels, signs


def _draw_coherent_inputs(
    cases: Signals, among: Array, rng: np.random.RandomState
) -> tuple[Array, Array]:
    """Return sums of channels that move together, in which their noise cancels and they do not."""
    n_groups = _COHERENT_GROUPS if len(among) > 2 else 0
    channels = np.zeros((n_groups, MOST_TERMS), int)
    signs = np.zeros((n_groups, MOST_TERMS), int)
    drawn = [np.asarray(cases[index]) for index in rng.randint(len(cases), size=_STEPS_COMPARED)]
    steps = np.array([case[among, rng.randint(case.shape[1])] for case in drawn], float)
    steps -= steps.mean(axis=0)
    steps /= np.linalg.norm(steps, axis=0) + 1e-300
    for group in range(n_groups):
        correlations = steps[:, rng.randint(len(among))] @ steps
        chances = np.abs(correlations) ** _COHERENCE + 1e-9
        n_terms = min(rng.randint(2, MOST_TERMS + 1), len(among))
        terms = np.sort(rng.choice(len(among), n_terms, replace=False, p=chances / chances.sum()))
        directions = np.where(correlations[terms] < 0, -1, 1)
        channels[group, :n_terms] = terms
        signs[group, :n_terms] = directions * directions[0]
    return channels, signs


def _draw_spans(n_groups: int, rng: np.random.RandomState) -> Array:
    """Some groups pool only a part of a case, and so know when a thing happened."""
    lengths = rng.randint(*_SPAN_LENGTHS, n_groups)
    lengths[rng.random_sample(n_groups) >= _SHARE_SPANNED] = SPAN_PARTS
    # Drawn by their centres, so that the two ends are covered as often as the middle.
    firsts = (rng.randint(SPAN_PARTS + 1, size=n_groups) - lengths // 2).clip(
        0, SPAN_PARTS - lengths
    )
    return np.column_stack([firsts, firsts + lengths])


def _draw_dilations(n_groups: int, cases: Signals, rng: np.random.RandomState) -> Array:
    """Spread even a channel's few groups over all dilations, on a logarithmic scale."""
    exponents = (rng.random_sample() + _GOLDEN_STEP * np.arange(n_groups)) % 1
    length = np.median([np.asarray(case).shape[1] for case in cases[:_CASES_FOR_LENGTH]])
    largest = max(length / _KERNEL_SPAN, 1)
    return ((largest + 1) ** exponents).astype(int)
