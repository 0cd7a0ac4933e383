import numpy as np
from numpy.testing import assert_allclose

from fourierscat.learn import metrics


def test_tied_classes_share_their_reciprocal_ranks():
    probabilities = np.array([[0.5, 0.2, 0.2, 0.1], [0.25] * 4, [0.1, 0.2, 0.3, 0.4]])
    scores = metrics.case_scores(probabilities, np.array([1, 3, 3]))
    assert_allclose(scores["map"], [(1 / 2 + 1 / 3) / 2, (1 + 1 / 2 + 1 / 3 + 1 / 4) / 4, 1])
    assert_allclose(scores["top3"], [1, 3 / 4, 1])
    assert_allclose(metrics.summarize(scores, np.array([1, 3, 3]), np.ones(3))[:2], [1 / 3, 1 / 4])
