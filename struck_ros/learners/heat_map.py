"""A head that turns a ConvNet layer into a heat map of where the target's centre is."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

_TINY = 1e-20


@dataclass(frozen=True)
class HeatMapSettings:
    """The ridge regression that turns a ConvNet layer into a heat map."""

    reach: float = 1.3
    """The convolution's side, in target sizes. Raising it takes in more background."""
    sigma: float = 0.25
    """The spread of the Gaussian that it is trained to give, in target sizes."""
    ridge: float = 0.01
    """The regularisation. Raising it gives a smoother, weaker filter."""
    memory: int = 24
    """The views that are remembered, besides those of the first frame."""
    learning_rate: float = 0.05
    """A new view's weight. The first frame keeps the weight that the others leave."""
    first_steps: int = 25
    """The solver's steps on the first frame."""
    steps: int = 3
    """The solver's steps on each later view."""


class HeatMapHead:
    """One convolution, fitted by ridge regression to a Gaussian on each remembered view.

    A layer is an array of (side, side, channels). Lengths are in its cells, and offsets (right,
    down) count from its middle. The first views stay for good; later ones fade, and take turns in
    the remaining slots.
    """

    def __init__(
        self,
        settings: HeatMapSettings,
        target_size: np.ndarray,
        first_layers: np.ndarray,
        first_offsets: np.ndarray,
    ) -> None:
        self._settings = settings
        self._first, self._side, _, channels = first_layers.shape
        width, height = (max(3, int(side * settings.reach) // 2 * 2 + 1) for side in target_size)
        self._convolution = _Convolution(self._side, height, width)
        self._sigma = settings.sigma * math.sqrt(target_size.prod())
        slots = self._first + settings.memory
        self._views = np.zeros((slots, self._side**2, channels), np.float32)
        self._labels = np.zeros((slots, self._side**2), np.float32)
        self._filter = np.zeros((channels, height * width), np.float32)
        self._views[: self._first] = [self._prepare(each) for each in first_layers]
        self._labels[: self._first] = [self._label(each) for each in first_offsets]
        self._learnt = 0
        self.view_weights = np.zeros(slots, np.float32)
        self._fit(settings.first_steps)

    def heat(self, layer: np.ndarray) -> np.ndarray:
        """Return the heat map of one view."""
        heat = self._convolution.forward(self._prepare(layer)[None], self._filter)
        return heat.reshape(self._side, self._side)

    def learn(self, layer: np.ndarray, offset: np.ndarray) -> int:
        """Remember a view with the target at `offset`, and refit. Returns the slot it took."""
        slot = self._first + self._learnt % self._settings.memory
        self._learnt += 1
        self._views[slot], self._labels[slot] = self._prepare(layer), self._label(offset)
        self.view_weights *= 1 - self._settings.learning_rate
        self.view_weights[slot] = self._settings.learning_rate
        self._fit(self._settings.steps)
        return slot

    def _prepare(self, layer: np.ndarray) -> np.ndarray:
        """Return (cells, channels), scaled so that a kernel-sized window has about unit length."""
        cells = layer.reshape(self._side**2, -1)
        return cells / math.sqrt(np.square(cells).mean() * self._filter.size + _TINY)

    def _label(self, offset: np.ndarray) -> np.ndarray:
        cells = np.arange(self._side) - (self._side - 1) / 2
        across, down = np.exp(-0.5 * np.square((cells - offset[:, None]) / self._sigma))
        return np.outer(down, across).ravel()

    def _fit(self, steps: int) -> None:
        """Run conjugate gradients on the normal equations, from the present filter."""
        first, ridge, convolution = self._first, self._settings.ridge, self._convolution
        self.view_weights[:first] = (1 - self.view_weights[first:].sum()) / first
        used = first + self._learnt
        views, weights = self._views[:used], self.view_weights[:used, None]
        errors = self._labels[:used] - convolution.forward(views, self._filter)
        direction, last_norm = np.zeros_like(self._filter), 1.0
        for _ in range(steps):
            descent = convolution.gradient(views, weights * errors) - ridge * self._filter
            norm = float(np.vdot(descent, descent))
            direction = descent + norm / (last_norm + _TINY) * direction
            change = convolution.forward(views, direction)
            curvature = np.vdot(weights * change, change) + ridge * np.vdot(direction, direction)
            step = float(np.vdot(descent, direction) / (curvature + _TINY))
            self._filter += step * direction
            errors -= step * change
            last_norm = norm


class _Convolution:
    """A zero-padded convolution with one output channel, as a matrix product and a gather."""

    def __init__(self, side: int, height: int, width: int) -> None:
        cells = np.arange(side**2).reshape(side, side)
        padded = np.pad(cells, [(height // 2,) * 2, (width // 2,) * 2], constant_values=-1)
        windows = np.lib.stride_tricks.sliding_window_view(padded, (height, width))
        self._neighbours = windows.reshape(side**2, -1)  # each cell's neighbour under each tap
        self._is_inside = (self._neighbours >= 0).astype(np.float32)
        self._products = self._neighbours * (height * width) + np.arange(height * width)

    def forward(self, views: np.ndarray, taps: np.ndarray) -> np.ndarray:
        """Turn (views, cells, channels) and (channels, taps) into (views, cells)."""
        products = (views.reshape(-1, len(taps)) @ taps).reshape(len(views), -1)
        return np.einsum("vct,ct->vc", products.take(self._products, axis=1), self._is_inside)

    def gradient(self, views: np.ndarray, errors: np.ndarray) -> np.ndarray:
        """Return the taps' gradient of the dot product of `forward` with `errors`."""
        spread = errors.take(self._neighbours[:, ::-1], axis=1) * self._is_inside[:, ::-1]
        return views.reshape(errors.size, -1).T @ spread.reshape(errors.size, -1)
