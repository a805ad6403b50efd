"""Runs as files: ours, another tracker's, or a bag of `~/tracks` recorded from the node."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from struck_ros.evaluation.protocols import Start
from struck_ros.evaluation.runs import Restarts, Run, Timeliness, scored_truth, vot_overlap
from struck_ros.geometry import Box
from struck_ros.sources.bags.detections import (
    TRUTH_TOPIC,
    read_detections,
    status_topic,
    with_status,
)
from struck_ros.sources.bags.finding import (
    BagFiles,
    Topic,
    find_bag,
    is_bag,
    is_one_recording,
    named_kind,
)
from struck_ros.sources.bags.images import BagImages
from struck_ros.sources.bags.message_types import DETECTIONS, DIAGNOSTICS
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels.ground_truth import as_boxes, format_boxes, read_rows
from struck_ros.sources.labels.recordings import (
    answered_frames,
    frame_interval,
    frames_of,
    rows_by_frame,
    rows_of_target,
)
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.labels.stamped import (
    TRACK_COLUMNS,
    csv_text,
    is_stamped,
    label_row,
    read_stamped,
)
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.opening import source_base

_SKIPPED, _STARTED, _FAILED = 0, 1, 2  # VOT's lines in place of a box
_log = logging.getLogger(__name__)

_LATENCIES = -1.0, 10.0  # seconds; a median outside them means that the clocks differ


class ResultFiles:
    """One tracker's results: a folder with a file or bag per run, or the one file or bag."""

    def __init__(self, path: Path, is_for_one_source: bool) -> None:
        if not path.exists():
            raise FileNotFoundError(f"{path} does not exist")
        self._path = path
        self._is_single = path.is_file() or is_one_recording(path)
        if self._is_single and not is_for_one_source:
            raise ValueError(f"{path} is for one source; for several, give a folder of results")
        self._by_name: dict[str, set[Path]] = defaultdict(set)
        for each in () if self._is_single else sorted(path.rglob("[!.]*")):
            if named_kind(each) and each.is_file():
                self._by_name[_plain(source_base(each).name)].add(find_bag(each).path)
            elif each.suffix.lower() in (".txt", ".csv"):
                self._by_name[_plain(each.stem)].add(each)

    def runs(
        self, starts_by_name: Mapping[str, list[Start]], restarts: bool, sequence: LabelledSequence
    ) -> list[Run]:
        starts = starts_by_name[sequence.name]
        if self._is_single and len(starts) > 1:
            raise ValueError(f"{self._path} is one run; this protocol has {len(starts)}")
        runs = []
        for name, start in zip(run_names(sequence, len(starts)), starts, strict=True):
            file = self._path if self._is_single else self._find(name, sequence, restarts)
            first = _own_start(file, sequence, start) if starts[-1].frame else start.frame
            runs.append(_read_run(file, sequence.since(first), restarts))
        return runs

    def _find(self, name: str, sequence: LabelledSequence, restarts: bool) -> Path:
        # GOT-10k and VOT number their repetitions. One stamped file may hold all targets.
        names = [name, f"{name}_001", name.removesuffix(f"-{sequence.id}")]
        for each in names if sequence.is_one_of_several else names[:2]:
            found = sorted(self._by_name.get(_plain(each), ()))
            experiment = "baseline" if restarts else "unsupervised"
            found = [file for file in found if experiment in file.parts] or found
            if len(found) > 1:
                raise ValueError(f"both {found[0]} and {found[1]} could be its results")
            if found:
                return found[0]
        raise ValueError(f"{self._path} has no results called {name}")


def _file_name(name: str) -> str:
    """Ids come from users' files, so a name must not lead out of its folder."""
    return re.sub(r"^\.|[/\\\x00-\x1f]", lambda match: f"%{ord(match[0]):02X}", name)


def run_names(sequence: LabelledSequence, count: int) -> list[str]:
    name = _file_name(sequence.name)
    return [f"{name}.{number}" for number in range(1, count + 1)] if count > 1 else [name]


def run_file(sequence: LabelledSequence, run: Run) -> tuple[str, str]:
    """The suffix and the text of a run's file, which `ResultFiles` reads."""
    if sequence.is_recording and not run.restarts and run.confidence is not None:
        return ".csv", _stamped_text(sequence, run)
    lines = format_boxes(run.boxes, sequence.origin).splitlines()
    if run.restarts:
        marks = dict.fromkeys(np.flatnonzero(np.isnan(run.boxes[:, 0])).tolist(), _SKIPPED)
        marks |= dict.fromkeys(run.restarts.starts, _STARTED)
        marks |= dict.fromkeys(run.restarts.failures, _FAILED)
        lines = [str(marks.get(index, line)) for index, line in enumerate(lines)]
    return ".txt", "\n".join(lines) + "\n"


def _stamped_text(sequence: LabelledSequence, run: Run) -> str:
    assert run.confidence is not None
    assert run.states is not None
    numbers, stamps, *_ = sequence.timeline.since(len(sequence.truth) - len(run.boxes))
    rows = (
        [number, *label_row(stamp, sequence.id, box), f"{confidence:.3f}", state]
        for number, stamp, box, confidence, state in zip(
            numbers, stamps, run.boxes, run.confidence, run.states, strict=True
        )
    )
    return csv_text([TRACK_COLUMNS, *rows])


def _plain(name: str) -> str:
    """Toolkits write Jogging-1 as jogging_1 or Jogging.1 too."""
    return re.sub(r"[._]", "-", name.casefold())


def _own_start(file: Path, sequence: LabelledSequence, start: Start) -> int:
    """The frame on which a run of TRE began. Toolkits differ in that, and the file tells it."""
    if is_bag(file) or is_stamped(file):
        rows = None if is_bag(file) else rows_of_target(read_stamped(file), sequence, file)
        frames = answered_frames(rows, sequence, file) if rows else np.array([start.frame])
        first = int(frames[frames >= 0].min())
    else:
        first = max(len(sequence.truth) - len(read_rows(file, (1, 4, 8))), 0)
    if first == start.frame or first >= len(sequence.truth) or not sequence.present[first]:
        return start.frame
    _log.warning("%s: some runs start on other frames than ours, and are scored so", file.parent)
    return first


def _read_run(file: Path, sequence: LabelledSequence, restarts: bool) -> Run:
    is_by_stamp = is_bag(file) or is_stamped(file)
    if is_by_stamp and restarts:
        raise ValueError(f"{file} has no restarts, so it cannot be scored by VOT's protocol")
    if is_by_stamp:
        run = recorded_run(file, sequence) if is_bag(file) else _stamped_run(file, sequence)
    else:
        run = _line_by_line_run(file, sequence, restarts)
    run.boxes[0] = sequence.truth[0]  # as in our own runs
    return run


def _stamped_run(file: Path, sequence: LabelledSequence) -> Run:
    rows, count = rows_of_target(read_stamped(file), sequence, file), len(sequence.truth)
    indices = answered_frames(rows, sequence, file)
    if (matched := np.count_nonzero(indices >= 0)) < count:
        _log.warning("%s has rows for %d of %d frames; the rest are misses", file, matched, count)
    boxes, confidence, states = rows.taken(rows_by_frame(indices, count))
    # Without these columns, a tracker would seem never to claim a box, and never to be lost.
    return Run(
        boxes,
        scored_truth(sequence),
        0.0,
        np.empty(0),
        None if np.isnan(confidence).all() else confidence,
        states if (states != "").any() else None,
    )


def _line_by_line_run(file: Path, sequence: LabelledSequence, restarts: bool) -> Run:
    rows = read_rows(file, (1, 4, 8))
    skipped = int(sequence.timeline.numbers[0])
    if not restarts and skipped and len(rows) == skipped + len(sequence.truth):
        rows = rows[skipped:]  # It starts on the recording's first frame, as some do on Tiger1.
    if len(rows) != len(sequence.truth):
        raise ValueError(f"{file} has {len(rows)} boxes for {len(sequence.truth)} frames")
    starts, failures = (
        [i for i, row in enumerate(rows) if row == [m]] for m in (_STARTED, _FAILED)
    )
    boxes = as_boxes([row if len(row) > 1 else [np.nan] * 4 for row in rows], sequence.origin)
    if not restarts:
        if failures:
            raise ValueError(f"{file} has VOT's restarts; give --protocol vot")
        return Run(boxes, scored_truth(sequence), 0.0, np.empty(0))
    if starts[:1] != [0]:
        raise ValueError(f"{file} is not a run with restarts: its first line is not {_STARTED}")
    size = next(iter(sequence.frames)).image.shape[1::-1]
    overlaps = np.full(len(rows), np.nan)
    for index, row in enumerate(rows):
        if row not in ([_SKIPPED], [_STARTED]):
            overlaps[index] = vot_overlap(sequence, index, Box(*boxes[index]), size)
    return Run(
        boxes, sequence.truth, 0.0, np.empty(0), restarts=Restarts(starts, failures, overlaps)
    )


def recorded_run(path: Path, sequence: LabelledSequence) -> Run:
    """Give each frame the newest box that was out when the next frame came, so latency counts."""
    bag = find_bag(path)
    topics = list_topics(bag)
    tracks = _tracks_topic(bag, list(topics))
    targets = read_detections(bag.files, tracks)
    rows, count = rows_of_target(targets, sequence, path), len(sequence.truth)
    status = Topic(status_topic(tracks.name), DIAGNOSTICS)
    if status in topics:
        [id] = (id for id, each in targets.items() if each is rows)
        rows = with_status(rows, id, bag.files, status)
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
    timeliness = Timeliness(count - len(np.unique(frames[answers])), latencies.clip(min=0))
    run = Run(boxes, scored_truth(sequence), 0.0, np.empty(0), confidence, timeliness=timeliness)
    return run._replace(states=states) if status in topics else run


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
