"""Sequences in the layouts of VOT, GOT-10k, LaSOT and UAV123."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from struck_ros.sources.labels.ground_truth import (
    as_boxes,
    as_corners,
    read_boxes,
    read_flags,
    read_rows,
)
from struck_ros.sources.labels.sequence import LabelledSequence, line_by_line
from struck_ros.sources.readers.folder import ImageFiles, list_images
from struck_ros.sources.readers.footage import USUAL_RATE

GROUND_TRUTH = "groundtruth.txt"

# Files with a number per frame, and whether zero or any other means that the target is unseen.
_UNSEEN_IF_ZERO = {
    "cover.label": True,
    "absence.label": False,
    "full_occlusion.txt": False,
    "out_of_view.txt": False,
}
# A UAV123 part begins on the last image of the part before it, but for these. Counted from 1.
_UAV_FIRST_IMAGES = {"bird1_2": 775, "bird1_3": 1573, "uav1_3": 2473}
# Its two editions, by the name of their folder of images: every how many-th frame they keep.
_UAV_STEPS = {"UAV123": 1, "UAV123_10fps": 3}


def read_ground_truth_folder(folder: Path) -> LabelledSequence:
    """A folder with groundtruth.txt: LaSOT's if it has img/, and else VOT's or GOT-10k's."""
    name, images, file = folder.resolve().name, list_images(folder), folder / GROUND_TRUTH
    origin = 1 if (folder / "img").is_dir() else 0
    rows = read_rows(file, (4, 8))
    is_withheld = len(rows) == 1 and name.startswith("GOT-10k_Test")
    rows += [[np.nan] * 4] * (len(images) - 1) * is_withheld
    sequence = line_by_line(name, ImageFiles(images), as_boxes(rows, origin), file)
    sequence.labelled[1:] = not is_withheld
    for flags, if_zero in _UNSEEN_IF_ZERO.items():
        if (folder / flags).exists():
            is_unseen = (read_flags(folder / flags, len(images)) == 0) == if_zero
            sequence.truth[1:][is_unseen[1:]] = np.nan  # The benchmarks always start on the first.
    return replace(sequence, corners=as_corners(rows, origin), origin=origin)


def uav_label_files(path: Path) -> list[Path]:
    """Those that `path` stands for, if it is UAV123's root, or a folder or file in its anno/."""
    path = path.absolute()
    if edition := _uav_edition(path):
        path = path / "anno" / edition
    folder = path if path.is_dir() else path.parent
    if folder.parent.name != "anno" or not _uav_edition(folder.parents[1]):
        return []
    return sorted(folder.glob("[!.]*.txt")) if path.is_dir() else [path]


def read_uav(file: Path) -> LabelledSequence:
    """Long videos are labelled in parts, such as car1_1 and car1_2, that share car1's images."""
    root, video = file.parents[2], re.sub(r"_\d+$", "", file.stem)
    edition = file.parent.name if file.parent.name in _UAV_STEPS else _uav_edition(root)
    images, step = list_images(root / "data_seq" / edition / video), _UAV_STEPS[edition]
    truth, first = read_boxes(file), _first_uav_image(file, step)
    frames = ImageFiles(images[first - 1 : first - 1 + len(truth)] or images, USUAL_RATE / step)
    return line_by_line(file.stem, frames, truth, file)


def _uav_edition(root: Path) -> str:
    return next((name for name in _UAV_STEPS if (root / "data_seq" / name).is_dir()), "")


def _first_uav_image(file: Path, step: int) -> int:
    video, _, part = file.stem.rpartition("_")
    if not part.isdecimal() or int(part) <= 1 or file.stem in _UAV_FIRST_IMAGES:
        return (_UAV_FIRST_IMAGES.get(file.stem, 1) - 1) // step + 1
    earlier = file.with_stem(f"{video}_{int(part) - 1}")
    return _first_uav_image(earlier, step) + len(read_rows(earlier)) - 1
