import numpy as np
import pytest

from fourierscat.learn.folds import assign_folds, stratified_sample


@pytest.mark.parametrize("order", ["dealt", "shuffled", "in runs"])
def test_groups_stay_whole_and_classes_are_spread_evenly(order, rng):
    groups = rng.permutation(np.repeat(np.arange(24), 3))
    y = groups % 2
    folds = assign_folds(y, groups, 4, order)
    assert all(len(set(folds[groups == group])) == 1 for group in range(24))
    by_case = assign_folds(y, None, 4, order)
    assert [np.bincount(y[by_case == fold]).tolist() for fold in range(4)] == [[9, 9]] * 4


def test_a_sample_leaves_no_class_out():
    y = np.append(np.zeros(1000, int), [1, 2])
    assert set(y[stratified_sample(y, 10, np.random.RandomState(0))]) == {0, 1, 2}
