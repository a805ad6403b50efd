"""The oblique forest, voting on every candidate of the grid."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import cycle, islice
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.features import Extractor, View, check_cell_map
from struck_ros.features.hog_colour import HogColour, window_patch
from struck_ros.geometry import Box
from struck_ros.learners.forest import ForestSettings, ObliqueForest
from struck_ros.learners.tree import Samples
from struck_ros.ops.cpu import Ops
from struck_ros.ops.threads import Later
from struck_ros.trackers.cue import Evidence, WeightedPatch

# Shifts (down, right) that count as the target, and their shares of its weight.
_POSITIVE_SHIFTS = np.array([(0, 0), (0, 1), (1, 0), (0, -1), (-1, 0)])
_POSITIVE_SHARES = np.array([4, 1, 1, 1, 1]) / 8
_MAX_NEGATIVE_OVERLAP = 0.55
_NEGATIVE_SPREAD = 8.0  # cells
_EASY_NEGATIVE_CHANCE = 0.05  # beside 1 for a negative that every tree takes for the target


@dataclass(frozen=True)
class ForestCueSettings:
    """An oblique random forest that classifies each candidate as target or background."""

    weight: float = 1.0
    """How much its scores count beside the other cues'."""
    features: HogColour = HogColour()
    """Any feature type that gives a map of cells."""
    forest: ForestSettings = ForestSettings(trees=64, max_splits=3, nu=1.0)
    """The forest. The paper's nu of 100 is for windows ten times as long as these."""
    negatives: int = 24
    """The background samples in a batch. Each learning step draws one batch."""
    first_batches: int = 4
    """The batches that are drawn from the first frame and kept for good."""
    recent_batches: int = 16
    """The later batches that are kept. More of them make the forest forget more slowly."""
    updated_trees: int = 16
    """The trees that a learning step updates. They take turns, to keep each step short."""
    regrown_trees: int = 2
    """The trees that a learning step grows again from the kept batches."""

    def start(
        self, view: View, extractor: Extractor, ops: Ops, rng: np.random.Generator
    ) -> ForestCue:
        return ForestCue(self, view, ops, rng)


class _Batch(NamedTuple):
    samples: Samples
    patch: np.ndarray
    places: np.ndarray  # each sample's row and column in the grid


class ForestCue:
    """One target's forest. A candidate's score is its share of the trees' votes."""

    def __init__(
        self, settings: ForestCueSettings, view: View, ops: Ops, rng: np.random.Generator
    ) -> None:
        check_cell_map(view)
        self._settings, self._ops, self._rng = settings, ops, rng
        grid = self._grid = view.grid
        is_background = grid.overlaps() < _MAX_NEGATIVE_OVERLAP
        self._negative_prior = is_background * grid.nearness(_NEGATIVE_SPREAD)
        self._last_votes, self._last_grid = np.ones(is_background.shape), grid
        self._first = [self._sample(view) for _ in range(settings.first_batches)]
        self._recent: deque[_Batch] = deque(maxlen=settings.recent_batches)
        feature_count = self._first[0].samples.values.shape[1]
        self._forest = ObliqueForest(feature_count, settings.forest, rng)
        self._forest.fit(_joined(self._first))
        self._to_update = cycle(range(settings.forest.trees))
        self._to_regrow = cycle(range(settings.forest.trees))

    def score(self, view: View) -> Later[np.ndarray]:
        grid = view.grid
        votes = self._ops.votes(view.features, (grid.rows, grid.columns), self._forest.arrays())

        def scores() -> np.ndarray:
            self._last_votes, self._last_grid = votes(), grid
            # Votes come in steps, which would make the box tremble.
            return cv2.GaussianBlur(self._last_votes, (3, 3), 0)

        return scores

    def learn(self, view: View, box: Box) -> None:
        settings, batch = self._settings, self._sample(view)
        self._recent.appendleft(batch)
        self._forest.partial_fit(batch.samples, islice(self._to_update, settings.updated_trees))
        memory = _joined([*self._first, *islice(self._recent, 0, None, 2)])
        self._forest.fit(memory, islice(self._to_regrow, settings.regrown_trees))

    def evidence(self) -> Evidence:
        samples, patch, places = (self._recent or self._first)[0]
        signed = np.where(samples.labels, samples.weights, -samples.weights)
        patches = [
            WeightedPatch(window_patch(patch, self._grid, *place), weight)
            for place, weight in zip(places, signed, strict=True)
        ]
        return Evidence("forest: newest training patches", patches)

    def _sample(self, view: View) -> _Batch:
        """Positives at the box, and as much weight in negatives, mostly ones that drew votes."""
        grid, count = view.grid, self._settings.negatives
        moved = np.subtract(grid.box.centre, self._last_grid.box.centre) / grid.cell
        votes = np.roll(self._last_votes, tuple(-moved.round().astype(int)), axis=(1, 0))
        chances = self._negative_prior * (votes + _EASY_NEGATIVE_CHANCE)
        drawn = self._rng.choice(chances.size, count, False, chances.ravel() / chances.sum())
        negatives = np.column_stack(np.unravel_index(drawn, chances.shape))
        places = np.concatenate([grid.radius + _POSITIVE_SHIFTS, negatives])
        windows = [view.features[y : y + grid.rows, x : x + grid.columns] for y, x in places]
        samples = Samples(
            values=np.stack(windows).reshape(len(places), -1),
            labels=np.arange(len(places)) < len(_POSITIVE_SHIFTS),
            weights=np.concatenate([_POSITIVE_SHARES * count, np.ones(count)]),
        )
        return _Batch(samples, view.patch, places)


def _joined(batches: Iterable[_Batch]) -> Samples:
    return Samples(*map(np.concatenate, zip(*(batch.samples for batch in batches), strict=True)))
