import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestRegressor
from sklearn.svm import SVC, SVR

import fourierscat as fs
from fourierscat.learn.standardizer import Standardizer
from tests.series import make_series

SCATTERING = fs.FourierScattering((4, 4), (4, 1))


def speeds(n_cases, seed):
    """Return noise in which channel 1 has a tone, and its frequency on an awkward scale."""
    rng = np.random.default_rng(seed)
    pitch = rng.uniform(0.4, 1.2, n_cases)
    X = rng.normal(size=(n_cases, 3, 128))
    X[:, 1] += 3 * np.sin(pitch[:, None] * np.arange(128) + rng.uniform(0, 6, (n_cases, 1)))
    return X, 1e6 - 1000 * pitch


@pytest.mark.parametrize(
    "model",
    [
        fs.SignalRegressor(n_features=100),
        fs.SignalRegressor(fs.LightWaveS(), "anova-mrmr", 50),
        fs.SignalRegressor(SCATTERING, n_features=50, max_channels=1),
        fs.SignalRegressor(n_features=100, classifier="forest"),
    ],
    ids=["mixed", "paper", "scattering", "forest"],
)
def test_a_number_is_learned_and_stored(model, tmp_path):
    model.fit(*speeds(80, 0))
    X, y = speeds(40, 1)
    assert model.score(X, y) > 0.9
    assert model.channel_importances_.argmax() == 1
    fs.save(model, tmp_path / "m.fsm")
    assert_array_equal(fs.load(tmp_path / "m.fsm").predict(X[:, model.channels_]), model.predict(X))


@pytest.mark.parametrize("regressor", [RandomForestRegressor(20, random_state=0), SVR()])
def test_a_regressor_of_ones_own_gives_its_own_numbers(regressor):
    X, y = speeds(40, 0)
    model = fs.SignalRegressor(SCATTERING, None, classifier=regressor).fit(X, y)
    values = model.features_[0].transform(X)
    standard = Standardizer.of(values, np.ones(40), model.features_[0].resolutions())(values)
    expected = regressor.fit(standard, (y - y.mean()) / y.std()).predict(standard)
    assert_allclose(
        model.predict(X), (expected * y.std() + y.mean()).clip(y.min(), y.max()), atol=0.01
    )


def test_a_case_beyond_all_others_gets_the_nearest_end_and_not_the_mean(rng):
    wear = np.linspace(1, 3, 60)
    model = fs.SignalRegressor(n_features=50).fit(
        rng.normal(size=(60, 1, 200)) * wear[:, None, None], wear
    )
    assert model.predict(30 * rng.normal(size=(3, 1, 200))).tolist() == [3, 3, 3]


def test_what_is_no_regression_is_refused():
    X, y = make_series()
    for model, targets, message in [
        (fs.SignalRegressor(), ["1", "worn"] * 18, "case 1 has 'worn'"),
        (fs.SignalRegressor(classifier=SVC()), y, "SVC is not"),
        (fs.SignalRegressor(classifier="logistic"), y, "ridge"),
        (fs.SignalRegressor(class_weight="balanced"), y, "sample_weight"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            model.fit(X, targets)
