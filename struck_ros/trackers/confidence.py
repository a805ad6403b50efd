"""From how well a target's best candidate matches to its confidence and state."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

LIKELY = 0.5  # above this confidence, a box is more likely right than wrong
_CEILING_GAIN = 25.0


class State(str, Enum):
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


class Match(NamedTuple):
    peak: float  # the best candidate's score above the grid's mean
    likeness: float  # to the target's recent look, up to 1
    jump: float  # from where the target was expected, in its own sizes


@dataclass(frozen=True)
class ConfidenceSettings:
    """The log odds that the box is on the target are linear in the match."""

    peak_gain: float = 9.0  # on the peak as a share of the target's usual one
    likeness_gain: float = 10.0
    jump_gain: float = -3.0  # up to a jump of one size
    offset: float = -8.0
    min_likeness: float = 0.3
    doubt_penalty: float = 0.5  # per doubtful frame before: a lost target has to prove itself
    min_usual_peak: float = 0.2  # so that a featureless target never matches
    first_peak_share: float = 0.35  # new views may score this little beside the first, learnt one
    peak_rate: float = 0.02
    tracking_confidence: float = 0.9  # below it nothing is learnt, so an occluder cannot creep in
    doubtful_frames: int = 4  # in a row under one half make a target lost


class Judge:
    """Holds one target's confidence and state."""

    def __init__(self, settings: ConfidenceSettings, first: Match) -> None:
        self._settings = settings
        self._usual_peak = first.peak
        self._tracked_frames = self._doubts = 0
        self.state, self.confidence = State.TRACKING, 0.0
        self.observe(first)
        self._usual_peak *= settings.first_peak_share

    def observe(self, match: Match) -> None:
        settings = self._settings
        peak_share = min(match.peak / max(self._usual_peak, settings.min_usual_peak), 1)
        fitted = (
            settings.offset
            + settings.peak_gain * peak_share
            + settings.likeness_gain * match.likeness
            + settings.jump_gain * min(match.jump, 1)
        )
        # Cues can learn a high peak on anything, so the peak alone never makes a box likely.
        ceiling = _CEILING_GAIN * (match.likeness - settings.min_likeness)
        log_odds = min(fitted, ceiling) - settings.doubt_penalty * self._doubts
        self.confidence = (1 + math.tanh(log_odds / 2)) / 2
        self._doubts = (
            0 if self.confidence > LIKELY else min(self._doubts + 1, settings.doubtful_frames)
        )
        if self.confidence > settings.tracking_confidence:
            self.state = State.TRACKING
            self._tracked_frames += 1
            # A plain mean at first, so that the first frame's guess soon gives way.
            rate = max(settings.peak_rate, 1 / self._tracked_frames)
            self._usual_peak += rate * (match.peak - self._usual_peak)
        else:
            self.state = State.LOST if self._doubts == settings.doubtful_frames else State.UNCERTAIN

    def lose(self) -> None:
        self.state, self.confidence = State.LOST, 0.0
        self._doubts = self._settings.doubtful_frames
