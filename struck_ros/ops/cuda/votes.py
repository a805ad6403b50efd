"""The votes of an oblique forest on every window of a feature map."""

from collections.abc import Sequence

import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel

_WINDOWS, _TAPS = 128, 64  # per program, and per step


def votes(
    features: torch.Tensor, window: tuple[int, int], forest: Sequence[torch.Tensor]
) -> torch.Tensor:
    """Each map (H, W, channels) has its own forest. `forest` is a batch of `ForestArrays`."""
    (items, height, width, channels), (_, trees, nodes, taps) = features.shape, forest[0].shape
    rows, columns = height - window[0] + 1, width - window[1] + 1
    shares = features.new_empty(items, trees, rows, columns)
    sizes = rows * columns, columns, height, width, channels, window[1], trees, nodes, taps
    programs = items * trees, triton.cdiv(rows * columns, _WINDOWS)
    _votes[programs](features, *forest, shares, *sizes, _WINDOWS, _TAPS, num_warps=8)
    return shares.mean(dim=1)


@kernel
def _votes(
    values: tl.tensor,
    features: tl.tensor,
    planes: tl.tensor,
    children: tl.tensor,
    shares: tl.tensor,
    out: tl.tensor,
    count: int,
    columns: int,
    height: int,
    width: int,
    channels: int,
    window_width: int,
    trees: int,
    nodes: int,
    taps: int,
    WINDOWS: tl.constexpr,
    TAPS: tl.constexpr,
) -> None:
    """One tree takes some windows down together, a node at a time."""
    tree, line = tl.program_id(0), window_width * channels
    window = tl.minimum(tl.program_id(1) * WINDOWS + tl.arange(0, WINDOWS), count - 1)
    row = tree // trees * height + window // columns
    origin = values + (row * width + window % columns) * channels
    at = tl.zeros((WINDOWS,), tl.int32)
    for node in range(nodes):
        here = tree * nodes + node
        low = tl.load(children + here)
        if low > 0:
            is_here, plane = at == node, planes + here * (taps + 1)
            side = tl.zeros((WINDOWS,), tl.float32) - tl.load(plane + taps)
            for first in range(0, taps, TAPS):
                tap = first + tl.arange(0, TAPS)[None, :]
                feature = tl.load(features + here * taps + tap, tap < taps, 0)
                offset = feature // line * width * channels + feature % line
                read = tl.load(origin[:, None] + offset, is_here[:, None] & (tap < taps), 0.0)
                side += tl.sum(read * tl.load(plane + tap, tap < taps, 0.0), 1)
            at = tl.where(is_here, low + (side > 0).to(tl.int32), at)
    tl.store(out + tree * count + window, tl.load(shares + tree * nodes + at))
