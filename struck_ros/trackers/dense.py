"""One target's look: cues that score a dense grid of shifts, its size, and its album."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from struck_ros.features import Extractor, FeatureType, View
from struck_ros.features.hog_colour import HogColour
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.ops.cpu import Ops
from struck_ros.ops.later import Later
from struck_ros.ops.peaks import peaks
from struck_ros.trackers.album import Album, Comparison
from struck_ros.trackers.confidence import ConfidenceSettings
from struck_ros.trackers.cue import CueSettings, Evidence
from struck_ros.trackers.reliability import Reliability, lead
from struck_ros.trackers.sizer import Sizer, SizerSettings

Views = Mapping[FeatureType, View]

_PEAKS = 4  # among which a target may choose, when the best are another's


@dataclass(frozen=True)
class TrackerSettings:
    cues: tuple[CueSettings, ...]
    weighs_by_reliability: bool = False  # or else the cues' weights are fixed
    confidence: ConfidenceSettings = ConfidenceSettings()
    album_features: HogColour = HogColour()
    sizer: SizerSettings = SizerSettings()
    cells: int = 100  # that cover the box, whatever its size
    max_aspect: float = 2.25  # thinner boxes get oblong cells, so that the radius spans them
    radius: int = 16  # cells
    motion_sigma: float = 16.0  # cells; of the prior that favours small shifts
    momentum: float = 0.7  # share of the target's velocity by which the search runs ahead
    searches: bool = True  # the whole frame, for a lost target

    @property
    def feature_types(self) -> list[FeatureType]:
        return list(dict.fromkeys([*(cue.features for cue in self.cues), self.album_features]))

    def grid(self, box: Box) -> Grid:
        return Grid(box, *cell_counts(box, self.cells, self.max_aspect), self.radius)


class Sighting(NamedTuple):
    """The best candidate of a grid."""

    box: Box
    place: tuple[int, int]  # its row and column
    peak: float  # its score above the grid's mean
    margin: float  # its lead over the other peaks, up to 1
    comparison: Comparison
    scores: np.ndarray
    cue_scores: list[np.ndarray]
    views: Views


class DenseModel:
    def __init__(
        self,
        settings: TrackerSettings,
        views: Views,
        extractors: Mapping[FeatureType, Extractor],
        ops: Ops,
        rng: np.random.Generator,
    ) -> None:
        self.grid = next(iter(views.values())).grid
        self._cues = [
            (cue, cue.start(views[cue.features], extractors[cue.features], ops, rng))
            for cue in settings.cues
        ]
        self._album_features = settings.album_features
        self.album = Album(views[self._album_features])
        self.sizer = Sizer(settings.sizer, views[self._album_features])
        self._prior = self.grid.nearness(settings.motion_sigma).astype(np.float32)
        self._weights = [cue.weight for cue in settings.cues]
        self._reliability = (
            Reliability(self._weights, self.grid) if settings.weighs_by_reliability else None
        )

    def locate(self, views: Views, is_free: Callable[[Box], bool]) -> Later[Sighting]:
        """The best peak whose box is free. If none is, the best has a score of zero."""
        maps = [cue.score(views[settings.features]) for settings, cue in self._cues]
        return lambda: self._sighting([each() for each in maps], views, is_free)

    def _sighting(
        self, maps: list[np.ndarray], views: Views, is_free: Callable[[Box], bool]
    ) -> Sighting:
        grid = next(iter(views.values())).grid
        maps = [(each - each.mean()).astype(np.float32, copy=False) for each in maps]
        weights = self._reliability.weights(maps) if self._reliability else self._weights
        scores = np.add.reduce([weight * each for weight, each in zip(weights, maps, strict=True)])
        # The offset lets the prior pick the middle of a flat map.
        favoured = (scores + np.float32(1e-3)) * self._prior
        places = peaks(favoured, grid.rows // 3, grid.columns // 3, _PEAKS)
        free = next((each for each in places if is_free(_box_at(grid, scores, each))), None)
        place = free or places[0]
        standing = (float(scores[place]), lead(scores, grid, place)) if free else (0.0, 0.0)
        comparison = self.album.compare(views[self._album_features], place)
        if not free:
            comparison = comparison._replace(likeness=0.0, recognition=0.0)
        box = _box_at(grid, scores, place)
        return Sighting(box, place, *standing, comparison, scores, maps, views)

    def confirm(self, sighting: Sighting) -> None:
        self.album.follow(sighting.comparison)
        if self._reliability:
            self._reliability.review(sighting.cue_scores, sighting.place)

    def learn(self, views: Views, box: Box, is_trusted: bool) -> None:
        self.sizer.learn_size(views[self._album_features], box)
        if is_trusted:
            self.album.add(views[self._album_features])
        for settings, cue in self._cues:
            cue.learn(views[settings.features], box)

    def evidence(self) -> list[Evidence]:
        return [each for _, cue in self._cues if (each := cue.evidence())]


def _box_at(grid: Grid, scores: np.ndarray, place: tuple[int, int]) -> Box:
    row, column = place
    right = (_refine(scores[row], column) - grid.radius) * grid.box.width / grid.columns
    down = (_refine(scores[:, column], row) - grid.radius) * grid.box.height / grid.rows
    return grid.box.moved(right, down)


def _refine(scores: np.ndarray, index: int) -> float:
    """The top of the parabola through a score and its two neighbours."""
    if not 0 < index < len(scores) - 1:
        return index
    before, at, after = scores[index - 1 : index + 2].tolist()
    bend = 2 * at - before - after
    return index + min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 1e-6 else index
