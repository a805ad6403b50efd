"""FCNT's head: a choice of a layer's channels, and two convolutions from them to a heat map."""

from __future__ import annotations

import torch
from torch.nn import functional

_HIDDEN = 32
_SELECTION_STEPS = 100
_SELECTION_RATE = 1e-4
_DROPOUT = 0.3
_FIRST_STEPS = 50
_RATE = 1e-4
_WEIGHT_DECAY = 0.005


class FcntHead:
    """Layers are (views, channels, side, side), and labels (views, 1, side, side)."""

    def __init__(
        self, layer: torch.Tensor, label: torch.Tensor, channels: int, dtype: torch.dtype, seed: int
    ) -> None:
        """`dtype` is the one in which the large convolution is computed."""
        random, self._dtype = torch.Generator().manual_seed(seed), dtype
        self._gain = 1 / (layer.square().mean().sqrt() + 1e-6)
        self._channels = _saliency(layer * self._gain, label, random).topk(channels).indices
        shapes = (_HIDDEN, channels, 9, 9), (1, _HIDDEN, 5, 5)
        self._wide, self._narrow = (
            (spread * torch.randn(shape, generator=random)).to(layer.device).requires_grad_()
            for spread, shape in zip((1e-4, 1e-2), shapes, strict=True)
        )
        self._optimiser = torch.optim.AdamW(
            [self._wide, self._narrow], _RATE, weight_decay=_WEIGHT_DECAY
        )
        self.train(layer, label, _FIRST_STEPS)

    @torch.no_grad()
    def heat(self, layer: torch.Tensor) -> torch.Tensor:
        return self._forward(self._chosen(layer))[0, 0]

    def train(
        self,
        layers: torch.Tensor,
        labels: torch.Tensor,
        steps: int,
        mask: torch.Tensor | float = 1.0,
    ) -> None:
        """Only errors where `mask` is 1 count."""
        chosen = self._chosen(layers)
        for _ in range(steps):
            self._optimiser.zero_grad()
            (mask * (self._forward(chosen) - labels)).square().mean().backward()
            self._optimiser.step()

    def _chosen(self, layers: torch.Tensor) -> torch.Tensor:
        chosen = layers[:, self._channels] * self._gain
        return chosen.to(self._dtype, memory_format=torch.channels_last)

    def _forward(self, chosen: torch.Tensor) -> torch.Tensor:
        hidden = functional.conv2d(chosen, self._wide.to(self._dtype), padding="same")
        return functional.conv2d(hidden.float().relu(), self._narrow, padding="same")


def _saliency(layer: torch.Tensor, label: torch.Tensor, random: torch.Generator) -> torch.Tensor:
    """By how much a fitted convolution's loss would rise without each channel, to second order."""
    weights = layer.new_zeros(1, layer.shape[1], 3, 3).requires_grad_()
    optimiser = torch.optim.Adam([weights], _SELECTION_RATE)
    for _ in range(_SELECTION_STEPS):
        kept = torch.rand(1, layer.shape[1], 1, 1, generator=random).to(layer.device) > _DROPOUT
        heat = functional.conv2d(layer, weights * kept / (1 - _DROPOUT), padding=1)
        optimiser.zero_grad()
        (heat - label).square().mean().backward()
        optimiser.step()
    weights = weights.detach()
    errors = functional.conv2d(layer, weights, padding=1) - label
    gradient = functional.conv_transpose2d(errors, weights, padding=1)
    curvature = weights.square().sum(dim=(2, 3), keepdim=True)
    return (curvature * layer.square() / 2 - gradient * layer).sum(dim=(0, 2, 3))
