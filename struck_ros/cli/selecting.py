"""The window in which a user drags a box around each target on the first frame."""

from __future__ import annotations

import numpy as np

from struck_ros.cli.window import QUIT, KeyFrame, Window, show
from struck_ros.geometry import Box
from struck_ros.sources import Frame

_HELP = "drag: a box for each target   x: undo   space: track   q: quit"


class Selector(Window):
    """Collects the boxes that the user drags, until they are confirmed or the user quits."""

    title = "struck track"

    def __init__(self, frame: KeyFrame) -> None:
        super().__init__(frame)
        self.chosen: list[Box] = []  # once the user has confirmed them
        self._boxes: list[Box] = []
        self._dragged: list[Box] = []

    def on_drag(self, box: Box | None, is_released: bool) -> None:
        self._dragged = [box] if box else []
        if is_released:
            self._boxes, self._dragged = self._boxes + self._dragged, []

    def on_key(self, key: str) -> None:
        if key.lower() in "x\b":
            del self._boxes[-1:]
        if key in " \r\n":
            self.chosen = self._boxes
        self.is_done = bool(self.chosen) or key.lower() in QUIT

    def picture(self) -> np.ndarray:
        return self.frame.drawn(self._boxes + self._dragged, [_HELP])


def select_boxes(frame: Frame) -> list[Box]:
    selector = Selector(KeyFrame.of(frame))
    show(selector)
    if not selector.chosen:
        raise ValueError("no target was selected: drag a box, then press space")
    return selector.chosen
