"""From how well a target's best candidate matches to its confidence and state."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

LIKELY = 0.5  # above this confidence, a box is more likely right than wrong
CLEAR_ORIGIN = 0.15  # from here up, a candidate's origin no longer counts against it

_LONGEST_STREAK = 20
_STREAK_SHARE, _STREAK_MARGIN = 0.4, 0.25  # that a peak needs in order to stand out
_UNMISTAKABLE = 0.25, 0.6
_CLEAR_MARGIN = 0.6
_CEILING_GAIN = 25.0


class State(str, Enum):
    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


class Match(NamedTuple):
    peak: float  # the candidate's score above the grid's mean
    margin: float  # its lead over the other peaks, up to 1
    likeness: float  # to the target's recent look, up to 1
    recognition: float  # its likeness to the nearest of the trusted views
    jump: float  # from where the target was expected, in its own sizes
    origin: float = CLEAR_ORIGIN  # see `Surroundings.origin`
    continues: bool = False  # it is about where the last frame's best guess was


@dataclass(frozen=True)
class ConfidenceSettings:
    """The log odds that the box is on the target are linear in the match."""

    peak_gain: float = 10.0  # on the peak as a share of the target's usual one
    height_gain: float = 0.0  # on the peak itself, for cues that are trained to reach 1
    margin_gain: float = 4.0
    likeness_gain: float = 5.0
    jump_gain: float = -2.0  # up to a jump of one size
    origin_gain: float = 9.0
    # Among other colours a target's peak may halve, yet nothing else matches it so closely.
    unmistakable_gain: float = 20.0  # on an origin within `_UNMISTAKABLE`
    offset: float = -7.7
    min_likeness: float = 0.26
    doubt_penalty: float = 0.4  # per doubtful frame before: a lost target has to prove itself
    # A target whose look has changed still stands out, frame after frame, along one path.
    streak_gain: float = 0.3  # per such doubtful frame
    min_usual_peak: float = 0.2  # so that a featureless target never matches
    first_peak_share: float = 0.35  # new views may score this little beside the first, learnt one
    peak_rate: float = 0.02
    plausible: float = 0.1  # above it the search follows a doubtful candidate
    tracking_confidence: float = 0.9  # below it nothing is learnt, so an occluder cannot creep in
    trusted: float = 0.95  # above it a view may go into the album
    doubtful_frames: int = 4  # in a row under one half make a target lost


class Judge:
    """Holds one target's confidence and state."""

    def __init__(self, settings: ConfidenceSettings, first: Match) -> None:
        self._settings = settings
        self._usual_peak = first.peak
        self.tracked_frames = self.doubts = self._streak = 0
        self.state, self.confidence = State.TRACKING, 0.0
        self.observe(first)
        self._usual_peak *= settings.first_peak_share

    def rate(self, match: Match) -> float:
        """The confidence that a match would give."""
        settings, (low, high) = self._settings, _UNMISTAKABLE
        peak_share = min(match.peak / max(self._usual_peak, settings.min_usual_peak), 1)
        fitted = (
            settings.offset
            + settings.peak_gain * peak_share
            + settings.height_gain * min(match.peak, 1)
            + settings.margin_gain * min(match.margin, _CLEAR_MARGIN)
            + settings.likeness_gain * match.likeness
            + settings.jump_gain * min(match.jump, 1)
            + settings.streak_gain * self._streak * match.continues
            + settings.unmistakable_gain * (min(max(match.origin, low), high) - low)
            + settings.origin_gain * (min(match.origin, CLEAR_ORIGIN) - CLEAR_ORIGIN)
        )
        # Cues can learn a high peak on anything, so the peak alone never makes a box likely.
        ceiling = _CEILING_GAIN * (max(match.likeness, match.recognition) - settings.min_likeness)
        log_odds = min(fitted, ceiling) - settings.doubt_penalty * self.doubts
        return (1 + math.tanh(log_odds / 2)) / 2

    def observe(self, match: Match) -> None:
        settings, self.confidence = self._settings, self.rate(match)
        is_likely = self.confidence > LIKELY
        self.doubts = 0 if is_likely else min(self.doubts + 1, settings.doubtful_frames)
        self._streak = self._next_streak(match)
        if self.confidence > settings.tracking_confidence:
            self.state = State.TRACKING
            self.tracked_frames += 1
            # A plain mean at first, so that the first frame's guess soon gives way.
            rate = max(settings.peak_rate, 1 / self.tracked_frames)
            self._usual_peak += rate * (match.peak - self._usual_peak)
        else:
            self.state = State.LOST if self.doubts == settings.doubtful_frames else State.UNCERTAIN

    def lose(self) -> None:
        self.state, self.confidence = State.LOST, 0.0
        self.doubts, self._streak = self._settings.doubtful_frames, 0

    def _next_streak(self, match: Match) -> int:
        stands_out = match.margin > _STREAK_MARGIN and match.peak > _STREAK_SHARE * self._usual_peak
        step = 1 if stands_out and self.confidence <= self._settings.trusted else -1
        return min(max(self._streak + step, 0), _LONGEST_STREAK) if match.continues else 0
