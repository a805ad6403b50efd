"""Small drawing steps that the pictures share."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

Colour = tuple[int, int, int]

GREEN, AMBER, RED, WHITE = (0, 220, 0), (0, 190, 255), (0, 0, 240), (240, 240, 240)
LINE_HEIGHT = 20

_BACKGROUND = 28
_MAX_SHEET_ZOOM = 2  # a sheet is at most this many panels' worth of pixels across


def blank(width: int, height: int) -> np.ndarray:
    return np.full((height, width, 3), _BACKGROUND, np.uint8)


def write(
    image: np.ndarray, text: str, left: int, top: int, colour: Colour = WHITE, zoom: float = 1.0
) -> None:
    """A line of text on a dark band, moved inside the image if need be."""
    font, scale, thickness = cv2.FONT_HERSHEY_SIMPLEX, 0.5 * zoom, round(zoom)
    width = cv2.getTextSize(text, font, scale, thickness)[0][0] + 8
    height = round(LINE_HEIGHT * zoom)
    left = max(min(left, image.shape[1] - width), 0)
    top = max(min(top, image.shape[0] - height), 0)
    image[top : top + height, left : left + width] = _BACKGROUND
    origin = left + 4, top + round(0.72 * height)
    cv2.putText(image, text, origin, font, scale, colour, thickness, cv2.LINE_AA)


def heat_colours(values: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Scores on one fixed scale, 0 to 1, so that a weak peak looks weak."""
    levels = np.clip(cv2.resize(values, size, interpolation=cv2.INTER_CUBIC) * 255, 0, 255)
    return cv2.applyColorMap(levels.astype(np.uint8), cv2.COLORMAP_INFERNO)


def sheet(panels: Sequence[np.ndarray], panel_size: tuple[int, int]) -> np.ndarray:
    """One panel per target, side by side, shrunk when there are many."""
    if not panels:
        empty = blank(*panel_size)
        write(empty, "no targets", 0, 0)
        return empty
    columns = math.ceil(math.sqrt(len(panels)))
    width, height = (side * min(columns, _MAX_SHEET_ZOOM) // columns for side in panel_size)
    image = blank(width * columns, height * math.ceil(len(panels) / columns))
    for index, panel in enumerate(panels):
        top, left = index // columns * height, index % columns * width
        fitted = cv2.resize(panel, (width, height), interpolation=cv2.INTER_AREA)
        image[top : top + height, left : left + width] = fitted
    return image


def side_by_side(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    width = round(right.shape[1] * len(left) / len(right))
    return np.hstack([left, cv2.resize(right, (width, len(left)))])
