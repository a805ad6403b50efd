"""The gallery of a target's trusted views, against which each candidate is verified.

The cues only rank candidates, so some candidate wins even when the target is gone. The gallery says
whether that candidate looks as the target recently did, or ever did.
"""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.features import View
from struck_ros.features.hog_colour import in_patch, window_patch
from struck_ros.geometry import Box
from struck_ros.ops.maps import likeness, window_descriptor

MAX_PHOTOS = 12

_LEARNING_RATE = 0.1  # The weight of the newest frame in the target's recent appearance.
_COVERED_RATE = 0.02  # The same while it seems half covered, in case it has really changed.
_LOPSIDED = 0.3  # It seems half covered if the cosines of its two halves differ by more than this.
_COLOUR_RATE = 0.05  # The weight of the newest trusted view in the target's usual colours.
_COLOUR_BINS = [0, 1, 2], None, [6, 15, 15], [0, 256] * 3  # Grey is in the middle of a bin.
_BLANK = 0.01  # A descriptor's squared length is near 1 unless there is nothing to describe.
_NOVEL = 0.75  # A view is kept if its cosine with every photo is below this.


class Photo(NamedTuple):
    """A trusted view of the target, with some background."""

    pixels: np.ndarray  # 8-bit BGR
    box: Box  # in the pixels


class Comparison(NamedTuple):
    """How a candidate compares with what the target looks like."""

    descriptor: np.ndarray
    """The candidate's features, with the background's mean taken off."""
    likeness: float
    """The cosine with the target's appearance over the last few frames."""
    recognition: float
    """The cosine with the photo that is most like the candidate."""
    colour: float
    """How alike its colours are to the target's first or usual ones, from 0 to 1."""
    may_be_covered: bool
    """Whether one half is much less like the target than the other."""

    @property
    def is_blank(self) -> bool:
        """Whether the candidate is as plain as all around it, as in a black frame."""
        return float(np.vdot(self.descriptor, self.descriptor)) < _BLANK


class Gallery:
    """The first view, which stays for good, and trusted later ones that differ from each other."""

    def __init__(self, view: View) -> None:
        self._recent = _descriptor(view)
        self._descriptors: np.ndarray = self._recent.reshape(1, -1).copy()
        self._photos = [_photo(view)]
        self._newest = self._photos[0]
        self._colours = np.tile(_colours(view), (2, 1))  # The first view's, and a slow average.

    @property
    def photos(self) -> list[Photo]:
        """Oldest first; the last is the newest trusted view, novel or not."""
        return [*(each for each in self._photos if each is not self._newest), self._newest]

    def compare(self, view: View, place: tuple[int, int]) -> Comparison:
        descriptor = _descriptor(view, place)
        whole, lopsidedness = likeness(descriptor, self._recent)
        recognition, colour = self._recognition(descriptor), self._colours @ _colours(view, place)
        return Comparison(
            descriptor, whole, recognition, float(colour.max()), lopsidedness > _LOPSIDED
        )

    def update_recent(self, seen: Comparison) -> None:
        """Blend a candidate that is surely the target into its recent appearance."""
        rate = _COVERED_RATE if seen.may_be_covered else _LEARNING_RATE
        self._recent += rate * (seen.descriptor - self._recent)

    def add(self, view: View) -> None:
        descriptor, self._newest = _descriptor(view), _photo(view)
        self._colours[1] += _COLOUR_RATE * (_colours(view) - self._colours[1])
        self._colours[1] /= np.linalg.norm(self._colours[1])
        if self._recognition(descriptor) < _NOVEL:
            self._descriptors = np.vstack([self._descriptors, descriptor.ravel()])
            self._photos.append(self._newest)
        if len(self._photos) == MAX_PHOTOS:
            cosines = np.triu(np.einsum("pn,qn->pq", self._descriptors, self._descriptors), 1)
            # Of the two that are most alike, the later one goes.
            redundant = 1 + int(cosines[:, 1:].max(axis=0).argmax())
            self._descriptors = np.delete(self._descriptors, redundant, axis=0)
            del self._photos[redundant]

    def _recognition(self, descriptor: np.ndarray) -> float:
        return float(np.einsum("pn,n->p", self._descriptors, descriptor.ravel()).max())


def _photo(view: View) -> Photo:
    return Photo(view.patch, in_patch(view, view.grid.box))


def _colours(view: View, place: tuple[int, int] | None = None) -> np.ndarray:
    """Return the root of the colour histogram of a window's middle, which has unit length."""
    grid = view.grid
    pixels = window_patch(view.patch, grid, *(place or (grid.radius, grid.radius)))
    down, across = (side // 6 for side in pixels.shape[:2])
    middle = pixels[down:-down, across:-across]
    counts = cv2.calcHist([cv2.cvtColor(middle, cv2.COLOR_BGR2YCrCb)], *_COLOUR_BINS)
    return np.sqrt(counts.ravel() / counts.sum())


def _descriptor(view: View, place: tuple[int, int] | None = None) -> np.ndarray:
    grid = view.grid
    return window_descriptor(
        view.features, *(place or (grid.radius, grid.radius)), grid.rows, grid.columns
    )
