"""A target's life, as a state machine that its confidence drives.

docs/architecture.md draws the stages and the transitions.
"""

from __future__ import annotations

from enum import Enum, auto

from struck_ros.targets.frames import Interval
from struck_ros.trackers.confidence import LIKELY, ConfidenceSettings, Rating, State

# After any doubt, a look-alike has this many confident frames in which to give itself away.
RECOVERY_FRAMES = 10


class Stage(Enum):
    """The states of the machine. Users see both of the first two as `State.TRACKING`."""

    STEADY = auto()
    """The target is followed with confidence, and its views may enter the gallery."""
    RECOVERING = auto()
    """It is followed with confidence but was lately in doubt, so it is checked more strictly."""
    UNCERTAIN = auto()
    """Its confidence is too low to learn from."""
    LOST = auto()
    """It has been unlikely for several frames in a row, or the stream had a break."""


_STATES = {
    Stage.STEADY: State.TRACKING,
    Stage.RECOVERING: State.TRACKING,
    Stage.UNCERTAIN: State.UNCERTAIN,
    Stage.LOST: State.LOST,
}


class Lifecycle:
    """One target's stage, with the counters that decide when the stage changes."""

    def __init__(self, settings: ConfidenceSettings) -> None:
        self._settings = settings
        self.doubtful_frames = 0
        """Unlikely frames in a row. It stops counting when the target is lost."""
        self.tracked_frames = 0
        """All frames so far in which the target was followed with confidence."""
        self.lost_seconds = 0.0
        """How long the target has been lost, which `lost_timeout` limits."""
        self._recovery_frames_left = 0
        self._waits_for_first_sight = False
        self.stage, self.rating = Stage.STEADY, Rating()

    @property
    def state(self) -> State:
        return _STATES[self.stage]

    def start(self, rating: Rating) -> None:
        """Take the rating of the first box."""
        self._enter_stage_for(rating)

    def advance(self, rating: Rating, was_relocated: bool = False) -> None:
        """Take one frame's rating. `was_relocated` says that the search moved the target."""
        if self.stage is Stage.LOST or was_relocated or rating.identity <= LIKELY:
            self._recovery_frames_left = RECOVERY_FRAMES
        self._enter_stage_for(rating)

    def lose(self) -> None:
        """Go straight to `LOST`, as after a break in the stream."""
        self.stage, self.rating = Stage.LOST, Rating()
        self.doubtful_frames = self._settings.doubtful_frames

    def wait_for_first_sight(self) -> None:
        """Be lost with no time limit until the target is tracked. Loaded targets begin so."""
        self.lose()
        self._waits_for_first_sight = True

    def count_lost_time(self, interval: Interval) -> None:
        """Call after each frame, with the interval that led up to it."""
        if self.stage is not Stage.LOST or self._waits_for_first_sight:
            self.lost_seconds = 0.0
        elif self.lost_seconds:
            self.lost_seconds += interval.elapsed
        else:
            # A pause of the camera does not count against a target that was in view before it.
            self.lost_seconds = interval.motion_seconds

    def _enter_stage_for(self, rating: Rating) -> None:
        self.rating, limit = rating, self._settings.doubtful_frames
        is_found = rating.identity > LIKELY
        self.doubtful_frames = 0 if is_found else min(self.doubtful_frames + 1, limit)
        if rating.identity > self._settings.tracking and rating.confidence > LIKELY:
            self.tracked_frames += 1
            self._waits_for_first_sight = False
            self._recovery_frames_left = max(self._recovery_frames_left - 1, 0)
            self.stage = Stage.RECOVERING if self._recovery_frames_left else Stage.STEADY
        else:
            self.stage = Stage.LOST if self.doubtful_frames == limit else Stage.UNCERTAIN
