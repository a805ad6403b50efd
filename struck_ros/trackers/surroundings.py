"""What was around a target when it was last seen. None of that can be the target."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from struck_ros.features.coarse import CoarseCrop, CoarseMap, unit
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import Box, overlap
from struck_ros.grid import Grid
from struck_ros.ops.hog import CELL
from struck_ros.trackers.gallery import Photo

_SPAN = 17  # The side of the remembered area, in target sizes.
_LOOK_ALIKES = 4  # At most this many are followed.
_ALIKE = 0.55  # An object whose cosine with the target is above this is a look-alike.
_STILL_THERE = 0.65  # A look-alike is in view if its cosine with its first view is above this.
_FOLLOWING_RADIUS = 5  # A look-alike may move by this many cells in a frame.
_FOLLOWING_PULL = 0.02  # The cosine that is taken off for each cell that it would move.
_SAME_THING = 0.3  # Two boxes that overlap by more than this show one object.
_BENEFIT_OF_DOUBT = 0.2  # Added to the cosine of a look-alike that was followed into the box.


@dataclass
class _LookAlike:
    place: tuple[int, int]  # in the remembered picture
    descriptor: np.ndarray
    box: Box
    cosine: float = 1.0  # with what is in its box now

    def is_in(self, box: Box) -> bool:
        return self.cosine > _STILL_THERE and bool(overlap(self.box, box) > _SAME_THING)


class Surroundings:
    """A small picture of the scene around a target, for telling the target from look-alikes.

    Its features are only computed when the target is in doubt, which is seldom.
    """

    def __init__(self, extractor: HogColourExtractor, frame: np.ndarray, grid: Grid) -> None:
        """`grid` is a coarse one, at the target."""
        height, width = frame.shape[:2]
        in_view = grid.box.scaled(_SPAN, _SPAN).clipped(width, height)
        self._crop = CoarseCrop.of(frame, grid, in_view.joined(grid.box))
        self._extractor = extractor
        self._template: np.ndarray | None = None

    @property
    def grid(self) -> Grid:
        return self._crop.grid

    @property
    def photo(self) -> Photo:
        grid, pixels, (row, column) = self._crop
        return Photo(pixels, Box(*(CELL * each for each in (column, row, grid.columns, grid.rows))))

    def move_to(self, box: Box) -> None:
        """Take it that the picture was made with the target at `box`."""
        self._crop = self._crop._replace(grid=self.grid.at(box))
        for studied in ("_last_seen", "_look_alikes"):
            vars(self).pop(studied, None)

    def coarse_map(self, area_crop: CoarseCrop) -> CoarseMap:
        return CoarseMap(self._extractor, area_crop, self._last_seen.scene_mean)

    def template(self, photos: Iterable[Photo]) -> np.ndarray:
        """Return the target's coarse descriptor: half as it last was, half as in its photos."""
        if self._template is None:
            crops = (CoarseCrop.of(pixels, self.grid.at(box)) for pixels, box in photos)
            usual = np.mean([self.coarse_map(each).descriptor() for each in crops], axis=0)
            self._template = unit(self._last_seen.descriptor() + usual)
        return self._template

    def follow_look_alikes(self, frame: np.ndarray) -> None:
        """Move the look-alikes' boxes. Call it on each doubtful frame, before `distinctness`."""
        for each in self._look_alikes:
            grid = replace(self.grid, box=each.box, radius=_FOLLOWING_RADIUS)
            coarse_map = self.coarse_map(CoarseCrop.of(frame, grid))
            cosines = coarse_map.cosines(each.descriptor)
            pulled = cosines - _FOLLOWING_PULL * np.linalg.norm(grid.shifts(), axis=-1)
            place = divmod(int(pulled.argmax()), len(pulled))
            each.cosine = float(cosines[place])
            if each.cosine > _STILL_THERE:
                each.box = coarse_map.box_at(place)

    def has_look_alike_in(self, box: Box) -> bool:
        return any(each.is_in(box) for each in self._look_alikes)

    def distinctness(self, frame: np.ndarray, box: Box) -> float:
        """Return how much more a box resembles the target than anything that was around it."""
        last_seen = self._last_seen
        cosines = last_seen.cosines(
            self.coarse_map(CoarseCrop.of(frame, self.grid.at(box))).descriptor()
        )
        own, other = float(cosines[last_seen.around(last_seen.place)].max()), 0.0
        cosines[last_seen.around(last_seen.place)] = 0
        for each in self._look_alikes:
            if each.is_in(box):
                other = max(other, each.cosine + _BENEFIT_OF_DOUBT)
            elif each.cosine > _STILL_THERE:
                cosines[last_seen.around(each.place)] = 0  # It is elsewhere, so it is not this.
        return own - max(other, float(cosines.max()))

    @cached_property
    def _last_seen(self) -> CoarseMap:
        return CoarseMap(self._extractor, self._crop)

    @cached_property
    def _look_alikes(self) -> list[_LookAlike]:
        last_seen = self._last_seen
        cosines = last_seen.cosines(last_seen.descriptor())
        places = last_seen.best_places(cosines, _LOOK_ALIKES + 1)
        return [
            _LookAlike(place, last_seen.descriptor(place), box)
            for place in places
            if cosines[place] > _ALIKE
            and overlap(box := last_seen.box_at(place), self.grid.box) < _SAME_THING
        ]
