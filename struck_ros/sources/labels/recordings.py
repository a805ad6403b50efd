"""A bag, video or folder of images with labels that go by stamp or by frame number."""

from __future__ import annotations

import logging
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources.bags.detections import TRUTH_TOPIC, read_detections
from struck_ros.sources.bags.images import BagImages
from struck_ros.sources.bags.message_types import DETECTIONS
from struck_ros.sources.bags.reading import named_topic
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.labels.stamped import StampedBoxes
from struck_ros.sources.readers.footage import USUAL_RATE, WHOLE, Footage, Timeline
from struck_ros.sources.readers.video import Video

_WRITTEN_TOLERANCE = 0.001  # Seconds. A written stamp must be this near to its frame's.
_log = logging.getLogger(__name__)


def topic_labels(frames: Footage, name: str) -> dict[str, StampedBoxes]:
    """From the topic called `name`, or from /ground_truth if that is empty."""
    every = frames.topics if isinstance(frames, BagImages) else {}
    topics = sorted(topic for topic in every if topic.type == DETECTIONS)
    if topic := named_topic(topics, name or TRUTH_TOPIC):
        if labels := read_detections(frames.files, topic):
            return labels
        raise ValueError(f"{topic.name} has no boxes")
    choices = "".join(f", or --labels {topic.name}" for topic in topics)
    fault = f"{name} is no file and no Detection2DArray topic" if name else "it has no labels"
    raise ValueError(f"{fault}; run `struck label`, or give --labels FILE{choices}, or --box")


def with_labels(
    name: str, frames: Footage, labels: dict[str, StampedBoxes]
) -> list[LabelledSequence]:
    """A sequence per target that has a box in the stretch, over all frames of the stretch."""
    timeline, sequences = frames.timeline(), []
    for id, rows in labels.items():
        indices = labelled_frames(rows, frames, timeline)
        chosen = rows_by_frame(indices, len(timeline.stamps))
        truth, labelled = rows.taken(chosen)[0], chosen >= 0
        sequence = LabelledSequence(
            name, frames, timeline, truth, labelled, id=id, is_recording=True
        )
        if rows.by_model is not None:
            sequence = replace(sequence, by_model=labelled & rows.by_model[chosen])
        if len(labels) > 1:
            sequence = replace(sequence, name=f"{name}-{id}", is_one_of_several=True)
        sequences += [sequence] if sequence.present.any() else []
    if not sequences:
        raise ValueError(f"none of its {len(timeline.stamps)} frames has a labelled box")
    return sequences


def with_first_box(name: str, frames: Footage, box: Box) -> LabelledSequence:
    """A sequence whose only label is a box on the first frame that can be decoded."""
    timeline = frames.timeline()
    labelled = timeline.numbers == next(frames.decoded())[0].number
    truth = np.where(labelled[:, None], box, np.nan)
    return LabelledSequence(name, frames, timeline, truth, labelled, is_recording=True)


def rows_of_target(
    targets: dict[str, StampedBoxes], sequence: LabelledSequence, file: Path
) -> StampedBoxes:
    """The rows with the sequence's id, or a file's only rows if they can be for no other target."""
    if sequence.id in targets:
        return targets[sequence.id]
    is_its_own = not sequence.is_one_of_several or file.stem.lower() == sequence.name.lower()
    if len(targets) == 1 and (is_its_own or not next(iter(targets.values())).has_id):
        return next(iter(targets.values()))
    raise ValueError(f"{file} has no target {sequence.id!r}; it has {', '.join(targets) or 'none'}")


def labelled_frames(rows: StampedBoxes, frames: Footage, timeline: Timeline) -> np.ndarray:
    """The timeline's row for each row of labels, or -1 for one that is outside the stretch."""
    return _matched_frames(_by_true_time(rows, frames), timeline, frames.stretch == WHOLE)


def answered_frames(rows: StampedBoxes, sequence: LabelledSequence, file: Path) -> np.ndarray:
    """The frame of each row of results, or -1."""
    timeline = sequence.timeline
    indices = _matched_frames(_by_true_time(rows, sequence.frames), timeline, is_whole=False)
    if (indices < 0).all():
        count = len(timeline.stamps)
        raise ValueError(f"none of the {len(indices)} rows in {file} is among its {count} frames")
    return indices


def rows_by_frame(frames: np.ndarray, count: int) -> np.ndarray:
    """From each row's frame to each frame's row; -1 stands for none."""
    rows = np.full(count + 1, -1)
    rows[frames] = np.arange(len(frames))
    return rows[:count]


def _by_true_time(rows: StampedBoxes, frames: Footage) -> StampedBoxes:
    """Go by frame number if the stamps count frames at a bare video stream's assumed rate.

    A file such as clip.h264 has no timestamps. OpenCV then assumes 25 frames a second, whatever
    rate the stream states, and so do the labels that were made through it.
    """
    rate = frames.assumed_rate if isinstance(frames, Video) and rows.numbers is None else None
    if not rate or abs(rows.stamps - (rows.stamps * rate).round() / rate).max() > 1e-5:
        return rows
    stamps = replace(frames, stretch=WHOLE, first=0).timeline().stamps
    if (frames_of(rows.stamps, stamps, _WRITTEN_TOLERANCE) >= 0).all():
        return rows
    return rows._replace(numbers=(rows.stamps * rate).round().astype(int))


def _numbered_frames(numbers: np.ndarray, timeline: Timeline, is_whole: bool) -> np.ndarray:
    last = timeline.numbers[-1]
    if is_whole and len(numbers) and numbers.max() > last:
        hint = "; they may count from 1" if numbers.max() == last + 1 and numbers.min() else ""
        raise ValueError(
            f"the labels reach frame {numbers.max()}, but counted from 0 the source's last frame "
            f"is {last}{hint}"
        )
    found, counts = np.unique(numbers, return_counts=True)
    if (counts > 1).any():
        raise ValueError(f"a target has two rows for frame {found[counts.argmax()]}")
    indices = np.searchsorted(timeline.numbers, numbers)
    return np.where(np.isin(numbers, timeline.numbers), indices, -1)


def _matched_frames(rows: StampedBoxes, timeline: Timeline, is_whole: bool) -> np.ndarray:
    """Each row's frame, or -1. Unless the timeline `is_whole`, rows may lie before or after it."""
    if rows.numbers is not None:
        return _numbered_frames(rows.numbers, timeline, is_whole)
    stamps, is_written = timeline.stamps, rows.logged is None
    # A recorder misses images, and a message with no stamp is dated by when it came.
    tolerance = _WRITTEN_TOLERANCE if is_written else frame_interval(timeline) / 2
    indices = frames_of(rows.stamps, stamps, tolerance)
    is_inside = (stamps.min() <= rows.stamps) & (rows.stamps <= stamps.max())
    strays = rows.stamps[(indices < 0) & (is_inside | is_whole)]
    if len(strays):
        fault = (
            f"{len(strays)} of {len(indices)} stamps, such as {strays[0]:.6f}, match none of the "
            f"{len(stamps)} frames, which run from {stamps[0]:.6f} to {stamps[-1]:.6f}"
        )
        if is_written or (indices < 0).all():
            raise ValueError(fault)
        _log.warning("%s; they are left out", fault)
    found, counts = np.unique(indices[indices >= 0], return_counts=True)
    if is_written and (counts > 1).any():
        raise ValueError(f"a target has two rows for stamp {stamps[found[counts.argmax()]]:.6f}")
    return indices


def frames_of(stamps: np.ndarray, frames: np.ndarray, tolerance: float) -> np.ndarray:
    """The index of each stamp's frame, or -1. Equal stamps go to equal frames in their order."""
    order = np.argsort(frames, kind="stable")
    ordered = frames[order]
    after = np.searchsorted(ordered, stamps).clip(max=len(frames) - 1)
    before = np.searchsorted(ordered, ordered[(after - 1).clip(min=0)])
    is_before = abs(ordered[before] - stamps) <= abs(ordered[after] - stamps)
    found, taken = np.full(len(stamps), -1), defaultdict[int, int](int)
    for row, nearest in enumerate(np.where(is_before, before, after).tolist()):
        if abs(ordered[nearest] - stamps[row]) <= tolerance:
            place = nearest + taken[nearest]
            is_repeat = place < len(frames) and ordered[place] == ordered[nearest]
            found[row] = order[place if is_repeat else nearest]
            taken[nearest] += 1
    return found


def frame_interval(timeline: Timeline) -> float:
    """The usual seconds from one frame to the next."""
    gaps = np.diff(timeline.stamps)
    return float(np.median(gaps[gaps > 0])) if (gaps > 0).any() else 1 / USUAL_RATE
