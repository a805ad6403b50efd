"""The votes of an oblique forest for many candidates at once."""

from typing import NamedTuple

import numpy as np

from struck_ros.ops.jit import jit

LEAF = -1


class ForestArrays(NamedTuple):
    """A forest's arrays, by tree and node. A node's children come after it."""

    features: np.ndarray  # that the node's plane reads
    planes: np.ndarray  # their weights, then the threshold
    children: np.ndarray  # the lower of the two, or LEAF
    shares: np.ndarray  # of the class that is voted on


def sample_votes(samples: np.ndarray, forest: ForestArrays) -> np.ndarray:
    """The mean over trees of the share in the leaf that each row reaches."""
    starts = np.arange(samples.shape[1]) * len(samples)
    values = np.ascontiguousarray(samples.T, np.float32)
    return _votes(values.ravel(), starts, len(samples), *forest)


def window_votes(features: np.ndarray, window: tuple[int, int], forest: ForestArrays) -> np.ndarray:
    """The same for every window (rows, columns) of a map (rows, columns, channels)."""
    height, width, channels = features.shape
    row, column, channel = np.ogrid[: window[0], : window[1], :channels]
    starts = ((channel * height + row) * width + column).ravel()
    rows, columns = height - window[0] + 1, width - window[1] + 1
    # Windows that wrap round a row's end are scored too, which keeps the loops contiguous.
    planar = np.ascontiguousarray(features.transpose(2, 0, 1))
    flat = _votes(planar.ravel(), starts, (rows - 1) * width + columns, *forest)
    return np.resize(flat, (rows, width))[:, :columns]


@jit
def _votes(
    values: np.ndarray,
    starts: np.ndarray,
    count: int,
    features: np.ndarray,
    planes: np.ndarray,
    children: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Candidate i's feature f is `values[starts[f] + i]`.

    That fits both a transposed sample matrix and the overlapping windows of a feature map.
    """
    total = np.zeros(count, np.float32)
    side = np.empty(count, np.float32)
    at = np.empty(count, np.int32)
    for tree in range(len(children)):
        at[:] = 0
        for node in range(children.shape[1]):
            low, here = np.int32(children[tree, node]), np.int32(node)
            if low == LEAF:
                continue
            first, last = _extent(at, here)
            if first < last:
                _project(
                    values, starts, features[tree, node], planes[tree, node], first, last, side
                )
                _descend(at[first:last], side[first:last], here, low)
        for i in range(count):
            total[i] += shares[tree, at[i]]
    return total / np.float32(len(children))


@jit
def _extent(at: np.ndarray, node: np.int32) -> tuple[int, int]:
    first, last = 0, len(at)
    while first < last and at[first] != node:
        first += 1
    while first < last and at[last - 1] != node:
        last -= 1
    return first, last


@jit
def _project(
    values: np.ndarray,
    starts: np.ndarray,
    features: np.ndarray,
    plane: np.ndarray,
    first: int,
    last: int,
    out: np.ndarray,
) -> None:
    side = out[first:last]
    side[:] = -plane[-1]
    for k in range(len(features)):
        weight, column = np.float32(plane[k]), values[starts[features[k]] + first :]
        for i in range(len(side)):
            side[i] += weight * column[i]


@jit
def _descend(at: np.ndarray, side: np.ndarray, node: np.int32, low: np.int32) -> None:
    for i in range(len(at)):
        at[i] = low + np.int32(side[i] > 0) if at[i] == node else at[i]
