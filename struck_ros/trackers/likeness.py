"""A second opinion on the best candidate: does it look as the target recently did?

The cues only rank candidates, so some candidate wins even when the target is gone.
"""

import numpy as np

from struck_ros.features import View

_LEARNING_RATE = 0.2


class Likeness:
    def __init__(self, view: View) -> None:
        self._template = _contrast(view, view.grid.radius, view.grid.radius)

    def measure(self, view: View, row: int, column: int) -> float:
        """The cosine between a candidate and the target's running mean."""
        window = _contrast(view, row, column)
        lengths = np.linalg.norm(window) * np.linalg.norm(self._template)
        return float(window @ self._template / (lengths + 1e-6))

    def learn(self, view: View) -> None:
        window = _contrast(view, view.grid.radius, view.grid.radius)
        self._template += _LEARNING_RATE * (window - self._template)


def _contrast(view: View, row: int, column: int) -> np.ndarray:
    """A window's features less the region's mean, which any part of the scene would share."""
    features: np.ndarray = view.features
    window = features[row : row + view.grid.rows, column : column + view.grid.columns]
    return (window - features[::3, ::3].mean(axis=(0, 1))).ravel()
