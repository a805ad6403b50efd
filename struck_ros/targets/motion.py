"""Where a target is expected next, and which places belong to the targets around it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from struck_ros.geometry import Box, overlap
from struck_ros.grid import Grid

SAME_OBJECT = 0.3  # Two boxes that overlap by more than this are taken to show one object.

_TOUCHING = 0.05  # Boxes that overlap by more than this may show parts of each other's objects.
_VELOCITY_RATE = 0.5  # The weight of the newest frame in the smoothed velocity.
_COASTING = 0.9  # The share of the velocity that is left after a frame with no plausible box.


class MotionModel:
    """A constant-velocity model of one target's box in the image."""

    def __init__(self, grid: Grid, momentum: float) -> None:
        self._grid, self._momentum = grid, momentum
        self.box = grid.box
        """The last plausible box, or where that has coasted to."""
        self._velocity = 0j  # In pixels a second. The real part is right, the imaginary down.
        self.expected: tuple[float, float] | None = None
        """A centre for this frame from a better source, which takes the place of the velocity."""

    def predict(self, elapsed: float) -> Box:
        """Return where the box should be after so many seconds."""
        if self.expected:
            return Box.around(*self.expected, *self.box[2:])
        grid, shift = self._grid, self._velocity * elapsed * self._momentum
        # Even a wrong velocity must leave the last position well inside the search region.
        across = self.box.width / grid.columns * grid.radius / 2
        down = self.box.height / grid.rows * grid.radius / 2
        return self.box.moved(
            min(max(shift.real, -across), across), min(max(shift.imag, -down), down)
        )

    def jump(self, box: Box, elapsed: float) -> float:
        """Return how far a box is from the predicted one, in multiples of the target's size."""
        grid, expected = self._grid, self.predict(elapsed)
        shift = complex(*box.centre) - complex(*expected.centre)
        cells = shift.real / expected.width * grid.columns, shift.imag / expected.height * grid.rows
        return math.hypot(*cells) / math.sqrt(grid.columns * grid.rows)

    def update(self, box: Box, elapsed: float) -> None:
        """Take a measured box, and correct the velocity by it."""
        velocity = (complex(*box.centre) - complex(*self.box.centre)) / elapsed
        self._velocity += _VELOCITY_RATE * (velocity - self._velocity)
        self.box = box

    def coast(self, frame_size: tuple[int, int], elapsed: float, size: tuple[float, float]) -> None:
        """Move on with no measurement, and slow down."""
        self.box = centred_in(frame_size, Box.around(*self.predict(elapsed).centre, *size))
        self._velocity *= _COASTING

    def reset(self, box: Box) -> None:
        """Start again from a box, at rest."""
        self.box, self._velocity, self.expected = box, 0j, None


class Neighbours(NamedTuple):
    """The other targets' predicted boxes. They keep a target from taking one of their places."""

    boxes: Sequence[Box] = ()
    own: Box | None = None
    """This target's own predicted box, or None while the target is in doubt."""

    def touch(self, box: Box) -> bool:
        return bool(self.boxes) and bool(overlap(self.boxes, box).max() > _TOUCHING)

    def allow(self, box: Box) -> bool:
        """When two targets want the same box, it goes to the one whose prediction is closer."""
        if not self.boxes:
            return True
        own_distance = math.dist(box.centre, self.own.centre) if self.own else math.inf
        return not any(
            shared > SAME_OBJECT and math.dist(box.centre, other.centre) < own_distance
            for other, shared in zip(self.boxes, overlap(self.boxes, box).tolist(), strict=True)
        )


def centred_in(frame_size: tuple[int, int], box: Box) -> Box:
    """Return the box, moved if need be so that its centre is in the frame."""
    (x, y), (width, height) = box.centre, frame_size
    return Box.around(min(max(x, 0), width), min(max(y, 0), height), *box[2:])
