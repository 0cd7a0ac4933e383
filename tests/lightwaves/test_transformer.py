import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fourierscat as fs
from tests.lightwaves import reference

KINDS = [{}, {"levels": (1,)}, {"levels": (2,)}, {"candidates": "mixed"}]


def assert_matches_reference(waves, cases, n_columns=400):
    joined = np.concatenate(list(cases), axis=1)
    mean, deviation = joined.mean(axis=1)[:, None], joined.std(axis=1)[:, None]
    columns = np.random.default_rng(1).choice(waves.n_columns_, n_columns, replace=False)
    table = waves.feature_table()[columns]
    expected = [
        [reference.feature((case - mean) / deviation, column) for column in table] for case in cases
    ]
    assert_allclose(waves.transform(cases)[:, columns], expected, rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("options", KINDS)
def test_matches_the_reference_on_ragged_and_very_short_cases(options, rng):
    cases = [5 + 3 * rng.normal(size=(3, n)) for n in (1, 2, 7, 8, 9, 33, 150, 301)]
    assert_matches_reference(fs.LightWaveS(**options).fit(cases), cases)


def test_exact_zeros_on_flat_and_stepped_stretches_are_not_positive(rng):
    cases = np.repeat(rng.integers(0, 4, size=(9, 1, 6)), 50, axis=2) * 0.1 + 0.7
    assert_matches_reference(fs.LightWaveS().fit(cases), cases)


def test_there_are_4032_named_columns_per_channel(rng):
    names = fs.LightWaveS().fit(rng.normal(size=(2, 2, 20))).get_feature_names_out()
    assert len(set(names)) == 2 * 4032
    assert {"c0_k17_d4_L1_ppv", "c1_k83_d32_L2_min"} <= set(names)


@pytest.mark.parametrize("length", [5000, 9001])
def test_a_long_case_alone_gives_the_same_bits(length, rng):
    X = rng.normal(size=(8, 1, length))
    waves = fs.LightWaveS(candidates="mixed").fit(X).keep(np.arange(300))
    assert_array_equal(waves.transform(X[:1]), waves.transform(X)[:1])


@pytest.mark.parametrize("options", KINDS)
def test_batches_single_cases_threads_and_pruning_give_the_same_bits(options, rng):
    X = rng.normal(size=(19, 4, 45))
    waves = fs.LightWaveS(**options).fit(X)
    batch = waves.transform(X)
    assert_array_equal(np.vstack([waves.transform(x[None]) for x in X]), batch)
    assert_array_equal(waves.set_params(n_jobs=2).transform(np.asfortranarray(X)), batch)
    for size in 1, 30, 700:
        columns = rng.choice(waves.n_columns_, size, replace=False)
        pruned = pickle.loads(pickle.dumps(waves.keep(columns)))
        assert_array_equal(pruned.transform(X), batch[:, columns])
        assert_array_equal(pruned.transform(X[:1, pruned.channels_]), batch[:1, columns])


def test_unused_channels_may_hold_anything_and_used_ones_may_not(rng):
    X = rng.normal(size=(12, 3, 20))
    pruned = fs.LightWaveS().fit(X).keep(["c2_k0_d1_L2_max"])
    clean = pruned.transform(X)
    X[:, 0] = np.nan
    assert_array_equal(pruned.transform(X), clean)
    assert pruned.multiply_accumulates(20) == 9 * (20 + 10)
    X[10, 2, 5] = np.nan
    with pytest.raises(ValueError, match="case 10 holds NaN in channel 2, at sample 5"):
        pruned.transform(X)
    with pytest.raises(ValueError, match="has 2 channels; this model was trained on 3"):
        pruned.transform(X[:, :2])


def test_a_large_offset_and_a_constant_channel_are_harmless(rng):
    X = rng.normal(size=(4, 2, 30))
    X[:, 1] = 0.3
    plain = fs.LightWaveS().fit_transform(X)
    assert not plain[:, 4032:].any()
    assert_allclose(fs.LightWaveS().fit_transform(X + 1e7), plain, atol=1e-4)


def test_rounding_a_coarse_sensor_to_float32_changes_next_to_nothing(rng):
    X = (47 + 0.03 * rng.normal(size=(30, 1, 30))).round(2)
    waves = fs.LightWaveS((1,), candidates="mixed").fit(X)
    assert np.mean(np.abs(waves.transform(X) - waves.transform(np.float32(X))) > 0.01) < 0.002
