"""One sequence's part of the report: its plot over time, and pictures of its moments."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import cv2
import numpy as np
from matplotlib.colors import to_rgb

from struck_ros.evaluation.moments import DISAGREEMENT, FAILURE, LOST, Moment, find_moments
from struck_ros.evaluation.runs import Run
from struck_ros.ops.crop import to_bgr8
from struck_ros.report.plots import Colours, time_plot
from struck_ros.sources.labels.sequence import LabelledSequence

PICTURES = 3  # per tracker and kind of moment

_PICTURE_SIDE = 400  # pixels, at most
_CAPTIONS = {
    FAILURE: "{} is off the target",
    LOST: "{} says it is lost",
    DISAGREEMENT: "{} and {} disagree",
}


class Subject(NamedTuple):
    sequence: LabelledSequence
    runs: Mapping[str, Run]  # by tracker
    colours: Colours


class Picture(NamedTuple):
    caption: str
    jpeg: bytes


class Details(NamedTuple):
    plot: bytes
    pictures: list[Picture]


def details(subject: Subject) -> Details:
    sequence = subject.sequence
    moments = _longest(find_moments(subject.runs), all(sequence.labelled))
    wanted = {int(sequence.timeline.numbers[index]): index for index in map(_shown, moments)}
    jpegs = {}
    for shot in sequence.frames.shots() if wanted else ():
        if (index := wanted.pop(shot.number, None)) is not None:
            jpegs[index] = _jpeg(shot.load(), subject, index)
        if not wanted:
            break
    pictures = [Picture(_caption(sequence, each), jpegs[_shown(each)]) for each in moments]
    return Details(time_plot(*subject), pictures)


def _longest(moments: list[Moment], has_all_labels: bool) -> list[Moment]:
    """With a label on every frame, the failures say it all."""
    groups = defaultdict(list)
    for moment in sorted(moments, key=lambda each: each.first - each.last):
        if moment.kind == FAILURE or not has_all_labels:
            groups[moment.kind, moment.trackers[0]].append(moment)
    longest = (moment for group in groups.values() for moment in group[:PICTURES])
    return sorted(longest, key=lambda each: each.first)


def _shown(moment: Moment) -> int:
    """How a tracker went wrong shows at the start; which of two is right shows later."""
    return (moment.first + moment.last) // 2 if moment.kind == DISAGREEMENT else moment.first


def _caption(sequence: LabelledSequence, moment: Moment) -> str:
    ends = sorted({moment.first, moment.last})
    frames = " to ".join(map(str, sequence.timeline.numbers[ends]))
    seconds = " to ".join(f"{each:.2f}" for each in sequence.timeline.elapsed[ends])
    what = _CAPTIONS[moment.kind].format(*moment.trackers)
    return f"{what}: frame {frames}, {seconds}\N{NO-BREAK SPACE}s"


def _jpeg(image: np.ndarray, subject: Subject, index: int) -> bytes:
    zoom = _PICTURE_SIDE / max(image.shape[:2])
    size = [max(round(side * zoom), 1) for side in image.shape[1::-1]]
    picture = cv2.resize(to_bgr8(image), size, interpolation=cv2.INTER_AREA)
    boxes = [(subject.sequence.truth[index], "white")]
    boxes += [(run.boxes[index], subject.colours[name]) for name, run in subject.runs.items()]
    for box, colour in boxes:
        if not np.isnan(box).any():
            place = (box * zoom).clip(-(10**6), 10**6).round().astype(int).tolist()
            cv2.rectangle(picture, place, (0, 0, 0), 3)
            cv2.rectangle(picture, place, [255 * part for part in to_rgb(colour)[::-1]], 2)
    return cv2.imencode(".jpg", picture, [cv2.IMWRITE_JPEG_QUALITY, 80])[1].tobytes()
