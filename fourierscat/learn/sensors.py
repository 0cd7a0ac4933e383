"""What a model remembers of its sensors, to know a log that is not like those it learned from."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fourierscat.core.errors import InputError, check_positive
from fourierscat.core.samples import Array
from fourierscat.core.signals import Signals, equal_shapes, take

# Times a channel's whole range in training. A fault may pass that range, but a code for "no
# reading" lies far further out. No test case of the public sets is even one range out.
_FAR_RANGES = 4
_LIVELY_SHARE = 0.25  # of steps at which a channel changes: if in every case, it is never still
_FEWEST_STEPS = 16  # in fewer, a sensor may be still by chance
_VALUES_PER_BLOCK = 2**20


@dataclass(frozen=True, eq=False)
class Sensors:
    """The arrays have a value for each channel."""

    lowest: Array
    highest: Array
    is_lively: Array
    units: dict[str, str]  # by the channel's name, where the files gave one
    step: float | None  # between rows, if the files had a clock
    is_in_seconds: bool  # or else `step` is of a count, such as cycles

    @classmethod
    def of(
        cls, cases: Signals, units: dict[str, str], step: float | None, is_in_seconds: bool
    ) -> "Sensors":
        lows, highs, lively = [], [], []
        for group in equal_shapes(cases, _VALUES_PER_BLOCK):
            block = np.asarray(take(cases, group))
            n_changes = np.count_nonzero(block[:, :, 1:] != block[:, :, :-1], axis=2)
            lows.append(block.min(axis=(0, 2)))
            highs.append(block.max(axis=(0, 2)))
            lively.append((n_changes >= _LIVELY_SHARE * block.shape[2]).all(axis=0))
        lowest = np.min(lows, axis=0).astype(float)
        highest = np.max(highs, axis=0).astype(float)
        return cls(lowest, highest, np.all(lively, axis=0), units, step, is_in_seconds)

    def check(self, n_channels: int) -> None:
        check_positive("a step", self.step or 1)
        arrays = self.lowest, self.highest, self.is_lively
        forms = [(each.shape, each.dtype.kind) for each in arrays]
        are_texts = all(type(unit) is str for unit in self.units.values())
        if forms != [((n_channels,), kind) for kind in "ffb"] or not are_texts:
            raise InputError("what it says of its sensors makes no sense")

    def faults(self, cases: Array, channels: Array, names: Sequence[str] | None) -> list[str]:
        """Say why each of some cases, which hold just these `channels`, can have no answer.

        It is "" for one that can.
        """
        lowest = self.lowest[channels]
        highest = self.highest[channels]
        spans = np.where(highest > lowest, highest - lowest, np.maximum(np.abs(lowest), 1))
        lows = cases.min(axis=2)
        highs = cases.max(axis=2)
        is_far = np.maximum(lowest - lows, highs - highest) > _FAR_RANGES * spans
        is_stuck = (lows == highs) & self.is_lively[channels] & (cases.shape[2] >= _FEWEST_STEPS)
        faults = [""] * len(cases)
        for case in np.flatnonzero((is_far | is_stuck).any(axis=1)):
            row = (is_far[case] | is_stuck[case]).argmax()
            name = names[channels[row]] if names else f"c{channels[row]}"
            trained = f"{lowest[row]:.4g} to {highest[row]:.4g}"
            faults[case] = (
                f"{name} is far outside its range in training, {trained}"
                if is_far[case, row]
                else f"{name} is stuck, as it never was in training"
            )
        return faults
