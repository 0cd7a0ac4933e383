"""The FFT lengths that plans use, and how a long one is split into rows.

FFTW's estimated plans slow down threefold once an array leaves the first-level cache. A long FFT
is therefore taken in two steps, down the columns of a matrix and then along each row.
"""

import numpy as np

from fourierscat.core.samples import Array

# Cost per point of FFTW's estimated plans with AVX, relative to its best. Only the ranking matters.
_ROW_COSTS = {
    **dict.fromkeys([2, 4, 6, 8, 12, 16, 20, 24, 32, 40, 48, 64, 80, 96, 128, 160, 200, 256], 1.0),
    **dict.fromkeys([320, 384, 400], 1.0),
    **dict.fromkeys([512, 640], 1.06),
    **dict.fromkeys([1024, 1280, 2048], 1.12),
    **dict.fromkeys([2560, 4096], 1.65),
    **{odd << shift: 1.5 + shift / 4 for odd in (75, 125, 375) for shift in range(6, 22)},
}
_COLUMN_COSTS = {
    **dict.fromkeys([4, 6, 8], 0.68),
    **dict.fromkeys([10, 12, 16, 20], 0.75),
    14: 0.82,
    32: 0.85,
    64: 1.1,
    128: 1.4,
}
_CACHE_WAYS = 12  # more rows than this evict each other, if they lie whole pages apart
_EVICTION_COST = 0.15
_PAGE = 512  # complex numbers
_OTHER_COSTS = 0.6  # of filtering, rectifying and the way back
#: Rows of a split FFT are a multiple of this long, which keeps every one of them aligned.
STRIP = 64
_NARROWEST_ROW = 320


def _column_cost(rows: int, width: int) -> float:
    is_evicted = rows > _CACHE_WAYS and width % _PAGE == 0
    return _COLUMN_COSTS[rows] + (_EVICTION_COST if is_evicted else 0)


def _total_cost(option: tuple[int, int, float]) -> float:
    length, _, cost_per_point = option
    return length * (cost_per_point + _OTHER_COSTS)


def _quickest_splits() -> dict[int, int]:
    """Return the row count for each length that no longer one beats."""
    options = [(width, 1, cost) for width, cost in _ROW_COSTS.items()] + [
        (rows * width, rows, cost + _column_cost(rows, width))
        for width, cost in _ROW_COSTS.items()
        for rows in _COLUMN_COSTS
        if width >= _NARROWEST_ROW and width % STRIP == 0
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
