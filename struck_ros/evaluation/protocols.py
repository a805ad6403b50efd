"""The Object Tracking Benchmark's three ways to start a tracker on a sequence, and VOT's."""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import NamedTuple

import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources.labels.sequence import LabelledSequence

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
    """TRE: true boxes spread over the frames that have one, as OTB's toolkit spreads them."""
    has_box = np.flatnonzero(~np.isnan(truth).any(axis=1))
    usable = has_box[has_box <= max(len(truth) - _SHORTEST_RUN, has_box[0])]
    gaps = (count or _STARTS) - 1
    places = np.arange(gaps + 1) * len(usable) // max(gaps, 1)
    chosen = np.unique(usable[places.clip(max=len(usable) - 1)])
    return [Start(frame, Box(*truth[frame].tolist())) for frame in chosen.tolist()]


def shifted_starts(truth: np.ndarray, count: int | None = None) -> list[Start]:
    """SRE: the first true box shifted, scaled, or pulled out at a corner."""
    boxes = truth[0] + np.tile(truth[0, 2:], 2) * _FIRST_BOX_ERRORS[:count]
    return [Start(0, Box(*box)) for box in boxes.tolist()]


PROTOCOLS: dict[str, Callable[[np.ndarray, int | None], list[Start]]] = {
    "ope": one_pass,
    "tre": later_starts,
    "sre": shifted_starts,
    VOT: one_pass,  # It also starts again after each failure: see `WithRestarts`.
}


def check_runs(protocols: Collection[str], count: int | None) -> None:
    """Raise ValueError if these protocols cannot make this number of runs."""
    if count and "sre" in protocols and count > len(_FIRST_BOX_ERRORS):
        raise ValueError(
            f"sre has {len(_FIRST_BOX_ERRORS)} first boxes, so --runs {count} is too many"
        )
    if count and count > 1 and not {"tre", "sre"} & set(protocols):
        raise ValueError(f"{', '.join(protocols)} makes one run; --runs is for tre and sre")


def starts_of(sequence: LabelledSequence, protocol: str, count: int | None) -> list[Start]:
    """A sequence's starts. TRE leaves out the frames on which its benchmark forbids a start."""
    truth, forbidden = sequence.truth, sequence.no_start
    if protocol == "tre" and forbidden is not None and (sequence.present & ~forbidden).any():
        truth = np.where(forbidden[:, None], np.nan, truth)
    return PROTOCOLS[protocol](truth, count)
