"""Frames with one target's labels."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from struck_ros.sources import Frame
from struck_ros.sources.labels.ground_truth import OTB_ORIGIN, has_header
from struck_ros.sources.labels.stamped import FIRST_ID
from struck_ros.sources.readers.footage import Footage, Stretch, Timeline

_FAR_OUT = 0.25  # A box with this share of its area outside the frame is suspicious.
_MANY = 0.1  # With this share of suspicious boxes, a file may hold corners.


@dataclass(frozen=True, eq=False)
class LabelledSequence:
    """Footage and one target's labels. Each array has a row for each frame of the timeline."""

    name: str
    frames: Footage
    timeline: Timeline
    truth: np.ndarray  # The boxes. NaN where the target is absent or there is no label.
    labelled: np.ndarray  # Whether the frame has a box, or is marked as absent.
    corners: np.ndarray | None = None  # The corners of the rotated boxes, if there are any.
    origin: int = OTB_ORIGIN  # The top-left pixel's number in the dataset's own files.
    attributes: tuple[str, ...] = ()
    id: str = FIRST_ID  # The target's id among those in the same frames.
    is_one_of_several: bool = False  # The frames have other targets, so the name ends in the id.
    is_recording: bool = False  # The labels go by stamp or frame number, not by line.
    by_model: np.ndarray | None = None  # Whether the label is model-labelled, if that is known.
    no_start: np.ndarray | None = None  # Whether the benchmark forbids starting on the frame.

    @property
    def present(self) -> np.ndarray:
        """Whether each frame has a box."""
        return ~np.isnan(self.truth[:, 0])

    def frames_by_row(self) -> Iterator[Frame | None]:
        """Decode a frame for each row. One that is broken gives None."""
        done = 0
        for shot, frame in self.frames.decoded():
            index = self.timeline.index_of(shot.number)
            yield from [*[None] * (index - done), frame]
            done = index + 1
        if done < len(self.truth) and not self.frames.skips_broken_frames:
            raise ValueError(f"read {done} frames for {len(self.truth)} labels")
        yield from [None] * (len(self.truth) - done)

    def since(self, index: int) -> LabelledSequence:
        """The sequence from this row on."""
        frames = replace(self.frames, first=int(self.timeline.numbers[index]))
        return self._rows(slice(index, None), frames, self.timeline.since(index))

    def from_first_box(self) -> LabelledSequence:
        """The sequence from the first frame on which a tracker can start."""
        if not self.present.any():
            raise ValueError(f"target {self.id} has no box on these frames")
        rest = self.since(int(self.present.argmax()))
        if not self.frames.skips_broken_frames:
            return rest
        for index, frame in enumerate(rest.frames_by_row()):
            if frame is not None and not np.isnan(rest.truth[index, 0]):
                return rest.since(index)
        raise ValueError(f"none of the frames on which target {self.id} has a box can be decoded")

    def within(self, stretch: Stretch) -> LabelledSequence:
        """The part of the sequence that is in a stretch of its recording."""
        frames = replace(self.frames, stretch=stretch)
        timeline = frames.timeline()
        return self._rows(np.isin(self.timeline.numbers, timeline.numbers), frames, timeline)

    def _rows(self, rows: slice | np.ndarray, frames: Footage, times: Timeline) -> LabelledSequence:
        arrays = {k: v[rows] for k, v in vars(self).items() if isinstance(v, np.ndarray)}
        return replace(self, frames=frames, timeline=times, **arrays)  # type: ignore[arg-type]


def line_by_line(name: str, frames: Footage, truth: np.ndarray, file: Path) -> LabelledSequence:
    """The sequence of a label file that has a line for each frame."""
    timeline = frames.timeline()
    if len(truth) != len(timeline.numbers):
        raise ValueError(f"{file} has {len(truth)} boxes for {len(timeline.numbers)} images")
    if np.isnan(truth[0]).any():
        raise ValueError(f"{file} has no box for the first frame")
    refuse_corners(truth, frames, file)
    return LabelledSequence(name, frames, timeline, truth, np.ones(len(truth), bool))


def refuse_corners(boxes: np.ndarray, frames: Footage, file: Path) -> None:
    """Raise ValueError if boxes fit the frame as two corners, but not as a corner and a size."""
    boxes = boxes[~np.isnan(boxes[:, 0])]
    if not len(boxes) or not (boxes[:, 2:] > boxes[:, :2]).all():
        return
    if has_header(file):
        return
    size = None
    with suppress(ValueError):  # A frame that is broken is reported when it is tracked.
        size = np.array(next(iter(frames)).image.shape[1::-1])
    if size is None or (boxes[:, 2:] > 1.05 * size).any(axis=1).mean() > _MANY:
        return
    inside = np.minimum(boxes[:, :2] + boxes[:, 2:], size) - boxes[:, :2]
    is_far_out = inside.prod(axis=1) < (1 - _FAR_OUT) * boxes[:, 2:].prod(axis=1)
    if is_far_out.mean() > _MANY:
        raise ValueError(
            f"{file} seems to hold corners, x1, y1, x2, y2: read as x, y, width, height, "
            f"{is_far_out.sum()} of its {len(boxes)} boxes run far out of the {size[0]}x{size[1]} "
            "frame. Convert them, or if they are sizes, add the header x,y,width,height"
        )
