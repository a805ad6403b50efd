"""The rotated boxes with which VOT labels its targets."""

from __future__ import annotations

from collections.abc import Sequence

from struck_ros.geometry import Box

Polygon = list[list[float]]


def corners_of(box: Sequence[float]) -> Polygon:
    """An upright box's corners, clockwise from the top left."""
    x, y, width, height = box
    return [[x, y], [x + width, y], [x + width, y + height], [x, y + height]]


def polygon_area(corners: Polygon) -> float:
    return abs(sum(a[0] * b[1] - a[1] * b[0] for a, b in _edges(corners))) / 2


def overlap_in_frame(corners: Polygon, box: Box, size: tuple[int, ...]) -> float:
    """Intersection over union of the parts of a polygon and of a box that are in the frame."""
    corners, box = _inside(corners, Box(0, 0, *size)), box.clipped(*size)
    shared = polygon_area(_inside(corners, box)) if box.width * box.height > 0 else 0.0
    return shared and shared / (polygon_area(corners) + box.width * box.height - shared)


def _inside(corners: Polygon, box: Box) -> Polygon:
    """The polygon, cut along each side of the box in turn."""
    sides = (0, box.x, 1), (1, box.y, 1), (0, box.x + box.width, -1), (1, box.y + box.height, -1)
    for axis, limit, inward in sides:
        kept = []
        for a, b in _edges(corners):
            depth_a, depth_b = inward * (a[axis] - limit), inward * (b[axis] - limit)
            if depth_a >= 0:
                kept.append(a)
            if depth_a * depth_b < 0:
                share = depth_a / (depth_a - depth_b)
                kept.append([a[0] + share * (b[0] - a[0]), a[1] + share * (b[1] - a[1])])
        corners = kept
    return corners


def _edges(corners: Polygon) -> zip[tuple[list[float], list[float]]]:
    return zip(corners, corners[1:] + corners[:1], strict=True)
