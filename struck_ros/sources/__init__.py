"""Where frames and labels come from."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple, Protocol

import numpy as np


class Frame(NamedTuple):
    image: np.ndarray
    stamp: float  # seconds


class Source(Protocol):
    """Frames in order, decoded one at a time. Iterating again starts again."""

    @property
    def rate(self) -> float:
        """Frames a second."""

    @property
    def length(self) -> int | None:
        """How many frames to expect, if that is known."""

    def __iter__(self) -> Iterator[Frame]: ...
