"""A ray caster that gives the world's colour and depth, as a level pinhole camera sees them."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.jit import jit
from struck_ros.simulation.figures import Figure
from struck_ros.simulation.world import HALL, TEXELS, World

_NEAREST = 0.15  # metres; a part of a body that is nearer is not drawn
_SHADOW = 0.4  # The radius of the shadow under a figure, in metres.


class Viewpoint(NamedTuple):
    """A camera's place in the world, and its picture's geometry in pixels."""

    x: float
    y: float
    z: float
    heading: float
    focal_length: float
    width: int
    height: int


def render(world: World, time: float, view: Viewpoint) -> tuple[np.ndarray, np.ndarray]:
    """Return the BGR image, and each pixel's depth along the optical axis in metres."""
    image = np.empty((view.height, view.width, 3), np.uint8)
    depth = np.empty(image.shape[:2], np.float32)
    eye, places = np.array(view[:5]), np.array([each.place(time) for each in world.figures])
    _draw_hall(image, depth, eye, world.floor, world.walls, places)
    for figure, place in zip(world.figures, places, strict=True):
        capsules, stance = figure.capsules(time), np.array([*place, figure.heading(time)])
        for capsule, bounds in zip(capsules, _bounds(capsules, view), strict=True):
            if np.isfinite(bounds).all():
                area = np.clip(np.add(bounds, (-2, -2, 3, 3)), 0, view[5:] * 2).astype(np.int64)
                _draw_capsule(image, depth, eye, area, capsule, stance, figure.height, figure.cloth)
    return image, depth


def true_box(figure: Figure, time: float, view: Viewpoint) -> Box:
    """Return the box around a whole figure that is ahead of the camera, covered or not."""
    bounds = _bounds(figure.capsules(time), view)
    (left, top), (right, bottom) = bounds[:, :2].min(axis=0), bounds[:, 2:].max(axis=0)
    return Box(*map(float, (left, top, right - left, bottom - top)))


def _bounds(capsules: np.ndarray, view: Viewpoint) -> np.ndarray:
    """Return each capsule's left, top, right and bottom in pixels, or NaN if it is too near."""
    cos, sin = math.cos(view.heading), math.sin(view.heading)
    ends = (capsules[:, :6].reshape(-1, 2, 3) - view[:3]) @ [
        [sin, 0, cos],
        [-cos, 0, sin],
        [0, -1, 0],
    ]
    radii = capsules[:, 6, None, None]
    ahead = np.where(ends[..., 2:] > radii + _NEAREST, ends[..., 2:], np.nan)
    slopes = ends[..., :2] / ahead
    reach = radii / ahead * np.sqrt(1 + slopes**2)
    corners = np.hstack([(slopes - reach).min(axis=1), (slopes + reach).max(axis=1)])
    return corners * view.focal_length + np.tile(view[5:], 2) / 2


@jit
def _draw_hall(
    image: np.ndarray,
    depth: np.ndarray,
    eye: np.ndarray,
    floor: np.ndarray,
    walls: np.ndarray,
    places: np.ndarray,
) -> None:
    (height, width), (length, breadth, ceiling) = depth.shape, HALL
    x, y, z, heading, focal_length = eye
    for column in range(width):
        aside = (column + 0.5 - width / 2) / focal_length
        dx = math.cos(heading) + aside * math.sin(heading) + 1e-12
        dy = math.sin(heading) - aside * math.cos(heading) + 1e-12
        to_end, to_side = (length * (dx > 0) - x) / dx, (breadth * (dy > 0) - y) / dy
        to_wall = min(to_end, to_side)
        along = y + to_wall * dy if to_end < to_side else breadth + x + to_wall * dx
        along += (length + breadth) * ((dx if to_end < to_side else dy) > 0)
        for row in range(height):
            dz = (height / 2 - row - 0.5) / focal_length + 1e-12
            to_level = (ceiling * (dz > 0) - z) / dz
            depth[row, column] = ahead = min(to_wall, to_level)
            at_x, at_y = x + ahead * dx, y + ahead * dy
            if to_wall < to_level:
                down = (ceiling - z - ahead * dz) * TEXELS
                _paint(image, row, column, walls, along * TEXELS, down, 1.0)
            elif dz > 0:
                image[row, column] = 250 if at_x % 4 < 1.5 and at_y % 3 < 0.3 else 120
            else:
                light = 1.0
                for index in range(len(places)):
                    apart = (at_x - places[index, 0]) ** 2 + (at_y - places[index, 1]) ** 2
                    light = min(light, 0.6 + 0.4 * apart / _SHADOW**2)
                _paint(image, row, column, floor, at_x * TEXELS, at_y * TEXELS, light)


@jit
def _draw_capsule(
    image: np.ndarray,
    depth: np.ndarray,
    eye: np.ndarray,
    area: np.ndarray,
    capsule: np.ndarray,
    stance: np.ndarray,
    figure_height: float,
    cloth: np.ndarray,
) -> None:
    height, width = depth.shape
    x, y, z, heading, focal_length = eye
    cos, sin, radius = math.cos(heading), math.sin(heading), capsule[6]
    sx, sy, sz = capsule[0] - x, capsule[1] - y, capsule[2] - z
    ax, ay, az = capsule[3] - capsule[0], capsule[4] - capsule[1], capsule[5] - capsule[2]
    axis_axis, axis_start = ax * ax + ay * ay + az * az, ax * sx + ay * sy + az * sz
    for row in range(area[1], area[3]):
        dz = (height / 2 - row - 0.5) / focal_length
        for column in range(area[0], area[2]):
            aside = (column + 0.5 - width / 2) / focal_length
            dx, dy = cos + aside * sin, sin - aside * cos
            # The ray meets the sphere around the point of the axis that it passes closest to.
            ray_ray, ray_axis = dx * dx + dy * dy + dz * dz, dx * ax + dy * ay + dz * az
            share = ray_axis * (dx * sx + dy * sy + dz * sz) - ray_ray * axis_start
            share = min(max(share / (ray_ray * axis_axis - ray_axis**2 + 1e-12), 0.0), 1.0)
            cx, cy, cz = sx + share * ax, sy + share * ay, sz + share * az
            closest = (dx * cx + dy * cy + dz * cz) / ray_ray
            inside = radius**2 - (cx * cx + cy * cy + cz * cz) + closest**2 * ray_ray
            ahead = closest - math.sqrt(max(inside, 0.0) / ray_ray)
            if inside <= 0 or ahead > depth[row, column]:
                continue
            depth[row, column] = ahead
            lit = 0.5 * (cx - ahead * dx) + 0.6 * (ahead * dy - cy) + 0.6 * (ahead * dz - cz)
            turn = math.atan2(y + ahead * dy - stance[1], x + ahead * dx - stance[0]) - stance[2]
            around = (turn / (2 * math.pi) + 0.5) % 1 * cloth.shape[1]
            down = (1 - (z + ahead * dz) / figure_height) * cloth.shape[0]
            _paint(image, row, column, cloth, around, down, 0.75 + 0.25 * lit / radius)


@jit
def _paint(
    image: np.ndarray, row: int, column: int, texture: np.ndarray, x: float, y: float, light: float
) -> None:
    """Colour a pixel from a texture, by bilinear interpolation."""
    x = min(max(x - 0.5, 0.0), texture.shape[1] - 1.001)
    y = min(max(y - 0.5, 0.0), texture.shape[0] - 1.001)
    left, top = int(x), int(y)
    right, down = x - left, y - top
    for channel in range(3):
        upper = (1 - right) * texture[top, left, channel] + right * texture[top, left + 1, channel]
        lower = (1 - right) * texture[top + 1, left, channel]
        lower += right * texture[top + 1, left + 1, channel]
        image[row, column, channel] = min(light * ((1 - down) * upper + down * lower), 255.0)
