import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Ridge

from fourierscat.learn import metrics, selection
from fourierscat.learn.ridge import fit_ridge


def test_anova_matches_scikit_learn_despite_a_large_offset(rng):
    values, y = rng.normal(size=(50, 700)), rng.integers(3, size=50)
    assert_allclose(selection.anova_scores(values + 1e6, y), f_classif(values, y)[0], rtol=1e-5)


def test_anova_ranks_a_perfect_separator_first_and_drops_a_constant(rng):
    y = np.arange(30) % 3
    values = np.stack([y + 1e-3 * rng.normal(size=30), np.full(30, 0.1), 0.1 * y], axis=1)
    scores = selection.anova_scores(values.astype(np.float32), y)
    assert scores[2] > scores[0] > 0
    assert selection._best(scores, 3).tolist() == [0, 2]


def test_ties_go_to_the_lower_column():
    assert selection._best(np.array([1.0, 2, 1, 1, 3]), 3).tolist() == [0, 1, 4]


def test_mrmr_matches_its_definition(rng):
    values, relevance = rng.normal(size=(40, 30)) @ rng.normal(size=(30, 30)), rng.random(30)
    correlation, chosen = np.abs(np.corrcoef(values.T)), [relevance.argmax()]
    while len(chosen) < 10:
        rest = [column for column in range(30) if column not in chosen]
        chosen.append(max(rest, key=lambda c: relevance[c] / correlation[c, chosen].mean()))
    assert_array_equal(selection.mrmr(values, relevance, 10), sorted(chosen))


def test_elimination_matches_refitting_a_plain_ridge(rng):
    values, y = rng.normal(size=(30, 200)), np.arange(30) % 3
    standard, alive = (values - values.mean(axis=0)) / values.std(axis=0), np.arange(200)
    while len(alive) > 20:
        weights = Ridge(10 * len(alive)).fit(standard[:, alive], np.eye(3)[y]).coef_
        best = np.argsort(-(weights**2).sum(axis=0))[: max(20, int(0.85 * len(alive)))]
        alive = np.sort(alive[best])
    assert_array_equal(selection.eliminate(values, y, 20), alive)


@pytest.mark.parametrize("n_features", [5, 60])
def test_ridge_and_its_leave_one_out_scores_match_refitting(n_features, rng):
    y, weights = np.arange(24) % 3, rng.uniform(0.5, 2, 24)
    values = rng.normal(size=(24, n_features)) + y[:, None] * rng.normal(size=n_features)
    coefficients, intercepts, held_out = fit_ridge(values, y, weights, None)

    def fit(alpha, rows):
        return Ridge(alpha).fit(values[rows], np.eye(3)[y[rows]], weights[rows])

    alpha = min(
        np.logspace(-3, 5, 13), key=lambda a: np.abs(fit(a, ...).coef_.T - coefficients).max()
    )
    assert_allclose(values @ coefficients + intercepts, fit(alpha, ...).predict(values), atol=1e-7)
    for row in range(24):
        expected = fit(alpha, np.arange(24) != row).predict(values[[row]])[0]
        assert_allclose(held_out[row], expected, atol=1e-6)


def test_tied_classes_share_their_reciprocal_ranks():
    probabilities = np.array([[0.5, 0.2, 0.2, 0.1], [0.25] * 4, [0.1, 0.2, 0.3, 0.4]])
    scores = metrics.case_scores(probabilities, np.array([1, 3, 3]))
    assert_allclose(scores["map"], [(1 / 2 + 1 / 3) / 2, (1 + 1 / 2 + 1 / 3 + 1 / 4) / 4, 1])
    assert_allclose(scores["top3"], [1, 3 / 4, 1])
    assert_allclose(metrics.summarize(scores, np.array([1, 3, 3]), np.ones(3))[:2], [1 / 3, 1 / 4])
