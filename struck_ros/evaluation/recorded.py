"""Score `~/tracks` as it was recorded, so that dropped frames and latency count."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from struck_ros.evaluation.runs import Delivery, Run, scored_truth
from struck_ros.sources.bags.detections import TRUTH_TOPIC, read_detections
from struck_ros.sources.bags.finding import BagFiles, Topic, find_bag
from struck_ros.sources.bags.images import BagImages
from struck_ros.sources.bags.message_types import DETECTIONS
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels.recordings import (
    answered_frames,
    frame_interval,
    frames_of,
    rows_of_target,
)
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.readers.messages import SECOND

_LATENCIES = -1.0, 10.0  # seconds; a median outside them means that the clocks differ


def recorded_run(path: Path, sequence: LabelledSequence) -> Run:
    """Each frame gets the newest box that had been published when the next frame came."""
    bag = find_bag(path)
    topics = list_topics(bag)
    targets = read_detections(bag.files, _tracks_topic(bag, list(topics)))
    rows, count = rows_of_target(targets, sequence, path), len(sequence.truth)
    assert rows.logged is not None
    frames = answered_frames(rows, sequence, path)
    answers = np.flatnonzero(frames >= 0)
    arrivals = _arrivals(bag, dict(topics), sequence)
    latencies = rows.logged[answers] - arrivals[frames[answers]]
    if not _LATENCIES[0] < np.median(latencies) < _LATENCIES[1]:
        raise ValueError(
            f"{path} logs its boxes {np.median(latencies):.0f} s after the images, so on another "
            "clock; record it with --use-sim-time, or record the images too"
        )
    deadlines = np.append(arrivals[1:], arrivals[-1] + frame_interval(sequence.timeline))
    # A coarse clock may log a box before its own frame.
    in_time_for = np.maximum(np.searchsorted(deadlines, rows.logged, "right"), frames)[answers]
    newest = np.full(count + 1, -1)
    np.maximum.at(newest, in_time_for, answers)
    shown = np.maximum.accumulate(newest)[:count]
    boxes, confidence, states = rows.taken(shown)
    delivery = Delivery(count - len(np.unique(frames[answers])), latencies.clip(min=0))
    return Run(boxes, scored_truth(sequence), 0.0, np.empty(0), confidence, states, None, delivery)


def _tracks_topic(bag: BagFiles, topics: list[Topic]) -> Topic:
    found = [each for each in topics if each.type == DETECTIONS and each.name != TRUTH_TOPIC]
    found = [each for each in found if each.name.endswith("/tracks")] or found
    if len(found) != 1:
        names = ", ".join(each.name for each in found) or "none"
        raise ValueError(
            f"{bag.path} must have one Detection2DArray topic of tracks; it has {names}"
        )
    return found[0]


def _arrivals(bag: BagFiles, topics: dict[Topic, int], sequence: LabelledSequence) -> np.ndarray:
    """When each frame came, by the recording's own clock if it has the images too."""
    source, timeline = sequence.frames, sequence.timeline
    if not isinstance(source, BagImages) or source.topic not in topics or bag.files == source.files:
        return np.maximum.accumulate(timeline.logged)
    shots = BagImages(bag.files, source.topic, topics).shots()
    stamps, logged = np.array([(shot.stamp, shot.logged) for shot in shots]).T / SECOND
    frames = frames_of(stamps, timeline.stamps, frame_interval(timeline) / 2)
    known, first = np.unique(frames[frames >= 0], return_index=True)
    if not len(known):
        return np.maximum.accumulate(timeline.logged)
    # The recorder may have missed some images.
    delays = logged[frames >= 0][first] - timeline.logged[known]
    everywhere = np.interp(np.arange(len(timeline.logged)), known, delays)
    return np.maximum.accumulate(timeline.logged + everywhere)
