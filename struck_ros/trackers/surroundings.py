"""What was around a target when it was last seen. None of that can be the target."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.features.sketch import Cutout, Sketch, unit
from struck_ros.geometry import Box, overlap
from struck_ros.grid import Grid
from struck_ros.ops.hog import CELL
from struck_ros.trackers.album import Photo

_SPAN = 17  # target sizes
_LOOK_ALIKES = 4
_ALIKE = 0.55  # the cosine with the target from which a thing is followed
_STILL_THERE = 0.65  # its cosine with its own earlier look
_FOLLOWING_RADIUS = 5  # cells
_FOLLOWING_PULL = 0.02  # cosine per cell, towards where it was
_SAME_THING = 0.3  # overlap
_BENEFIT_OF_DOUBT = 0.2  # cosine, for a look-alike that has been followed to the very place


@dataclass
class _LookAlike:
    place: tuple[int, int]  # in the remembered picture
    look: np.ndarray
    box: Box
    cosine: float = 1.0  # with what is in its box now


class Surroundings:
    """Only a small picture is kept. It is studied when there is doubt, which is seldom."""

    def __init__(self, extractor: HogColourExtractor, frame: np.ndarray, grid: Grid) -> None:
        """`grid` is a coarse one, at the target."""
        height, width = frame.shape[:2]
        in_view = grid.box.scaled(_SPAN, _SPAN).clipped(width, height)
        self._cutout = Cutout.of(frame, grid, in_view.joined(grid.box))
        self._extractor = extractor
        self._template: np.ndarray | None = None

    @property
    def grid(self) -> Grid:
        return self._cutout.grid

    @property
    def photo(self) -> Photo:
        grid, pixels, (row, column) = self._cutout
        return Photo(pixels, Box(*(CELL * each for each in (column, row, grid.columns, grid.rows))))

    def move_to(self, box: Box) -> None:
        """Take it that the picture was made with the target at `box`."""
        self._cutout = self._cutout._replace(grid=self.grid.at(box))
        for studied in ("_then", "_look_alikes"):
            vars(self).pop(studied, None)

    def sketch(self, cutout: Cutout) -> Sketch:
        return Sketch(self._extractor, cutout, self._then.scenery)

    def template(self, photos: Iterable[Photo]) -> np.ndarray:
        """The target's coarse look: half as it last was, half as in its photos."""
        if self._template is None:
            cutouts = (Cutout.of(pixels, self.grid.at(box)) for pixels, box in photos)
            usual = np.mean([self.sketch(each).look() for each in cutouts], axis=0)
            self._template = unit(self._then.look() + usual)
        return self._template

    def follow_look_alikes(self, frame: np.ndarray) -> None:
        """Call on each frame in doubt, before `origin`."""
        for each in self._look_alikes:
            grid = replace(self.grid, box=each.box, radius=_FOLLOWING_RADIUS)
            sketch = self.sketch(Cutout.of(frame, grid))
            cosines = sketch.resemblance(each.look)
            pulled = cosines - _FOLLOWING_PULL * np.linalg.norm(grid.shifts(), axis=-1)
            place = divmod(int(pulled.argmax()), len(pulled))
            each.cosine = float(cosines[place])
            if each.cosine > _STILL_THERE:
                each.box = sketch.box_at(place)

    def origin(self, frame: np.ndarray, box: Box) -> float:
        """How much more what is in a box resembles the target than anything that was around it."""
        then = self._then
        cosines = then.resemblance(self.sketch(Cutout.of(frame, self.grid.at(box))).look())
        own, other = float(cosines[then.around(then.place)].max()), 0.0
        cosines[then.around(then.place)] = 0
        for each in self._look_alikes:
            if each.cosine > _STILL_THERE and overlap(each.box, box) > _SAME_THING:
                other = max(other, each.cosine + _BENEFIT_OF_DOUBT)
            elif each.cosine > _STILL_THERE:
                cosines[then.around(each.place)] = 0  # It is elsewhere, so it is not this.
        return own - max(other, float(cosines.max()))

    @cached_property
    def _then(self) -> Sketch:
        return Sketch(self._extractor, self._cutout)

    @cached_property
    def _look_alikes(self) -> list[_LookAlike]:
        then = self._then
        cosines = then.resemblance(then.look())
        places = then.best_places(cosines, _LOOK_ALIKES + 1)
        return [
            _LookAlike(place, then.look(place), box)
            for place in places
            if cosines[place] > _ALIKE
            and overlap(box := then.box_at(place), self.grid.box) < _SAME_THING
        ]
