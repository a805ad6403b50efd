"""How much to believe each cue at this moment."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from struck_ros.grid import Grid
from struck_ros.ops.peaks import peaks

_RECORD_RATE = 0.3
_FLOOR = 0.1  # so that a cue that did badly still has a say, and can recover


class Reliability:
    """A cue counts by how clear its own choice is, and by how clearly it lately chose right."""

    def __init__(self, usual_weights: Sequence[float], grid: Grid) -> None:
        self._usual, self._grid = np.array(usual_weights), grid
        self._records = np.ones(len(usual_weights))

    def weights(self, maps: Sequence[np.ndarray]) -> list[float]:
        """For score maps with a mean of zero. They add up to the sum of the usual ones."""
        margins = np.array([lead(each, self._grid) for each in maps])
        weights = self._usual * (self._records + _FLOOR) * (margins + _FLOOR)
        return (weights * (self._usual.sum() / weights.sum())).tolist()

    def review(self, maps: Sequence[np.ndarray], place: tuple[int, int]) -> None:
        """Take note of how the cues rated the candidate at which the target was found."""
        leads = np.array([lead(each, self._grid, place) for each in maps])
        self._records += _RECORD_RATE * (leads - self._records)


def lead(scores: np.ndarray, grid: Grid, place: tuple[int, int] | None = None) -> float:
    """From 0 to 1: how far a candidate, by default the best, stands above all other peaks."""
    down, across = grid.rows // 2, grid.columns // 2
    summits = peaks(scores, down, across, 3)
    row, column = place or summits[0]
    others = [scores[y, x] for y, x in summits if abs(y - row) > down or abs(x - column) > across]
    gap = scores[row, column] - max([0.0, *others])
    return float(max(gap, 0) / (abs(scores[summits[0]]) + 1e-6))
