"""A target's templates for the box network, and the reviews that keep them from drifting.

The recent template follows the target's pose, so it would also follow a box that slid onto
something else. Every few frames the first template alone therefore judges the box, and only a view
that it knows may become the recent template or enter the gallery.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import cycle
from typing import NamedTuple

import numpy as np

from struck_ros.box_network.runtime import Fit, FitRequest
from struck_ros.geometry import Box, overlap

_INTERVAL = 6  # At least this many frames pass between two reviews.
_AGREED = 0.65  # A review passes a box if its own overlaps that one by more than this.
_SUSPECT_DROP = 4.0  # It does not pass one whose presence is this far below the usual one.
_USUAL_RATE = 0.15  # The weight of the newest review in the usual presence.
_FAMILIAR = 6.0  # Below this presence in a review, the next one also tries another size.
_CLEARLY_BETTER = 3.0  # That size is taken if its presence is higher by this much, in log odds.
_PULL = 0.5  # A new template is cut this far from the target's box towards the review's.

# Each makes another size from a box and the first box's ratio of width to height.
_OTHER_SIZES: tuple[Callable[[Box, float], Box], ...] = (
    lambda box, aspect: Box.around(*box.centre, box.height * aspect, box.height),
    lambda box, aspect: Box.around(*box.centre, box.width, box.width / aspect),
    lambda box, aspect: box.scaled(1.6, 1.6),
)


class Review(NamedTuple):
    """What the first template made of a recent box. The defaults stand in until there is one."""

    presence: float = 2.0
    """The log odds that the target was there."""
    agreement: float = 0.7
    """The overlap of the network's box with the target's."""
    has_passed: bool = False


class Templates:
    """One target's first template, its recent one, and the last review."""

    def __init__(self, first: np.ndarray, box: Box) -> None:
        self.recent = self._first = first
        self.review, self._age = Review(), 0
        self._usual_presence: float | None = None
        self._aspect, self._other_sizes = box.width / box.height, cycle(_OTHER_SIZES)

    def request(self, box: Box) -> FitRequest:
        return FitRequest(box, self._first, self.recent)

    def count_frame(self, is_fresh_start: bool) -> None:
        """The last review says nothing about a target that has just been found again."""
        self._age += 1
        if is_fresh_start:
            self.review, self._age = Review(), _INTERVAL

    def review_requests(self, box: Box) -> list[FitRequest]:
        """Return nothing until a review is due."""
        if self._age < _INTERVAL:
            return []
        boxes = [box]
        if self.review.presence < _FAMILIAR:
            boxes.append(next(self._other_sizes)(box, self._aspect))
        return [FitRequest(each, self._first, self._first) for each in boxes]

    @staticmethod
    def better_size(box: Box, fits: Sequence[Fit]) -> Fit | None:
        """Return another size if the box has shrunk onto a part, or has spread over a neighbour."""
        own, other = fits[0], fits[-1]
        is_better = other.presence > max(own.presence, 0) + _CLEARLY_BETTER
        is_here = other.box.contains(*box.centre) or box.contains(*other.box.centre)
        return other if is_better and is_here and other.overlap > own.overlap else None

    def forget_recent(self) -> None:
        self.recent = self._first

    def take_review(self, box: Box, fit: Fit) -> Box:
        """Return the box from which a new template should be cut, if the view is trusted."""
        agreement = float(overlap(fit.box, box))
        usual = fit.presence if self._usual_presence is None else self._usual_presence
        has_passed = agreement > _AGREED and fit.presence > max(usual - _SUSPECT_DROP, 0)
        self._usual_presence = usual + _USUAL_RATE * (fit.presence - usual)
        self.review, self._age = Review(fit.presence, agreement, has_passed), 0
        return box.towards(fit.box, _PULL, _PULL)
