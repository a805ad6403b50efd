"""The boxes on a bag's `Detection2DArray` topic."""

from __future__ import annotations

import math
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np

from struck_ros.geometry import as_box
from struck_ros.sources.bags.finding import Topic
from struck_ros.sources.bags.reading import read_messages
from struck_ros.sources.labels.stamped import FIRST_ID, MODEL_LABELLED, StampedBoxes, without_empty
from struck_ros.sources.readers.messages import SECOND, seconds, upright_box
from struck_ros.trackers.confidence import State

TRUTH_TOPIC = "/ground_truth"
TRACKS_TOPIC = "/tracker/tracks"


def read_detections(files: list[Path], topic: Topic) -> dict[str, StampedBoxes]:
    """By id, a row for each message. A message without the id says that it is absent."""
    times: list[tuple[float, float]] = []
    found: dict[str, dict[int, list[float]]] = defaultdict(dict)
    for logged, message in read_messages(files, topic):
        if message is None:
            raise ValueError(f"message {len(times)} on {topic.name} is damaged")
        headers = (each.header for each in (message, *message.detections))
        stamp = next(filter(None, (seconds(header.stamp) for header in headers)), logged / SECOND)
        for detection in message.detections:
            id = getattr(detection, "id", "") or FIRST_ID  # ROS 1's has none
            if len(times) in found[id]:
                raise ValueError(
                    f"{topic.name} has several boxes with the id {id!r} at stamp {stamp:.6f}; "
                    "each target needs an id of its own"
                )
            found[id][len(times)] = [*upright_box(detection.bbox), *_score_and_origin(detection)]
        times.append((stamp, logged / SECOND))
    stamps, log_times = np.array(times).T
    targets = {}
    for id, rows in found.items():
        table = np.tile([*[math.nan] * 4, 0.0, False], (len(times), 1))
        table[list(rows)] = list(rows.values())
        # A target that has no box may be uncertain or lost, so the states are not known.
        boxes, states = without_empty(table[:, :4]), np.full(len(times), "")
        targets[id] = StampedBoxes(
            stamps, boxes, table[:, 4], states, log_times, by_model=table[:, 5] > 0
        )
    return targets


def status_topic(tracks: str) -> str:
    """The name of a node's `~/status`, given that of its `~/tracks`."""
    return f"{tracks.rpartition('/')[0]}/status"


def with_status(rows: StampedBoxes, id: str, files: list[Path], topic: Topic) -> StampedBoxes:
    """Add what the node's `~/status` tells of a target: its state, and what it did not publish."""
    reports = {}
    for _, message in read_messages(files, topic):
        for entry in message.status if message else ():
            if entry.name == f"target {id}":
                reports[seconds(message.header.stamp)] = {kv.key: kv.value for kv in entry.values}
    boxes, confidence, states = rows.boxes.copy(), rows.confidence.copy(), []
    for index, stamp in enumerate(rows.stamps.tolist()):
        report, is_published = reports.get(stamp, {}), not np.isnan(boxes[index, 0])
        # The status leaves out a target that has been dropped.
        states.append(report.get("state", "" if is_published else str(State.LOST)))
        if report and not is_published:
            confidence[index] = float(report["confidence"])
            boxes[index] = as_box(report["box"]) if "box" in report else np.nan
    return rows._replace(boxes=boxes, confidence=confidence, states=np.array(states))


def _score_and_origin(detection: Any) -> tuple[float, bool]:
    """The best score, and whether the box's class says that it is model-labelled."""
    guesses = [getattr(result, "hypothesis", result) for result in detection.results]
    is_by_model = any(getattr(each, "class_id", "") == MODEL_LABELLED for each in guesses)
    return float(max((each.score for each in guesses), default=1.0)), is_by_model
