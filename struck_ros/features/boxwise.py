"""Struck's published features, which describe each box of a grey image by itself."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np

from struck_ros.ops.integrals import CORNERS, GREY_BINS, Histograms, Layout, Rectangles, Size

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


class Feature(NamedTuple):
    length: int
    layout: Callable[[Size], Layout]  # within a box of that size
    gamma: float  # that suits a Gaussian kernel


class _Tilings:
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

    def fit(self, size: Size) -> Rectangles:
        bounds = (self._bounds * (size[::-1] * 2)).round()
        areas = (bounds[:, 2:] - bounds[:, :2]).prod(axis=1).clip(1)
        gains = 1 / (255 * areas * self._reach)
        corners = (self._places * size[::-1]).round().astype(np.int64)
        return Rectangles(corners, self._weights, gains.astype(np.float32))


def _haar(across: int) -> _Tilings:
    centres = np.linspace(0.2, 0.8, across)
    return _Tilings(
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


def _raw() -> _Tilings:
    cuts = np.column_stack([np.arange(_RAW_SIDE), np.arange(_RAW_SIDE) + 1]) / _RAW_SIDE
    return _Tilings([(y, x, np.ones((1, 1), int)) for y, x in product(cuts, cuts)])


def _pyramid(size: Size) -> Histograms:
    cells = [
        (y / n, x / n, (y + 1) / n, (x + 1) / n)
        for n in _PYRAMID
        for y in range(n)
        for x in range(n)
    ]
    scaled = np.multiply(cells, size[::-1] * 2)
    starts = np.floor(scaled[:, :2])
    ends = np.maximum(np.floor(scaled[:, 2:]), starts + 1)
    return Histograms(np.hstack([starts, ends]).astype(np.int64))


FEATURES: dict[str, Callable[[], Feature]] = {
    "haar": lambda: Feature(192, _haar(4).fit, 0.2),
    "haar588": lambda: Feature(588, _haar(7).fit, 0.2),
    "raw": lambda: Feature(_RAW_SIDE**2, _raw().fit, 0.1),
    "histogram": lambda: Feature(30 * GREY_BINS, _pyramid, 30.0),
}


@lru_cache
def feature(name: str) -> Feature:
    made = FEATURES[name]()
    return made._replace(layout=lru_cache(64)(made.layout))
