"""Looking over the whole frame for a lost target, a tile at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np

from struck_ros.features.sketch import Cutout
from struck_ros.geometry import Box, overlap
from struck_ros.targets.rivals import SAME_OBJECT
from struck_ros.trackers.album import Photo
from struck_ros.trackers.surroundings import Surroundings

FRAME_BUDGET = 12_000  # coarse cells that all lost targets together may search in a frame

_TILE_CELLS = 10_000
_CHECK_CELLS = 3_000  # about what it costs to have the tracker check one place
_OTHER_SIZES = 1.25, 0.8, 1.55, 0.65, 1.25, 0.8, 2.0, 0.5
_MIN_SIDE = 8.0  # pixels; smaller than that, only the target's last size is tried
_PLACES = 4  # per tile
_MIN_RESEMBLANCE = 0.4
_MIN_ORIGIN = -0.1
_REMEMBERED_LEADS = 6
_TRIED_BEFORE = 0.1  # taken off a place's rank, so that the runners-up get their turn


class Search:
    """One target's. Every second tile is at the size that it last had."""

    def __init__(self, surroundings: Surroundings, photos: Sequence[Photo], box: Box) -> None:
        self._surroundings, self._photos, self._box = surroundings, photos, box
        self._tiles: Iterator[tuple[Box, Box]] = iter(())
        self._frame_size = (0, 0)
        self._tried: deque[Box] = deque(maxlen=_REMEMBERED_LEADS)

    def lead(self, frame: np.ndarray, taken: Sequence[Box]) -> tuple[Box | None, int]:
        """The most promising place in the next tile, if any, and the cells that this costs."""
        if self._frame_size != (size := (frame.shape[1], frame.shape[0])):
            sweeps = zip(self._sweep([1.0], size), self._sweep(_OTHER_SIZES, size), strict=True)
            self._frame_size, self._tiles = size, (tile for pair in sweeps for tile in pair)
        surroundings, (box, area) = self._surroundings, next(self._tiles)
        sketch = surroundings.sketch(Cutout.of(frame, surroundings.grid.at(box), area))
        cosines = sketch.resemblance(surroundings.template(self._photos))
        ranks = {}
        for place in sketch.best_places(cosines, _PLACES):
            lead = sketch.box_at(place)
            if cosines[place] < _MIN_RESEMBLANCE or _overlaps(lead, taken):
                continue
            if (origin := surroundings.origin(frame, lead)) > _MIN_ORIGIN:
                ranks[lead] = cosines[place] + origin - _TRIED_BEFORE * _overlaps(lead, self._tried)
        if not ranks:
            return None, cosines.size
        self._tried.append(max(ranks, key=ranks.__getitem__))
        return self._tried[-1], cosines.size + _CHECK_CELLS

    def _sweep(self, factors: Sequence[float], size: tuple[int, int]) -> Iterator[tuple[Box, Box]]:
        """Without end: a box of some size, and an area in which to look for it."""
        fitting = [
            box
            for box in (self._box.scaled(factor, factor) for factor in factors)
            if math.sqrt(box.width * box.height) >= _MIN_SIDE
        ]
        for box in cycle(fitting or [self._box]):
            cell, own = self._surroundings.grid.at(box).cell, np.array(box[2:])
            # A box may hang over the edge by a quarter.
            whole = np.array(size) + own / 2
            counts = np.ones(2, int)
            while ((whole / counts + own * (counts > 1)) / cell).prod() > _TILE_CELLS:
                counts[np.argmax(whole / counts / cell)] += 1
            for row, column in product(range(counts[1]), range(counts[0])):
                start = whole / counts * (column, row) - own / 4
                end = np.minimum(start + whole / counts + own, whole - own / 4)
                yield box, Box(*start.tolist(), *(end - start).tolist())


def _overlaps(box: Box, others: Sequence[Box]) -> bool:
    return bool(others) and bool(overlap(list(others), box).max() > SAME_OBJECT)
