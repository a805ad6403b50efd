"""The training set: small pictures of objects, in one file, so that training reads no video."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from struck_ros.files import whole_file
from struck_ros.geometry import Box

_QUALITY = 78  # of the WebP compression


class Picture(NamedTuple):
    """An object and its surroundings. Only objects from still images have a mask."""

    pixels: np.ndarray
    box: Box
    mask: np.ndarray | None = None


@dataclass
class Dataset:
    """`videos` has each target's frames in order. `objects` has a list for each image folder."""

    videos: dict[str, list[Picture]] = field(default_factory=dict)
    objects: dict[str, list[Picture]] = field(default_factory=dict)
    backgrounds: dict[str, list[Picture]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        data = bytearray()

        def stored(suffix: str, image: np.ndarray, *options: int) -> tuple[int, int]:
            start = len(data)
            data.extend(cv2.imencode(suffix, image, options)[1].tobytes())
            return start, len(data)

        def entry(picture: Picture) -> list[object]:
            pixels = stored(".webp", picture.pixels, cv2.IMWRITE_WEBP_QUALITY, _QUALITY)
            if picture.mask is None:
                return [pixels, picture.box, None]
            return [pixels, picture.box, stored(".png", picture.mask, cv2.IMWRITE_PNG_BILEVEL, 1)]

        index = {
            kind: {name: list(map(entry, pictures)) for name, pictures in groups.items()}
            for kind, groups in vars(self).items()
        }
        with whole_file(path, overwrite=True) as draft, draft.open("wb") as file:
            np.savez_compressed(file, index=json.dumps(index), data=np.frombuffer(data, np.uint8))

    @classmethod
    def load(cls, path: Path) -> Dataset:
        with np.load(path) as arrays:
            index, data = json.loads(arrays["index"].item()), arrays["data"]

        def decoded(span: list[int]) -> np.ndarray:
            return np.asarray(cv2.imdecode(data[slice(*span)], cv2.IMREAD_UNCHANGED))

        def picture(pixels: list[int], box: list[float], mask: list[int]) -> Picture:
            return Picture(decoded(pixels), Box(*box), decoded(mask) if mask else None)

        return cls(
            **{
                kind: {name: [picture(*each) for each in group] for name, group in groups.items()}
                for kind, groups in index.items()
            }
        )
