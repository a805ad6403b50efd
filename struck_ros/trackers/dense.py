"""One target's look: cues that score a dense grid of shifts, and a filter for its size."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from struck_ros.features import Extractor, FeatureType, View
from struck_ros.features.hog_colour import HogColour
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.trackers.confidence import ConfidenceSettings, Match
from struck_ros.trackers.cue import CueSettings, Evidence
from struck_ros.trackers.likeness import Likeness
from struck_ros.trackers.reliability import Reliability
from struck_ros.trackers.sizer import Sizer, SizerSettings

Views = Mapping[FeatureType, View]


@dataclass(frozen=True)
class TrackerSettings:
    cues: tuple[CueSettings, ...]
    confidence: ConfidenceSettings = ConfidenceSettings()
    likeness_features: HogColour = HogColour()
    sizer: SizerSettings = SizerSettings()
    weighs_by_reliability: bool = False  # or else the cues' weights are fixed
    cells: int = 100  # that cover the box, whatever its size
    max_aspect: float = 2.25  # thinner boxes get oblong cells, so that the radius spans their length
    radius: int = 16  # cells
    motion_sigma: float = 16.0  # cells; of the prior that favours small shifts
    momentum: float = 0.7  # share of the target's velocity by which the search runs ahead
    plausible: float = 0.1  # confidence above which the search follows a doubtful candidate
    learn_every: int = 2  # frames

    @property
    def feature_types(self) -> list[FeatureType]:
        return list(dict.fromkeys([*(cue.features for cue in self.cues), self.likeness_features]))

    def grid(self, box: Box) -> Grid:
        return Grid(box, *cell_counts(box, self.cells, self.max_aspect), self.radius)


class Sighting(NamedTuple):
    """The best candidate of a grid."""

    box: Box
    match: Match
    scores: np.ndarray
    place: tuple[int, int]  # its row and column
    cue_scores: list[np.ndarray]


class DenseModel:
    def __init__(
        self,
        settings: TrackerSettings,
        frame: np.ndarray,
        views: Views,
        extractors: Mapping[FeatureType, Extractor],
        rng: np.random.Generator,
    ) -> None:
        self.grid = next(iter(views.values())).grid
        self._cues = [
            (cue, cue.start(views[cue.features], extractors[cue.features], rng))
            for cue in settings.cues
        ]
        self._likeness_features = settings.likeness_features
        self._likeness = Likeness(views[self._likeness_features])
        self._prior = self.grid.nearness(settings.motion_sigma)
        self.sizer = Sizer(settings.sizer, frame, self.grid.box)
        self._weights = np.array([cue.weight for cue in settings.cues])
        self._reliability = (
            Reliability(self._weights, self.grid) if settings.weighs_by_reliability else None
        )

    def locate(self, views: Views) -> Sighting:
        grid = next(iter(views.values())).grid
        maps = [cue.score(views[settings.features]) for settings, cue in self._cues]
        maps = [each - each.mean() for each in maps]
        weights = self._reliability.weights(maps) if self._reliability else self._weights
        scores = sum(weight * each for weight, each in zip(weights.tolist(), maps, strict=True))
        # The offset lets the prior pick the middle of a flat map.
        row, column = divmod(int(np.argmax((scores + 1e-3) * self._prior)), len(scores))
        place = _refine(scores[row], column), _refine(scores[:, column], row)
        shift = np.subtract(place, grid.radius)
        box = grid.box.moved(*(shift * grid.cell))
        jump = math.hypot(*shift) / math.sqrt(grid.columns * grid.rows)
        likeness = self._likeness.measure(views[self._likeness_features], row, column)
        return Sighting(box, Match(float(scores[row, column]), likeness, jump), scores, (row, column), maps)

    def confirm(self, sighting: Sighting) -> None:
        if self._reliability:
            self._reliability.review(sighting.cue_scores, sighting.place)

    def learn(self, frame: np.ndarray, views: Views, box: Box) -> None:
        self.sizer.learn_size(frame, box)
        self._likeness.learn(views[self._likeness_features])
        for settings, cue in self._cues:
            cue.learn(views[settings.features], box)

    def evidence(self) -> list[Evidence]:
        return [cue.evidence() for _, cue in self._cues]


def _refine(scores: np.ndarray, index: int) -> float:
    """The top of the parabola through a score and its two neighbours."""
    if not 0 < index < len(scores) - 1:
        return index
    before, at, after = scores[index - 1 : index + 2].tolist()
    bend = 2 * at - before - after
    return index + min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 1e-6 else index
