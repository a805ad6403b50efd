"""The box network's layers in torch, for training and for a GPU."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from struck_ros.box_network import BOX_PIXELS, SEARCH_PIXELS, TEMPLATE_PIXELS

STRIDE = 8  # pixels to a feature cell
CHANNELS = 64  # of the trunk's features

_CELLS = SEARCH_PIXELS // STRIDE
_TEMPLATE_CELLS = TEMPLATE_PIXELS // STRIDE
_HEADS = 2  # attention heads for each template
_KEY_CHANNELS = 32
_VALUE_CHANNELS = 8
_OWN_CHANNELS = 40  # of the search crop's features, which the head sees beside the matches


def _convolution(inputs: int, outputs: int, size: int = 3, stride: int = 1) -> nn.Sequential:
    # A kernel that halves the resolution is padded so that each cell stays near its pixels.
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, (size - 1) // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Context(nn.Module):
    """Adds to each cell what two layers at half the resolution see around it."""

    def __init__(self, channels: int, coarse_channels: int) -> None:
        super().__init__()
        self.down = _convolution(channels, coarse_channels, stride=2)
        self.wide = _convolution(coarse_channels, coarse_channels)
        self.up = nn.Conv2d(coarse_channels, channels, 1)

    def forward(self, fine: Tensor) -> tuple[Tensor, Tensor]:
        coarse = self.down(fine)
        coarse = coarse + self.wide(coarse)
        return fine + functional.interpolate(self.up(coarse), scale_factor=2.0), coarse


class BoxNet(nn.Module):
    """Crops are 8-bit BGR tensors of (batch, rows, columns, 3)."""

    order: Tensor
    cell_centres: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _convolution(3, 16, size=4, stride=2),
            _convolution(16, 32, stride=2),
            _convolution(32, 32),
            _convolution(32, CHANNELS, stride=2),
            _convolution(CHANNELS, CHANNELS),
        )
        self.trunk_context = _Context(CHANNELS, 96)
        self.keys = nn.Conv2d(CHANNELS, _HEADS * _KEY_CHANNELS, 1)
        self.values = nn.Conv2d(CHANNELS, _HEADS * _VALUE_CHANNELS, 1)
        self.own = nn.Conv2d(CHANNELS, _OWN_CHANNELS, 1)
        self.sharpness = nn.Parameter(torch.full((1, 2 * _HEADS, 1, 1), 10.0))

        # Template cells are ordered from the middle outwards. A cell's value starts as where it
        # lies in the box, so that a match says at once which part of the target it is.
        steps = (torch.arange(_TEMPLATE_CELLS) + 0.5 - _TEMPLATE_CELLS / 2) * STRIDE / BOX_PIXELS
        down, across = (each.flatten() for each in torch.meshgrid(steps, steps, indexing="ij"))
        reach = torch.maximum(down.abs(), across.abs())
        self.register_buffer("order", reach.argsort(stable=True))
        self._inside, self._edge = int((reach < 0.4).sum()), int((reach < 0.6).sum())
        inside = (3 - 5 * reach).clamp(0, 1)
        places = torch.zeros(1, _HEADS, _VALUE_CHANNELS, len(reach))
        places[:, :, :3] = 2 * torch.stack([inside - 0.5, 2 * across * inside, 2 * down * inside])
        self.places = nn.Parameter(places)

        matches = 2 * _HEADS * (_VALUE_CHANNELS + 2)
        self.mix = _convolution(matches + _OWN_CHANNELS, CHANNELS, size=1)
        self.prior = nn.Parameter(torch.zeros(1, CHANNELS, _CELLS, _CELLS))
        self.near = _convolution(CHANNELS, CHANNELS)
        self.head_context = _Context(CHANNELS, 96)
        self.last = _convolution(CHANNELS, 48)
        self.edges = nn.Conv2d(48, 8, 1)
        self.summary = _convolution(96, 64, stride=2)
        self.verdict = nn.Sequential(nn.Linear(64 * 9 + 48, 64), nn.ReLU(), nn.Linear(64, 3))
        steps = (torch.arange(_CELLS) + 0.5 - _CELLS / 2) * STRIDE / BOX_PIXELS
        down, across = (each.flatten() for each in torch.meshgrid(steps, steps, indexing="ij"))
        self.register_buffer("cell_centres", torch.stack([across, down, across, down]))

    def features(self, crops: Tensor) -> Tensor:
        pixels = crops.permute(0, 3, 1, 2).float() * (1 / 64) - 2
        return self.trunk_context(self.stem(pixels))[0]

    def trunk(self, crops: Tensor) -> Tensor:
        """Features for the heat map, as (batch, rows, columns, channels) at twice the stride."""
        return functional.avg_pool2d(self.features(crops), 2).permute(0, 2, 3, 1)

    def embed(self, templates: Tensor) -> Tensor:
        """Each template cell's keys and values, as (batch, heads, channels, cells)."""
        features, cells = self.features(templates), _TEMPLATE_CELLS**2
        keys = _unit(self.keys(features).reshape(-1, _HEADS, _KEY_CHANNELS, cells))
        values = self.values(features).reshape(-1, _HEADS, _VALUE_CHANNELS, cells)
        return torch.cat([keys, 0.25 * values + self.places], dim=2)[..., self.order]

    def match(self, features: Tensor, embeddings: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The box's edges, the logits of its three scores, and the head's last feature map.

        `embeddings` has the first template's heads and then the recent one's.
        """
        queries = _unit(self.keys(features).reshape(-1, _HEADS, _KEY_CHANNELS, _CELLS**2))
        keys, values = embeddings[:, :, :_KEY_CHANNELS], embeddings[:, :, _KEY_CHANNELS:]
        cosines = keys.transpose(2, 3) @ torch.cat([queries, queries], dim=1)
        attention = (cosines.transpose(2, 3) * self.sharpness).softmax(dim=3)
        matches = torch.cat(
            [
                values @ attention.transpose(2, 3),
                4 * cosines[:, :, : self._inside].amax(dim=2, keepdim=True),
                4 * cosines[:, :, self._edge :].amax(dim=2, keepdim=True),
            ],
            dim=2,
        ).reshape(-1, 2 * _HEADS * (_VALUE_CHANNELS + 2), _CELLS, _CELLS)
        mixed = self.mix(torch.cat([matches, self.own(features)], dim=1))
        fine, coarse = self.head_context(self.near(mixed + self.prior))
        last = self.last(fine)

        # For each edge, every cell gives a weight and the edge's offset from that cell.
        maps = self.edges(last).flatten(2).float()
        weights = maps[:, :4].softmax(dim=2)
        edges = (weights * (self.cell_centres + 0.2 * maps[:, 4:])).sum(dim=2)
        at_edges = (last.flatten(2) * weights.mean(dim=1, keepdim=True)).sum(dim=2)
        logits = self.verdict(torch.cat([self.summary(coarse).flatten(1), at_edges], dim=1))
        return edges, logits.float(), last

    def forward(self, crops: Tensor, embeddings: Tensor) -> Tensor:
        """Seven numbers for each search crop.

        Four are the left, top, right and bottom edges, from the crop's middle and in sizes of the
        crop's own box. Three are logits: that the target is there, its expected overlap with the
        box if it is, and the share of it that nothing covers.
        """
        edges, logits, _ = self.match(self.features(crops), embeddings)
        return torch.cat([edges, logits], dim=1)


def _unit(vectors: Tensor) -> Tensor:
    return vectors / ((vectors * vectors).sum(dim=2, keepdim=True) + 1e-4).sqrt()
