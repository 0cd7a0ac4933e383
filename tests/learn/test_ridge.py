import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from fourierscat.learn.ridge import fit_ridge
from fourierscat.learn.targets import Targets


@pytest.mark.parametrize("n_features", [5, 60])
def test_ridge_and_its_leave_one_out_scores_match_refitting(n_features, rng):
    y, weights = np.arange(24) % 3, rng.uniform(0.5, 2, 24)
    values = rng.normal(size=(24, n_features)) + y[:, None] * rng.normal(size=n_features)
    coefficients, intercepts, held_out = fit_ridge(values, Targets(y, weights, None))

    def fit(alpha, rows):
        return Ridge(alpha).fit(values[rows], np.eye(3)[y[rows]], weights[rows])

    alpha = min(
        np.logspace(-3, 5, 13), key=lambda a: np.abs(fit(a, ...).coef_.T - coefficients).max()
    )
    assert_allclose(values @ coefficients + intercepts, fit(alpha, ...).predict(values), atol=1e-7)
    for row in range(24):
        expected = fit(alpha, np.arange(24) != row).predict(values[[row]])[0]
        assert_allclose(held_out[row], expected, atol=1e-6)
