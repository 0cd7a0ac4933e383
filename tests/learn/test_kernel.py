"""The kernel head against ridge regressions written out in float64."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fourierscat.learn import kernel


@pytest.fixture
def problem(rng):
    values = rng.normal(size=(300, 12)).astype(np.float32)
    targets = np.column_stack([values[:, 0] * values[:, 1] > 0.3, values[:, 2] > 0.5])
    weights = rng.uniform(0.5, 2, 300)
    ones = np.ones(12)
    return kernel.KernelProblem(values, targets, weights, np.arange(300) % 3, ones / 100, ones)


def ridge(design, targets, weights, penalty):
    """Return a function from rows of a design to scores."""
    mean = np.average(design, axis=0, weights=weights)
    usual = np.average(targets, axis=0, weights=weights)
    weighted = (design - mean).T * weights
    coefficients = np.linalg.solve(weighted @ (design - mean) + penalty, weighted @ targets)
    return lambda rows: (rows - mean) @ coefficients + usual


def plain_scores(head, problem, is_trained, share):
    components = (problem.values.astype(float) - head.mean) @ head.projection
    directions = components / np.linalg.norm(components, axis=1, keepdims=True)
    landmarks = directions[is_trained]  # with so few rows, every one is a landmark
    similarities = np.exp(directions @ landmarks.T - 1)
    weights = (problem.weights / problem.weights.mean())[is_trained]
    targets = problem.targets[is_trained]
    smoothness = 0.1 * (similarities[is_trained] + 0.0105 * np.eye(len(landmarks)))
    curved = ridge(similarities[is_trained], targets, weights, smoothness)
    straight = ridge(components[is_trained], targets, weights, 0.05 * weights.sum() * np.eye(12))
    return (1 - share) * curved(similarities) + share * straight(components)


@pytest.mark.parametrize("share", [0, 0.5])
def test_scores_and_held_out_scores_are_those_of_plain_ridges(problem, share):
    head, held_out = kernel.fit_kernel(problem, share, np.random.RandomState(0))
    everything = np.ones(300, bool)
    expected = plain_scores(head, problem, everything, share)
    assert_allclose(head.scores(problem.values), expected, atol=0.005)
    is_held = problem.folds == 1
    expected = plain_scores(head, problem, ~is_held, share)
    assert_allclose(held_out[is_held], expected[is_held], atol=0.005)
