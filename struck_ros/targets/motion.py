"""Where a target is expected next."""

from __future__ import annotations

import math

import numpy as np

from struck_ros.geometry import Box
from struck_ros.grid import Grid

_VELOCITY_RATE = 0.5
_COASTING = 0.9  # share of the velocity that is left after a doubtful frame


class Motion:
    def __init__(self, grid: Grid, momentum: float) -> None:
        self._grid, self._momentum = grid, momentum
        self.anchor = grid.box  # the last plausible box, or where it has coasted to
        self._velocity = 0j  # pixels a second: right, and down

    def expected(self, elapsed: float) -> Box:
        grid, lead = self._grid, self._velocity * elapsed * self._momentum
        # Even a wrong velocity must leave the last position well inside the search.
        across = self.anchor.width / grid.columns * grid.radius / 2
        down = self.anchor.height / grid.rows * grid.radius / 2
        return self.anchor.moved(
            min(max(lead.real, -across), across), min(max(lead.imag, -down), down)
        )

    def jump(self, box: Box, elapsed: float) -> float:
        """How far a box is from the expected one, in the target's sizes."""
        grid, expected = self._grid, self.expected(elapsed)
        shift = complex(*box.centre) - complex(*expected.centre)
        cells = shift.real / expected.width * grid.columns, shift.imag / expected.height * grid.rows
        return math.hypot(*cells) / math.sqrt(grid.columns * grid.rows)

    def move_to(self, box: Box, elapsed: float) -> None:
        velocity = (complex(*box.centre) - complex(*self.anchor.centre)) / elapsed
        self._velocity += _VELOCITY_RATE * (velocity - self._velocity)
        self.anchor = box

    def coast(self, frame: np.ndarray, elapsed: float) -> None:
        self.anchor = centred_in(frame, self.expected(elapsed))
        self._velocity *= _COASTING

    def stop_at(self, box: Box) -> None:
        self.anchor, self._velocity = box, 0j


def centred_in(frame: np.ndarray, box: Box) -> Box:
    """The box, moved if need be so that its centre is in the frame."""
    x, y = box.centre
    return Box.around(min(max(x, 0), frame.shape[1]), min(max(y, 0), frame.shape[0]), *box[2:])
