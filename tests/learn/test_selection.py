import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Ridge

from fourierscat.learn import selection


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
        weights = Ridge(30 * len(alive)).fit(standard[:, alive], np.eye(3)[y]).coef_
        best = np.argsort(-(weights**2).sum(axis=0))[: max(20, int(0.85 * len(alive)))]
        alive = np.sort(alive[best])
    assert_array_equal(selection.eliminate(values, np.eye(y.max() + 1)[y], 20), alive)
