"""Training one tree of a forest."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.learners import proximal_svm
from struck_ros.ops.jit import jit
from struck_ros.ops.votes import LEAF


class Samples(NamedTuple):
    """Training samples: a row of features, a label and a weight for each."""

    values: np.ndarray  # (samples, features)
    labels: np.ndarray  # class numbers, or true for the second of two classes
    weights: np.ndarray  # a weight of 2 equals giving the sample twice


class Trees(NamedTuple):
    """All of a forest's state, as arrays that are indexed by tree and then by node."""

    features: np.ndarray  # which features a split looks at
    planes: np.ndarray
    inverses: np.ndarray
    sides: np.ndarray  # per class: the plane's side that it belongs on, or 0 if it was not seen
    children: np.ndarray  # the negative side's node, which the positive side's follows; or LEAF
    depths: np.ndarray
    counts: np.ndarray  # per class: the weight of the samples that reached the node


class Growth(NamedTuple):
    """The settings for growing a tree, in a form that compiled code can take."""

    nu: float
    depth: int
    is_oblique: bool
    forces_splits: bool


@jit
def train(trees: Trees, tree: int, samples: Samples, growth: Growth, draws: np.ndarray) -> None:
    """Send samples down a tree, training each node. Mixed leaves split, using a row of `draws`."""
    children, counts = trees.children[tree], trees.counts[tree]
    at = np.zeros(len(samples.labels), np.int64)
    pool = np.arange(samples.values.shape[1])
    node, unused = -1, max(children.max() + 2, 1)
    while (node := node + 1) < unused:
        here = np.nonzero(at == node)[0]
        for i in here:
            counts[node, int(samples.labels[i])] += samples.weights[i]
        if children[node] == LEAF:
            is_mixed = np.count_nonzero(counts[node]) > 1
            if (
                not is_mixed
                or unused // 2 >= len(draws)
                or trees.depths[tree, node] >= growth.depth
            ):
                continue
            _split(trees, tree, node, samples, here, _draw(pool, draws[unused // 2]), growth)
        elif growth.is_oblique:
            _update(trees, tree, node, samples, here)
        plane = trees.planes[tree, node]
        heights = _heights(samples.values, here, trees.features[tree, node], plane)
        if children[node] == LEAF:
            if growth.forces_splits and not heights.min() <= plane[-1] < heights.max():
                plane[-1] = heights.mean()
            if not heights.min() <= plane[-1] < heights.max():
                continue
            children[node] = unused
            trees.depths[tree, unused : unused + 2] = trees.depths[tree, node] + 1
            unused += 2
        for k, i in enumerate(here):
            at[i] = children[node] + int(heights[k] > plane[-1])


@jit
def _draw(pool: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """As many different entries as there are draws, by a partial shuffle."""
    for i, draw in enumerate(draws):
        j = i + int(draw * (len(pool) - i))
        pool[i], pool[j] = pool[j], pool[i]
    return pool[: len(draws)]


@jit
def _split(
    trees: Trees,
    tree: int,
    node: int,
    samples: Samples,
    rows: np.ndarray,
    drawn: np.ndarray,
    growth: Growth,
) -> None:
    features, plane, counts = (
        trees.features[tree, node],
        trees.planes[tree, node],
        trees.counts[tree, node],
    )
    if not growth.is_oblique:
        features[0], plane[1] = _best_threshold(samples, rows, drawn, counts)
        plane[0] = 1
        return
    for j, feature in enumerate(drawn):
        features[j] = feature
    _group(samples, rows, features, counts, trees.sides[tree, node])
    proximal_svm.reset(plane, trees.inverses[tree, node], growth.nu)
    _update(trees, tree, node, samples, rows)


@jit
def _group(
    samples: Samples, rows: np.ndarray, features: np.ndarray, counts: np.ndarray, sides: np.ndarray
) -> None:
    """The two classes whose means are furthest apart take a side each; the rest join the nearer."""
    means = np.zeros((len(counts), len(features)))
    for row in rows:
        label = int(samples.labels[row])
        for j, feature in enumerate(features):
            means[label, j] += samples.weights[row] / counts[label] * samples.values[row, feature]
    gaps = np.full((len(counts), len(counts)), -1.0)
    for a in range(len(counts)):
        for b in range(len(counts)):
            if a != b and counts[a] and counts[b]:
                gaps[a, b] = 0
                for j in range(len(features)):
                    gaps[a, b] += (means[a, j] - means[b, j]) ** 2
    low, high = divmod(int(gaps.argmax()), len(counts))
    for label in range(len(counts)):
        sides[label] = (1 if gaps[label, high] < gaps[label, low] else -1) if counts[label] else 0


@jit
def _update(trees: Trees, tree: int, node: int, samples: Samples, rows: np.ndarray) -> None:
    """Each row of H and y is scaled by the root of its sample's weight."""
    features, sides = trees.features[tree, node], trees.sides[tree, node]
    design, signs = np.empty((len(rows), len(features) + 1)), np.empty(len(rows))
    for k, row in enumerate(rows):
        side = sides[int(samples.labels[row])]
        root = np.sqrt(samples.weights[row]) * abs(side)
        for j, feature in enumerate(features):
            design[k, j] = root * samples.values[row, feature]
        design[k, -1], signs[k] = -root, root * side
    proximal_svm.update(trees.planes[tree, node], trees.inverses[tree, node], design, signs)


@jit
def _best_threshold(
    samples: Samples, rows: np.ndarray, drawn: np.ndarray, counts: np.ndarray
) -> tuple[int, float]:
    """The feature and the value at which an axis-aligned cut leaves the least Gini impurity."""
    purest, best = -1.0, (drawn[0], np.inf)
    values, total = np.empty(len(rows)), counts.sum()
    for feature in drawn:
        for k, row in enumerate(rows):
            values[k] = samples.values[row, feature]
        order, below, weight = np.argsort(values), np.zeros(len(counts)), 0.0
        for k in range(len(rows) - 1):
            row, value, following = rows[order[k]], values[order[k]], values[order[k + 1]]
            below[int(samples.labels[row])] += samples.weights[row]
            weight += samples.weights[row]
            purity = 0.0
            for label in range(len(counts)):
                above = counts[label] - below[label]
                purity += below[label] ** 2 / weight + above**2 / (total - weight)
            if value < following and purity > purest:
                purest, best = purity, (feature, (value + following) / 2)
    return best


@jit
def _heights(
    values: np.ndarray, rows: np.ndarray, features: np.ndarray, plane: np.ndarray
) -> np.ndarray:
    heights = np.zeros(len(rows))
    for k, row in enumerate(rows):
        for j, feature in enumerate(features):
            heights[k] += plane[j] * values[row, feature]
    return heights
