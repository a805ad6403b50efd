"""What the commands write: videos, and nothing in the place of an input."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np

from struck_ros.files import whole_file
from struck_ros.sources.bags.finding import METADATA


def refuse_clashes(inputs: list[Path], outputs: list[Path | None]) -> None:
    """Not even --overwrite lets an output take the place of an input, or of another output."""
    places = [path.resolve() for path in outputs if path]
    held = {each for path in map(Path.resolve, inputs) for each in (path, path.parent)}
    is_metadata = any(place.name == METADATA for place in places)
    if len(set(places)) < len(places) or held.intersection(places) or is_metadata:
        raise ValueError("the source and the outputs must be different files")


@contextmanager
def video_file(path: Path, rate: float, overwrite: bool) -> Iterator[Callable[[np.ndarray], None]]:
    """A function that appends a picture. All are brought to the first one's size."""
    if path.suffix.lower() != ".mp4":
        raise ValueError(f"cannot write {path}: a video ends in .mp4")
    writer, size, written = cv2.VideoWriter(), (0, 0), 0

    def append(picture: np.ndarray) -> None:
        nonlocal size, written
        if not written:
            size = picture.shape[1], picture.shape[0]
            writer.open(str(draft), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"mp4v"), rate, size)
        writer.write(cv2.resize(picture, size))
        written += 1

    with whole_file(path, overwrite) as draft:
        try:
            yield append
        finally:
            writer.release()
        # OpenCV's writer reports no errors, so read back the index, which is written last.
        if cv2.VideoCapture(str(draft), cv2.CAP_FFMPEG).get(cv2.CAP_PROP_FRAME_COUNT) < written:
            raise OSError(f"could not write all of {path}; is the disk full?")
