"""The kernels' operations in plain torch, which `bench_kernels.py` times them against."""

import torch
from torch.nn import functional

from struck_ros.ops import hog
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.kernels import GAUSSIAN, INTERSECTION, Kernel

Tensor = torch.Tensor


def warp(pixels: Tensor, sources: Tensor, matrices: Tensor, size: tuple[int, int]) -> Tensor:
    """For square BGR sources of one size."""
    side = round((len(pixels) / len(sources) / 3) ** 0.5)
    images = pixels.view(-1, side, side, 3).permute(0, 3, 1, 2).float()
    x, y = torch.meshgrid(*(torch.arange(n, device=pixels.device) for n in size), indexing="xy")
    places = torch.stack([x, y, torch.ones_like(x)], -1).float() @ matrices[:, None].mT
    grid = places * (2 / (side - 1)) - 1
    patches = functional.grid_sample(images, grid, padding_mode="border", align_corners=True)
    return (patches + 0.5).byte().permute(0, 2, 3, 1)


def cell_features(patches: Tensor, gain: float, table: Tensor) -> Tensor:
    planes, device = patches.permute(0, 3, 1, 2).float(), patches.device
    padded = functional.pad(planes, (1, 1, 1, 1), "replicate")
    dx = padded[..., 1:-1, 2:] - padded[..., 1:-1, :-2]
    dy = padded[..., 2:, 1:-1] - padded[..., :-2, 1:-1]
    energy, strongest = (dx * dx + dy * dy).max(1, keepdim=True)
    direction = torch.atan2(dy.gather(1, strongest), dx.gather(1, strongest)) * (9 / torch.pi)
    turns = (direction - torch.arange(hog.BINS, device=device)[:, None, None] + 9) % 18 - 9
    per_pixel = energy.sqrt() * (1 - turns.abs()).relu()
    tent = 1 - (torch.arange(8, device=device) - 3.5).abs() / 4
    taps = tent.outer(tent).expand(hog.BINS, 1, 8, 8)
    signed = functional.conv2d(per_pixel, taps, stride=4, padding=2, groups=hog.BINS)
    unsigned = signed[:, :9] + signed[:, 9:]
    powers = functional.pad(unsigned.square().sum(1, keepdim=True), (1, 1, 1, 1), "replicate")
    gains = (4 * functional.avg_pool2d(powers, 2, 1) + hog.NOISE_ENERGY).rsqrt()
    cells, ends = torch.cat([signed, unsigned], 1), (slice(1, None), slice(-1))
    hogs = sum((cells * gains[..., y, x]).clamp(max=hog.CLIP) for y in ends for x in ends) / 2
    levels = (functional.avg_pool2d(planes, 2) * (LEVELS / 256)).long().unbind(1)
    colours = functional.avg_pool2d(table[levels].permute(0, 3, 1, 2), 2)
    return gain * torch.cat([hogs, colours], 1).permute(0, 2, 3, 1)


def correlate(features: Tensor, weights: Tensor) -> Tensor:
    maps = features.permute(0, 3, 1, 2).flatten(0, 1)
    return functional.conv2d(maps, weights.permute(0, 3, 1, 2), groups=len(weights))


def votes(features: Tensor, window: tuple[int, int], forest: list[Tensor]) -> Tensor:
    """For trees of depth two at most."""
    reads, planes, children, shares = forest
    windows = features.unfold(1, window[0], 1).unfold(2, window[1], 1)
    samples = windows.permute(0, 4, 5, 3, 1, 2).flatten(4).flatten(1, 3)
    dense = planes.new_zeros(*reads.shape[:3], samples.shape[1])
    dense.scatter_add_(3, reads.long(), planes[..., :-1])
    is_above = (dense.flatten(1, 2) @ samples).unflatten(1, reads.shape[1:3]) > planes[..., -1:]
    at = torch.zeros_like(is_above[:, :, 0], dtype=torch.long)
    for _ in range(2):
        low = children.gather(2, at)
        at = torch.where(low > 0, low + is_above.gather(2, at[:, :, None])[:, :, 0], at)
    return shares.gather(2, at).mean(1).unflatten(1, windows.shape[1:3])


def box_features(
    integral: Tensor, origins: Tensor, offsets: Tensor, weights: Tensor, gains: Tensor
) -> Tensor:
    places = origins[:, :, None, None] * integral.shape[3] + offsets[:, None]
    corners = integral.flatten(1).gather(1, places.flatten(1).long()).view(places.shape)
    return (corners * weights[:, None]).sum(3) * gains[:, None]


def expansion(function: Kernel, samples: Tensor, vectors: Tensor, betas: Tensor) -> Tensor:
    a, b = samples[:, :, None], vectors[:, None]
    if function.kind == GAUSSIAN:
        pairs = (-function.gamma * torch.cdist(samples, vectors).square()).exp()
    elif function.kind == INTERSECTION:
        pairs = torch.minimum(a, b).sum(3)
    else:
        pairs = (2 * a * b / (a + b + 1e-12)).sum(3)
    return (pairs @ betas[..., None])[..., 0]


def box_sums(heats: Tensor, boxes: Tensor) -> Tensor:
    cells = torch.arange(heats.shape[1], device=heats.device)
    inside = torch.minimum(cells + 1, boxes[..., 2:, None]) - cells.maximum(boxes[..., :2, None])
    across, down = inside.relu().unbind(2)
    return (down @ heats * across).sum(2)
