"""Two clicks on opposite corners make a box."""

from __future__ import annotations

import math
import time

from struck_ros.geometry import Box, as_box

_PATIENCE = 10.0  # seconds, so that a forgotten click does not become a corner of the next box


class Clicks:
    def __init__(self) -> None:
        self._first: tuple[float, float, float] | None = None  # x, y and when

    @property
    def corner(self) -> tuple[float, float] | None:
        """The click that waits for its second."""
        first = self._first
        return first[:2] if first and time.monotonic() - first[2] < _PATIENCE else None

    def click(self, x: float, y: float) -> Box | None:
        if not (math.isfinite(x) and math.isfinite(y)):
            return None
        corner = self.corner
        self._first = None if corner else (x, y, time.monotonic())
        return as_box((*corner, x - corner[0], y - corner[1])) if corner else None
