"""A second opinion on a candidate: does it look as the target recently did, or ever did?

The cues only rank candidates, so some candidate wins even when the target is gone.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from struck_ros.features import View
from struck_ros.geometry import Box

MAX_PHOTOS = 12

_LEARNING_RATE = 0.1
_SLOW = 0.02
_NOVEL = 0.75  # a view that is less like any photo than this earns a place


class Photo(NamedTuple):
    """A trusted view of the target, with some background."""

    pixels: np.ndarray  # 8-bit BGR
    box: Box  # in the pixels


class Comparison(NamedTuple):
    look: np.ndarray
    likeness: float  # the cosine with the target's last few looks
    recognition: float  # and with the photo that is most like it
    lopsided: float


class Album:
    """The first view, which stays for good, and trusted later ones that differ from each other."""

    def __init__(self, view: View) -> None:
        self._last = _contrast(view)
        self._looks = self._last[None].copy()
        self._photos = [_photo(view)]
        self._newest = self._photos[0]

    @property
    def photos(self) -> list[Photo]:
        """Oldest first; the last is the newest trusted view, novel or not."""
        return [*(each for each in self._photos if each is not self._newest), self._newest]

    def compare(self, view: View, place: tuple[int, int]) -> Comparison:
        look = _contrast(view, place)
        likeness = np.einsum("n,n", look, self._last) / (_length(self._last) + 1e-6)
        shape = view.grid.rows, view.grid.columns
        sums = [np.einsum("cn,cn->c", a.reshape(shape[0]*shape[1], -1), b.reshape(shape[0]*shape[1], -1)).reshape(shape) for a, b in ((look, self._last), (look, look), (self._last, self._last))]
        ab, aa, bb = (np.array([x[:shape[0]//2].sum(), x[-(shape[0]//2):].sum(), x[:, :shape[1]//2].sum(), x[:, -(shape[1]//2):].sum()]) for x in sums)
        h = ab / np.sqrt(aa * bb + 1e-9)
        return Comparison(look, float(likeness), self._recognition(look), float(max(abs(h[0]-h[1]), abs(h[2]-h[3]))))

    def follow(self, seen: Comparison, ok) -> None:
        """Take note of a candidate that is likely the target."""
        self._last += (_LEARNING_RATE if ok else _SLOW) * (seen.look - self._last)

    def _recognition(self, look: np.ndarray) -> float:
        return float(np.einsum("pn,n->p", self._looks, look).max())

    def learn(self, view: View, is_trusted: bool) -> None:
        look = _contrast(view)
        if not is_trusted:
            return
        self._newest = _photo(view)
        if self._recognition(look) < _NOVEL:
            self._looks = np.vstack([self._looks, look])
            self._photos.append(self._newest)
        if len(self._photos) == MAX_PHOTOS:
            cosines = np.triu(np.einsum("pn,qn->pq", self._looks, self._looks), 1)
            # Of the two that are most alike, the later one goes.
            redundant = 1 + int(cosines[:, 1:].max(axis=0).argmax())
            self._looks = np.delete(self._looks, redundant, axis=0)
            del self._photos[redundant]


def _photo(view: View) -> Photo:
    (height, width), (columns, rows) = view.patch.shape[:2], view.grid.extent
    share = view.grid.columns / columns, view.grid.rows / rows
    return Photo(view.patch, Box(0, 0, width, height).scaled(*share))


def _contrast(view: View, place: tuple[int, int] | None = None) -> np.ndarray:
    """A window's features less the region's mean, which any part of the scene would share."""
    features: np.ndarray = view.features
    row, column = place or (view.grid.radius, view.grid.radius)
    window = features[row : row + view.grid.rows, column : column + view.grid.columns]
    contrast = (window - features[::3, ::3].mean(axis=(0, 1))).ravel()
    return contrast / (_length(contrast) + np.float32(1e-6))


def _length(vector: np.ndarray) -> np.float32:
    return np.sqrt(np.einsum("n,n", vector, vector))
