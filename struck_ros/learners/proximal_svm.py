"""The proximal SVM at each node of the oblique forest (Obli-RaF supplement, section 1).

With H = [X, -1] and labels y of +1 and -1, the plane [w; b] is  inverse @ H.T @ y,  where
inverse = (nu I + H.T @ H)^-1. A sample x lies on the positive side if  w @ x > b.
"""

import numpy as np

from struck_ros.ops.jit import jit


@jit
def reset(plane: np.ndarray, inverse: np.ndarray, nu: float) -> None:
    """The solution for no samples. Updating it with a batch gives that batch's solution."""
    plane[:] = 0
    inverse[:] = 0
    for i in range(len(plane)):
        inverse[i, i] = 1 / nu


@jit
def update(plane: np.ndarray, inverse: np.ndarray, design: np.ndarray, labels: np.ndarray) -> None:
    """Recursive least squares (equation 10), in place. `design` holds the new rows of H.

    Taking one row at a time turns the equation's matrix inverse into a division.
    """
    size = len(plane)
    gain = np.empty(size)
    for sample in range(len(design)):
        row, error, scale = design[sample], labels[sample], 1.0
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += inverse[i, j] * row[j]
            gain[i] = total
            scale += total * row[i]
            error -= plane[i] * row[i]
        for i in range(size):
            step = gain[i] / scale
            plane[i] += step * error
            for j in range(size):
                inverse[i, j] -= step * gain[j]
