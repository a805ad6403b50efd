"""Settings of a heat-map head, apart from it so that presets import without torch."""

from dataclasses import dataclass


@dataclass(frozen=True)
class HeatMapSettings:
    reach: float = 1.3  # the kernel's size, in target sizes
    sigma: float = 0.25  # of the Gaussian, in target sizes
    ridge: float = 0.01
    memory: int = 24  # views, besides the first frame's
    learning_rate: float = 0.05  # a new view's weight; the first frame has what the memory leaves
    first_steps: int = 25
    steps: int = 3
