"""Sequences in the layout of the Object Tracking Benchmark (Wu, Lim and Yang, TPAMI 2015)."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

import numpy as np
from natsort import natsorted

from struck_ros.sources.folder import ImageFiles, list_images
from struck_ros.sources.ground_truth import read_boxes

# The images that the benchmark labels, counted from 1, where those are not all of them.
_LABELLED_IMAGES = {
    "david": (300, 770),
    "diving": (1, 215),
    "football1": (1, 74),
    "freeman3": (1, 460),
    "freeman4": (1, 283),
}


class LabelledSequence(NamedTuple):
    name: str
    frames: ImageFiles
    truth: np.ndarray  # a box per frame; NaN where the target is absent


def find_sequence_folders(root: Path) -> list[Path]:
    """`root` itself if it is a sequence, or else the sequences in it."""
    if not root.is_dir():
        raise FileNotFoundError(f"{root} is not a folder")
    if _label_files(root):
        return [root]
    inner = (each for each in natsorted(root.iterdir()) if each.is_dir())
    folders = [each for each in inner if (each / "img").is_dir() or _label_files(each)]
    if not folders:
        raise ValueError(f"{root} holds no sequence: a folder with img/ and groundtruth_rect.txt")
    return folders


def read_sequences(folder: Path) -> list[LabelledSequence]:
    """One sequence per labelled target in a folder."""
    name, images = folder.resolve().name, list_images(folder)
    # The benchmark ships an empty file for one target that it does not use.
    labels = {file: boxes for file in _label_files(folder) if len(boxes := read_boxes(file))}
    if not labels:
        raise ValueError(f"{folder} has no boxes in a groundtruth_rect.txt")
    sequences = []
    for file, truth in labels.items():
        first, last = _LABELLED_IMAGES.get(name.lower(), (1, len(images)))
        labelled = images if len(images) == len(truth) else images[first - 1 : last]
        if len(labelled) != len(truth):
            raise ValueError(f"{file} has {len(truth)} boxes for {len(images)} images")
        if np.isnan(truth[0]).any():
            raise ValueError(f"{file} has no box for the first frame")
        suffix = file.stem.partition(".")[2]
        title = f"{name}-{suffix}" if suffix and len(labels) > 1 else name
        sequences.append(LabelledSequence(title, ImageFiles(labelled), truth))
    return sequences


def _label_files(folder: Path) -> list[Path]:
    return [
        file
        for file in natsorted(folder.iterdir())
        if file.name.lower().startswith("groundtruth_rect") and file.suffix.lower() == ".txt"
    ]
