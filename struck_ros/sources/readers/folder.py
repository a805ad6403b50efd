"""Image files as a source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from natsort import natsorted, ns

from struck_ros.sources.readers.footage import USUAL_RATE, Footage, Shot
from struck_ros.sources.readers.messages import SECOND
from struck_ros.sources.readers.pixels import decode_compressed

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


@dataclass(frozen=True)
class ImageFiles(Footage):
    rate: float = USUAL_RATE

    @property
    def total(self) -> int:
        return len(self.files)

    def all_shots(self) -> Iterator[Shot]:
        for number, file in enumerate(self.files):
            stamp = round(number * SECOND / self.rate)
            yield Shot(number, stamp, stamp, partial(_read_image, file))


def _read_image(file: Path) -> np.ndarray:
    try:
        return decode_compressed(np.fromfile(file, np.uint8))
    except ValueError as error:
        raise ValueError(f"cannot read {file} as an image ({error})") from error


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, or in its `img` or (VOT's) `color` folder, in natural order."""
    folder = next(filter(Path.is_dir, (folder / "img", folder / "color")), folder)
    images = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".") and file.is_file()
    ]
    # Beside numbered frames, a picture such as "preview.jpg" is a stray.
    images = [file for file in images if any(map(str.isdigit, file.stem))] or images
    if not images:
        raise ValueError(f"{folder} holds no images")
    return natsorted(images, key=lambda file: file.stem, alg=ns.IGNORECASE)
