"""Settings of a heat-map head, apart from it so that presets import without torch."""

from dataclasses import dataclass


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
