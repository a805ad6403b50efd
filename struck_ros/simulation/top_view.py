"""The world from above, with what the tracker says of its target."""

from __future__ import annotations

import cmath
import math

import cv2
import numpy as np

from struck_ros.drawing.canvas import GREEN, LINE_HEIGHT, RED, WHITE, write
from struck_ros.simulation.figures import CLOTH_SIZE
from struck_ros.simulation.robot import Capture
from struck_ros.simulation.world import TEXELS, World
from struck_ros.spatial.kalman import TargetState

ELLIPSE_95 = 5.991  # The squared Mahalanobis distance that holds 95% of a Gaussian in the plane.

_SPAN = 8.0  # metres across the picture
_SHIFT = 4  # OpenCV's bits for fractions of a pixel
_BASE_COLOUR = 70, 60, 55


def draw_top_view(world: World, capture: Capture, state: TargetState | None) -> np.ndarray:
    """Return a square picture as high as the camera's. The state's 95% ellipse is green."""
    side, pose = capture.view.height, capture.pose
    zoom, middle = side / _SPAN, pose.outwards(1.2)

    def at(point: complex) -> tuple[int, int]:
        pixel = ((point - middle).conjugate() * zoom + side * (0.5 + 0.5j)) * 2**_SHIFT
        return round(pixel.real), round(pixel.imag)

    def line(points: list[complex], colour: tuple[int, ...], thickness: int = 1) -> None:
        corners = np.array([at(each) for each in points])
        cv2.polylines(picture, [corners], False, colour, thickness, cv2.LINE_AA, _SHIFT)

    def disc(centre: complex, radius: float, colour: tuple[int, ...]) -> None:
        size = round(radius * zoom * 2**_SHIFT)
        cv2.circle(picture, at(centre), size, colour, -1, cv2.LINE_AA, _SHIFT)

    corner = (middle + _SPAN * (-0.5 + 0.5j)) * TEXELS
    to_floor = np.array([[TEXELS / zoom, 0, corner.real], [0, -TEXELS / zoom, corner.imag]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    picture = cv2.warpAffine(world.floor, to_floor, (side, side), flags=flags)

    half = math.atan(capture.view.width / 2 / capture.view.focal_length)
    line([pose.outwards(cmath.rect(r, a)) for r, a in ((9, -half), (0, 0), (9, half))], WHITE)
    disc(pose.place, 0.28, _BASE_COLOUR)
    line([pose.place, pose.outwards(0.28)], WHITE, 2)
    for figure in world.figures:
        place = complex(*figure.place(capture.time))
        across = cmath.rect(0.12, figure.heading(capture.time) + math.pi / 2)
        for share in (-1, 0, 1):
            disc(place + share * across, 0.13, figure.cloth[CLOTH_SIZE // 5 - 1, 1].tolist())
        disc(place, 0.09, figure.cloth[0, 0].tolist())

    if not state:
        write(picture, "no target: the base waits", 0, side - LINE_HEIGHT, RED)
        return picture

    def in_world(point: np.ndarray) -> complex:
        return pose.outwards(capture.odometry.inwards(complex(*point[:2])))

    turns = np.linspace(0, 2 * math.pi, 40)
    spread = np.linalg.cholesky(ELLIPSE_95 * state.position_covariance[:2, :2])
    ellipse = state.position[:2] + np.column_stack([np.cos(turns), np.sin(turns)]) @ spread.T
    centre = in_world(state.position)
    line(list(map(in_world, ellipse)), GREEN, 2)
    line([centre, in_world(state.position + state.velocity)], GREEN, 2)
    distance, speed = abs(centre - pose.place), math.hypot(*state.velocity[:2])
    write(picture, f"{distance:.1f} m away, at {speed:.1f} m/s", 0, side - LINE_HEIGHT, GREEN)
    return picture
