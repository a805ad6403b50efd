"""What recorded sources share: stamps, a stretch of time, and decoding only what is wanted."""

from __future__ import annotations

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from struck_ros.sources import Frame
from struck_ros.sources.readers.messages import SECOND, depth_pixels

USUAL_RATE = 30.0  # Frames a second, where a source does not say.
RATE_SAMPLE = 31  # A source's rate is measured over this many frames.

_SLACK = 1e-6  # Stamps are printed to this many seconds, and a printed one must pick its frame.
_MIN_WITH_DEPTH = 0.9  # Depth for a smaller share of the frames is worth a warning.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stretch:
    """A part of a recording, in seconds after its first frame. It includes both ends."""

    start: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end or self.start == math.inf:
            raise ValueError(f"start must be from 0 up to the end; got {self.start} and {self.end}")


WHOLE = Stretch()


class Shot(NamedTuple):
    """A frame of a recording whose pixels are not yet decoded."""

    number: int  # Counted from 0 in the whole recording.
    stamp: int  # When the image was taken, in nanoseconds.
    logged: int  # When it reached the recorder, in nanoseconds.
    load: Callable[[], np.ndarray]  # Decodes the pixels. It raises ValueError if they are broken.
    frame_id: str = "camera"
    message: Any = None  # The message, if the recording is a bag.
    elapsed: float = 0.0  # Seconds since the recording's first frame.
    stamp_error: int = 0  # Nanoseconds by which the stamp is out of step with its neighbours'.
    depth: Any = None  # The message of its depth image, if that was asked for and is there.


class Timeline(NamedTuple):
    """The fields of each frame's `Shot` as arrays, with times in seconds."""

    numbers: np.ndarray
    stamps: np.ndarray
    logged: np.ndarray
    elapsed: np.ndarray

    def since(self, index: int) -> Timeline:
        return Timeline(*(column[index:] for column in self))

    def index_of(self, number: int) -> int:
        """The row of the frame with this number."""
        index = int(np.searchsorted(self.numbers, number))
        if index == len(self.numbers) or self.numbers[index] != number:
            raise ValueError(f"frame {number} was not there when the recording was first read")
        return index


@dataclass(frozen=True)
class Footage(ABC):
    """A recording whose frames are decoded one at a time. Iterating again starts again.

    It holds nothing open, so it can be sent to another process.
    """

    files: list[Path]
    stretch: Stretch = field(default=WHOLE, kw_only=True)
    first: int = field(default=0, kw_only=True)  # Frames before this number are passed over.

    skips_broken_frames: ClassVar[bool] = False  # Otherwise a broken frame is an error.

    @property
    @abstractmethod
    def rate(self) -> float:
        """The usual number of frames a second."""

    @property
    @abstractmethod
    def total(self) -> int | None:
        """About how many frames the whole recording has, if that is known without reading it."""

    @abstractmethod
    def all_shots(self) -> Iterator[Shot]:
        """Every frame of the recording, whatever the stretch."""

    @property
    def has_depth(self) -> bool:
        """Whether the frames are meant to come with depth."""
        return False

    def listed_shots(self) -> Iterator[Shot]:
        """The same frames, for their times only. A source may list them faster than it reads."""
        return self.all_shots()

    @property
    def length(self) -> int | None:
        """About how many frames the stretch has."""
        if self.total is None or self.stretch == WHOLE:
            return self.total and self.total - self.first
        first = max(self.first, self.stretch.start * self.rate)
        return max(round(min(self.total, self.stretch.end * self.rate + 1) - first), 1)

    def shots(self) -> Iterator[Shot]:
        """The frames of the stretch."""
        return self._in_stretch(self.all_shots())

    def decoded(self) -> Iterator[tuple[Shot, Frame]]:
        """The frames of the stretch with their pixels."""
        read, faults, first_fault = 0, 0, ""
        depths, depth_fault = 0, "none is within the depth tolerance of their stamps"
        for shot in self.shots():
            try:
                image = shot.load()
            except ValueError as error:
                if not self.skips_broken_frames:
                    raise
                faults, first_fault = faults + 1, first_fault or f"frame {shot.number}: {error}"
                continue
            read, frame = read + 1, Frame(image, shot.stamp / SECOND)
            try:
                if shot.depth is not None:
                    frame = replace(frame, depth=depth_pixels(shot.depth, frame.size))
                    depths += 1
            except ValueError as error:
                depth_fault = str(error)
            yield shot, frame
        if self.has_depth and depths < _MIN_WITH_DEPTH * read:
            text = "%s: %d of %d frames have no depth: %s"
            _log.warning(text, self.files[0], read - depths, read, depth_fault)
        if faults and not read:
            raise ValueError(f"cannot decode any frame of {self.files[0]}; {first_fault}")
        if faults:
            text = "%s: read %d frames and skipped %d, such as %s"
            _log.warning(text, self.files[0], read, faults, first_fault)

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in self.decoded())

    def timeline(self) -> Timeline:
        """The times of the stretch's frames. Nothing is loaded, so broken frames are among them."""
        shots = self._in_stretch(self.listed_shots())
        rows = [(s.number, s.stamp / SECOND, s.logged / SECOND, s.elapsed) for s in shots]
        return Timeline(*map(np.array, zip(*rows, strict=True)))

    def _in_stretch(self, shots: Iterator[Shot]) -> Iterator[Shot]:
        origin, elapsed, has_begun = None, 0.0, False
        for shot in shots:
            time = shot.stamp - shot.stamp_error
            origin = time if origin is None else origin
            elapsed = (time - origin) / SECOND
            if elapsed > self.stretch.end + _SLACK:
                break
            has_begun = has_begun or elapsed >= self.stretch.start - _SLACK
            if has_begun and shot.number >= self.first:
                yield shot._replace(elapsed=elapsed)
        if not has_begun:
            raise ValueError(
                f"no frame lies from {self.stretch.start:g} to {self.stretch.end:g} seconds after "
                f"the first; the nearest is at {elapsed:.3f}"
            )


def rate_of(stamps: Sequence[int]) -> float:
    """The usual number of frames a second among these stamps, which are in nanoseconds."""
    gaps = np.sort([gap for gap in np.diff(stamps) if gap > 0])
    if not len(gaps):
        return USUAL_RATE
    usual = gaps[len(gaps) // 2]
    return float(SECOND / gaps[abs(gaps - usual) < usual / 4].mean())
