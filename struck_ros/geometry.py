"""Boxes, in pixels, with the top-left corner of the top-left pixel at 0, 0."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

MIN_SIDE = 2.0
MIN_AREA = 25.0


class Box(NamedTuple):
    """An upright box: left, top, width, height."""

    x: float
    y: float
    width: float
    height: float

    @classmethod
    def around(cls, centre_x: float, centre_y: float, width: float, height: float) -> Box:
        left, top = centre_x - width / 2, centre_y - height / 2
        return cls(float(left), float(top), float(width), float(height))

    @property
    def centre(self) -> tuple[float, float]:
        return self.x + self.width / 2, self.y + self.height / 2

    def contains(self, x: float, y: float) -> bool:
        return self.x <= x < self.x + self.width and self.y <= y < self.y + self.height

    def moved(self, right: float, down: float) -> Box:
        return Box(self.x + float(right), self.y + float(down), self.width, self.height)

    def scaled(self, across: float, down: float) -> Box:
        """The box with its width and height multiplied, about the same centre."""
        return Box.around(*self.centre, self.width * across, self.height * down)

    def stretched(self, across: float, down: float) -> Box:
        """The box in a frame whose width and height are multiplied."""
        return Box(
            *map(float, (self.x * across, self.y * down, self.width * across, self.height * down))
        )

    def towards(self, other: Box, centre_share: float, size_share: float) -> Box:
        """The box with its centre and its size moved towards another's, each by a share."""
        (x, y), (other_x, other_y) = self.centre, other.centre
        moved = self.moved(centre_share * (other_x - x), centre_share * (other_y - y))
        across, down = other.width / self.width, other.height / self.height
        return moved.scaled(across**size_share, down**size_share)

    def clipped(self, width: float, height: float) -> Box:
        """The part inside a frame of this size; it has no area if there is none."""
        left, top = max(self.x, 0.0), max(self.y, 0.0)
        right, bottom = min(self.x + self.width, width), min(self.y + self.height, height)
        return Box(left, top, max(right - left, 0.0), max(bottom - top, 0.0))

    def joined(self, other: Box) -> Box:
        """The smallest box around both."""
        left, top = min(self.x, other.x), min(self.y, other.y)
        right = max(self.x + self.width, other.x + other.width)
        bottom = max(self.y + self.height, other.y + other.height)
        return Box(left, top, right - left, bottom - top)

    def __str__(self) -> str:
        return ",".join(f"{value:g}" for value in self)


def as_box(values: str | Iterable[float]) -> Box:
    """Read four numbers, or text such as "120,80,64,48". A box dragged backwards is turned."""
    parts = re.split(r"[,;\s]+", values.strip("[]() \t\n")) if isinstance(values, str) else values
    try:
        x, y, width, height = (float(part) for part in parts)
    except (TypeError, ValueError):
        raise ValueError(f"a box is four numbers, x,y,width,height; got {values!r}") from None
    return Box(x + min(width, 0.0), y + min(height, 0.0), abs(width), abs(height))


def shape_fault(box: Box) -> str:
    """Why a box cannot be tracked in any frame; empty if it can."""
    if not all(map(math.isfinite, box)):
        return "is not finite"
    if box.width * box.height == 0:
        return "has no area"
    if min(box.width, box.height) < MIN_SIDE or box.width * box.height < MIN_AREA:
        return f"is too small: {MIN_AREA:g} pixels must be in view, and {MIN_SIDE:g} each way"
    return ""


def trackable_part(box: Box, width: int, height: int) -> Box:
    """The part of a first box inside the frame. Raises ValueError if that cannot be tracked."""
    visible = box.clipped(width, height)
    is_outside = visible.width * visible.height == 0
    if fault := shape_fault(box) or (
        "is outside the image" if is_outside else shape_fault(visible)
    ):
        raise ValueError(f"box {box} {fault} (the frame is {width}x{height})")
    return visible


def within_limits(box: Box, frame_width: int, frame_height: int) -> Box:
    """Large enough to track, and no larger than what covers the frame."""
    smallest = max(MIN_SIDE / min(box[2:]), (MIN_AREA / (box.width * box.height)) ** 0.5)
    largest = max(frame_width / box.width, frame_height / box.height)
    factor = min(max(1.0, smallest), largest)
    return box.scaled(factor, factor)


def overlap(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union of boxes, or of arrays of them that broadcast."""
    a, b = np.asarray(first, float), np.asarray(second, float)
    near = np.maximum(a[..., :2], b[..., :2])
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = np.maximum(far - near, 0).prod(axis=-1)
    union = a[..., 2:].prod(axis=-1) + b[..., 2:].prod(axis=-1) - shared
    return np.minimum(shared / np.maximum(union, 1e-12), 1.0)


def centre_distance(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Distance between the centres of boxes, or of arrays of them that broadcast."""
    gap = np.asarray(first, float) - np.asarray(second, float)
    return np.linalg.norm(gap[..., :2] + gap[..., 2:] / 2, axis=-1)
