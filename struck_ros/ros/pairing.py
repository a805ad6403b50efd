"""Pair processed frames with their depth images, whichever comes first."""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from std_msgs.msg import Header

from struck_ros.ros.history import Arrival, History
from struck_ros.spatial.depth import Ranger
from struck_ros.spatial.lens import Lens
from struck_ros.targets.results import Track

MAX_DELAY = 1.0  # seconds, of either stream behind the other
_MAX_BYTES = 64 * 2**20
_MAX_FRAMES = 240


class Sightings(NamedTuple):
    header: Header
    stamp: float
    size: tuple[int, ...]
    lens: Lens
    targets: list[Track]
    rangers: dict[int, Ranger]  # by the tracks' serial numbers


class Pairing:
    def __init__(self) -> None:
        self.depths = History(_MAX_BYTES, MAX_DELAY)
        self._frames: deque[Sightings] = deque(maxlen=_MAX_FRAMES)

    def append(self, frame: Sightings) -> None:
        while self._frames and not 0 <= frame.stamp - self._frames[0].stamp <= MAX_DELAY:
            self._frames.popleft()
        self._frames.append(frame)

    def take(self, tolerance: float) -> tuple[Sightings, Arrival] | None:
        """The newest frame whose depth is here. Older frames are given up."""
        pair, depths = None, self.depths.frames
        # While the newest depth is well before a frame, a nearer one may still come.
        while self._frames and depths and self._frames[0].stamp <= depths[-1].stamp + tolerance / 4:
            frame = self._frames.popleft()
            depth = min(reversed(depths), key=lambda each: abs(each.stamp - frame.stamp))
            if abs(depth.stamp - frame.stamp) <= tolerance:
                pair = frame, depth
        return pair
