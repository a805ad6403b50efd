"""Requests to start a target, and which frames each one applies to."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from struck_ros.geometry import Box
from struck_ros.ros.history import Arrival

MAX_WAITING = 256
_MAX_LEAD = 2.0  # seconds that a request may be ahead of the newest frame
_TOLERANCE = 0.1  # seconds to the nearest frame, should the very one have been lost in transport
_MAX_CATCH_UP = 8  # frames


class AddRequest(NamedTuple):
    id: str
    box: Box
    stamp: float  # seconds; zero means the newest frame, or the first if there is none yet
    before_any_image: bool = False

    def is_due(self, newest: Arrival) -> bool:
        """False while the frame that it names is still to come."""
        return not (newest.stamp and 0 < self.stamp - newest.stamp <= _MAX_LEAD)

    def frames(self, history: Sequence[Arrival]) -> list[Arrival]:
        """The frame to start on, then those to catch up through, ending with the newest."""
        if not self.stamp and not self.before_any_image:
            return [history[-1]]
        # Of frames equally near, the first for an early request and the newest for any other.
        indices = range(len(history))[:: 1 if self.before_any_image else -1]
        start = min(indices, key=lambda index: abs(history[index].stamp - self.stamp))
        if abs(history[start].stamp - self.stamp) > _TOLERANCE and not self.before_any_image:
            raise ValueError(
                f"no frame stamped {self.stamp:.3f} is in the history, which runs from "
                f"{history[0].stamp:.3f} to {history[-1].stamp:.3f}; a zero stamp means the newest"
            )
        behind = len(history) - 1 - start
        steps = min(behind, _MAX_CATCH_UP)
        return [history[start + behind * step // max(steps, 1)] for step in range(steps + 1)]
