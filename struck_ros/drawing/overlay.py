"""The frame with each target's box."""

from collections.abc import Mapping

import cv2
import numpy as np

from struck_ros.drawing.canvas import AMBER, GREEN, LINE_HEIGHT, RED, write
from struck_ros.ops.crop import to_bgr8
from struck_ros.targets.results import Estimate
from struck_ros.trackers.confidence import State


def draw_overlay(
    frame: np.ndarray, estimates: Mapping[str, Estimate], selected: str = ""
) -> np.ndarray:
    """Green while tracking, amber while uncertain. A lost target gets a line of text and no box.

    The selected target's label begins with a star.
    """
    image = to_bgr8(frame)
    zoom = max(1.0, len(image) / 720)
    line, lost = round(LINE_HEIGHT * zoom), 0
    for id, (box, confidence, state, _) in estimates.items():
        name = f"* {id}" if id == selected else id
        if state is State.LOST:
            write(image, f"{name} lost", 0, lost * line, RED, zoom)
            lost += 1
            continue
        colour = GREEN if state is State.TRACKING else AMBER
        left, top, width, height = map(round, box)
        cv2.rectangle(image, (left, top, width, height), colour, round(2 * zoom))
        write(image, f"{name} {confidence:.2f}", left, top - line - 1, colour, zoom)
    return image
