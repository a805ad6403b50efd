"""The linear score of every window of a feature map."""

import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel

_WINDOWS, _TAPS = 16, 512  # per program, and per step


def correlate(features: torch.Tensor, weights: torch.Tensor) -> torch.Tensor:
    """Each map (H, W, channels) has its own weights (h, w, channels)."""
    items, height, width, channels = features.shape
    rows, columns = height - weights.shape[1] + 1, width - weights.shape[2] + 1
    scores = features.new_empty(items, rows, columns)
    sizes = rows * columns, columns, height, width, channels, weights[0].numel(), weights.shape[2]
    programs = triton.cdiv(rows * columns, _WINDOWS), items
    _correlate[programs](features, weights, scores, *sizes, _WINDOWS, _TAPS, num_warps=8)
    return scores


@kernel
def _correlate(
    features: tl.tensor,
    weights: tl.tensor,
    scores: tl.tensor,
    count: int,
    columns: int,
    height: int,
    width: int,
    channels: int,
    taps: int,
    window_width: int,
    WINDOWS: tl.constexpr,
    TAPS: tl.constexpr,
) -> None:
    item, line = tl.program_id(1), window_width * channels
    window = tl.minimum(tl.program_id(0) * WINDOWS + tl.arange(0, WINDOWS), count - 1)
    origin = features + ((item * height + window // columns) * width + window % columns) * channels
    totals = tl.zeros((WINDOWS, TAPS), tl.float32)
    for first in range(0, taps, TAPS):
        tap = first + tl.arange(0, TAPS)[None, :]
        offset = tap // line * width * channels + tap % line
        values = tl.load(origin[:, None] + offset, tap < taps, 0.0)
        totals += values * tl.load(weights + item * taps + tap, tap < taps, 0.0)
    tl.store(scores + item * count + window, tl.sum(totals, 1))
