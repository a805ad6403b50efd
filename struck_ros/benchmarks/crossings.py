"""Real footage in which a cut-out of another real object passes slowly in front of the target."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.geometry import Box
from struck_ros.ops.crop import crop, to_bgr8
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.targets.frames import Frame

HIDDEN = 0.2  # A target of which less than this share is visible counts as hidden.
TARGET_RANGE, CROSSER_RANGE, BACKGROUND_RANGE = 3.0, 2.0, 6.0  # metres

_BEFORE, _AFTER = 15, 20  # frames without the crosser
_FOOTAGE_FRAMES = 45  # These are played forwards and backwards, for as long as it takes.
_CROSSER_SIZE = 1.5, 1.35  # in the target's width and height
_REACH = 1.5  # The crosser starts and ends this many target widths from the target's centre.
_CUT_OUT_PIXELS, _CUT_OUT_MARGIN = 120, 12


class Pace(NamedTuple):
    """How a crosser moves."""

    name: str
    speed: float  # target widths a frame
    stop: int  # frames for which it stands in front of the target


PACES = Pace("quick", 0.25, 0), Pace("slow", 0.06, 0), Pace("stopping", 0.12, 20)


class CutOut(NamedTuple):
    pixels: np.ndarray
    opacity: np.ndarray

    @classmethod
    def of(cls, sequence: LabelledSequence) -> CutOut:
        """Cut out a sequence's target with GrabCut. The middle of its box is always kept."""
        side, margin = _CUT_OUT_PIXELS, _CUT_OUT_MARGIN
        region = Box(*sequence.truth[0]).scaled(*[side / (side - 2 * margin)] * 2)
        pixels = crop(next(iter(sequence.frames)).image, region, (side, side))
        labels, inner = np.full((side, side), cv2.GC_BGD, np.uint8), np.s_[margin:-margin]
        labels[inner, inner] = cv2.GC_PR_FGD
        cv2.circle(labels, (side // 2, side // 2), round(0.3 * side), (cv2.GC_FGD,), -1)
        cv2.setRNGSeed(0)
        models = np.zeros((1, 65)), np.zeros((1, 65))
        cv2.grabCut(pixels, labels, (0, 0, 0, 0), *models, 2, cv2.GC_INIT_WITH_MASK)
        opacity = np.isin(labels, (cv2.GC_FGD, cv2.GC_PR_FGD)).astype(np.float32)
        return cls(pixels[inner, inner], cv2.blur(opacity[inner, inner], (3, 3)))


class Moment(NamedTuple):
    """One frame of a crossing, with the truth about it."""

    frame: Frame
    box: Box
    visible: float
    """The share of the middle of the target's box that the crosser leaves free."""
    crosser: Box | None


@dataclass(frozen=True)
class Crossing:
    """The start of a sequence, crossed once. Frames have made-up depth if `with_depth` is set."""

    sequence: LabelledSequence
    cut_out: CutOut
    pace: Pace
    with_depth: bool = False

    @cached_property
    def offsets(self) -> list[float | None]:
        """On each frame, the crosser's distance to the right of the target, in target widths."""
        way_in = np.arange(-_REACH, 0, self.pace.speed).tolist()
        way = [*way_in, *[0.0] * (self.pace.stop + 1), *(-each for each in reversed(way_in))]
        return [*[None] * _BEFORE, *way, *[None] * _AFTER]

    def __iter__(self) -> Iterator[Moment]:
        count = min(int(np.append(self.sequence.present, False).argmin()), _FOOTAGE_FRAMES)
        images = [to_bgr8(each.image) for each in islice(self.sequence.frames, count)]
        order = [*range(count), *range(count - 2, 0, -1)]
        for number, offset in enumerate(self.offsets):
            index = order[number % len(order)]
            box = Box(*self.sequence.truth[index].tolist())
            crosser = None
            if offset is not None:
                crosser = box.scaled(*_CROSSER_SIZE).moved(offset * box.width, 0)
            yield self._moment(images[index].copy(), number / 30, box, crosser)

    def _moment(self, image: np.ndarray, stamp: float, box: Box, crosser: Box | None) -> Moment:
        cover = np.zeros(image.shape[:2], np.float32)
        if crosser and image[window := _window(crosser, image)].size:
            zoom = np.divide(crosser[2:], self.cut_out.opacity.shape[::-1])
            corner = crosser.x - window[1].start, crosser.y - window[0].start
            placing, size = np.column_stack([np.diag(zoom), corner]), image[window].shape[1::-1]
            pixels = cv2.warpAffine(self.cut_out.pixels, placing, size, None, 1, cv2.BORDER_REFLECT)
            cover[window] = opacity = cv2.warpAffine(self.cut_out.opacity, placing, size)
            image[window] = cv2.blendLinear(pixels, image[window], opacity, 1 - opacity)
        middle = cover[_window(box.scaled(0.8, 0.8), image)]
        depth = None
        if self.with_depth:
            depth = np.full(cover.shape, BACKGROUND_RANGE, np.float32)
            cv2.ellipse(depth, (box.centre, box[2:], 0), (TARGET_RANGE,), -1)
            depth[cover > 0.5] = CROSSER_RANGE
        visible = 1 - float(middle.mean()) if middle.size else 0.0
        return Moment(Frame(image, stamp, depth), box, visible, crosser)


def crossings(sequences: Sequence[LabelledSequence], with_depth: bool = False) -> list[Crossing]:
    """Each sequence at each pace. Its crossers are the targets of the sequences that follow it."""
    if len(sequences) < 2:
        raise ValueError("crossings need two sequences or more, since one's target crosses another")
    cut_outs, count = [CutOut.of(each) for each in sequences], len(sequences)
    return [
        Crossing(sequence, cut_outs[(index + 1 + turn % (count - 1)) % count], pace, with_depth)
        for index, sequence in enumerate(sequences)
        for turn, pace in enumerate(PACES)
    ]


def _window(box: Box, image: np.ndarray) -> tuple[slice, slice]:
    left, top, width, height = map(round, box.clipped(*image.shape[1::-1]))
    return slice(top, top + height), slice(left, left + width)
