"""Looking over the whole frame for a lost target, a tile at a time."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Sequence
from itertools import cycle, product

import numpy as np

from struck_ros.features.coarse import CoarseCrop
from struck_ros.geometry import Box, overlap
from struck_ros.targets.motion import SAME_OBJECT
from struck_ros.trackers.gallery import Photo
from struck_ros.trackers.surroundings import Surroundings

FRAME_BUDGET = 12_000  # All lost targets together may search this many coarse cells in a frame.

_TILE_CELLS = 10_000
_CHECK_CELLS = 3_000  # Having the tracker check one place costs about as much as this many cells.
_OTHER_SIZES = 1.25, 0.8, 1.55, 0.65, 1.25, 0.8, 2.0, 0.5
_MIN_SIDE = 8.0  # No size below this many pixels is tried, unless it is the target's last.
_PLACES = 4  # The best matches of a tile that are compared with the surroundings.
_MIN_COSINE = 0.4
_MIN_DISTINCTNESS = -0.1
_REMEMBERED_PROPOSALS = 6
_TRIED_BEFORE = 0.1  # Taken off the rank of a recent proposal, so that others get their turn.


class GlobalSearch:
    """Sweeps the frame for one lost target. Every second tile is at the target's last size."""

    def __init__(self, surroundings: Surroundings, photos: Sequence[Photo], box: Box) -> None:
        self._surroundings, self._photos, self._box = surroundings, photos, box
        self._tiles: Iterator[tuple[Box, Box]] = iter(())
        self._frame_size = (0, 0)
        self._tried: deque[Box] = deque(maxlen=_REMEMBERED_PROPOSALS)

    def propose(self, frame: np.ndarray, taken: Sequence[Box]) -> tuple[Box | None, int]:
        """Return the most promising box in the next tile, if any, and the cost in cells."""
        if self._frame_size != (size := (frame.shape[1], frame.shape[0])):
            sweeps = zip(self._sweep([1.0], size), self._sweep(_OTHER_SIZES, size), strict=True)
            self._frame_size, self._tiles = size, (tile for pair in sweeps for tile in pair)
        surroundings, (box, area) = self._surroundings, next(self._tiles)
        coarse_map = surroundings.coarse_map(CoarseCrop.of(frame, surroundings.grid.at(box), area))
        cosines = coarse_map.cosines(surroundings.template(self._photos))
        ranks = {}
        for place in coarse_map.best_places(cosines, _PLACES):
            proposal = coarse_map.box_at(place)
            if cosines[place] < _MIN_COSINE or _overlaps(proposal, taken):
                continue
            if (distinctness := surroundings.distinctness(frame, proposal)) > _MIN_DISTINCTNESS:
                ranks[proposal] = (
                    cosines[place] + distinctness - _TRIED_BEFORE * _overlaps(proposal, self._tried)
                )
        if not ranks:
            return None, cosines.size
        self._tried.append(max(ranks, key=ranks.__getitem__))
        return self._tried[-1], cosines.size + _CHECK_CELLS

    def _sweep(self, factors: Sequence[float], size: tuple[int, int]) -> Iterator[tuple[Box, Box]]:
        """Yield, without end, a box of some size and an area in which to look for it."""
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
