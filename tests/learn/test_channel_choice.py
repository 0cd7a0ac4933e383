import numpy as np
import pytest
from numpy.testing import assert_allclose

import fourierscat as fs
from fourierscat.learn.channel_choice import _Judge
from fourierscat.learn.preparing import prepare
from fourierscat.learn.targets import Targets
from tests.series import make_series


def two_faults(n_cases, n_channels, seed):
    """Four classes. Channels 1 and 2 both show one fault, and channel 4 shows the other."""
    rng = np.random.default_rng(seed)
    y = np.arange(n_cases) % 4
    X = rng.normal(size=(n_cases, n_channels, 60))
    X[y % 2 == 1, 1:3] *= 3
    X[y // 2 == 1, 4] *= 2
    return X, y


@pytest.mark.parametrize("preset", ["sensors", "paper-lightwaves"])
def test_a_budget_takes_channels_that_add_to_one_another(preset):
    model = fs.preset(preset).set_params(max_channels=2, n_features=60).fit(*two_faults(80, 6, 0))
    assert model.channels_.tolist() in ([1, 4], [2, 4])
    X, y = two_faults(80, 6, 1)
    assert model.score(X[:, model.channels_], y) > 0.85
    one, two, *_ = model.predictor_.channel_gains.scores
    assert one < 0.7 < 0.9 < two


def test_channels_of_noise_are_dropped_unasked():
    model = fs.preset("sensors").set_params(n_features=60).fit(*two_faults(80, 70, 0))
    assert {4} < set(model.channels_) <= {1, 2, 4}


def test_channels_that_tell_only_together_are_kept(rng):
    y = np.minimum(np.arange(240) % 8, 2)  # channel 4 shows class 2, which is the commonest
    X = rng.normal(size=(240, 8, 60))
    X[y == 2, 4] *= 3
    X[:, 2] = X[:, 0] * np.where(y == 1, -1, 1)[:, None]
    model = fs.preset("sensors").set_params(n_features=100).fit(X[:160], y[:160])
    assert model.score(X[160:], y[160:]) > 0.97


def test_the_judges_held_out_error_is_that_of_refitting(rng):
    X, y = make_series(30)
    judge = _Judge(
        prepare(fs.SignalClassifier(fs.FourierScattering(2, 1)), X),
        np.arange(30),
        Targets(y, np.ones(30), None),
    )
    columns = rng.normal(size=(30, 8)) / 3 + y[:, None] / 3
    kernel = columns @ columns.T
    targets = np.eye(3)[y] - 1 / 3
    squares = 0
    for fold in judge._folds:
        rest = np.setdiff1d(np.arange(30), fold)
        duals = np.linalg.solve(
            kernel[np.ix_(rest, rest)] + 1 + 0.3 * np.eye(len(rest)), targets[rest]
        )
        squares += np.square((kernel[np.ix_(fold, rest)] + 1) @ duals - targets[fold]).sum()
    assert_allclose(
        judge._fit(np.float32(kernel))[0], squares / np.square(targets).sum(), rtol=1e-4
    )
