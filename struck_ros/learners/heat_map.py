"""A head that turns a ConvNet layer into a heat map of where the target's centre is."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch.nn import functional

if TYPE_CHECKING:
    from struck_ros.learners.heat_map_settings import HeatMapSettings

_TINY = 1e-20


class HeatMapHead:
    """One convolution, fitted by ridge regression to a Gaussian on each remembered view.

    Lengths are in the layer's cells, and offsets (right, down) count from its middle. The first
    views stay for good; later ones fade, and take turns in the remaining slots.
    """

    def __init__(
        self,
        settings: HeatMapSettings,
        target_size: np.ndarray,
        first_layers: torch.Tensor,
        first_offsets: np.ndarray,
    ) -> None:
        self._settings = settings
        self._first, channels, self._side, _ = first_layers.shape
        width, height = (max(3, int(side * settings.reach) // 2 * 2 + 1) for side in target_size)
        self._kernel, self._padding = (height, width), (height // 2, width // 2)
        self._sigma = settings.sigma * math.sqrt(target_size.prod())
        slots = self._first + settings.memory
        self._views = first_layers.new_zeros(slots, self._side**2, channels)
        self._labels = first_layers.new_zeros(slots, 1, self._side, self._side)
        self._filter = first_layers.new_zeros(channels, height * width)
        self._views[: self._first] = self._prepare(first_layers)
        self._labels[: self._first] = torch.stack([self._label(at) for at in first_offsets])
        self._learnt = 0
        self.view_weights = np.zeros(slots, np.float32)
        self._fit(settings.first_steps)

    def heat(self, layer: torch.Tensor) -> torch.Tensor:
        """The heat map (side, side) of one view (1, channels, side, side)."""
        return self._convolve(self._prepare(layer), self._filter)[0, 0]

    def learn(self, layer: torch.Tensor, offset: np.ndarray) -> int:
        """Remember a view with the target at `offset`, and refit. Returns the slot it took."""
        slot = self._first + self._learnt % self._settings.memory
        self._learnt += 1
        self._views[slot], self._labels[slot] = self._prepare(layer)[0], self._label(offset)
        self.view_weights *= 1 - self._settings.learning_rate
        self.view_weights[slot] = self._settings.learning_rate
        self._fit(self._settings.steps)
        return slot

    def _prepare(self, layers: torch.Tensor) -> torch.Tensor:
        """(views, cells, channels), scaled so that a kernel-sized window has about unit length."""
        power = layers.square().mean(dim=(1, 2, 3), keepdim=True)
        scaled = layers * (power * self._filter.numel() + _TINY).rsqrt()
        return scaled.flatten(2).transpose(1, 2)

    def _label(self, offset: np.ndarray) -> torch.Tensor:
        cells = np.arange(self._side) - (self._side - 1) / 2
        across, down = np.exp(-0.5 * np.square((cells - offset[:, None]) / self._sigma))
        return self._filter.new_tensor(np.outer(down, across)[None])

    # With one output channel, a matrix product and a fold are much quicker than conv2d.
    def _convolve(self, views: torch.Tensor, taps: torch.Tensor) -> torch.Tensor:
        columns = (views @ taps).transpose(1, 2)
        return functional.fold(columns, self._side, self._kernel, padding=self._padding)

    def _convolve_transposed(self, views: torch.Tensor, maps: torch.Tensor) -> torch.Tensor:
        columns = functional.unfold(maps, self._kernel, padding=self._padding)
        return views.flatten(0, 1).T @ columns.transpose(1, 2).flatten(0, 1)

    def _fit(self, steps: int) -> None:
        """Conjugate gradients on the normal equations, from the present filter."""
        self.view_weights[: self._first] = (
            1 - self.view_weights[self._first :].sum()
        ) / self._first
        used, ridge = self._first + self._learnt, self._settings.ridge
        views = self._views[:used]
        weights = views.new_tensor(self.view_weights[:used]).view(-1, 1, 1, 1)
        errors = self._labels[:used] - self._convolve(views, self._filter)
        direction = torch.zeros_like(self._filter)
        last_norm = self._filter.new_ones(())
        for _ in range(steps):
            descent = self._convolve_transposed(views, weights * errors) - ridge * self._filter
            norm = descent.square().sum()
            direction = descent + norm / (last_norm + _TINY) * direction
            change = self._convolve(views, direction)
            curvature = (weights * change.square()).sum() + ridge * direction.square().sum()
            step = (descent * direction).sum() / (curvature + _TINY)
            self._filter += step * direction
            errors -= step * change
            last_norm = norm
