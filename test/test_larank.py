from collections import defaultdict
from itertools import product

import numpy as np
import pytest
from scipy.optimize import minimize

from struck_ros.learners import larank
from struck_ros.learners.larank import LaRank, LaRankSettings

WINDOW = 2, 2, 3
OUTPUTS = list(product(range(3), range(3)))
TRUTH = 1, 1


class Problem:
    """A small random problem, with the quantities of the paper computed plainly."""

    def __init__(self, seed, **settings):
        self.rng = np.random.default_rng(seed)
        self.loss = self.rng.uniform(0.3, 1, (3, 3))
        self.loss[TRUTH] = 0
        self.svm = LaRank(WINDOW, self.loss, LaRankSettings(**settings), self.rng)
        self.patterns, self.bounds = {}, {}

    def random_pattern(self):
        return self.rng.normal(0, 0.3, (4, 4, 3)).astype(np.float32)

    def learn(self, pattern, importance=1.0):
        slot = self.svm.learn(pattern, importance)
        self.patterns[slot], self.bounds[slot] = pattern, self.svm.settings.c * importance

    def weights(self):
        return sum(
            beta * window(self.patterns[slot], row, column)
            for slot, row, column, beta in self.svm.support_vectors()
        )

    def dual(self):
        losses = sum(self.loss[v.row, v.column] * v.beta for v in self.svm.support_vectors())
        return -losses - np.square(self.weights()).sum() / 2


def window(pattern, row, column):
    return pattern[row : row + 2, column : column + 2].astype(float)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("c", "budget"), [(0.2, 2), (0.2, 11), (100, 20), (1, 500)])
def test_constraints_budget_and_weights_hold_after_every_pattern(seed, c, budget):
    problem = Problem(seed, c=c, budget=budget)
    for index in range(40):
        problem.learn(problem.random_pattern(), importance=3 if index == 0 else 1)
        vectors, sums = problem.svm.support_vectors(), defaultdict(float)
        assert 2 <= len(vectors) <= budget
        for slot, row, column, beta in vectors:
            sums[slot] += beta
            assert 0 < beta <= problem.bounds[slot] + 1e-9 if (row, column) == TRUTH else beta < 0
        assert max(map(abs, sums.values())) < 1e-9
        np.testing.assert_allclose(problem.svm.weights, problem.weights(), atol=2e-5 * max(c, 1))


@pytest.mark.parametrize("seed", range(5))
def test_no_smo_step_lowers_the_dual(seed):
    problem = Problem(seed, c=0.7, budget=500, reprocess_steps=0)
    for _ in range(6):
        problem.learn(problem.random_pattern())
    duals = [problem.dual()]
    for _ in range(300):
        slot = problem.rng.choice(list(problem.patterns))
        up, down = problem.rng.choice(len(OUTPUTS), 2, replace=False)
        larank._smo_step(problem.svm._state, slot, up, down)
        duals.append(problem.dual())
    assert np.diff(duals).min() > -1e-6
    assert duals[-1] > duals[0] + 0.05


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("c", [0.1, 0.5, 100])
def test_reaches_the_optimum_of_a_general_qp_solver(seed, c):
    problem = Problem(seed, c=c, budget=500, reprocess_steps=0)
    for _ in range(4):
        problem.learn(problem.random_pattern())
    problem.svm.reprocess(3000)

    patterns = list(problem.patterns.values())
    assert len(patterns) == 4
    features = np.array([window(p, *output).ravel() for p in patterns for output in OUTPUTS])
    kernel, loss = features @ features.T, np.tile(problem.loss.ravel(), 4)
    sums = np.kron(np.eye(4), np.ones(len(OUTPUTS)))
    best = minimize(
        lambda beta: loss @ beta + beta @ kernel @ beta / 2,
        np.zeros(len(loss)),
        jac=lambda beta: loss + kernel @ beta,
        bounds=[(None, c if output == TRUTH else 0) for output in OUTPUTS * 4],
        constraints={"type": "eq", "fun": lambda beta: sums @ beta, "jac": lambda beta: sums},
        method="SLSQP",
        options={"ftol": 1e-10, "maxiter": 2000},
    )
    assert best.success
    assert problem.dual() == pytest.approx(-best.fun, rel=1e-3)


def test_the_budget_drops_the_vector_that_changes_the_weights_least():
    problem = Problem(0, c=1, budget=500)
    for _ in range(5):
        problem.learn(problem.random_pattern())
    before, weights = problem.svm.support_vectors(), problem.weights()
    costs = [
        beta**2 * np.square(window(pattern, row, column) - window(pattern, *TRUTH)).sum()
        for slot, row, column, beta in before
        if beta < 0
        for pattern in [problem.patterns[slot]]
    ]
    larank._enforce_budget(problem.svm._state, len(before) - 1)
    assert np.square(problem.weights() - weights).sum() == pytest.approx(min(costs), rel=1e-4)


def test_a_featureless_pattern_teaches_nothing():
    problem = Problem(0)
    problem.learn(np.ones((4, 4, 3), np.float32))
    assert not problem.svm.weights.any()
