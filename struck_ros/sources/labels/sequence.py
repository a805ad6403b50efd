"""Frames with one target's labels."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from struck_ros.sources.labels.ground_truth import OTB_ORIGIN
from struck_ros.sources.labels.stamped import FIRST_ID
from struck_ros.sources.readers.footage import Footage, Stretch, Timeline


@dataclass(frozen=True, eq=False)
class LabelledSequence:
    name: str
    frames: Footage
    timeline: Timeline
    truth: np.ndarray  # a box per frame; NaN where the target is absent or there is no label
    labelled: np.ndarray  # whether each frame has a box, or is marked as absent
    corners: np.ndarray | None = None  # of each frame's rotated box, if there are any
    origin: int = OTB_ORIGIN  # the top-left pixel's number in the dataset's own files
    attributes: tuple[str, ...] = ()
    id: str = FIRST_ID  # the target's, among those in the same frames
    is_one_of_several: bool = False  # targets; its name then ends in its id
    is_recording: bool = False  # its labels go by stamp, not by line

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.truth[:, 0])

    def since(self, index: int) -> LabelledSequence:
        frames = replace(self.frames, first=int(self.timeline.numbers[index]))
        return self._rows(slice(index, None), frames, self.timeline.since(index))

    def from_first_box(self) -> LabelledSequence:
        if not self.present.any():
            raise ValueError(f"target {self.id} has no box on these frames")
        return self.since(int(self.present.argmax()))

    def within(self, stretch: Stretch) -> LabelledSequence:
        frames = replace(self.frames, stretch=stretch)
        timeline = frames.timeline()
        return self._rows(np.isin(self.timeline.numbers, timeline.numbers), frames, timeline)

    def _rows(self, rows: slice | np.ndarray, frames: Footage, times: Timeline) -> LabelledSequence:
        return replace(
            self,
            frames=frames,
            timeline=times,
            truth=self.truth[rows],
            labelled=self.labelled[rows],
            corners=None if self.corners is None else self.corners[rows],
        )


def line_by_line(name: str, frames: Footage, truth: np.ndarray, file: Path) -> LabelledSequence:
    """The sequence of a label file that has a line for each frame."""
    timeline = frames.timeline()
    if len(truth) != len(timeline.numbers):
        raise ValueError(f"{file} has {len(truth)} boxes for {len(timeline.numbers)} images")
    if np.isnan(truth[0]).any():
        raise ValueError(f"{file} has no box for the first frame")
    return LabelledSequence(name, frames, timeline, truth, np.ones(len(truth), bool))
