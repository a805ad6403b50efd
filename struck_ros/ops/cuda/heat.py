"""How much of a heat map lies in each of many boxes."""

import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel

_BOXES = 32  # per program


def box_sums(heats: torch.Tensor, boxes: torch.Tensor) -> torch.Tensor:
    """Each small map has its own boxes."""
    (items, rows, columns), count = heats.shape, boxes.shape[1]
    sums, side = heats.new_empty(items, count), triton.next_power_of_2(max(rows, columns, 16))
    programs = triton.cdiv(count, _BOXES), items
    _box_sums[programs](heats, boxes, sums, count, rows, columns, _BOXES, side)
    return sums


@kernel
def _box_sums(
    heats: tl.tensor,
    boxes: tl.tensor,
    sums: tl.tensor,
    count: int,
    rows: int,
    columns: int,
    BOXES: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    item, y, x = tl.program_id(1), tl.arange(0, SIDE)[:, None], tl.arange(0, SIDE)[None, :]
    box = item * count + tl.minimum(tl.program_id(0) * BOXES + tl.arange(0, BOXES), count - 1)
    heat = tl.load(heats + (item * rows + y) * columns + x, (y < rows) & (x < columns), 0.0)
    edges = boxes + 4 * box[:, None]
    column_sums = tl.dot(_shares(edges + 1, x), heat, input_precision="ieee")
    tl.store(sums + box, tl.sum(column_sums * _shares(edges, x), 1))


@triton.jit
def _shares(starts: tl.tensor, cells: tl.tensor) -> tl.tensor:
    """Of each cell, between a box's two edges along one axis."""
    at = cells.to(tl.float32)
    inside = tl.minimum(at + 1, tl.load(starts + 2)) - tl.maximum(at, tl.load(starts))
    return tl.maximum(inside, 0.0)
