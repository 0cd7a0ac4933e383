"""Which paths there are to choose from: the paper's grid, or a random mix beyond it."""

import itertools
from dataclasses import dataclass, fields

import numpy as np

from fourierscat.core.errors import InputError
from fourierscat.core.signals import Array, Signals
from fourierscat.lightwaves.kernels import MOST_TERMS

#: The three taps at which each of the 84 kernels is 2.
KERNEL_TAPS = np.array(list(itertools.combinations(range(9), 3)))
KERNEL_MASKS = np.eye(9, dtype=np.float32)[KERNEL_TAPS].sum(axis=1)
DILATIONS = 2 ** np.arange(6)
LONGEST_SERIES = 2**24  # float32 counts no further

_KERNELS_PER_GROUP = 16
_FEWEST_SINGLE_GROUPS, _GROUPS_PER_CHANNEL, _SUMMED_GROUPS = 64, 3, 128
_SHARE_DIFFERENCED = 1 / 3


@dataclass(frozen=True, eq=False)
class Candidates:
    """Groups of paths that share an input and a dilation, one row per group.

    An input is a signed sum of `channels`, whose unused terms have sign 0, or its first difference.
    """

    channels: Array  # (groups, terms)
    signs: Array  # (groups, terms)
    differenced: Array
    dilations: Array
    kernels: Array  # (groups, paths per group)
    thresholds: Array  # (groups, paths per group)

    @classmethod
    def paper(cls, n_channels: int) -> "Candidates":
        shape = n_channels * len(DILATIONS), len(KERNEL_TAPS)
        return cls(
            channels=np.repeat(np.arange(n_channels), len(DILATIONS))[:, None],
            signs=np.ones((shape[0], 1), int),
            differenced=np.zeros(shape[0], bool),
            dilations=np.tile(DILATIONS, n_channels),
            kernels=np.broadcast_to(np.arange(shape[1]), shape),
            thresholds=np.broadcast_to(np.float32(0), shape),
        )

    @classmethod
    def mixed(cls, cases: Signals, scaling: Array, rng: np.random.RandomState) -> "Candidates":
        """Draw groups on every channel alone and on sums, with dilations that fit the cases."""
        n_channels = len(scaling)
        per_channel = max(_GROUPS_PER_CHANNEL, -(-_FEWEST_SINGLE_GROUPS // n_channels))
        n_single = per_channel * n_channels
        n_groups = n_single + _SUMMED_GROUPS
        channels, signs = np.zeros((2, n_groups, MOST_TERMS), int)
        channels[:n_single, 0], signs[:n_single, 0] = np.arange(n_single) // per_channel, 1
        for group in range(n_single, n_groups):
            size = min(
                int(2 ** rng.uniform(1, np.log2(min(n_channels, MOST_TERMS) + 1))), n_channels
            )
            channels[group, :size] = np.sort(rng.choice(n_channels, size, replace=False))
            signs[group, :size] = [1, *rng.choice([-1, 1], size - 1)]
        # Steps of the golden ratio spread even a channel's few groups over all dilations.
        spread = (rng.random_sample() + 0.6180339887 * np.arange(n_groups)) % 1
        length = np.median([np.asarray(case).shape[1] for case in cases[:1000]])
        dilations = ((max(length / 8, 1) + 1) ** spread).astype(int)
        differenced = rng.random_sample(n_groups) < _SHARE_DIFFERENCED
        kernels = rng.random_sample((n_groups, len(KERNEL_TAPS))).argsort()[:, :_KERNELS_PER_GROUP]
        drawn = cls(channels, signs, differenced, dilations, kernels, np.zeros(kernels.shape, "f4"))
        for group in range(n_groups):
            case = np.asarray(cases[rng.randint(len(cases))])
            drawn.thresholds[group] = drawn._sample_outputs(group, case, scaling, rng)
        return drawn

    def _sample_outputs(
        self, group: int, case: Array, scaling: Array, rng: np.random.RandomState
    ) -> Array:
        """Return each path's output at a random step, which is a random quantile of it."""
        rows, length = self.channels[group], case.shape[1]
        at = rng.randint(length, size=(self.kernels.shape[1], 1))
        at = at + self.dilations[group] * np.arange(-4, 5)
        here = at.clip(0, length - 1)
        terms = case[rows[:, None, None], here].astype(float)
        if self.differenced[group]:
            terms -= case[rows[:, None, None], np.maximum(here - 1, 0)]
        else:
            terms -= scaling[rows, 0, None, None]
        taps = np.tensordot(self.signs[group] * scaling[rows, 1], terms, 1) * (at == here)
        return (taps * (3 * KERNEL_MASKS[self.kernels[group]] - 1)).sum(axis=1)

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array], n_channels: int) -> "Candidates":
        """Check candidates from a file: a compiled kernel will index memory with them."""
        found = cls(**{field.name: np.asarray(arrays[field.name]) for field in fields(cls)})
        n_groups = len(found.dilations)
        integers = [
            (found.channels, (n_groups, MOST_TERMS), 0, n_channels - 1),
            (found.signs, (n_groups, MOST_TERMS), -1, 1),
            (found.differenced, (n_groups,), 0, 1),
            (found.dilations, (n_groups,), 1, LONGEST_SERIES // 8 + 1),
            (found.kernels, (n_groups, _KERNELS_PER_GROUP), 0, len(KERNEL_TAPS) - 1),
        ]
        if not (
            all(
                a.dtype.kind in "iub" and a.shape == shape and low <= a.min() <= a.max() <= high
                for a, shape, low, high in integers
            )
            and found.signs[:, 0].all()
            and found.thresholds.shape == found.kernels.shape
            and np.isfinite(found.thresholds).all()
        ):
            raise InputError("its LightWaveS paths are out of range")
        return found

    def input_names(self, groups: Array) -> Array:
        """Return names such as `c0`, `c0-c3+c5` and `c2diff`."""
        unique, which = np.unique(groups, return_inverse=True)
        names = [
            "".join(
                f"{'+' if sign > 0 else '-'}c{channel}"
                for channel, sign in zip(self.channels[group], self.signs[group])
                if sign
            ).removeprefix("+")
            + "_diff" * int(self.differenced[group])
            for group in unique
        ]
        return np.array(names)[which]
