"""An oblique random forest for two classes, whose nodes are proximal SVMs that learn online."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from struck_ros.learners import proximal_svm
from struck_ros.ops.jit import jit
from struck_ros.ops.votes import LEAF, votes


@dataclass(frozen=True)
class ForestSettings:
    trees: int = 100
    max_splits: int = 7  # per tree, grown breadth first
    nu: float = 100.0


class Samples(NamedTuple):
    values: np.ndarray  # (samples, features)
    labels: np.ndarray  # true for the positive class
    weights: np.ndarray  # a weight of 2 equals giving the sample twice


class _Trees(NamedTuple):
    """Arrays by tree and node."""

    features: np.ndarray  # which features a split looks at
    planes: np.ndarray
    inverses: np.ndarray
    children: np.ndarray  # the negative side's node, which the positive side's follows; or LEAF
    counts: np.ndarray  # weight of the negative and positive samples that reached the node
    shares: np.ndarray  # positives among those


class ObliqueForest:
    """Each split draws the square root of `feature_count` features."""

    def __init__(
        self, feature_count: int, settings: ForestSettings, rng: np.random.Generator
    ) -> None:
        self.settings = settings
        self._rng = rng
        self._feature_count = feature_count
        nodes = (settings.trees, 2 * settings.max_splits + 1)
        drawn = max(1, round(math.sqrt(feature_count)))
        self.trees = _Trees(
            features=np.zeros((*nodes, drawn), np.int64),
            planes=np.zeros((*nodes, drawn + 1)),
            inverses=np.zeros((*nodes, drawn + 1, drawn + 1)),
            children=np.full(nodes, LEAF, np.int64),
            counts=np.zeros((*nodes, 2)),
            shares=np.zeros(nodes, np.float32),
        )

    def fit(self, samples: Samples, only: Iterable[int] | None = None) -> None:
        """Grow the trees afresh: all, or those numbered in `only`."""
        for tree in range(self.settings.trees) if only is None else only:
            for features in self.trees.features[tree]:
                features[:] = self._rng.choice(self._feature_count, len(features), replace=False)
            self.trees.children[tree] = LEAF
            self.trees.counts[tree] = 0
            _train(self.trees, tree, samples, self.settings.nu)

    def partial_fit(self, samples: Samples, only: Iterable[int] | None = None) -> None:
        """Update the planes and leaves with more samples. The trees keep their shape."""
        for tree in range(self.settings.trees) if only is None else only:
            _train(self.trees, tree, samples, 0.0)

    def predict(self, samples: np.ndarray) -> np.ndarray:
        """The share of votes for the positive class, per sample."""
        starts = np.arange(self._feature_count) * len(samples)
        return self._votes(np.ascontiguousarray(samples.T, np.float32), starts, len(samples))

    def predict_windows(self, features: np.ndarray, window: tuple[int, int]) -> np.ndarray:
        """`predict` for every window (rows, columns) of a map (rows, columns, channels)."""
        height, width, channels = features.shape
        row, column, channel = np.ogrid[: window[0], : window[1], :channels]
        starts = ((channel * height + row) * width + column).ravel()
        rows, columns = height - window[0] + 1, width - window[1] + 1
        # Windows that wrap round a row's end are scored too, which keeps the loops contiguous.
        planar = np.ascontiguousarray(features.transpose(2, 0, 1))
        flat = self._votes(planar, starts, (rows - 1) * width + columns)
        return np.resize(flat, (rows, width))[:, :columns]

    def _votes(self, values: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
        trees = self.trees
        return votes(
            values.ravel(),
            starts,
            count,
            trees.features,
            trees.planes,
            trees.children,
            trees.shares,
        )


@jit
def _train(trees: _Trees, tree: int, samples: Samples, nu: float) -> None:
    """Send samples down one tree, training each node. With `nu` above 0, mixed leaves split."""
    children, counts = trees.children[tree], trees.counts[tree]
    at = np.zeros(len(samples.labels), np.int64)
    unused = 1
    for node in range(len(children)):
        here = np.nonzero(at == node)[0]
        if len(here) == 0:
            continue
        for i in here:
            counts[node, int(samples.labels[i])] += samples.weights[i]
        trees.shares[tree, node] = counts[node, 1] / (counts[node, 0] + counts[node, 1])
        plane, inverse = trees.planes[tree, node], trees.inverses[tree, node]
        splitting = nu > 0 and 0 < trees.shares[tree, node] < 1 and unused < len(children)
        if splitting:
            proximal_svm.reset(plane, inverse, nu)
        elif children[node] == LEAF:
            continue
        design, signs = _design(samples, here, trees.features[tree, node])
        proximal_svm.update(plane, inverse, design, signs)
        positive = (design * plane).sum(axis=1) > 0
        if splitting:
            if positive.all() or not positive.any():
                continue
            children[node] = unused
            unused += 2
        for k, i in enumerate(here):
            at[i] = children[node] + int(positive[k])


@jit
def _design(
    samples: Samples, rows: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rows of H and y for one node, each scaled by the root of its sample's weight."""
    design, signs = np.empty((len(rows), len(features) + 1)), np.empty(len(rows))
    for k, row in enumerate(rows):
        root = np.sqrt(samples.weights[row])
        for j, feature in enumerate(features):
            design[k, j] = root * samples.values[row, feature]
        design[k, -1] = -root
        signs[k] = root if samples.labels[row] else -root
    return design, signs
