"""Where frames and labels come from."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class Frame(NamedTuple):
    image: np.ndarray
    stamp: float  # seconds
