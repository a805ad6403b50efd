"""FCNT's head: a choice of a layer's channels, and two convolutions from them to a heat map."""

from __future__ import annotations

import torch
from torch.nn import functional

_HIDDEN = 32
_SELECTION_STEPS = 100
_SELECTION_RATE = 1e-4
_DROPOUT = 0.3
_FIRST_STEPS = 50
# Plain momentum: Adam gives rare channels as much weight as common ones, and so learns one view.
_RATE, _MOMENTUM, _WEIGHT_DECAY = 2e-4, 0.9, 1.0
_MAX_GRADIENT = 10.0  # several times the usual length; it keeps the steps from diverging


class FcntHead:
    """FCNT's small network, which turns one VGG layer into a heat map.

    Layers are (views, channels, side, side), and labels are (views, 1, side, side).
    """

    def __init__(
        self, layer: torch.Tensor, label: torch.Tensor, channels: int, dtype: torch.dtype, seed: int
    ) -> None:
        """`dtype` is the one in which the large convolution is computed."""
        random, self._dtype = torch.Generator().manual_seed(seed), dtype
        self._channels = _saliency(_normalised(layer), label, random).topk(channels).indices
        shapes = (_HIDDEN, channels, 9, 9), (1, _HIDDEN, 5, 5)
        self._weights = [
            (spread * torch.randn(shape, generator=random))
            .to(layer.device, memory_format=torch.channels_last)
            .requires_grad_()
            for spread, shape in zip((1e-4, 0.03), shapes, strict=True)
        ]
        self._optimiser = torch.optim.SGD(self._weights, _RATE, _MOMENTUM, 0, _WEIGHT_DECAY)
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
            torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT)
            self._optimiser.step()

    def _chosen(self, layers: torch.Tensor) -> torch.Tensor:
        chosen = _normalised(layers[:, self._channels])
        return chosen.to(self._dtype, memory_format=torch.channels_last)

    def _forward(self, chosen: torch.Tensor) -> torch.Tensor:
        wide, narrow = self._weights
        hidden = functional.conv2d(chosen, wide.to(self._dtype), padding="same")
        return functional.conv2d(hidden.float().relu(), narrow, padding="same")


def _normalised(layers: torch.Tensor) -> torch.Tensor:
    """Each view by itself, so that blur or dim light does not lower its heat."""
    return layers * (layers.square().mean(dim=(1, 2, 3), keepdim=True) + 1e-12).rsqrt()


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
