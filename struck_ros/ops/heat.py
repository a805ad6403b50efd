"""How much of a heat map lies in each of many boxes."""

import numpy as np


def box_sums(heat: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """Boxes are rows of left, top, right and bottom. A cell counts by the share that is inside."""
    left, top, right, bottom = boxes.astype(np.float32).T[..., None]
    down, across = (
        (np.minimum(cells + 1, end) - np.maximum(cells, start)).clip(0)
        for count, start, end in zip(heat.shape, (top, left), (bottom, right), strict=True)
        for cells in [np.arange(count, dtype=np.float32)]
    )
    return (down @ heat * across).sum(axis=1)
