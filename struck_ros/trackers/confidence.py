"""From a target's peak scores to its confidence and state."""

import math
from dataclasses import dataclass
from enum import Enum


class State(str, Enum):
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


@dataclass(frozen=True)
class ConfidenceSettings:
    """A match is a frame's peak score over the target's usual one."""

    even_match: float = 0.45  # gives a confidence of one half
    recovery_match: float = 0.65  # the same for a lost target, which has to prove itself
    steepness: float = 10.0
    min_usual_peak: float = 0.2  # so that a featureless target never matches
    first_peak_share: float = 0.8  # a fresh view scores less than the one that was learnt
    peak_rate: float = 0.05
    tracking_confidence: float = 0.5
    doubtful_frames: int = 4  # in a row, under one half, make a target lost


class Judge:
    """Holds one target's confidence and state."""

    def __init__(self, settings: ConfidenceSettings, first_peak: float) -> None:
        self._settings = settings
        self._usual_peak = first_peak * settings.first_peak_share
        self._doubts = 0
        self.state, self.confidence = State.TRACKING, 0.0
        self.observe(first_peak)

    def observe(self, peak: float) -> None:
        settings, was_lost = self._settings, self.state is State.LOST
        match = peak / max(self._usual_peak, settings.min_usual_peak)
        even = settings.recovery_match if was_lost else settings.even_match
        self.confidence = 0.5 + 0.5 * math.tanh(settings.steepness * (match - even) / 2)
        self._doubts = 0 if self.confidence > 0.5 else self._doubts + 1
        if self._doubts >= settings.doubtful_frames:
            self.state = State.LOST
        elif self.confidence > settings.tracking_confidence:
            self.state = State.TRACKING
            self._usual_peak += settings.peak_rate * (peak - self._usual_peak)
        else:
            self.state = State.UNCERTAIN

    def lose(self) -> None:
        self.state, self.confidence = State.LOST, 0.0
        self._doubts = self._settings.doubtful_frames
