"""The window in which a user draws a box on each key frame."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from struck_ros.cli.window import QUIT, KeyFrame, Window
from struck_ros.drawing.canvas import RED, write
from struck_ros.geometry import Box

_HELP = "drag: box   space: next   b: back   a: absent   x: clear   q: save and quit"
_PROPOSAL_HELP = "red is the model's label   y: it is right"
_NEXT, _BACK = " \r\nn", "b\b"


class Labeller(Window):
    """Collects a box for each key frame, or None where the user says that the target is absent.

    `proposals` are a model's labels, by the key frame's index, for the user to confirm or replace.
    """

    title = "struck label"

    def __init__(
        self, frames: list[KeyFrame], proposals: Mapping[int, Box | None] | None = None
    ) -> None:
        super().__init__(frames[0])
        self.boxes: dict[int, Box | None] = {}  # By the key frame's index.
        self._frames, self._index, self._proposals = frames, 0, proposals or {}

    def on_drag(self, box: Box | None, is_released: bool) -> None:
        if box:  # A stray click leaves the last box alone.
            self.boxes[self._index] = box

    def on_key(self, key: str) -> None:
        key, self._pressed_at = key.lower(), None
        confirms = key == "y" and self._index in self._proposals
        if key == "a" or confirms:
            self.boxes[self._index] = self._proposals[self._index] if confirms else None
        if key == "x":
            self.boxes.pop(self._index, None)
        self.is_done = key in QUIT or (key in _NEXT and self._index == len(self._frames) - 1)
        step = (key in _NEXT + "a" or confirms) - (key in _BACK)
        self._index = min(max(self._index + step, 0), len(self._frames) - 1)
        self.frame = self._frames[self._index]

    def picture(self) -> np.ndarray:
        place = f"{self._index + 1} of {len(self._frames)}, stamp {self.frame.stamp:.3f}"
        is_proposed = self._index in self._proposals and self._index not in self.boxes
        labels = self._proposals if is_proposed else self.boxes
        boxes = filter(None, [labels.get(self._index)])
        if is_proposed:
            shown = self.frame.drawn(boxes, [f"{place}   {_PROPOSAL_HELP}", _HELP], RED)
        else:
            shown = self.frame.drawn(boxes, [place, _HELP])
        if self._index in labels and labels[self._index] is None:
            write(shown, "absent", 0, 0, RED)
        return shown
