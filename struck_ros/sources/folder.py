"""Image files as a source."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from natsort import natsorted, ns

from struck_ros.sources import Frame
from struck_ros.sources.pixels import decode_compressed

_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".pgm", ".ppm"}


@dataclass(frozen=True)
class ImageFiles:
    files: list[Path]
    rate: float = 30.0

    @property
    def length(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[Frame]:
        for index, file in enumerate(self.files):
            try:
                image = decode_compressed(np.fromfile(file, np.uint8))
            except (ValueError, cv2.error) as error:
                raise ValueError(f"cannot read {file} as an image ({error})") from error
            yield Frame(image, index / self.rate)


def list_images(folder: Path) -> list[Path]:
    """The images in a folder, or in its `img` folder, in natural order."""
    folder = folder / "img" if (folder / "img").is_dir() else folder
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
