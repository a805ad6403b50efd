"""What recorded sources share: stamps, a stretch of time, and decoding only what is wanted."""

from __future__ import annotations

import logging
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np

from struck_ros.sources import Frame
from struck_ros.sources.readers.messages import SECOND

USUAL_RATE = 30.0  # frames a second, where a source does not say

_SLACK = 1e-6  # seconds: stamps are printed to this, and a printed one must pick its frame
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Stretch:
    """Seconds after the first frame. Frames at either end are part of it."""

    start: float = 0.0
    end: float = math.inf

    def __post_init__(self) -> None:
        if not 0 <= self.start <= self.end or self.start == math.inf:
            raise ValueError(f"start must be from 0 up to the end; got {self.start} and {self.end}")


WHOLE = Stretch()


class Shot(NamedTuple):
    """A frame that is not yet decoded. Load it before taking the next."""

    number: int  # counted from 0 in the whole recording
    stamp: int  # nanoseconds
    logged: int  # when it reached the recorder
    load: Callable[[], np.ndarray]
    frame_id: str = "camera"
    message: Any = None  # from a bag
    elapsed: float = 0.0  # seconds since the recording's first frame


class Timeline(NamedTuple):
    """What a `Shot` says of each frame, with times in seconds."""

    numbers: np.ndarray
    stamps: np.ndarray
    logged: np.ndarray
    elapsed: np.ndarray

    def since(self, index: int) -> Timeline:
        return Timeline(*(column[index:] for column in self))


@dataclass(frozen=True)
class Footage(ABC):
    """Frames on disk, decoded one at a time. Iterating again starts again.

    It holds nothing open, so it can be sent to another process.
    """

    files: list[Path]
    stretch: Stretch = field(default=WHOLE, kw_only=True)
    first: int = field(default=0, kw_only=True)  # frames before this number are passed over

    skips_broken_frames: ClassVar[bool] = False

    @property
    @abstractmethod
    def rate(self) -> float:
        """Frames a second."""

    @property
    @abstractmethod
    def total(self) -> int | None:
        """How many frames the whole recording claims to have."""

    @abstractmethod
    def all_shots(self) -> Iterator[Shot]: ...

    @property
    def length(self) -> int | None:
        if self.total is None or self.stretch == WHOLE:
            return self.total and self.total - self.first
        first = max(self.first, self.stretch.start * self.rate)
        return max(round(min(self.total, self.stretch.end * self.rate + 1) - first), 1)

    def shots(self) -> Iterator[Shot]:
        origin, elapsed, has_begun = None, 0.0, False
        for shot in self.all_shots():
            origin = shot.stamp if origin is None else origin
            elapsed = (shot.stamp - origin) / SECOND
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

    def decoded(self) -> Iterator[tuple[Shot, Frame]]:
        read, faults, first_fault = 0, 0, ""
        for shot in self.shots():
            try:
                image = shot.load()
            except ValueError as error:
                if not self.skips_broken_frames:
                    raise
                faults, first_fault = faults + 1, first_fault or f"frame {shot.number}: {error}"
                continue
            read += 1
            yield shot, Frame(image, shot.stamp / SECOND)
        if faults and not read:
            raise ValueError(f"cannot decode any frame of {self.files[0]}; {first_fault}")
        if faults:
            text = "%s: read %d frames and skipped %d, such as %s"
            _log.warning(text, self.files[0], read, faults, first_fault)

    def __iter__(self) -> Iterator[Frame]:
        return (frame for _, frame in self.decoded())

    def timeline(self) -> Timeline:
        """Of the frames that iterating gives."""
        shots = (shot for shot, _ in self.decoded()) if self.skips_broken_frames else self.shots()
        rows = [(s.number, s.stamp / SECOND, s.logged / SECOND, s.elapsed) for s in shots]
        return Timeline(*map(np.array, zip(*rows, strict=True)))
