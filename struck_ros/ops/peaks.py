"""The separate summits of a score map."""

import numpy as np

from struck_ros.ops.jit import jit


@jit
def peaks(scores: np.ndarray, down: int, across: int, count: int) -> list[tuple[int, int]]:
    """Rows and columns of up to `count` local maxima, highest first.

    One that is within `down` rows and `across` columns of a higher one is left out.
    """
    rows, columns = scores.shape
    summits = np.full((rows, columns), -np.inf, np.float32)
    for y in range(rows):
        for x in range(columns):
            highest = scores[y, x]
            for near_y in range(max(y - 1, 0), min(y + 2, rows)):
                for near_x in range(max(x - 1, 0), min(x + 2, columns)):
                    highest = max(highest, scores[near_y, near_x])
            if scores[y, x] == highest:
                summits[y, x] = highest
    found = []
    for _ in range(count):
        y, x = divmod(int(np.argmax(summits)), columns)
        if summits[y, x] == -np.inf:
            break
        found.append((y, x))
        summits[max(y - down, 0) : y + down + 1, max(x - across, 0) : x + across + 1] = -np.inf
    return found
