import numpy as np
import pytest
from numpy.testing import assert_allclose

from fourierscat.learn.standardizer import Standardizer, standardized_columns


@pytest.mark.parametrize(("size", "offset"), [(1, 0), (1, 1e6), (1e-200, 0)])
def test_weights_count_as_repeats_at_any_size_and_offset(size, offset, rng):
    values, repeats = rng.normal(size=(20, 5)), rng.integers(1, 4, 20)
    repeated = np.repeat(values, repeats, axis=0)
    expected = (values - repeated.mean(axis=0)) / repeated.std(axis=0)
    stored = size * values + offset
    assert_allclose(Standardizer.of(stored, repeats.astype(float))(stored), expected, atol=1e-8)


def test_a_constant_column_is_zero_and_is_marked(rng):
    values = rng.normal(size=(7, 300))
    values[:, 200] = 0.1
    columns, varies = standardized_columns(values)
    assert np.flatnonzero(~varies).tolist() == [200]
    assert_allclose((columns**2).mean(axis=1), varies, atol=1e-6)
