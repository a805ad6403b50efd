"""Many small affine warps of one grey image, and their HOG."""

from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.ops import hog

SIDE = 32
LENGTH = (SIDE // hog.CELL) ** 2 * hog.CHANNELS

_STEPS = np.arange(SIDE, dtype=np.float32)
_MOST_AT_ONCE = 1000  # cv2.remap takes under 2**15 rows


class Warps(NamedTuple):
    """A grey image, and an affine transform for each patch that is to be cut from it."""

    grey: np.ndarray
    matrices: np.ndarray  # (warps, 2, 3): from a patch's pixel (x, y, 1) to the image's

    def patches(self) -> np.ndarray:
        """(warps, SIDE, SIDE), with the image's edge repeated."""
        batches = np.array_split(self.matrices, -(-len(self.matrices) // _MOST_AT_ONCE))
        return np.concatenate([_patches(self.grey, batch) for batch in batches])


def warp_features(patches: np.ndarray) -> np.ndarray:
    """A row for each grey patch."""
    stack = cv2.cvtColor(patches.reshape(-1, SIDE), cv2.COLOR_GRAY2BGR).reshape(*patches.shape, 3)
    cells = SIDE // hog.CELL
    features = np.empty((len(patches), cells, cells, hog.CHANNELS), np.float32)
    hog.hog_each(stack, features)
    return features.reshape(len(patches), LENGTH)


def _patches(grey: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    x, y = (
        (across * _STEPS + (down * _STEPS[:, None] + start)).reshape(-1, SIDE)
        for across, down, start in matrices.transpose(1, 2, 0)[..., None, None]
    )
    stack = cv2.remap(grey, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return stack.reshape(-1, SIDE, SIDE)
