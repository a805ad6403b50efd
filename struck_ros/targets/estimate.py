"""What a target tells of itself."""

from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.trackers.confidence import State
from struck_ros.trackers.cue import Evidence


class Estimate(NamedTuple):
    box: Box
    confidence: float  # 0 to 1
    state: State

    @property
    def lost(self) -> bool:
        """If true, the box is only the best guess."""
        return self.state is State.LOST


class Insight(NamedTuple):
    """What a target has learnt and last saw, for drawing."""

    evidence: list[Evidence]
    scores: np.ndarray  # of the last search's candidates
