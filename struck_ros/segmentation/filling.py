"""Label the frames between key frames, by following the target's mask from each side."""

from __future__ import annotations

import hashlib
import io
import json
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile, gettempdir
from typing import IO, NamedTuple

import cv2
import numpy as np

from struck_ros.files import file_versions
from struck_ros.geometry import Box, overlap
from struck_ros.segmentation.sam import MaskTracker, Segmenter
from struck_ros.sources.readers.footage import WHOLE, Footage

_AGREEMENT = 0.5  # Two boxes agree if they overlap by this much.
_MIN_FIT = 0.3  # A mask that overlaps the user's box by less says nothing about its margins.
_log = logging.getLogger(__name__)


class FilledLabel(NamedTuple):
    """The model's label for one frame."""

    number: int  # The frame, counted from 0 in the whole recording.
    box: Box | None  # None if the target is absent.
    is_doubtful: bool  # Whether the forward and the backward pass disagree on this frame.


def fill_labels(
    frames: Footage,
    key_frames: Mapping[int, Box | None],
    segmenter: Segmenter,
    cache: Path | None = None,
    on_step: Callable[[], object] = lambda: None,
) -> Iterator[FilledLabel]:
    """A label for each frame that is not a key frame, in order.

    `key_frames` has the known boxes by frame number, with None where the target is known to be
    absent. Between two boxes, one pass goes forward and another backward. Before the first box and
    after the last there is only one pass, so nothing there is marked as doubtful.

    Each pass is kept in the `cache` folder as it goes, so a later call repeats none of the work.
    `on_step` is called for each frame of each pass.
    """
    starts = {number: box for number, box in key_frames.items() if box}
    if not starts:
        raise ValueError("filling needs a box on at least one frame")
    source = replace(frames, files=[], stretch=WHOLE, first=0), file_versions(frames.files)
    absent = key_frames.keys() - starts

    def start(number: int, image: np.ndarray, direction: str) -> _Pass:
        key = ascii((source, segmenter.identity, number, starts[number], direction))
        file = cache and cache / f"{hashlib.sha256(key.encode()).hexdigest()}.jsonl"
        return _Pass(segmenter, image, starts[number], file)

    forward: _Pass | None = None
    numbers: list[int] = []  # The frames since the last box.
    with TemporaryFile(prefix="struck-") as file:
        stack, last_start = _ImageStack(file), max(starts)
        for shot, frame in frames.decoded():
            if forward:
                forward.step(frame.image.view, shot.number in absent)
                on_step()
            if shot.number not in starts:
                numbers.append(shot.number)
                if shot.number < last_start:
                    stack.push(frame.image)
                continue
            backward = start(shot.number, frame.image, "backward")
            for number in reversed(numbers):
                backward.step(stack.pop(), number in absent)
                on_step()
            if forward:
                backward.step(forward.key_image.view, False)
                on_step()
            labels = (
                _merged(numbers, forward, backward) if forward else _alone(numbers, backward, -1)
            )
            yield from (label for label in labels if label.number not in absent)
            forward, numbers = start(shot.number, frame.image, "forward"), []
    if forward is None:
        raise ValueError("none of the frames that have a box can be read")
    yield from (label for label in _alone(numbers, forward, 1) if label.number not in absent)


def steps_to_fill(numbers: Sequence[int], key_frames: Mapping[int, Box | None]) -> int:
    """How often `fill_labels` calls `on_step` for frames with these numbers."""
    starts = [number for number, box in key_frames.items() if box]
    first, last = min(starts, default=0), max(starts, default=0)
    return sum((number > first) + (number < last) for number in numbers)


class _Pass:
    """Follows the target from one key frame in one direction, and keeps the boxes in a file."""

    def __init__(
        self, segmenter: Segmenter, key_image: np.ndarray, key_box: Box, file: Path | None
    ) -> None:
        self.key_image, self.key_box = key_image, key_box
        self._segmenter, self._file = segmenter, file
        self._tracker: MaskTracker | None = None
        self._found = _stored_boxes(file)  # The key frame's own mask comes first.
        self._is_refuted = False
        self._boxes: list[Box | None] = []

    def step(self, load: Callable[[], np.ndarray], is_absent: bool) -> None:
        """Go on to the next frame. `is_absent` is true if the user has said so."""
        index = len(self._boxes) + 1
        if index >= len(self._found):
            mask = self._started().update(load())
            self._store(mask.box if mask else None)
        # Where the user sees no target, the mask is on another object until it lets go of that.
        self._is_refuted = (is_absent or self._is_refuted) and self._found[index] is not None
        self._boxes.append(None if self._is_refuted else self._found[index])

    def arrives_at(self, box: Box) -> bool:
        """Whether the pass's last box is on the target, whose box there is known."""
        return _agree(self._boxes[-1], box)

    def boxes(self, last_box: Box | None = None) -> list[Box | None]:
        """The boxes so far, with the margins that the user leaves around the mask.

        Those are measured on the key frame, and on the last frame if its box is given.
        """
        if not self._boxes:
            return []
        first = last = _margins(self._found[0], self.key_box)
        if last_box and self.arrives_at(last_box):
            last = _margins(self._boxes[-1], last_box)
        margins = np.linspace(first, last, len(self._boxes) + 1)[1:]
        height, width = self.key_image.shape[:2]
        return [
            box and Box(*(box + each * np.tile(box[2:], 2)).tolist()).clipped(width, height)
            for box, each in zip(self._boxes, margins, strict=True)
        ]

    def _started(self) -> MaskTracker:
        if self._tracker is None:
            self._tracker = self._segmenter.follow(self.key_image, self.key_box)
            if not self._found:
                self._store(self._tracker.first_mask.box if self._tracker.first_mask else None)
            elif newest := next(filter(None, reversed(self._found[1:])), None):
                self._tracker.move_to(newest)
        return self._tracker

    def _store(self, box: Box | None) -> None:
        self._found.append(box)
        try:
            if self._file:
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with self._file.open("a") as lines:
                    # The break comes first, so that it ends a line that was left half written.
                    lines.write("\n" + json.dumps([len(self._found) - 1, box]))
        except OSError as error:
            self._file = None
            _log.warning("the work cannot be kept for resuming: %s", error)


def _stored_boxes(file: Path | None) -> list[Box | None]:
    boxes: list[Box | None] = []
    with suppress(OSError):
        for line in file.read_bytes().splitlines() if file else ():
            with suppress(ValueError, TypeError):
                index, box = json.loads(line)
                if index == len(boxes):
                    boxes.append(box and Box(*box))
    return boxes


def _alone(numbers: list[int], only: _Pass, direction: int) -> Iterator[FilledLabel]:
    for number, box in zip(numbers, only.boxes()[::direction], strict=True):
        yield FilledLabel(number, box, False)


def _merged(numbers: list[int], forward: _Pass, backward: _Pass) -> Iterator[FilledLabel]:
    """Average the passes where they agree, and elsewhere take the more trustworthy one."""
    ahead = forward.boxes(backward.key_box)[:-1]
    back = backward.boxes(forward.key_box)[-2::-1]
    # A pass that ends on the other key frame's box has most likely kept the target all the way.
    advantage = forward.arrives_at(backward.key_box) - backward.arrives_at(forward.key_box)
    for place, (number, one, other) in enumerate(zip(numbers, ahead, back, strict=True), 1):
        share = place / (len(numbers) + 1)  # The backward pass's, which grows near its key frame.
        if one and other and _agree(one, other):
            mean = (1 - share) * np.array(one) + share * np.array(other)
            yield FilledLabel(number, Box(*mean.tolist()), False)
        else:
            chosen = one if advantage > 0 or (advantage == 0 and share <= 0.5) else other
            yield FilledLabel(number, chosen, bool(one or other))


def _agree(one: Box | None, other: Box | None) -> bool:
    return bool(one and other and overlap(one, other) >= _AGREEMENT)


def _margins(mask: Box | None, drawn: Box) -> np.ndarray:
    """What turns a mask's bounds into the user's box, in shares of the mask's width and height."""
    if mask is None or overlap(mask, drawn) < _MIN_FIT:
        return np.zeros(4)
    return np.subtract(drawn, mask) / np.tile(mask[2:], 2)


class _ImageStack:
    """Frames that wait in a file for the backward pass, since a video decodes only forward."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._ends = file, [0]

    def push(self, image: np.ndarray) -> None:
        self._file.seek(self._ends[-1])
        try:
            if image.dtype == np.uint8:
                self._file.write(cv2.imencode(".jpg", image)[1].tobytes())
            else:
                np.save(self._file, image)
            self._file.flush()
        except OSError as error:
            raise OSError(f"no room in {gettempdir()} for the frames; set TMPDIR") from error
        self._ends.append(self._file.tell())

    def pop(self) -> Callable[[], np.ndarray]:
        """A function that loads the newest image. It is valid until the next push."""
        end = self._ends.pop()
        return partial(self._load, self._ends[-1], end)

    def _load(self, start: int, end: int) -> np.ndarray:
        self._file.seek(start)
        data = self._file.read(end - start)
        if data.startswith(np.lib.format.MAGIC_PREFIX):
            return np.load(io.BytesIO(data))
        return np.asarray(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_ANYCOLOR))
