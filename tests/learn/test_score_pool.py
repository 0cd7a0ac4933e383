import numpy as np
from numpy.testing import assert_allclose

from fourierscat.learn.score_pool import ScorePool


def test_parts_may_come_in_any_batches(rng):
    cases = np.repeat([0, 1, 2], [1, 6, 3])
    scores, weights, evidence = rng.normal(size=(10, 4)), rng.random(10), rng.random(10)
    pool = ScorePool(3, 4)
    for batch in slice(0, 4), slice(4, 10):
        pool.add(cases[batch], scores[batch], weights[batch], evidence[batch])
    for case, mean in enumerate(pool.means()):
        own = cases == case
        assert_allclose(mean, np.average(scores[own] * evidence[own, None], 0, weights[own]))
