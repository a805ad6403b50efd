"""Which places belong to other targets, so that similar ones keep their ids."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from struck_ros.geometry import Box, overlap

SAME_OBJECT = 0.3  # overlap


class Rivals(NamedTuple):
    """As one target sees them."""

    boxes: Sequence[Box] = ()  # where the other targets that are being followed are expected
    own: Box | None = None  # where this one is, unless it is in doubt

    def leave_free(self, box: Box) -> bool:
        """A place on another target is free only to one that was expected nearer to it."""
        if not self.boxes:
            return True
        reach = math.dist(box.centre, self.own.centre) if self.own else math.inf
        return not any(
            shared > SAME_OBJECT and math.dist(box.centre, other.centre) < reach
            for other, shared in zip(self.boxes, overlap(self.boxes, box).tolist(), strict=True)
        )
