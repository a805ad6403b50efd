"""Sequences in the layout of the Object Tracking Benchmark (Wu, Lim and Yang, TPAMI 2015)."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from natsort import natsorted

from struck_ros.sources.labels.ground_truth import read_boxes
from struck_ros.sources.labels.otb_attributes import attributes_of
from struck_ros.sources.labels.sequence import LabelledSequence, line_by_line
from struck_ros.sources.readers.folder import ImageFiles, list_images

# The images that the benchmark labels, counted from 1, where those are not all of them.
_LABELLED_IMAGES = {
    "david": (300, 770),
    "diving": (1, 215),
    "football1": (1, 74),
    "freeman3": (1, 460),
    "freeman4": (1, 283),
}


def read_sequences(folder: Path) -> list[LabelledSequence]:
    """One sequence per labelled target in a folder."""
    name, images = folder.resolve().name, list_images(folder)
    # The benchmark ships an empty file for one target that it does not use.
    labels = {file: boxes for file in label_files(folder) if len(boxes := read_boxes(file))}
    if not labels:
        raise ValueError(f"{folder} has no boxes in a groundtruth_rect.txt")
    first, last = _LABELLED_IMAGES.get(name.lower(), (1, len(images)))
    usual = images[first - 1 : last]
    sequences = []
    for file, truth in labels.items():
        id = file.stem.partition(".")[2] if len(labels) > 1 else ""
        title = f"{name}-{id}" if id else name
        frames = ImageFiles(usual if len(usual) == len(truth) else images)
        sequence = line_by_line(title, frames, truth, file)
        if id:
            sequence = replace(sequence, id=id, is_one_of_several=True)
        sequences.append(replace(sequence, attributes=attributes_of(title)))
    return sequences


def label_files(folder: Path) -> list[Path]:
    return [
        file
        for file in natsorted(folder.iterdir())
        if file.name.lower().startswith("groundtruth_rect") and file.suffix.lower() == ".txt"
    ]
