"""One target's appearance model: cues that score a dense grid of shifts, and its gallery."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from struck_ros.box_network.runtime import NETWORK_FILE
from struck_ros.features import Extractors, FeatureType, Views
from struck_ros.features.convnet import Trunk
from struck_ros.features.hog_colour import HogColour
from struck_ros.geometry import Box
from struck_ros.grid import Grid, cell_counts
from struck_ros.learners.size_filter import SizeSettings
from struck_ros.ops.maps import peaks
from struck_ros.ops.threads import Later
from struck_ros.trackers.confidence import ConfidenceSettings
from struck_ros.trackers.cue import CueSettings, Evidence
from struck_ros.trackers.gallery import Comparison, Gallery
from struck_ros.trackers.sizer import Sizer

_PEAKS = 4  # A target chooses among this many peaks when the best ones belong to other targets.
_RIVAL_SHARE = 0.4  # A peak with this share of the best one's score is a serious rival.


@dataclass(frozen=True)
class TrackerSettings:
    """All that defines one of our trackers. `presets.PRESETS` has the named ones."""

    cues: tuple[CueSettings, ...]
    """The online learners whose weighted scores locate the target."""
    confidence: ConfidenceSettings = ConfidenceSettings()
    """How a match becomes a confidence, and the confidences at which the state changes."""
    gallery_features: HogColour = HogColour()
    """The features of the gallery and of the search for a lost target."""
    size_filter: SizeSettings | None = SizeSettings()
    """The filter that follows small changes of size. Without it, only the box network does."""
    network: Path = NETWORK_FILE
    """The box network, as `training.export` writes it. Cues that use its trunk take this one."""
    first_peak_share: float = 0.35
    """The usual peak starts at this share of the first frame's, which the cues have learnt."""
    cells: int = 100
    """About this many cells cover the box, whatever its size. More are finer and slower."""
    max_aspect: float = 2.25
    """A box that is thinner than this gets oblong cells, so that the search still spans it."""
    radius: int = 16
    """The largest shift in one frame, in cells. Raising it follows faster motion, at more cost."""
    motion_sigma: float = 16.0
    """The spread of the prior that favours small shifts, in cells."""
    momentum: float = 0.7
    """The share of the target's velocity by which the search region moves ahead."""
    learning_interval: int = 2
    """The cues learn from one frame in this many. Raising it saves time, and adapts more slowly."""
    searches: bool = True
    """Whether the whole frame is searched for a lost target."""

    def __post_init__(self) -> None:
        cues = (
            replace(cast(Any, cue), features=Trunk(self.network))
            if isinstance(cue.features, Trunk)
            else cue
            for cue in self.cues
        )
        object.__setattr__(self, "cues", tuple(cues))

    @property
    def feature_types(self) -> list[FeatureType]:
        return list(dict.fromkeys([*(cue.features for cue in self.cues), self.gallery_features]))

    def grid(self, box: Box) -> Grid:
        return Grid(box, *cell_counts(box, self.cells, self.max_aspect), self.radius)


class Candidate(NamedTuple):
    """The box that scores best in one search region, with the evidence for it."""

    box: Box
    place: tuple[int, int]
    """Its row and column in the score map."""
    peak: float
    """Its score above the map's mean."""
    margin: float
    """How far it stands above the other peaks, up to 1."""
    comparison: Comparison
    scores: np.ndarray
    """The weighted sum of the cues' scores."""
    views: Views


class DenseModel:
    """What one target looks like: its cues and its gallery."""

    def __init__(
        self,
        settings: TrackerSettings,
        views: Views,
        extractors: Extractors,
        rng: np.random.Generator,
    ) -> None:
        self.grid = next(iter(views.values())).grid
        self._cues = [
            (cue, cue.start(views[cue.features], extractors[cue.features], extractors.ops, rng))
            for cue in settings.cues
        ]
        self._gallery_features = settings.gallery_features
        self.gallery = Gallery(views[self._gallery_features])
        self._sizer = settings.size_filter and Sizer(
            settings.size_filter, views[self._gallery_features]
        )
        self._prior = self.grid.nearness(settings.motion_sigma).astype(np.float32)
        self._weights = [cue.weight for cue in settings.cues]

    def locate(self, views: Views, is_allowed: Callable[[Box], bool]) -> Later[Candidate]:
        """Find the best peak whose box is allowed, or else the best of all."""
        maps = [cue.score(views[settings.features]) for settings, cue in self._cues]
        return lambda: self._best_candidate([each() for each in maps], views, is_allowed)

    def _best_candidate(
        self, maps: list[np.ndarray], views: Views, is_allowed: Callable[[Box], bool]
    ) -> Candidate:
        grid = next(iter(views.values())).grid
        total = np.add.reduce([w * each for w, each in zip(self._weights, maps, strict=True)])
        scores = (total - total.sum() / total.size).astype(np.float32, copy=False)
        places = self._peaks(scores)
        allowed = (each for each in places if is_allowed(_box_at(grid, scores, each)))
        return self._candidate(next(allowed, places[0]), scores, views)

    def runner_up(self, best: Candidate, is_allowed: Callable[[Box], bool]) -> Candidate | None:
        """Return the next best candidate in the same search region, if it is a serious rival."""
        grid, scores = next(iter(best.views.values())).grid, best.scores
        for place in self._peaks(scores):
            is_serious = place != best.place and scores[place] > _RIVAL_SHARE * best.peak
            if is_serious and is_allowed(_box_at(grid, scores, place)):
                return self._candidate(place, scores, best.views)
        return None

    def _peaks(self, scores: np.ndarray) -> list[tuple[int, int]]:
        # The offset lets the prior pick the middle of a flat map.
        favoured = (scores + np.float32(1e-3)) * self._prior
        return peaks(favoured, self.grid.rows // 3, self.grid.columns // 3, _PEAKS)

    def _candidate(self, place: tuple[int, int], scores: np.ndarray, views: Views) -> Candidate:
        view = views[self._gallery_features]
        box, margin = _box_at(view.grid, scores, place), _margin(scores, view.grid, place)
        comparison = self.gallery.compare(view, place)
        return Candidate(box, place, float(scores[place]), margin, comparison, scores, views)

    def resized(self, candidate: Candidate) -> Candidate:
        """Return the candidate with its box at the size that the size filter finds."""
        if not self._sizer:
            return candidate
        view = candidate.views[self._gallery_features]
        return candidate._replace(box=self._sizer.resized(view, candidate.box))

    def confirm(self, candidate: Candidate) -> None:
        """Take note that a candidate is surely the target, even if it is not learnt from."""
        self.gallery.update_recent(candidate.comparison)

    def learn(self, views: Views, box: Box, is_trusted: bool) -> None:
        if self._sizer:
            self._sizer.learn(views[self._gallery_features], box)
        if is_trusted:
            self.gallery.add(views[self._gallery_features])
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
    """Return the top of the parabola through a score and its two neighbours."""
    if not 0 < index < len(scores) - 1:
        return index
    before, at, after = scores[index - 1 : index + 2].tolist()
    bend = 2 * at - before - after
    return index + min(max((after - before) / (2 * bend), -0.5), 0.5) if bend > 1e-6 else index


def _margin(scores: np.ndarray, grid: Grid, place: tuple[int, int]) -> float:
    """Return how far a place stands above all other peaks, from 0 to 1."""
    down, across = grid.rows // 2, grid.columns // 2
    summits = peaks(scores, down, across, 3)
    row, column = place
    others = [scores[y, x] for y, x in summits if abs(y - row) > down or abs(x - column) > across]
    gap = scores[row, column] - max([0.0, *others])
    return float(max(gap, 0) / (abs(scores[summits[0]]) + 1e-6))
