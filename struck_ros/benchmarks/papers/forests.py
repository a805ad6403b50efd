"""Oblique against axis-aligned trees: their depth on real targets, and the three spirals."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from time import perf_counter

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from struck_ros.features.poses import pose_of
from struck_ros.geometry import Box
from struck_ros.learners.classifier import ForestClassifier
from struck_ros.learners.forest import ForestSettings, ObliqueForest
from struck_ros.learners.tree import Samples, Trees
from struck_ros.ops.votes import LEAF
from struck_ros.ops.warps import LENGTH
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.trackers.published.forest_scorer import training_samples

Rows = list[list[str]]

_KINDS = {"oblique": True, "axis-aligned": False}
_UNBOUNDED = ForestSettings(max_splits=127)


def compare_trees(sequences: Sequence[LabelledSequence]) -> tuple[Rows, Figure]:
    """Per kind: mean and greatest depth, ms to grow a forest, and accuracy on fresh samples.

    The picture has one tree of each kind, on Car4 as in the paper, or else on the first sequence.
    """
    rng, rows = np.random.default_rng(0), []
    batches = [[_first_samples(each, 100, rng) for _ in range(2)] for each in sequences]
    example = _first_samples(max(sequences, key=lambda each: each.name.lower() == "car4"), 500, rng)
    figure = Figure((13, 4.5), layout="constrained")
    *panels, histogram = figure.subplots(1, 3)
    for axes, (name, oblique) in zip(panels, _KINDS.items(), strict=True):
        forest = ObliqueForest(LENGTH, replace(_UNBOUNDED, oblique=oblique), rng)
        forest.fit(example, only=[0])
        _draw_tree(axes, forest.trees)
        axes.set_title(f"{name}: negatives, positives")
        depths, seconds, right = [], [], []
        for training, test in batches:
            began = perf_counter()
            forest.fit(training)
            seconds.append(perf_counter() - began)
            depths.append(forest.trees.depths.max(axis=1))
            right.append((forest.predict(test.values) > 0.5) == test.labels)
        histogram.hist(np.ravel(depths), np.arange(0.5, 13), alpha=0.6, label=name)
        found = np.mean(depths), np.max(depths), 1000 * np.median(seconds), np.mean(right)
        rows.append([name, *map(format, found, (".2f", "d", ".1f", ".3f"))])
    histogram.set(xlabel="depth", ylabel="trees")
    histogram.legend()
    return rows, figure


def spirals() -> tuple[Rows, Figure]:
    """Each classifier's accuracy on fresh points, and a picture of its regions."""
    rng = np.random.default_rng(0)
    (points, labels), test = _spiral_points(100, rng), _spiral_points(2000, rng)
    classifiers = {
        "one axis-aligned tree": ForestClassifier(
            trees=1, oblique=False, features=2, bootstrap=False
        ),
        "axis-aligned forest": ForestClassifier(oblique=False, features=1),
        "oblique forest": ForestClassifier(features=2),
    }
    steps = np.linspace(-1.1, 1.1, 200)
    everywhere = np.stack(np.meshgrid(steps, steps), axis=-1)
    figure, rows = Figure((13, 4.5), layout="constrained"), []
    for axes, (name, classifier) in zip(figure.subplots(1, 3), classifiers.items(), strict=True):
        shares = classifier.fit(points, labels).predict_proba(everywhere.reshape(-1, 2))
        picture = (0.55 + 0.45 * shares.reshape(len(steps), -1, 3)).clip(0, 1)
        axes.imshow(picture, extent=(-1.1, 1.1, -1.1, 1.1), origin="lower")
        axes.scatter(*points.T, s=8, c=0.7 * np.eye(3)[labels])
        axes.set(title=name, xticks=[], yticks=[])
        rows.append([name, f"{(classifier.predict(test[0]) == test[1]).mean():.3f}"])
    return rows, figure


def _spiral_points(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels, radii = np.repeat(range(3), count), rng.uniform(0.1, 1, 3 * count)
    points = radii * np.exp(2j * np.pi * (labels / 3 + radii))
    return np.column_stack([points.real, points.imag]) + rng.normal(0, 0.04, (3 * count, 2)), labels


def _first_samples(sequence: LabelledSequence, count: int, rng: np.random.Generator) -> Samples:
    pose = pose_of(Box(*sequence.truth[0]))
    return training_samples(next(iter(sequence.frames)).image, pose, count, rng)[1]


def _draw_tree(axes: Axes, trees: Trees) -> None:
    """The first tree, with its leaves evenly spaced."""
    leaves = iter(range(trees.children.shape[1]))

    def place(node: int) -> tuple[float, int]:
        child, y = trees.children[0, node], -trees.depths[0, node]
        below = [] if child == LEAF else [place(child), place(child + 1)]
        x = (below[0][0] + below[1][0]) / 2 if below else next(leaves)
        for child_x, child_y in below:
            axes.plot([x, child_x], [y, child_y], "grey")
        text, colour = (
            "{:.0f}, {:.0f}".format(*trees.counts[0, node]),
            "white" if below else "lightblue",
        )
        axes.text(x, y, text, ha="center", va="center", fontsize=7, bbox={"facecolor": colour})
        return x, y

    place(0)
    axes.margins(0.1)
    axes.set_axis_off()
