"""HOG of a box at a ladder of sizes."""

import cv2
import numpy as np

from struck_ros.features import View
from struck_ros.features.hog_colour import in_patch
from struck_ros.geometry import Box
from struck_ros.grid import cell_counts
from struck_ros.ops import hog
from struck_ros.ops.crop import crop

_MAX_ASPECT = 2.5
_OVERSAMPLING = 1.3  # keeps the smallest size's pixels from being enlarged


class SizeLadder:
    """Describes a box at several sizes at once, from a view's patch instead of the frame."""

    def __init__(self, box: Box, factors: np.ndarray, cells: int) -> None:
        """Each of the `factors` multiplies the box's width and height."""
        columns, rows = cell_counts(box, cells, _MAX_ASPECT)
        self._shape = (len(factors), rows, columns, hog.CHANNELS)
        self._largest = float(factors.max())
        width, height = columns * hog.CELL, rows * hog.CELL
        zoom = self._largest * _OVERSAMPLING
        self._crop_size = int(width * zoom), int(height * zoom)

        def positions(axis: int, count: int) -> np.ndarray:
            from_centre = (np.arange(count) + 0.5) / count - 0.5
            shares = np.outer(factors / self._largest, from_centre) + 0.5
            return shares * self._crop_size[axis] - 0.5

        x = np.repeat(positions(0, width), height, axis=0)
        y = np.repeat(positions(1, height).reshape(-1, 1), width, axis=1)
        self._maps = cv2.convertMaps(x.astype(np.float32), y.astype(np.float32), cv2.CV_16SC2)

    def describe(self, view: View, box: Box) -> np.ndarray:
        """One row of features per size. `view` is a `HogColour` one that has the box in it."""
        region = in_patch(view, box).scaled(self._largest, self._largest)
        source = crop(view.patch, region, self._crop_size)
        stack = cv2.remap(source, *self._maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        features = np.empty(self._shape, np.float32)
        hog.hog_each(stack.reshape(len(features), -1, *stack.shape[1:]), features)
        return features.reshape(len(features), -1)
