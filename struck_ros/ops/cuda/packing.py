"""Laying several targets' inputs side by side, on the CPU, for one upload each."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.crop import crop

_MAX_REDUCTION = 2.5


def padded(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stacked in 32 bits at most, with zeros at the ends of the smaller ones."""
    narrow = {"f": np.float32, "i": np.int32}.get(arrays[0].dtype.kind, arrays[0].dtype)
    shape = map(max, zip(*(each.shape for each in arrays), strict=True))
    stack = np.zeros((len(arrays), *shape), narrow)
    for item, each in zip(stack, arrays, strict=True):
        item[tuple(map(slice, each.shape))] = each
    return stack


def joined(images: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """The `pixels` and `sources` that `warp` takes."""
    shapes = np.array([np.atleast_3d(each).shape for each in images])
    sizes = shapes.prod(axis=1)
    sources = np.column_stack([sizes.cumsum() - sizes, shapes]).astype(np.int32)
    return np.concatenate(images, axis=None), sources


def search_region(
    frame: np.ndarray, region: Box, size: tuple[int, int]
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels that a `crop` needs, and the matrix that warps them to it."""
    across, down = region.width / size[0], region.height / size[1]
    # The CPU reduces a large region sooner than it could copy it, and only it stretches deep ones.
    if max(across, down) > _MAX_REDUCTION or frame.dtype != np.uint8:
        return crop(frame, region, size), np.eye(2, 3)
    x, y = region.x + across / 2 - 0.5, region.y + down / 2 - 0.5
    rows, columns = _span(y, region.height, len(frame)), _span(x, region.width, frame.shape[1])
    matrix = np.array([[across, 0, x - columns.start], [0, down, y - rows.start]])
    return np.atleast_3d(frame)[rows, columns, :3], matrix


def _span(start: float, length: float, limit: int) -> slice:
    """Never empty: a region beyond the edge repeats the edge."""
    first, last = (min(max(math.floor(end), 0), limit - 1) for end in (start, start + length + 1))
    return slice(first, last + 1)
