import numpy as np
import pytest

from struck_ros.learners import proximal_svm
from struck_ros.learners.forest import ForestSettings, ObliqueForest
from struck_ros.learners.tree import Samples
from struck_ros.ops.votes import LEAF, window_votes


def batch_plane(values, labels, weights, nu):
    """Equation 2 of the supplement."""
    design = np.column_stack([values, -np.ones(len(values))])
    weighted = design.T * weights
    return np.linalg.solve(
        nu * np.eye(design.shape[1]) + weighted @ design, weighted @ np.where(labels, 1, -1)
    )


def blobs(rng, count, features=36):
    labels = rng.random(count) < 0.5
    values = rng.normal(size=(count, features)) + 0.9 * labels[:, None]
    return Samples(values.astype(np.float32), labels, rng.uniform(0.5, 2, count))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("nu", [0.1, 100.0])
def test_online_updates_equal_the_batch_solution(seed, nu):
    rng = np.random.default_rng(seed)
    values, labels, _ = blobs(rng, 200, 12)
    design = np.column_stack([values, -np.ones(200)])
    plane, inverse = np.empty(13), np.empty((13, 13))
    proximal_svm.reset(plane, inverse, nu)
    for rows in np.split(np.arange(200), np.sort(rng.choice(200, 6))):
        proximal_svm.update(plane, inverse, design[rows], np.where(labels[rows], 1.0, -1.0))
    np.testing.assert_allclose(plane, batch_plane(values, labels, 1, nu), atol=1e-9)
    np.testing.assert_allclose(
        inverse @ (nu * np.eye(13) + design.T @ design), np.eye(13), atol=1e-8
    )


@pytest.mark.parametrize("seed", range(3))
def test_each_root_after_partial_fits_is_the_batch_solution_on_all_samples(seed):
    rng = np.random.default_rng(seed)
    batches = [blobs(rng, count) for count in (80, 30, 1, 30)]
    forest = ObliqueForest(36, ForestSettings(trees=8, nu=5.0), rng)
    forest.fit(batches[0])
    for batch in batches[1:]:
        forest.partial_fit(batch)
    values, labels, weights = map(np.concatenate, zip(*batches, strict=True))
    for features, plane in zip(forest.trees.features[:, 0], forest.trees.planes[:, 0], strict=True):
        expected = batch_plane(values[:, features], labels, weights, 5.0)
        np.testing.assert_allclose(plane, expected, atol=1e-8)


@pytest.fixture
def forest():
    rng = np.random.default_rng(0)
    forest = ObliqueForest(36, ForestSettings(trees=30, nu=1.0), rng)
    forest.fit(blobs(rng, 300))
    return forest


def test_classifies_unseen_samples(forest):
    values, labels, _ = blobs(np.random.default_rng(1), 500)
    assert ((forest.predict(values) > 0.5) == labels).mean() > 0.95


def test_votes_equal_a_plain_walk_down_each_tree(forest):
    trees = forest.trees
    assert (trees.children[:, 1:] != LEAF).any()

    def walk(tree, sample, node=0):
        while trees.children[tree, node] != LEAF:
            plane = trees.planes[tree, node]
            side = plane[:-1] @ sample[trees.features[tree, node]] > plane[-1]
            node = trees.children[tree, node] + side
        return trees.counts[tree, node, 1] / trees.counts[tree, node].sum()

    values = blobs(np.random.default_rng(2), 37).values
    expected = [np.mean([walk(tree, sample) for tree in range(30)]) for sample in values]
    np.testing.assert_allclose(forest.predict(values), expected, atol=1e-5)


def test_windows_of_a_map_get_the_votes_of_their_copies(forest):
    features = np.random.default_rng(3).normal(0.45, 1, (7, 9, 6)).astype(np.float32)
    copies = [features[y : y + 2, x : x + 3].ravel() for y in range(6) for x in range(7)]
    expected = forest.predict(np.array(copies)).reshape(6, 7)
    np.testing.assert_allclose(window_votes(features, (2, 3), forest.arrays()), expected, atol=1e-6)
