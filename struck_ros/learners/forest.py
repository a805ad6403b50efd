"""A random forest whose nodes are proximal SVMs that learn online, or else axis-aligned cuts."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from struck_ros.learners.tree import Growth, Samples, Trees, train
from struck_ros.ops.votes import LEAF, ForestArrays, sample_votes


@dataclass(frozen=True)
class ForestSettings:
    """The size of an oblique random forest, and how its splits are fitted."""

    trees: int = 100
    """More trees give smoother votes, and take longer."""
    depth: int = 100
    """The most splits on the way from a root to a leaf."""
    max_splits: int = 7
    """The most splits in a tree, which grows breadth first."""
    features: int = 0
    """The features that are drawn for each split. 0 means the square root of their number."""
    nu: float = 100.0
    """The proximal SVM's weight on errors. Raising it fits the samples more closely."""
    oblique: bool = True
    """Whether splits are planes over several features, or else thresholds on one."""
    bootstrap: bool = False
    """Whether each tree grows on its own random weighting of the samples."""
    forces_splits: bool = False
    """Whether a plane that misses all of a node's samples is moved to their mean."""

    def __post_init__(self) -> None:
        if min(self.trees, self.depth, self.max_splits, self.features + 1) < 1 or not self.nu > 0:
            raise ValueError(f"a forest's counts and nu must be above zero; got {self}")


class ObliqueForest:
    """A random forest whose splits are proximal SVMs, which can be updated online."""

    def __init__(
        self,
        feature_count: int,
        settings: ForestSettings,
        rng: np.random.Generator,
        classes: int = 2,
    ) -> None:
        self.settings, self._rng = settings, rng
        self._drawn = min(settings.features or round(math.sqrt(feature_count)), feature_count)
        self._growth = Growth(
            float(settings.nu), settings.depth, settings.oblique, settings.forces_splits
        )
        nodes = (settings.trees, 2 * settings.max_splits + 1)
        used = self._drawn if settings.oblique else 1
        self.trees = Trees(
            features=np.zeros((*nodes, used), np.int64),
            planes=np.zeros((*nodes, used + 1)),
            inverses=np.zeros((*nodes, used + 1, used + 1)),
            sides=np.zeros((*nodes, classes), np.int64),
            children=np.full(nodes, LEAF, np.int64),
            depths=np.zeros(nodes, np.int64),
            counts=np.zeros((*nodes, classes)),
        )

    def fit(self, samples: Samples, only: Iterable[int] | None = None) -> None:
        """Grow the trees afresh: all, or those numbered in `only`."""
        samples = _in_one_form(samples)
        for tree in range(self.settings.trees) if only is None else only:
            self.trees.children[tree] = LEAF
            self.trees.counts[tree] = self.trees.depths[tree] = 0
            draws = self._rng.random((self.settings.max_splits, self._drawn))
            count, own = len(samples.weights), samples
            if self.settings.bootstrap:
                own = samples._replace(weights=samples.weights * self._rng.exponential(size=count))
            train(self.trees, tree, own, self._growth, draws)

    def partial_fit(self, samples: Samples, only: Iterable[int] | None = None) -> None:
        """Update the planes and leaves with more samples. The trees keep their shape."""
        samples = _in_one_form(samples)
        for tree in range(self.settings.trees) if only is None else only:
            train(self.trees, tree, samples, self._growth, np.empty((0, 0)))

    def predict(self, samples: np.ndarray, label: int = 1) -> np.ndarray:
        """The share of votes for a class, per sample."""
        return sample_votes(samples, self.arrays(label))

    def arrays(self, label: int = 1) -> ForestArrays:
        trees = self.trees
        shares = (trees.counts[..., label] / (trees.counts.sum(axis=2) + 1e-12)).astype(np.float32)
        return ForestArrays(trees.features, trees.planes, trees.children, shares)


def _in_one_form(samples: Samples) -> Samples:
    """The numba that suits Humble mixes up two compiled forms of `train` in one process."""
    return Samples(*map(np.ascontiguousarray, samples, (np.float32, np.int64, np.float64)))
