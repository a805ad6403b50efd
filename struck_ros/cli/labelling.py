"""The window in which a user draws a box on each key frame."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from struck_ros.drawing.canvas import GREEN, LINE_HEIGHT, RED, blank, write
from struck_ros.geometry import Box, as_box, shape_fault
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources import Frame

ABSENT = Box(*[math.nan] * 4)
WINDOW = "struck label"

_ROOM = 1280, 720  # pixels for the picture
_MAX_ZOOM = 2.0
_HELP = "drag: box   space: next   b: back   a: absent   x: clear   q: save and quit"
_HELP_WIDTH = 680
_NEXT, _BACK, _QUIT = " \r\nn", "b\b", "q\x1b"


class KeyFrame(NamedTuple):
    picture: np.ndarray  # as shown
    zoom: float  # of the picture, against the frame
    stamp: float

    @classmethod
    def of(cls, frame: Frame) -> KeyFrame:
        zoom = min(_ROOM[0] / frame.image.shape[1], _ROOM[1] / frame.image.shape[0], _MAX_ZOOM)
        picture = cv2.resize(to_bgr8(frame.image), None, None, zoom, zoom, cv2.INTER_AREA)
        return cls(picture, zoom, frame.stamp)


class Labeller:
    """What the mouse and the keys do."""

    def __init__(self, frames: list[KeyFrame]) -> None:
        self.boxes: dict[int, Box] = {}  # by key frame, in the frame's own pixels
        self.is_done = False
        self._frames, self._index = frames, 0
        self._pressed_at: tuple[int, int] | None = None

    def on_mouse(self, event: int, x: int, y: int, *_: Any) -> None:
        if event == cv2.EVENT_LBUTTONDOWN:
            self._pressed_at = x, y
        elif self._pressed_at and event in (cv2.EVENT_MOUSEMOVE, cv2.EVENT_LBUTTONUP):
            (left, top), (picture, zoom, _stamp) = self._pressed_at, self._frames[self._index]
            drawn = as_box((left, top, x - left, y - top)).clipped(*picture.shape[1::-1])
            box = Box(*(value / zoom for value in drawn))
            if not shape_fault(box):  # A stray click leaves the last box alone.
                self.boxes[self._index] = box
            if event == cv2.EVENT_LBUTTONUP:
                self._pressed_at = None

    def on_key(self, key: str) -> None:
        key, self._pressed_at = key.lower(), None
        if key == "a":
            self.boxes[self._index] = ABSENT
        if key == "x":
            self.boxes.pop(self._index, None)
        self.is_done = key in _QUIT or (key in _NEXT and self._index == len(self._frames) - 1)
        step = (key in _NEXT + "a") - (key in _BACK)
        self._index = min(max(self._index + step, 0), len(self._frames) - 1)

    def picture(self) -> np.ndarray:
        picture, zoom, stamp = self._frames[self._index]
        height, width = picture.shape[:2]
        shown = blank(max(width, _HELP_WIDTH), height + 2 * LINE_HEIGHT)
        shown[:height, :width] = picture
        box = self.boxes.get(self._index)
        if box is ABSENT:
            write(shown, "absent", 0, 0, RED)
        elif box:
            cv2.rectangle(shown, [round(value * zoom) for value in box], GREEN, 2)
        write(shown, f"{self._index + 1} of {len(self._frames)}, stamp {stamp:.3f}", 0, height)
        write(shown, _HELP, 0, height + LINE_HEIGHT)
        return shown


def show(labeller: Labeller) -> None:
    """Until the user quits, goes past the last frame, or closes the window."""
    try:
        cv2.namedWindow(WINDOW, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    except cv2.error as error:
        raise ImportError("this OpenCV has no windows; install one that is not headless") from error
    cv2.setMouseCallback(WINDOW, labeller.on_mouse)
    while not labeller.is_done:
        cv2.imshow(WINDOW, labeller.picture())
        if (key := cv2.waitKey(20)) in range(1, 128):
            labeller.on_key(chr(key))
        if _is_closed():
            break
    cv2.destroyAllWindows()


def _is_closed() -> bool:
    try:
        # GTK cannot say whether a window is visible, but both it and Qt forget a closed one.
        return cv2.getWindowProperty(WINDOW, cv2.WND_PROP_AUTOSIZE) < 0
    except cv2.error:
        return True
