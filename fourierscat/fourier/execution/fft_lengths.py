"""The FFT lengths that plans use, and how a long one is split into rows.

FFTW's estimated plans slow down threefold once an array leaves the first-level cache. A long FFT
is therefore taken in two steps, down the columns of a matrix and then along each row.
"""

import numpy as np

from fourierscat.core.samples import Array

# Cost per point of FFTW's estimated plans with AVX, relative to its best. Only the ranking matters.
_ROW_COSTS = {
    **dict.fromkeys([2, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 200, 256], 1.0),
    **dict.fromkeys([320, 384, 400, 512, 640, 1024, 1280], 1.0),
    2048: 1.1,
    2560: 1.45,
    4096: 1.55,
    1600: 1.65,
    1920: 1.65,
    3072: 1.7,
    5120: 1.8,
    **{odd << shift: 1.5 + shift / 4 for odd in (75, 125, 375) for shift in range(6, 22)},
}
_COLUMN_COSTS = {
    6: 0.75,
    8: 0.75,
    10: 0.8,
    12: 0.8,
    14: 0.85,
    16: 0.85,
    20: 0.9,
    32: 1.0,
    64: 1.15,
    128: 1.4,
}
_OTHER_COSTS = 1.0  # of filtering, rectifying and the way back
#: Rows of a split FFT are a multiple of this long, which keeps every one of them aligned.
STRIP = 64


def _total_cost(option: tuple[int, int, float]) -> float:
    length, _, cost_per_point = option
    return length * (cost_per_point + _OTHER_COSTS)


def _quickest_splits() -> dict[int, int]:
    """Return the row count for each length that no longer one beats."""
    options = [(width, 1, cost) for width, cost in _ROW_COSTS.items()] + [
        (rows * width, rows, cost + column_cost)
        for width, cost in _ROW_COSTS.items()
        for rows, column_cost in _COLUMN_COSTS.items()
        if width >= 512 and width % STRIP == 0
    ]
    splits: dict[int, int] = {}
    for length, rows, _ in sorted(options, key=_total_cost):
        if length > max(splits, default=0):
            splits[length] = rows
    return splits


_SPLITS = _quickest_splits()
_BAND_LENGTHS = np.array(list(_SPLITS))
# A long real FFT is left whole, and is quickest with several factors of five.
_SIGNAL_LENGTHS = np.unique(
    [
        odd << shift
        for shift in range(1, 41)
        for odd in (1, 3, 5, 7, 9, 15, 25, 45, 125, 225, 375, 625, 1125, 1375)
        if (odd < 50 if odd << shift <= 2**14 else odd % 25 == 0)
    ]
)


def band_length(at_least: Array | int) -> Array:
    """Round up to lengths at which the complex FFT is quick."""
    return _BAND_LENGTHS[np.searchsorted(_BAND_LENGTHS, at_least)]


def count_rows(length: int) -> int:
    return _SPLITS.get(length, 1)


def signal_length(at_least: float) -> int:
    """Round up to one of a few lengths per octave, so that clips of many lengths share plans."""
    return int(_SIGNAL_LENGTHS[np.searchsorted(_SIGNAL_LENGTHS, int(np.ceil(at_least)))])


def is_smooth(length: int) -> bool:
    """Whether a length has no prime factor over 7."""
    return 210**40 % length == 0
