"""The file in which targets are saved: a NumPy .npz of pictures, with a JSON index.

It holds pictures instead of weights, so any tracker of any later release can learn from it.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.npyio import NpzFile

from struck_ros.files import whole_file
from struck_ros.geometry import Box, as_box, shape_fault, trackable_part, within_limits
from struck_ros.trackers.gallery import MAX_PHOTOS, Photo

VERSION = 1
MAX_BYTES = 2**30  # unpacked; a target takes under 2 MB

_HEADER_BYTES = 256
_MAX_SIDE = 2**20  # pixels


class SavedTarget(NamedTuple):
    """What is kept of one target."""

    box: Box  # where it last was
    photos: list[Photo]  # oldest first
    surroundings: Photo


class SavedTargets(NamedTuple):
    """The contents of a file: the size of the frames that the boxes are in, and the targets."""

    frame_size: tuple[int, ...]
    targets: Mapping[str, SavedTarget]  # by id


def write(path: Path, saved: SavedTargets) -> None:
    pictures: dict[str, Any] = {}

    def entry(photo: Photo) -> dict[str, object]:
        pictures[name := f"picture{len(pictures)}"] = photo.pixels
        return {"pixels": name, "box": photo.box}

    entries = [
        {"id": id, "box": box, "photos": list(map(entry, photos)), "surroundings": entry(around)}
        for id, (box, photos, around) in saved.targets.items()
    ]
    index = {"version": VERSION, "frame_size": saved.frame_size, "targets": entries}
    text = json.dumps(index)
    # NumPy stores four bytes a character, and a header with each array.
    if 4 * len(text) + sum(each.nbytes + _HEADER_BYTES for each in pictures.values()) > MAX_BYTES:
        raise ValueError(f"the targets take more than {MAX_BYTES // 2**20} MB; save fewer")
    with whole_file(path, overwrite=True) as draft, draft.open("wb") as file:
        np.savez(file, index=text, **pictures)


def read(path: Path) -> SavedTargets:
    with path.open("rb") as file:
        try:
            arrays: Any = NpzFile(file, allow_pickle=False)
            if sum(each.file_size for each in arrays.zip.infolist()) > MAX_BYTES:
                raise ValueError(f"it holds more than {MAX_BYTES // 2**20} MB")
            index = json.loads(arrays["index"].item())
            if index["version"] == VERSION:
                return _saved(index, arrays)
        except Exception as error:  # zipfile, numpy and json each fail in many ways.
            raise ValueError(f"{path} is damaged, or is not saved targets ({error})") from error
    raise ValueError(f"{path} has format version {index['version']}; this release reads {VERSION}")


def _saved(index: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> SavedTargets:
    def photo(entry: dict[str, Any]) -> Photo:
        pixels = arrays[entry["pixels"]]
        if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
            raise ValueError(f"{entry['pixels']} is not a colour picture")
        return Photo(pixels, trackable_part(as_box(entry["box"]), *pixels.shape[1::-1]))

    def target(entry: dict[str, Any]) -> SavedTarget:
        box, photos = as_box(entry["box"]), entry["photos"]
        is_box = all(abs(each) <= _MAX_SIDE for each in box) and box.width * box.height > 0
        if not is_box or not 0 < len(photos) <= MAX_PHOTOS:
            raise ValueError(f"target {entry['id']} has the box {box} and {len(photos)} photos")
        if shape_fault(box):  # A lower resolution can shrink a box below the size that can start.
            box = within_limits(box, *size)
        return SavedTarget(box, list(map(photo, photos)), photo(entry["surroundings"]))

    size = tuple(map(int, index["frame_size"]))
    if index["targets"] and not (len(size) == 2 and min(size) > 0):
        raise ValueError(f"its frame size is {size}")
    return SavedTargets(size, {str(entry["id"]): target(entry) for entry in index["targets"]})
