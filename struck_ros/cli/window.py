"""A window that shows a frame, on which the user drags boxes."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from struck_ros.drawing.canvas import GREEN, LINE_HEIGHT, blank, write
from struck_ros.geometry import Box, as_box, shape_fault
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources import Frame

QUIT = "q\x1b"

_ROOM = 1280, 720  # The largest picture, in pixels.
_MAX_ZOOM = 2.0
_HELP_WIDTH = 680


class KeyFrame(NamedTuple):
    """A frame at the size at which the window shows it."""

    picture: np.ndarray
    zoom: float  # The picture's size divided by the frame's.
    stamp: float

    @classmethod
    def of(cls, frame: Frame) -> KeyFrame:
        zoom = min(_ROOM[0] / frame.image.shape[1], _ROOM[1] / frame.image.shape[0], _MAX_ZOOM)
        picture = cv2.resize(to_bgr8(frame.image), None, None, zoom, zoom, cv2.INTER_AREA)
        return cls(picture, zoom, frame.stamp or 0.0)

    def drawn(
        self, boxes: Iterable[Box], lines: Sequence[str], colour: tuple[int, int, int] = GREEN
    ) -> np.ndarray:
        """The picture with these boxes on it, and these lines of text under it."""
        height, width = self.picture.shape[:2]
        shown = blank(max(width, _HELP_WIDTH), height + len(lines) * LINE_HEIGHT)
        shown[:height, :width] = self.picture
        for box in boxes:
            cv2.rectangle(shown, [round(value * self.zoom) for value in box], colour, 2)
        for index, line in enumerate(lines):
            write(shown, line, 0, height + index * LINE_HEIGHT)
        return shown


class Window(ABC):
    """A frame to drag boxes on."""

    title: str

    def __init__(self, frame: KeyFrame) -> None:
        self.frame, self.is_done = frame, False
        self._pressed_at: tuple[int, int] | None = None

    def on_mouse(self, event: int, x: int, y: int, *_: Any) -> None:
        if event == cv2.EVENT_LBUTTONDOWN:
            self._pressed_at = x, y
        elif self._pressed_at and event in (cv2.EVENT_MOUSEMOVE, cv2.EVENT_LBUTTONUP):
            (left, top), (picture, zoom, _stamp) = self._pressed_at, self.frame
            drawn = as_box((left, top, x - left, y - top)).clipped(*picture.shape[1::-1])
            box = Box(*(value / zoom for value in drawn))
            if is_released := event == cv2.EVENT_LBUTTONUP:
                self._pressed_at = None
            self.on_drag(None if shape_fault(box) else box, is_released)

    @abstractmethod
    def on_drag(self, box: Box | None, is_released: bool) -> None:
        """The box is in the frame's own pixels, or None if it is too small to track."""

    @abstractmethod
    def on_key(self, key: str) -> None: ...

    @abstractmethod
    def picture(self) -> np.ndarray: ...


def require_display() -> None:
    """Raise OSError if there is no display. Without one, OpenCV's Qt would abort the process."""
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise OSError("there is no display to open a window on; use ssh -X, or give --box")


def show(window: Window) -> None:
    """Show a window until it is done, or the user closes it."""
    try:
        cv2.namedWindow(window.title, cv2.WINDOW_AUTOSIZE | cv2.WINDOW_GUI_NORMAL)
    except cv2.error as error:
        raise ImportError("this OpenCV has no windows; install one that is not headless") from error
    cv2.setMouseCallback(window.title, window.on_mouse)
    while not window.is_done:
        cv2.imshow(window.title, window.picture())
        if (key := cv2.waitKey(20)) in range(1, 128):
            window.on_key(chr(key))
        if _is_closed(window.title):
            break
    cv2.destroyAllWindows()


def _is_closed(title: str) -> bool:
    try:
        # GTK cannot say whether a window is visible, but both it and Qt forget a closed one.
        return cv2.getWindowProperty(title, cv2.WND_PROP_AUTOSIZE) < 0
    except cv2.error:
        return True
