"""A second opinion on a candidate: does it look as the target recently did, or ever did?

The cues only rank candidates, so some candidate wins even when the target is gone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.features import View
from struck_ros.features.hog_colour import in_patch
from struck_ros.geometry import Box
from struck_ros.ops.looks import likeness, look_at

MAX_PHOTOS = 12

_LEARNING_RATE = 0.1
_COVERED_RATE = 0.02  # in case it is the target itself that changed on one side
_LOPSIDED = 0.3
_NOVEL = 0.75  # a view that is less like any photo than this earns a place


class Photo(NamedTuple):
    """A trusted view of the target, with some background."""

    pixels: np.ndarray  # 8-bit BGR
    box: Box  # in the pixels


class Comparison(NamedTuple):
    look: np.ndarray
    likeness: float  # the cosine with the target's last few looks
    recognition: float  # and with the photo that is most like it
    may_be_covered: bool  # one half is much less like the target than the other


class Album:
    """The first view, which stays for good, and trusted later ones that differ from each other."""

    def __init__(self, view: View) -> None:
        self._recent = _look(view)
        self._looks: np.ndarray = self._recent.reshape(1, -1).copy()
        self._photos = [_photo(view)]
        self._newest = self._photos[0]

    @property
    def photos(self) -> list[Photo]:
        """Oldest first; the last is the newest trusted view, novel or not."""
        return [*(each for each in self._photos if each is not self._newest), self._newest]

    def compare(self, view: View, place: tuple[int, int]) -> Comparison:
        look = _look(view, place)
        whole, lopsidedness = likeness(look, self._recent)
        return Comparison(look, whole, self._recognition(look), lopsidedness > _LOPSIDED)

    def follow(self, seen: Comparison) -> None:
        """Take note of a candidate that is surely the target."""
        rate = _COVERED_RATE if seen.may_be_covered else _LEARNING_RATE
        self._recent += rate * (seen.look - self._recent)

    def add(self, view: View) -> None:
        look, self._newest = _look(view), _photo(view)
        if self._recognition(look) < _NOVEL:
            self._looks = np.vstack([self._looks, look.ravel()])
            self._photos.append(self._newest)
        if len(self._photos) == MAX_PHOTOS:
            cosines = np.triu(np.einsum("pn,qn->pq", self._looks, self._looks), 1)
            # Of the two that are most alike, the later one goes.
            redundant = 1 + int(cosines[:, 1:].max(axis=0).argmax())
            self._looks = np.delete(self._looks, redundant, axis=0)
            del self._photos[redundant]

    def _recognition(self, look: np.ndarray) -> float:
        return float(np.einsum("pn,n->p", self._looks, look.ravel()).max())


def _photo(view: View) -> Photo:
    return Photo(view.patch, in_patch(view, view.grid.box))


def _look(view: View, place: tuple[int, int] | None = None) -> np.ndarray:
    grid = view.grid
    return look_at(view.features, *(place or (grid.radius, grid.radius)), grid.rows, grid.columns)
