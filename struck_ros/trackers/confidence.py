"""The chance that a candidate is the target, from how well it matches."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

LIKELY = 0.5  # Above this confidence, a box is more likely right than wrong.

_DISTINCT = 0.15  # A distinctness below this counts against a candidate.
_UNMISTAKABLE = 0.25, 0.6  # Over this range, distinctness counts in a candidate's favour.
_LONGEST_STREAK = 20
_STREAK_SHARE, _STREAK_MARGIN = 0.4, 0.25  # A peak stands out if it has this share and margin.
_CLEAR_MARGIN = 0.6  # A larger margin adds nothing.
_CEILING_GAIN = 25.0


class State(str, Enum):
    """How well a target is being followed. Only `TRACKING` targets learn."""

    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


class Match(NamedTuple):
    """The evidence that a candidate is the target."""

    peak: float
    """The candidate's score above the mean of its search region."""
    margin: float
    """How far it stands above the other peaks, up to 1."""
    likeness: float
    """Its cosine with the target's recent appearance."""
    recognition: float
    """Its cosine with the nearest of the gallery's views."""
    jump: float
    """Its distance from the predicted position, in target sizes."""
    distinctness: float = _DISTINCT
    """How much more it resembles the target than anything that was around the target."""
    continues: bool = False
    """Whether it is about where the last frame's best guess was."""


@dataclass(frozen=True)
class ConfidenceSettings:
    """A logistic model of whether a box is on the target. Each gain is in log odds."""

    peak_gain: float = 10.0
    """The gain on the peak as a share of the target's usual peak."""
    height_gain: float = 0.0
    """The gain on the peak itself, for cues that are trained to reach 1."""
    margin_gain: float = 4.0
    """The gain on how far the peak stands above the others."""
    likeness_gain: float = 5.0
    """The gain on the cosine with the target's recent appearance."""
    jump_gain: float = -2.0
    """The gain on the distance from the predicted position, up to one target size."""
    distinctness_gain: float = 9.0
    """Raising it rejects more candidates that resemble something from the surroundings."""
    unmistakable_gain: float = 20.0
    """Raising it accepts a weak peak if nothing in the surroundings matches nearly as well."""
    offset: float = -7.7
    """Raising it makes every box more confident."""
    min_likeness: float = 0.26
    """A candidate that is less like the target than this is unlikely, however high its peak."""
    doubt_penalty: float = 0.4
    """Taken off for each doubtful frame, so a lost target must match better than a tracked one."""
    streak_gain: float = 0.3
    """Added for each frame in which a doubtful peak stood out along one path."""
    min_usual_peak: float = 0.2
    """The usual peak counts as at least this, so that a featureless target never matches."""
    first_peak_share: float = 0.35
    """The usual peak starts at this share of the first frame's, which the cues have learnt."""
    peak_rate: float = 0.02
    """The weight of the newest frame in the usual peak."""
    plausible: float = 0.1
    """Above this confidence, the motion model follows a doubtful candidate."""
    tracking_confidence: float = 0.9
    """Above this, a target is `TRACKING` and learns. Lowering it lets occluders be learnt."""
    trusted: float = 0.95
    """Above this, a view may enter the gallery."""
    doubtful_frames: int = 4
    """This many unlikely frames in a row make a target lost."""


class ConfidenceModel:
    """Turns one target's matches into confidences, knowing how well the target usually matches."""

    def __init__(self, settings: ConfidenceSettings, first: Match) -> None:
        self._settings = settings
        self._usual_peak, self._peaks_averaged, self._streak = first.peak, 0, 0
        self.first_confidence = self.observe(first, doubtful_frames=0)
        self._usual_peak *= settings.first_peak_share

    def rate(self, match: Match, doubtful_frames: int) -> float:
        """Return the confidence that a match would give after so many unlikely frames in a row."""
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
            + settings.unmistakable_gain * (min(max(match.distinctness, low), high) - low)
            + settings.distinctness_gain * (min(match.distinctness, _DISTINCT) - _DISTINCT)
        )
        # Cues can learn a high peak on anything, so the peak alone never makes a box likely.
        ceiling = _CEILING_GAIN * (max(match.likeness, match.recognition) - settings.min_likeness)
        log_odds = min(fitted, ceiling) - settings.doubt_penalty * doubtful_frames
        return (1 + math.tanh(log_odds / 2)) / 2

    def observe(self, match: Match, doubtful_frames: int) -> float:
        """Return the confidence of the match that was chosen, and remember the match."""
        confidence = self.rate(match, doubtful_frames)
        self._streak = self._next_streak(match, confidence)
        if confidence > self._settings.tracking_confidence:
            self._peaks_averaged += 1
            # This is a plain mean at first, so that the first frame's guess soon gives way.
            rate = max(self._settings.peak_rate, 1 / self._peaks_averaged)
            self._usual_peak += rate * (match.peak - self._usual_peak)
        return confidence

    def end_streak(self) -> None:
        self._streak = 0

    def _next_streak(self, match: Match, confidence: float) -> int:
        stands_out = match.margin > _STREAK_MARGIN and match.peak > _STREAK_SHARE * self._usual_peak
        step = 1 if stands_out and confidence <= self._settings.trusted else -1
        return min(max(self._streak + step, 0), _LONGEST_STREAK) if match.continues else 0
