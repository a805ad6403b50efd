"""How far to trust a box, by logistic models that `training.confidence` fits to logged runs."""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from enum import Enum
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

LIKELY = 0.5  # Above this confidence, a box is more likely right than wrong.
FITTED = Path(__file__).with_name("fitted")  # It holds each named tracker's models.

NEUTRAL_DISTINCTNESS = 0.2  # It stands in when the candidate was not compared with the scene.
_NEUTRAL_OFFSET = -7.7


class State(str, Enum):
    """How well a target is being followed. Only `TRACKING` targets learn."""

    TRACKING = "tracking"
    UNCERTAIN = "uncertain"
    LOST = "lost"

    def __str__(self) -> str:
        return self.value


class Match(NamedTuple):
    """The evidence that a candidate is the target. The first three are the box network's."""

    presence: float
    """The log odds that the target is near the candidate."""
    overlap: float
    """The expected overlap of the network's box, in log odds."""
    visibility: float
    """The share of the target that nothing covers, in log odds."""
    agreement: float
    """The overlap of the network's box with the online learners'."""
    first_presence: float
    """The presence when the first template alone last reviewed the box."""
    first_agreement: float
    """The overlap of its box with the target's then."""
    peak: float
    """The candidate's score above the mean of its search region."""
    peak_share: float
    """That score, as a share of the target's usual one."""
    margin: float
    """How far it stands above the other peaks, up to 1."""
    likeness: float
    """Its cosine with the target's recent appearance."""
    recognition: float
    """Its cosine with the nearest of the gallery's views."""
    colour: float
    """How alike its colours are to those of the trusted views, up to 1."""
    jump: float
    """Its distance from the predicted position, in target sizes."""
    doubt: float
    """The frames in a row before this one in which the target was not found."""
    continuity: float
    """The last frame's chance of identity, or 0 if the box is not where that one should be now."""
    distinctness: float = NEUTRAL_DISTINCTNESS
    """How much more it resembles the target than anything that was around the target."""


class Rating(NamedTuple):
    """What the evidence says about one box. Each number is from 0 to 1."""

    identity: float = 0.0
    """The chance that the box is on the target, however well it fits."""
    confidence: float = 0.0
    """The chance that it overlaps the target by half or more."""
    overlap: float = 0.0
    """Its expected overlap with the target."""


@dataclass(frozen=True)
class ConfidenceSettings:
    """The fitted models of a tracker, and the chances of identity at which its state changes."""

    offset: float = _NEUTRAL_OFFSET
    """Raising it makes every box more confident, by as much in log odds."""
    models: Path = FITTED / "struck.json"
    """A file from `training.confidence`."""
    plausible: float = 0.1
    """Above this, the motion model follows a doubtful candidate."""
    tracking: float = 0.8
    """Above this, a target is `TRACKING` and learns. Lowering it lets occluders be learnt."""
    trusted: float = 0.9
    """Above this, a view may enter the gallery."""
    doubtful_frames: int = 4
    """This many frames in a row without the target make it lost."""


class Ramps(NamedTuple):
    """Functions that each go from 0 to 1 as one field of `Match` goes from `start` to `end`.

    A weighted sum of them is a curve of straight pieces for each field.
    """

    fields: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, rows: list[tuple[str, float, float]]) -> Ramps:
        names, starts, ends = zip(*rows, strict=True)
        return cls(np.array([*map(Match._fields.index, names)]), np.array(starts), np.array(ends))

    def __call__(self, matches: np.ndarray) -> np.ndarray:
        return ((matches[..., self.fields] - self.starts) / (self.ends - self.starts)).clip(0, 1)


class ConfidenceModel:
    """A tracker's five logistic models, which all read the same ramps of the evidence."""

    def __init__(self, settings: ConfidenceSettings) -> None:
        self._ramps, self._names, self._weights = _read(Path(settings.models))
        self._shift = settings.offset - _NEUTRAL_OFFSET
        self._last: tuple[Match | None, dict[str, float]] = None, {}

    def rate(self, match: Match, penalty: float = 0.0) -> Rating:
        """`penalty` is other evidence against the candidate, in log odds."""
        log_odds = self._log_odds(match)
        identity = chance(log_odds["identity"] + self._shift - penalty)
        good, overlap = chance(log_odds["good"]), chance(log_odds["overlap"])
        return Rating(identity, identity * good, identity * overlap)

    def network_shares(self, match: Match) -> tuple[float, float]:
        """How far the box's centre and its size should go from the learners' to the network's."""
        log_odds = self._log_odds(match)
        return chance(log_odds["centre"]), chance(log_odds["size"])

    def _log_odds(self, match: Match) -> dict[str, float]:
        if match is not self._last[0]:  # A match is usually asked about twice in a row.
            sums = self._weights[:, 0] + self._weights[:, 1:] @ self._ramps(np.array(match))
            self._last = match, dict(zip(self._names, sums.tolist(), strict=True))
        return self._last[1]


def chance(log_odds: float) -> float:
    return (1 + math.tanh(log_odds / 2)) / 2


@cache
def _read(file: Path) -> tuple[Ramps, list[str], np.ndarray]:
    """Return the ramps, the models' names, and each model's bias and weights."""
    stored = json.loads(file.read_text())
    return Ramps.of(stored["ramps"]), list(stored["models"]), np.array([*stored["models"].values()])
