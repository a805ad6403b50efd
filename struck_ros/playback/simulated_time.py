"""The time of a bag that is being played, in nanoseconds."""

from __future__ import annotations

import math
import time
from collections.abc import Callable

from struck_ros.sources.readers.messages import SECOND

_MARGIN = 1000  # enough to tell two times apart once they are in seconds
_MAX_LATENESS = 0.005  # seconds that are made up for, so that small delays do not add up


class SimulatedTime:
    """A clock that waits for each frame to be sent, so a slow disk is not the node's latency."""

    def __init__(self, monotonic: Callable[[], float] = time.monotonic) -> None:
        self._monotonic = monotonic
        self._base, self._since, self._speed = 0, 0.0, 0.0
        self._room = math.inf  # from the base to where time stops

    def now(self) -> int:
        return self._base + round(min(self._passed(), self._room))

    def hold_before(self, moment: int | None) -> None:
        """Let time run until just before this moment, or without end if it is None."""
        self._room = math.inf if moment is None else max(moment - _MARGIN - self._base, 0)

    def is_held(self) -> bool:
        return self._passed() >= self._room

    def resume(self, moment: int, speed: float) -> None:
        """Go on from this moment, but never back, at a multiple of real time."""
        late = (self._passed() - self._room) / self._speed / SECOND if self._speed else 0.0
        self._base, self._speed, self._room = max(moment, self._base), speed, math.inf
        self._since = self._monotonic() - min(max(late, 0.0), _MAX_LATENESS)

    def _passed(self) -> float:
        return (self._monotonic() - self._since) * self._speed * SECOND
