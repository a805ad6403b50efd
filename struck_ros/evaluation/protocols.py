"""The Object Tracking Benchmark's three ways to start a tracker on a sequence, and VOT's."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box

VOT = "vot"

_STARTS = 20
_SHORTEST_RUN = 20  # frames
# Changes to x, y, width and height, in box sizes. Each four in a row are a balanced set.
_FIRST_BOX_ERRORS = (
    *((-0.1, 0, 0, 0), (0.1, 0, 0, 0), (0, -0.1, 0, 0), (0, 0.1, 0, 0)),
    *((-growth / 2, -growth / 2, growth, growth) for growth in (-0.2, 0.2, -0.1, 0.1)),
    *((left, top, 0.1, 0.1) for left, top in ((-0.1, -0.1), (0, 0), (0, -0.1), (-0.1, 0))),
)


class Start(NamedTuple):
    """The frame and the box on which a run begins."""

    frame: int
    box: Box


def one_pass(truth: np.ndarray, count: int | None = None) -> list[Start]:
    """OPE: the first true box."""
    return [Start(0, Box(*truth[0].tolist()))]


def later_starts(truth: np.ndarray, count: int | None = None) -> list[Start]:
    """TRE: true boxes spread evenly over the frames that show the target."""
    usable = truth[: max(len(truth) - _SHORTEST_RUN + 1, 1)]
    present = np.flatnonzero(~np.isnan(usable).any(axis=1))
    chosen = present[np.linspace(0, len(present) - 1, count or _STARTS).astype(int)]
    return [Start(frame, Box(*truth[frame].tolist())) for frame in np.unique(chosen).tolist()]


def shifted_starts(truth: np.ndarray, count: int | None = None) -> list[Start]:
    """SRE: the first true box shifted, scaled, or pulled out at a corner."""
    boxes = truth[0] + np.tile(truth[0, 2:], 2) * _FIRST_BOX_ERRORS[:count]
    return [Start(0, Box(*box)) for box in boxes.tolist()]


PROTOCOLS: dict[str, Callable[[np.ndarray, int | None], list[Start]]] = {
    "ope": one_pass,
    "tre": later_starts,
    "sre": shifted_starts,
    VOT: one_pass,  # and again after each failure: see `runs.run_with_restarts`
}
