from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import LinearSVC

import fourierscat as fs
from fourierscat.learn import selection
from fourierscat.learn.forest import ForestHead
from fourierscat.learn.standardizer import Standardizer
from tests.series import make_series

SCATTERING = fs.FourierScattering(J=(4, 4), Q=(2, 1))


@pytest.mark.parametrize(
    "classifier", ["ridge", "forest", "logistic", LinearSVC(), KNeighborsClassifier(3)], ids=str
)
@pytest.mark.parametrize(
    ("features", "selector"),
    [
        (None, "anova-mrmr"),
        (SCATTERING, None),
        ([fs.LightWaveS(candidates="mixed"), SCATTERING], "ridge"),
    ],
    ids=["lightwaves", "scattering", "both"],
)
def test_every_combination_learns_and_gives_probabilities_that_agree(
    features, selector, classifier
):
    (X, y), (Z, truth) = make_series(n_channels=2), make_series(n_channels=2, seed=1)
    model = fs.SignalClassifier(features, selector, 30, classifier).fit(X, y)
    probabilities = model.predict_proba(Z)
    assert model.score(Z, truth) > 0.85
    assert_allclose(probabilities.sum(axis=1), 1)
    assert probabilities.min() >= 0
    assert_array_equal(probabilities.argmax(axis=1), model.predict(Z))


@pytest.mark.parametrize(
    "labels",
    [
        ["007", "NA", "Grünfink"],
        [10, -3, 7],
        [0.5, 1.5, 2.5],
        [1, "a", 2.5],
        [(0, 1), (1, 0), (1, 1)],
    ],
    ids=str,
)
def test_labels_come_back_as_they_went_in(labels, tmp_path):
    X, y = make_series(18, 1)
    given = [labels[index] for index in y]
    fs.save(fs.SignalClassifier(n_features=20).fit(X, given), tmp_path / "model")
    predicted = fs.load(tmp_path / "model").predict(X).tolist()
    assert [(label, type(label)) for label in predicted] == [
        (label, type(label)) for label in given
    ]


@pytest.mark.parametrize("n_cases", [3, 5, 6])
@pytest.mark.parametrize("preset", ["sensors", "paper-lightwaves"])
def test_a_case_or_two_in_a_class_is_enough(preset, n_cases):
    X, y = make_series(n_cases, 1)
    probabilities = fs.preset(preset).fit(X, y).predict_proba(X)
    assert_array_equal(probabilities.argmax(axis=1), y)
    assert probabilities.max() < 0.999


@pytest.mark.parametrize("preset", ["sensors", "paper-lightwaves"])
def test_selecting_from_noise_does_not_make_a_model_confident(preset, rng):
    X, y = rng.normal(size=(220, 3, 30)), np.arange(220) % 2
    model = fs.preset(preset).fit(X[:120], y[:120])
    assert model.predict_proba(X[120:]).max(axis=1).mean() < 0.65  # leave-one-out alone gives 0.9


@pytest.mark.parametrize(
    "features",
    [None, SCATTERING, [SCATTERING, fs.LightWaveS()]],
    ids=["waves", "scattering", "both"],
)
def test_a_model_needs_only_its_channels(features):
    X, y = make_series(60, n_channels=9)
    model = fs.SignalClassifier(features, "anova-mrmr", 5).fit(X, y)
    assert model.channels_.tolist() == [1]
    assert model.channel_importances_[1] == pytest.approx(1)
    spoiled = np.full_like(X, np.nan)
    spoiled[:, 1] = X[:, 1]
    for same in spoiled, X[:, [1]], list(X[:, 1]):
        assert_allclose(model.predict_proba(same), model.predict_proba(X), rtol=1e-9)


def test_two_transformers_each_find_their_own_channels_among_those_needed(rng):
    X, y = make_series(n_channels=6)
    waves, scattering = (
        fs.LightWaveS().fit(X).keep(["c4_k1_d1_L1_max"]),
        SCATTERING.fit(X).keep(["c1_logS1_2"]),
    )
    model = fs.SignalClassifier(n_features=2).fit(X, y)
    model.predictor_ = replace(model.predictor_, features=[waves, scattering])
    assert_array_equal(model.predict_proba(X[:, [1, 4]]), model.predict_proba(X))


@pytest.mark.parametrize("preset", ["sensors", "paper-lightwaves"])
def test_selection_in_shards_finds_the_channel_that_matters(preset, monkeypatch):
    monkeypatch.setattr(selection, "_SHARD_COLUMNS", 3000)
    model = fs.preset(preset).set_params(n_features=40).fit(*make_series(60, n_channels=30))
    assert model.channel_importances_.argmax() == 1


def test_the_array_forest_votes_as_scikit_learns_does(rng):
    values, y = rng.normal(size=(80, 6)), rng.integers(3, size=80)
    forest = RandomForestClassifier(20, min_samples_leaf=3, class_weight="balanced").fit(values, y)
    head, new = (
        ForestHead.of(forest, Standardizer(np.zeros(6), np.ones(6))),
        rng.normal(size=(50, 6)),
    )
    assert_allclose(head.probabilities(head.scores(new)), forest.predict_proba(new), atol=1e-6)


def test_a_forest_learns_from_features_near_1e_minus_50():
    X, y = make_series(n_channels=1, length=4000)
    tiny = fs.FourierScattering(
        (4, 4), (2, 1), invariants=("dispersion",), normalize=None, scaling="raw"
    )
    assert (
        fs.SignalClassifier(tiny, None, classifier="forest").fit(X * 1e-7, y).score(X * 1e-7, y)
        == 1
    )


def test_bad_training_data_is_named():
    X, y = make_series(6)
    for arguments, message in [
        ((X, y[:5]), "one entry for each of 6"),
        ((X, y * 0), "one class"),
        ((X, [0, 1, None, 1, 0, 1]), "missing, NaN or infinite for case 2"),
        ((X * 0, y), "nothing to learn"),
        ((["a.wav"] * 6, y), "LightWaveS takes arrays"),
    ]:
        with pytest.raises(ValueError, match=message):
            fs.SignalClassifier().fit(*arguments)
