"""Output files that appear whole or not at all."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np


def refuse_existing(path: Path, overwrite: bool) -> None:
    if path.exists() and not overwrite:
        raise FileExistsError(f"{path} exists; give --overwrite to replace it")


@contextmanager
def whole_file(path: Path, overwrite: bool) -> Iterator[Path]:
    """A draft's path. The draft takes the place of `path` if the block ends without an error."""
    refuse_existing(path, overwrite)
    if path.exists() and not path.is_file():
        raise OSError(f"cannot write {path}: it is not a regular file")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".struck-", dir=path.parent) as folder:
        draft = Path(folder, path.name)
        yield draft
        draft.replace(path)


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
