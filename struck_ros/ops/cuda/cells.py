"""HOG and colour channels on cells of 4 pixels."""

import torch
import triton
import triton.language as tl

from struck_ros.ops import colour, hog
from struck_ros.ops.cuda.jit import kernel

_CELLS = 32  # per program
_BINS, _HALF, _CHANNELS = map(tl.constexpr, (hog.BINS, hog.BINS // 2, hog.CHANNELS))
_CLIP, _NOISE_ENERGY, _LEVELS = map(tl.constexpr, (hog.CLIP, hog.NOISE_ENERGY, colour.LEVELS))


def cell_features(
    patches: torch.Tensor, gain: float, table: torch.Tensor | None = None
) -> torch.Tensor:
    """(patches, rows, columns, channels): the HOG and any colour channels, times the gain."""
    rows, columns = patches.shape[1] // hog.CELL, patches.shape[2] // hog.CELL
    count, colours = len(patches) * rows * columns, 0 if table is None else table.shape[-1]
    signed = patches.new_empty(count, hog.BINS, dtype=torch.float32)
    energy, channels = signed.new_empty(count), hog.CHANNELS + colours
    features = signed.new_empty(len(patches), rows, columns, channels)
    programs, sizes = (triton.cdiv(count, _CELLS),), (count, rows, columns)
    _histograms[programs](patches, signed, energy, *sizes, _CELLS, num_warps=8)
    _normalise[programs](signed, energy, features, gain, channels, *sizes, _CELLS)
    if colours:
        lanes = triton.next_power_of_2(colours)
        _colours[programs](patches, table, features, gain, colours, count, columns, _CELLS, lanes)
    return features


@kernel
def _histograms(
    patches: tl.tensor,
    signed: tl.tensor,
    energy: tl.tensor,
    count: int,
    rows: int,
    columns: int,
    CELLS: tl.constexpr,
) -> None:
    """Each cell gathers its 8x8 pixels. Scattering would need atomics, whose order varies."""
    cell = tl.minimum(tl.program_id(0) * CELLS + tl.arange(0, CELLS), count - 1)
    down, across = tl.arange(0, 64)[None, :] // 8, tl.arange(0, 64)[None, :] % 8
    y = (cell // columns % rows * 4 - 2)[:, None] + down
    x = (cell % columns * 4 - 2)[:, None] + across
    height, width = 4 * rows, 4 * columns
    is_inside = (y >= 0) & (y < height) & (x >= 0) & (x < width)
    pixel = patches + 3 * ((cell // (rows * columns) * height)[:, None] + y) * width + 3 * x
    left, right = tl.where(x > 0, -3, 0), tl.where(x < width - 1, 3, 0)
    above, below = tl.where(y > 0, -3 * width, 0), tl.where(y < height - 1, 3 * width, 0)
    dx, dy = tl.zeros((CELLS, 64), tl.float32), tl.zeros((CELLS, 64), tl.float32)
    for plane in tl.static_range(3):
        own_dx = _difference(pixel + plane, right, left, is_inside)
        own_dy = _difference(pixel + plane, below, above, is_inside)
        is_stronger = own_dx * own_dx + own_dy * own_dy > dx * dx + dy * dy
        dx, dy = tl.where(is_stronger, own_dx, dx), tl.where(is_stronger, own_dy, dy)
    nearness = (1 - tl.abs(down - 3.5) / 4) * (1 - tl.abs(across - 3.5) / 4)
    strength, direction = tl.sqrt(dx * dx + dy * dy) * nearness, _direction(dx, dy)
    total = tl.zeros((CELLS,), tl.float32)
    for each in tl.static_range(_HALF):
        # Directions wrap round, so the opposite bin is as near as this one is far from half a turn.
        turn = tl.abs(direction - each)
        from_opposite = tl.abs(turn - _HALF)
        forward = tl.sum(strength * tl.maximum(from_opposite - (_HALF - 1), 0.0), 1)
        backward = tl.sum(strength * tl.maximum(1 - from_opposite, 0.0), 1)
        tl.store(signed + cell * _BINS + each, forward)
        tl.store(signed + cell * _BINS + each + _HALF, backward)
        total += (forward + backward) * (forward + backward)
    tl.store(energy + cell, total)


@triton.jit
def _difference(
    pixel: tl.tensor, ahead: tl.tensor, behind: tl.tensor, is_inside: tl.tensor
) -> tl.tensor:
    value = tl.load(pixel + ahead, is_inside, 0).to(tl.float32)
    return value - tl.load(pixel + behind, is_inside, 0).to(tl.float32)


@triton.jit
def _direction(dx: tl.tensor, dy: tl.tensor) -> tl.tensor:
    """In bins, by the CPU's polynomial arctangent."""
    run, rise = tl.abs(dx), tl.abs(dy)
    ratio = tl.minimum(run, rise) / (tl.maximum(run, rise) + 1e-6)
    angle = ratio * (2.25 + (1 - ratio) * (0.701 + 0.19 * ratio))
    angle = tl.where(rise > run, -angle + _BINS / 4, angle)
    angle = tl.where(dx < 0, -angle + _HALF, angle)
    return tl.where(dy < 0, -angle + _BINS, angle)


@kernel
def _normalise(
    signed: tl.tensor,
    energy: tl.tensor,
    features: tl.tensor,
    gain: float,
    channels: int,
    count: int,
    rows: int,
    columns: int,
    CELLS: tl.constexpr,
) -> None:
    cell = tl.minimum(tl.program_id(0) * CELLS + tl.arange(0, CELLS), count - 1)[:, None]
    row, column, channel = cell // columns % rows, cell % columns, tl.arange(0, 32)[None, :]
    is_unsigned = (channel >= _BINS) & (channel < _CHANNELS)
    first = signed + cell * _BINS + channel % _BINS
    values = tl.load(first) + tl.load(first + _HALF, is_unsigned, 0.0)
    total, own = tl.zeros((CELLS, 32), tl.float32), energy + cell
    for corner in tl.static_range(4):
        down = (tl.minimum(tl.maximum(row + corner // 2 * 2 - 1, 0), rows - 1) - row) * columns
        across = tl.minimum(tl.maximum(column + corner % 2 * 2 - 1, 0), columns - 1) - column
        block = tl.load(own) + tl.load(own + down) + tl.load(own + across)
        block += tl.load(own + down + across)
        total += tl.minimum(values * tl.rsqrt(block + _NOISE_ENERGY), _CLIP)
    tl.store(features + cell * channels + channel, total * 0.5 * gain, channel < _CHANNELS)


@kernel
def _colours(
    patches: tl.tensor,
    table: tl.tensor,
    features: tl.tensor,
    gain: float,
    colours: int,
    count: int,
    columns: int,
    CELLS: tl.constexpr,
    LANES: tl.constexpr,
) -> None:
    cell = tl.minimum(tl.program_id(0) * CELLS + tl.arange(0, CELLS), count - 1)[:, None]
    channel, line = tl.arange(0, LANES)[None, :], 12 * columns
    total = tl.zeros((CELLS, LANES), tl.float32)
    for group in tl.static_range(4):
        pixel = patches + (cell // columns * 4 + group // 2 * 2) * line
        pixel += (cell % columns * 4 + group % 2 * 2) * 3
        entry = tl.zeros((CELLS, 1), tl.int32)
        for plane in tl.static_range(3):
            upper, lower = pixel + plane, pixel + plane + line
            level = tl.load(upper).to(tl.int32) + tl.load(upper + 3).to(tl.int32)
            level += tl.load(lower).to(tl.int32) + tl.load(lower + 3).to(tl.int32)
            entry = entry * _LEVELS + level * _LEVELS // 1024
        total += tl.load(table + entry * colours + channel, channel < colours, 0.0)
    place = features + cell * (colours + _CHANNELS) + channel + _CHANNELS
    tl.store(place, total * 0.25 * gain, channel < colours)
