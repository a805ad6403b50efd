"""Struck's published features, which describe each box of a grey image by itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.ops.crop import to_bgr8
from struck_ros.ops.integrals import CORNERS, GREY_BINS, histogram_features, rectangle_features

Size = tuple[int, int]  # width and height

_RAW_SIDE = 16
_PYRAMID = 1, 2, 3, 4  # cells along a side
_HAAR_SIZES = 0.2, 0.4
# Where a Haar feature's rectangle is cut, and the sign of each tile.
_HALVES, _THIRDS, _CENTRE, _WHOLE = (
    (0, 1 / 2, 1),
    (0, 1 / 3, 2 / 3, 1),
    (0, 1 / 4, 3 / 4, 1),
    (0, 1),
)
_HAAR_KINDS = (
    (_HALVES, _WHOLE, [[1], [-1]]),
    (_WHOLE, _HALVES, [[1, -1]]),
    (_THIRDS, _WHOLE, [[1], [-2], [1]]),
    (_WHOLE, _THIRDS, [[1, -2, 1]]),
    (_HALVES, _HALVES, [[1, -1], [-1, 1]]),
    (_CENTRE, _CENTRE, [[1, 1, 1], [1, -3, 1], [1, 1, 1]]),
)


class Boxes(NamedTuple):
    """Boxes of one size in the part of a frame that they cover."""

    grey: np.ndarray
    runs: np.ndarray  # see `ops.integrals`
    size: Size

    @classmethod
    def of(cls, frame: np.ndarray, runs: np.ndarray, size: Size) -> Boxes:
        """All boxes must be inside the frame."""
        top, left, _ = runs.min(axis=0)
        bottom, right = runs[:, 0].max() + size[1], (runs[:, 1] + runs[:, 2]).max() - 1 + size[0]
        grey = cv2.cvtColor(to_bgr8(frame[top:bottom, left:right]), cv2.COLOR_BGR2GRAY)
        return cls(grey, runs - (top, left, 0), size)

    def pixels(self, run: int) -> np.ndarray:
        """Of a run's first box."""
        top, left, _ = self.runs[run]
        return self.grey[top : top + self.size[1], left : left + self.size[0]]


class Feature(NamedTuple):
    length: int
    describe: Callable[[Boxes], np.ndarray]  # a row per box
    gamma: float  # that suits a Gaussian kernel


class _Rectangles:
    """Features that are weighted sums over the tiles of a rectangle, laid out in box sizes."""

    def __init__(self, layouts: list[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> None:
        """Each layout has its row cuts, its column cuts and its tiles' weights."""
        self._places = np.zeros((len(layouts), CORNERS, 2))
        self._weights = np.zeros((len(layouts), CORNERS), np.int32)
        self._bounds = np.array([(y[0], x[0], y[-1], x[-1]) for y, x, _ in layouts])
        # The largest sum that a feature can reach, as a share of its rectangle's.
        self._reach = np.array(
            [
                np.diff(y) @ tiles.clip(0) @ np.diff(x) / np.ptp(y) / np.ptp(x)
                for y, x, tiles in layouts
            ]
        )
        for feature, (y, x, tiles) in enumerate(layouts):
            weights = np.diff(np.diff(np.pad(tiles, 1), axis=0), axis=1)
            rows, columns = np.nonzero(weights)
            self._places[feature, : len(rows)] = np.column_stack([y[rows], x[columns]])
            self._weights[feature, : len(rows)] = weights[rows, columns]
        self._fitted = lru_cache(64)(self._fit)

    def __call__(self, boxes: Boxes) -> np.ndarray:
        spare_rows = np.pad(boxes.grey, ((0, 1 + 16 // boxes.grey.shape[1]), (0, 0)))
        corners, gains = self._fitted(boxes.size)
        return rectangle_features(
            cv2.integral(spare_rows), boxes.runs, corners, self._weights, gains
        ).T

    def _fit(self, size: Size) -> tuple[np.ndarray, np.ndarray]:
        bounds = (self._bounds * (size[::-1] * 2)).round()
        areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1).clip(1)
        gains = 1 / (255 * areas * self._reach)
        return (self._places * size[::-1]).round().astype(np.int64), gains.astype(np.float32)


def _haar(across: int) -> _Rectangles:
    centres = np.linspace(0.2, 0.8, across)
    return _Rectangles(
        [
            (
                y + size * np.subtract(rows, 0.5),
                x + size * np.subtract(columns, 0.5),
                np.array(tiles),
            )
            for y, x, size, (rows, columns, tiles) in product(
                centres, centres, _HAAR_SIZES, _HAAR_KINDS
            )
        ]
    )


def _raw() -> _Rectangles:
    cuts = np.column_stack([np.arange(_RAW_SIDE), np.arange(_RAW_SIDE) + 1]) / _RAW_SIDE
    return _Rectangles([(y, x, np.ones((1, 1), int)) for y, x in product(cuts, cuts)])


def _histograms(boxes: Boxes) -> np.ndarray:
    return histogram_features(boxes.grey, boxes.runs, _pyramid(boxes.size))


@lru_cache(64)
def _pyramid(size: Size) -> np.ndarray:
    cells = [
        (y / n, x / n, (y + 1) / n, (x + 1) / n)
        for n in _PYRAMID
        for y in range(n)
        for x in range(n)
    ]
    scaled = np.multiply(cells, size[::-1] * 2)
    starts = np.floor(scaled[:, :2])
    return np.hstack([starts, np.maximum(np.floor(scaled[:, 2:]), starts + 1)]).astype(np.int64)


FEATURES: dict[str, Callable[[], Feature]] = {
    "haar": lambda: Feature(192, _haar(4), 0.2),
    "haar588": lambda: Feature(588, _haar(7), 0.2),
    "raw": lambda: Feature(_RAW_SIDE**2, _raw(), 0.1),
    "histogram": lambda: Feature(30 * GREY_BINS, _histograms, 30.0),
}


@lru_cache
def feature(name: str) -> Feature:
    return FEATURES[name]()
