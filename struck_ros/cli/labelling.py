"""The window in which a user draws a box on each key frame."""

from __future__ import annotations

import math

import numpy as np

from struck_ros.cli.window import QUIT, KeyFrame, Window
from struck_ros.drawing.canvas import RED, write
from struck_ros.geometry import Box

ABSENT = Box(*[math.nan] * 4)

_HELP = "drag: box   space: next   b: back   a: absent   x: clear   q: save and quit"
_NEXT, _BACK = " \r\nn", "b\b"


class Labeller(Window):
    """What the mouse and the keys do."""

    title = "struck label"

    def __init__(self, frames: list[KeyFrame]) -> None:
        super().__init__(frames[0])
        self.boxes: dict[int, Box] = {}  # by key frame
        self._frames, self._index = frames, 0

    def on_drag(self, box: Box | None, is_released: bool) -> None:
        if box:  # A stray click leaves the last box alone.
            self.boxes[self._index] = box

    def on_key(self, key: str) -> None:
        key, self._pressed_at = key.lower(), None
        if key == "a":
            self.boxes[self._index] = ABSENT
        if key == "x":
            self.boxes.pop(self._index, None)
        self.is_done = key in QUIT or (key in _NEXT and self._index == len(self._frames) - 1)
        step = (key in _NEXT + "a") - (key in _BACK)
        self._index = min(max(self._index + step, 0), len(self._frames) - 1)
        self.frame = self._frames[self._index]

    def picture(self) -> np.ndarray:
        box = self.boxes.get(self._index)
        place = f"{self._index + 1} of {len(self._frames)}, stamp {self.frame.stamp:.3f}"
        shown = self.frame.drawn([box] if box and box is not ABSENT else [], [place, _HELP])
        if box is ABSENT:
            write(shown, "absent", 0, 0, RED)
        return shown
