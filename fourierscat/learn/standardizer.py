"""Bringing each column of features to a mean of 0 and a deviation of 1."""

from dataclasses import dataclass

import numpy as np

from fourierscat.core.compiling import compiled
from fourierscat.core.samples import Array

_SMALLEST_DEVIATION = 1e-300  # that can still be divided by
_STRIP = 128  # columns that stay in cache while they are transposed


@dataclass(frozen=True, eq=False)
class Standardizer:
    """A constant column has a `gain` of 0."""

    mean: Array
    gain: Array

    @classmethod
    def of(cls, values: Array, weights: Array, resolutions: Array | float = 0) -> "Standardizer":
        """A column that hardly varies is not magnified past its resolution, nor its noise."""
        mean, deviation = _column_moments(np.ascontiguousarray(values), weights / weights.sum())
        varies = deviation > _SMALLEST_DEVIATION
        gain = np.divide(1, np.hypot(deviation, resolutions), np.zeros(len(mean)), where=varies)
        return cls(mean, gain)

    def __call__(self, values: Array) -> Array:
        return standardize(np.ascontiguousarray(values), self.mean, self.gain)[0]


def standardized_columns(values: Array) -> tuple[Array, Array]:
    """Return each standardised column as a row of float32, and whether it varies."""
    columns = np.empty(values.shape[::-1], np.float32)
    varies = np.empty(values.shape[1], bool)
    for start in range(0, values.shape[1], _STRIP):
        strip = np.ascontiguousarray(values[:, start : start + _STRIP])
        standardizer = Standardizer.of(strip, np.ones(len(strip)))
        columns[start : start + _STRIP] = standardizer(strip).T
        varies[start : start + _STRIP] = standardizer.gain > 0
    return columns, varies


@compiled(reorder=True)
def standardize(values: Array, mean: Array, gain: Array) -> tuple[Array, Array]:
    """Return the standardised rows, and each one's mean square: how far out it lies."""
    standard = np.empty(values.shape)
    distances = np.empty(len(values))
    for row in range(len(values)):
        squares = 0.0
        for j in range(values.shape[1]):
            standard[row, j] = (values[row, j] - mean[j]) * gain[j]
            squares += standard[row, j] ** 2
        distances[row] = squares / values.shape[1]
    return standard, distances


@compiled()
def _column_moments(values: Array, shares: Array) -> tuple[Array, Array]:
    n_rows, n_columns = values.shape
    first = values[0].astype(np.float64)  # differences from it are exactly 0 in a constant column
    offset = np.zeros(n_columns)
    size = np.zeros(n_columns)
    for row in range(n_rows):
        for j in range(n_columns):
            difference = values[row, j] - first[j]
            offset[j] += shares[row] * difference
            size[j] = max(size[j], abs(difference))
    to_unit = 1 / np.maximum(size, _SMALLEST_DEVIATION)  # raw features may be too small to square
    variance = np.zeros(n_columns)
    for row in range(n_rows):
        for j in range(n_columns):
            variance[j] += shares[row] * ((values[row, j] - first[j] - offset[j]) * to_unit[j]) ** 2
    return first + offset, size * np.sqrt(variance)
