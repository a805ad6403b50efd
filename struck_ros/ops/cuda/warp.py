"""Affine warps of 8-bit images: crops, and Obli-RaF's particles."""

import torch
import triton
import triton.language as tl

from struck_ros.ops.cuda.jit import kernel

_PIXELS = 1024  # per program


def warp(
    pixels: torch.Tensor, sources: torch.Tensor, matrices: torch.Tensor, size: tuple[int, int]
) -> torch.Tensor:
    """A BGR patch of `size` (width, height) per matrix, from a patch's pixel to its source's.

    `pixels` is flat. A row of `sources` has an image's start in it, rows, columns and channels.
    """
    width, height = size
    patches = pixels.new_empty(len(matrices), height, width, 3)
    programs = len(matrices), triton.cdiv(width * height, _PIXELS)
    _warp[programs](pixels, sources, matrices, patches, width * height, width, _PIXELS)
    return patches


@kernel
def _warp(
    pixels: tl.tensor,
    sources: tl.tensor,
    matrices: tl.tensor,
    patches: tl.tensor,
    area: int,
    width: int,
    PIXELS: tl.constexpr,
) -> None:
    item = tl.program_id(0).to(tl.int64)
    at = tl.program_id(1) * PIXELS + tl.arange(0, PIXELS)
    source, matrix = sources + 4 * item, matrices + 6 * item
    image = pixels + tl.load(source)
    rows, columns, channels = tl.load(source + 1), tl.load(source + 2), tl.load(source + 3)
    left, right, across = _taps(matrix, at % width, at // width, columns)
    top, bottom, down = _taps(matrix + 3, at % width, at // width, rows)
    for colour in tl.static_range(3):
        plane = image + colour * (channels // 3)
        upper = _blend(plane + top * columns * channels, left * channels, right * channels, across)
        lower = _blend(
            plane + bottom * columns * channels, left * channels, right * channels, across
        )
        value = upper + (lower - upper) * down + 0.5
        tl.store(patches + 3 * (item * area + at) + colour, value.to(tl.uint8), at < area)


@triton.jit
def _taps(row: tl.tensor, x: tl.tensor, y: tl.tensor, limit: tl.tensor) -> tuple:
    """Along one axis: two pixels within the image, and the second one's share."""
    position = tl.load(row) * x + tl.load(row + 1) * y + tl.load(row + 2)
    position = tl.minimum(tl.maximum(position, 0.0), limit - 1.0)
    # Clamped again as a whole number, so that not even a NaN reads outside the image.
    first = tl.minimum(tl.maximum(position.to(tl.int32), 0), limit - 1)
    return first, tl.minimum(first + 1, limit - 1), position - first


@triton.jit
def _blend(line: tl.tensor, first: tl.tensor, second: tl.tensor, share: tl.tensor) -> tl.tensor:
    start = tl.load(line + first).to(tl.float32)
    return start + (tl.load(line + second).to(tl.float32) - start) * share
