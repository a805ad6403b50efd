"""Real footage in which the target is made to vanish and come back."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice, repeat
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.crop import to_bgr8
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.readers.footage import USUAL_RATE, Footage, Shot
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.scene import Scene

COVER, SLIDE, PAN, CUT, BLACK, FLAT = ABSENCES = "cover", "slide", "pan", "cut", "black", "flat"

_PHASE = 30  # The frames before the absence, those under a cover or out of view, and those after.
_PAUSES = {CUT: 300, BLACK: 30, FLAT: 30}  # The frames for which the footage is paused.
_EASING = 8  # The frames that a pan or a sliding cover takes to hide the target.
_COVER_SIZE = 1.4  # In the target's sizes.


class _Step(NamedTuple):
    """How one frame is made."""

    advances: bool = True  # Whether the footage moves on to its next frame.
    instead: str = ""  # What is shown in the footage's place: CUT, BLACK or FLAT.
    cover: Box | None = None
    shift: tuple[int, int] = (0, 0)
    wraps: bool = True  # Whether what is shifted out comes in on the other side.


@dataclass(frozen=True)
class _Staged(Footage):
    footage: Footage
    elsewhere: Footage | None  # What a cut shows, and what a cover is made of.
    steps: tuple[_Step, ...]

    @property
    def rate(self) -> float:
        return USUAL_RATE

    @property
    def total(self) -> int:
        return len(self.steps)

    def all_shots(self) -> Iterator[Shot]:
        own, other = _Playback(self.footage), _Playback(self.elsewhere)
        advances = cuts = 0
        for number, step in enumerate(self.steps):
            advances, cuts = advances + step.advances, cuts + (step.instead == CUT)
            load = partial(_stage, step, partial(own.at, advances), partial(other.at, cuts or 1))
            stamp = round(number * SECOND / USUAL_RATE)
            yield Shot(number, stamp, stamp, load)


class _Playback:
    """Footage, or else a generated scene, played in a loop and only as far as it is asked for."""

    def __init__(self, footage: Footage | None) -> None:
        self._frames = chain.from_iterable(map(_images, repeat(footage)))
        self._count, self._image = 0, np.empty(0)

    def at(self, count: int) -> np.ndarray:
        """The frame with this number, counted from 1. It must not be an earlier one."""
        for image in islice(self._frames, count - self._count):
            self._count, self._image = count, image
        return to_bgr8(self._image)


def _images(footage: Footage | None) -> Iterator[np.ndarray]:
    """An image for each frame. The one before stands in for a frame that is broken."""
    if footage is None:
        yield from (frame.image for frame in Scene())
        return
    before: tuple[int, np.ndarray] | None = None
    for shot, frame in footage.decoded():
        if before:
            yield from repeat(before[1], shot.number - before[0] - 1)
        before = shot.number, frame.image
        yield frame.image


def with_absences(sequences: Sequence[LabelledSequence], index: int) -> list[LabelledSequence]:
    """One of the sequences, once for each kind of absence. Another of them plays in the cut."""
    sequence = sequences[index]
    others = [each.frames for each in (*sequences[index:], *sequences[:index])]
    elsewhere = next((each for each in others if each.files != sequence.frames.files), None)
    phase = min(_PHASE, len(sequence.truth) // 3)
    if phase <= _EASING or not sequence.present[: 3 * phase].all():
        needed = 3 * max(phase, _EASING + 1)
        raise ValueError(f"staged absences need a box on each of the first {needed} frames")
    size = np.array(next(iter(sequence.frames)).image.shape[1::-1])
    rng = np.random.default_rng(zlib.crc32(sequence.name.encode(errors="replace")))
    files = [*sequence.frames.files, *(elsewhere.files if elsewhere else ())]
    staged = []
    for kind in ABSENCES:
        steps, boxes = zip(*_script(kind, sequence.truth, phase, size, rng), strict=True)
        frames = _Staged(files, sequence.frames, elsewhere, steps)
        labels = frames.timeline(), np.array(boxes), np.ones(len(steps), bool)
        made = LabelledSequence(f"{sequence.name}-{kind}", frames, *labels, attributes=(kind,))
        by_model = None
        if sequence.by_model is not None:
            rows = np.cumsum([step.advances for step in steps]) - 1
            by_model = sequence.by_model[rows] & made.present
        staged.append(replace(made, origin=sequence.origin, by_model=by_model))
    return staged


def _script(
    kind: str, truth: np.ndarray, phase: int, size: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[_Step, np.ndarray]]:
    """Each frame's step and true box."""
    absent, during = np.full(4, np.nan), truth[phase : 2 * phase]
    yield from ((_Step(), box) for box in truth[:phase])
    if kind in (COVER, SLIDE):
        for count, box in enumerate(during, 1):
            to_go = max(1 - count / _EASING, 0) if kind == SLIDE else 0
            cover = Box(*box.tolist()).scaled(_COVER_SIZE, _COVER_SIZE)
            yield _Step(cover=cover.moved(to_go * cover.width, 0)), box if to_go else absent
    elif kind == PAN:
        is_left = during[0, 0] + during[0, 2] / 2 < size[0] / 2
        for count, (x, y, width, height) in enumerate(during.tolist(), 1):
            way_out = -(x + 1.2 * width) if is_left else size[0] - x + 0.2 * width
            shift = round(way_out * min(count / _EASING, 1))
            moved = np.array([x + shift, y, width, height])
            is_in_view = -width < moved[0] < size[0]
            yield _Step(shift=(shift, 0), wraps=False), moved if is_in_view else absent
    else:
        yield from repeat((_Step(advances=False, instead=kind), absent), _PAUSES[kind])
    after = during if kind in _PAUSES else truth[2 * phase : 3 * phase]
    # Anywhere, so long as the target then stays in view.
    lowest = np.minimum(-after[:, :2].min(axis=0), 0)
    highest = np.maximum(size - (after[:, :2] + after[:, 2:]).max(axis=0), 0)
    anywhere = rng.uniform(lowest, highest).astype(int).tolist()
    right, down = (0, 0) if kind in (COVER, SLIDE) else anywhere
    yield from ((_Step(shift=(right, down)), box + np.array([right, down, 0, 0])) for box in after)


def _stage(
    step: _Step, own: Callable[[], np.ndarray], other: Callable[[], np.ndarray]
) -> np.ndarray:
    image = own()
    size = image.shape[1::-1]
    if step.instead == CUT:
        return cv2.resize(other(), size)
    if step.instead:
        return np.full_like(image, 0 if step.instead == BLACK else 128)
    if step.cover:
        left, top, width, height = map(round, step.cover.clipped(*size))
        area = image[top : top + height, left : left + width]
        if area.size:
            area[:] = cv2.resize(other(), area.shape[1::-1], interpolation=cv2.INTER_AREA)
    border = cv2.BORDER_WRAP if step.wraps else cv2.BORDER_REPLICATE
    return cv2.warpAffine(image, np.column_stack([np.eye(2), step.shift]), size, borderMode=border)
