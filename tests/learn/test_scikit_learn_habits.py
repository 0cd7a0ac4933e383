"""What someone who knows scikit-learn and pandas expects."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.random_projection import GaussianRandomProjection
from sklearn.svm import SVC

import fourierscat as fs
from fourierscat.fourier.wavelets import Morlet
from fourierscat.jobs.detect import find_detections
from fourierscat.jobs.evaluate import cross_validate
from fourierscat.jobs.labelled import Labelled
from fourierscat.learn.preparing import prepare
from fourierscat.learn.training import held_out_answers
from tests.series import make_series
from tests.sounds import whistle

SMALL = fs.FourierScattering((2, 2), (2, 1))


@pytest.fixture
def noise(rng):
    """Cases with nothing to learn, labelled 1, 2 and 3, so that only weights can decide."""
    return rng.normal(size=(90, 30)), 1 + np.arange(90) % 3, rng.normal(size=(40, 30))


def test_a_given_classifiers_class_weight_lands_on_the_class_that_it_names(noise, tmp_path):
    X, y, new = noise
    weighted = LogisticRegression(C=1e-3, class_weight={1: 100})
    for classifier in make_pipeline(weighted), weighted:
        model = fs.SignalClassifier(SMALL, None, classifier=classifier).fit(X, y)
        assert set(model.predict(new)) == {1}
    assert cross_validate(Labelled.of(X, y), model).confusion[:, 0].sum() == 90
    fs.save(model, tmp_path / "m.fsm")
    assert fs.load(tmp_path / "m.fsm").classifier.class_weight == {1: 100}


@pytest.mark.parametrize("classifier", ["ridge", "logistic"])
def test_weights_of_classes_and_of_cases(classifier, noise):
    X, y, new = noise
    model = fs.SignalClassifier(SMALL, None, classifier=classifier)
    by_case = model.fit(X, y, sample_weight=np.where(y == 2, 300, 1)).predict_proba(new)
    by_class = model.set_params(class_weight={2: 300}).fit(X, y).predict_proba(new)
    assert_allclose(by_case, by_class)
    assert np.mean(by_case.argmax(axis=1) == 1) > 0.8
    with pytest.raises(fs.InputError, match="class_weight names 7"):
        model.set_params(class_weight={7: 2}).fit(X, y)


def test_a_case_of_no_weight_is_as_good_as_absent():
    X, y = make_series(30, 1)
    model, kept = fs.SignalClassifier(n_features=10), np.arange(30) >= 6
    without = model.fit(X[kept], y[kept]).predict_proba(X)
    assert_array_equal(model.fit(X, y, sample_weight=kept).predict_proba(X), without)


@pytest.mark.parametrize("window", [None, 2])
def test_a_subset_keeps_the_order_that_it_is_asked_for(window):
    X, y = make_series(9, 1)
    features = fs.FourierScattering(3, 2, sample_rate=10)
    model = fs.SignalClassifier(features, None, window=window)
    dataset, order = prepare(model, X), np.array([7, 2, 2, 0, 8, 4])
    model.fit(X, y)
    assert_allclose(
        held_out_answers(model.predictor_, dataset.subset(order)),
        model.predict_proba(X[order]),
        1e-5,
    )


def test_data_frames_have_a_row_per_step_and_are_matched_by_name(tmp_path):
    X, y = make_series(n_channels=3)
    frames = [pd.DataFrame(case.T, columns=["a", "b", "c"]) for case in X]
    shuffled = [frame[["c", "a", "b"]].assign(extra=1.0) for frame in frames]
    for estimator in fs.SignalClassifier(n_features=300), fs.LightWaveS(levels=(1,)):
        use = "predict_proba" if hasattr(estimator, "predict") else "transform"
        expected = getattr(estimator.fit(X, y), use)(X)
        fs.save(
            estimator.fit([frames[0], *(f[["b", "c", "a"]] for f in frames[1:])], y), tmp_path / "m"
        )
        assert_array_equal(getattr(fs.load(tmp_path / "m"), use)(shuffled), expected)
        assert_array_equal(getattr(estimator, use)(pd.Series(shuffled, dtype=object)), expected)
        with pytest.raises(fs.InputError, match="case 0 has the columns a, x, c"):
            getattr(estimator, use)([frames[0].rename(columns={"b": "x"})])


def test_usual_mistakes_get_a_clear_message(rng):
    X, y = make_series(60, 1)
    column = rng.normal(size=(2000, 1))
    for mistake, message in [
        (lambda: fs.SignalClassifier().fit(X, rng.random(60).round(1)), "continuous values"),
        (lambda: fs.SignalClassifier(classifier=Ridge()).fit(X, y), "Ridge is a regressor"),
        (lambda: SMALL.fit(column), "time must be the last axis"),
        (lambda: SMALL.fit([column]), "2,000 channels of 1 step"),
        (lambda: SMALL.fit([fs.Clip(np.tile(column, 2), 8000)]), "transpose it"),
    ]:
        with pytest.raises(fs.InputError, match=message):
            mistake()


def test_decision_function_ranks_as_the_probabilities_do():
    X, _ = make_series(40, 1)
    for n_classes in 2, 4:
        one_against_one = SVC(decision_function_shape="ovo")
        model = fs.SignalClassifier(SMALL, None, classifier=one_against_one)
        scores = model.fit(X, np.arange(40) % n_classes).decision_function(X)
        assert scores.shape == ((40,) if n_classes == 2 else (40, 4))
        assert_array_equal(
            scores > 0 if n_classes == 2 else scores.argmax(axis=1), model.predict(X)
        )


def test_labels_and_the_seed_reach_a_users_own_parts():
    X, y = make_series(n_channels=1)
    features = make_pipeline(GaussianRandomProjection(20), SelectKBest(k=8))

    def probabilities(seed):
        model = fs.SignalClassifier(features, None, 5, RandomForestClassifier(5), random_state=seed)
        return model.fit(X, y).predict_proba(X + 1)

    assert_array_equal(probabilities(1), probabilities(1))
    assert not np.array_equal(probabilities(1), probabilities(2))


def test_n_jobs_reaches_a_fitted_model_and_is_not_stored(tmp_path):
    model = fs.SignalClassifier(n_features=5, n_jobs=2).fit(*make_series(9, 1))
    assert model.set_params(n_jobs=3).features_[0].n_jobs == 3
    fs.save(model, tmp_path / "m.fsm")
    loaded = fs.load(tmp_path / "m.fsm")
    assert loaded.n_jobs is loaded.features_[0].n_jobs is None


def test_a_changed_wavelet_gives_changed_features(rng):
    class Scaled(fs.Wavelet):
        gain, support = 1, Morlet().support

        def response(self, *arguments):
            return self.gain * Morlet().response(*arguments)

    X, wavelet = rng.normal(size=(1, 500)), Scaled()
    scattering = fs.FourierScattering(2, 2, invariants=["mean"], scaling="raw", wavelet=wavelet)
    before = scattering.fit_transform(X)
    wavelet.gain = 2
    assert_allclose(scattering.fit_transform(X)[:, 1:], 4 * before[:, 1:], 1e-5)


def test_jobs_and_plots_are_there_after_a_plain_import():
    code = "import fourierscat as fs; print(fs.jobs.extract.extract, fs.plots.plot_bank)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).count("function") == 2


def test_a_clip_of_one_dimension_works_everywhere():
    clips = [fs.Clip(whistle(1000 + 2000 * (k % 2), seed=k), 16000) for k in range(6)]
    model = fs.preset("birds").fit(clips, np.arange(6) % 2)
    assert find_detections(model, clips[1], window=1)["class"].tolist() == [1]
    assert fs.FourierScattering(3, 2).layers(clips[0]).n_samples == 16000
