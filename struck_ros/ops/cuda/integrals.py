"""Haar and histogram features of many boxes, as weighted sums of integral images."""

import numpy as np
import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel
from struck_ros.ops.integrals import GREY_BINS, Histograms, Layout

_BOXES, _FEATURES = 32, 64  # per program


def integrals(greys: torch.Tensor, layout: Layout) -> torch.Tensor:
    """(images, rows, columns, planes), for images with a spare first row and column.

    Whatever those hold drops out of every rectangle's sum, as does any overflow.
    """
    planes = greys[..., None]
    if isinstance(layout, Histograms):
        planes = planes // (256 // GREY_BINS) == torch.arange(GREY_BINS, device=greys.device)
    return planes.cumsum(1, dtype=torch.int32).cumsum(2, dtype=torch.int32).contiguous()


def corner_table(layout: Layout, width: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per feature: its corners' offsets in `integrals` of this width, their weights, its gain."""
    if not isinstance(layout, Histograms):
        return layout.corners @ (width, 1), layout.weights, layout.gains
    top, left, bottom, right = layout.cells.T
    corners = np.column_stack([y * width + x for y in (top, bottom) for x in (left, right)])
    offsets = (corners[:, None] * GREY_BINS + np.arange(GREY_BINS)[:, None]).reshape(-1, 4)
    gains = 1 / ((bottom - top) * (right - left) * len(top))
    return offsets, np.broadcast_to((1, -1, -1, 1), offsets.shape), gains.repeat(GREY_BINS)


def box_features(
    integral: torch.Tensor,
    origins: torch.Tensor,
    offsets: torch.Tensor,
    weights: torch.Tensor,
    gains: torch.Tensor,
) -> torch.Tensor:
    """(images, boxes, features). `origins` has each box's top times the width, plus its left."""
    (items, count), (_, length, corners) = origins.shape, offsets.shape
    features = gains.new_empty(items, count, length)
    sizes = count, length, integral[0].numel(), integral.shape[3]
    programs = triton.cdiv(count, _BOXES), triton.cdiv(length, _FEATURES), items
    tables = origins, offsets, weights, gains
    _box_features[programs](integral, *tables, features, *sizes, corners, _BOXES, _FEATURES)
    return features


@kernel
def _box_features(
    integral: tl.tensor,
    origins: tl.tensor,
    offsets: tl.tensor,
    weights: tl.tensor,
    gains: tl.tensor,
    out: tl.tensor,
    count: int,
    length: int,
    area: int,
    planes: int,
    CORNERS: tl.constexpr,
    BOXES: tl.constexpr,
    FEATURES: tl.constexpr,
) -> None:
    item = tl.program_id(2).to(tl.int64)
    box = item * count + tl.minimum(tl.program_id(0) * BOXES + tl.arange(0, BOXES), count - 1)
    feature = tl.minimum(tl.program_id(1) * FEATURES + tl.arange(0, FEATURES), length - 1)[None, :]
    origin, row = integral + item * area + tl.load(origins + box) * planes, item * length + feature
    total = tl.zeros((BOXES, FEATURES), tl.int32)
    for corner in tl.static_range(CORNERS):
        offset = tl.load(offsets + row * CORNERS + corner)
        total += tl.load(weights + row * CORNERS + corner) * tl.load(origin[:, None] + offset)
    tl.store(out + box[:, None] * length + feature, total.to(tl.float32) * tl.load(gains + row))
