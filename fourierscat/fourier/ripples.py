"""Filters along the bands of a scalogram, which make a second layer joint in time and frequency.

After Andén, Lostanlen and Mallat, *Joint Time-Frequency Scattering* (2019). Bands run from the
highest down. A scale is in cycles per band, and is positive for a ripple that follows rising notes.
"""

import math
from dataclasses import dataclass

import numpy as np

from fourierscat.core.errors import check_integer
from fourierscat.core.limits import MAX_RIPPLE_OCTAVES, MAX_RIPPLES_PER_OCTAVE
from fourierscat.core.samples import Array
from fourierscat.fourier.bank import centres_and_widths


def ripple(offsets: Array, scale: float, deviation: float) -> Array:
    """Return the weights of the bands at these `offsets` from a carrier: a wave under a bell."""
    bell = np.exp(-0.5 * (offsets / deviation) ** 2) / (math.sqrt(2 * math.pi) * deviation)
    if not scale:
        return bell
    wave = bell * np.exp(-2j * math.pi * scale * offsets)
    return wave - bell * wave.sum() / bell.sum()  # a flat spectrum gives nothing


@dataclass(frozen=True, eq=False)
class Ripples:
    """A low-pass, and then Morlet filters from the finest on, each rising and then falling.

    Ripple i weighs the bands within `reaches[i]` of its carrier, by the `taps` around `middles[i]`.
    """

    scales: Array
    strides: Array  # bands between its carriers
    reaches: Array
    middles: Array
    taps: Array

    @classmethod
    def geometric(cls, J_fr: int, Q_fr: int, epsilon: float) -> "Ripples":
        J_fr = check_integer("J_fr", J_fr, 1, MAX_RIPPLE_OCTAVES)
        Q_fr = check_integer("Q_fr", Q_fr, 1, MAX_RIPPLES_PER_OCTAVE)
        centres, widths = centres_and_widths(J_fr, Q_fr)
        low_pass_width = centres_and_widths(J_fr, 1)[1][-1]  # it covers what the octaves leave
        scales = np.append(0, np.outer(centres, [1, -1])) / (2 * math.pi)
        deviations = 1 / np.append(low_pass_width, widths.repeat(2))
        reaches = (deviations * math.sqrt(-2 * math.log(epsilon))).astype(int)
        taps = [
            ripple(np.arange(-reach, reach + 1), scale, deviation)
            for reach, scale, deviation in zip(reaches, scales, deviations)
        ]
        middles = np.cumsum(2 * reaches + 1) - reaches - 1
        return cls(scales, deviations.astype(int), reaches, middles, np.concatenate(taps))

    def __len__(self) -> int:
        return len(self.scales)
