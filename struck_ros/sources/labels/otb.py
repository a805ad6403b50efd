"""Sequences in the layout of the Object Tracking Benchmark (Wu, Lim and Yang, TPAMI 2015)."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np
from natsort import natsorted

from struck_ros.sources.labels.ground_truth import OTB_ORIGIN, read_boxes
from struck_ros.sources.labels.otb_attributes import attributes_of, hidden_images
from struck_ros.sources.labels.sequence import LabelledSequence, line_by_line
from struck_ros.sources.readers.folder import ImageFiles, list_images

# The images that the benchmark labels, counted from 1, where those are not all of them.
_LABELLED_IMAGES = {
    "david": (300, 770),
    "diving": (1, 215),
    "football1": (1, 74),
    "freeman3": (1, 460),
    "freeman4": (1, 283),
    "tiger1": (6, 354),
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
        skipped = first - 1 if frames.files is usual else 0
        # The toolkit also never starts on a box that reaches over the left or the top edge.
        no_start = truth[:, :2].min(axis=1) <= -OTB_ORIGIN
        for span in hidden_images(title):
            no_start |= np.isin(np.arange(len(truth)) + skipped + 1, span)
        sequence = replace(sequence, attributes=attributes_of(title), no_start=no_start)
        # Tiger1's file also labels the five images before the benchmark's first.
        has_more = frames.files is not usual and (first > 1 and len(truth) == last)
        sequences.append(sequence.since(first - 1) if has_more else sequence)
    return sequences


def label_files(folder: Path) -> list[Path]:
    """A sequence's groundtruth_rect.txt, or one such file for each target."""
    return [
        file
        for file in natsorted(folder.iterdir())
        if file.name.lower().startswith("groundtruth_rect") and file.suffix.lower() == ".txt"
    ]
