"""A file of stamped labels that `struck label` adds to, with nothing of the user's lost."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

from struck_ros.files import whole_file
from struck_ros.geometry import Box
from struck_ros.sources.labels.recordings import labelled_frames
from struck_ros.sources.labels.stamped import (
    BOX_COLUMNS,
    CHECKSUM_COLUMN,
    LABEL_COLUMNS,
    MODEL_LABELLED,
    ORIGIN_COLUMN,
    Row,
    checksum,
    csv_text,
    label_row,
    read_stamped,
    read_table,
)
from struck_ros.sources.readers.footage import WHOLE, Footage

_CHECK_COLUMN, _DOUBTFUL = "check", "passes disagree"


class Label(NamedTuple):
    """One target on one frame."""

    box: Box | None  # None if the target is absent.
    by_model: bool = False
    is_doubtful: bool = False  # Whether the user should check what the model made.


class LabelFile:
    """A recording's labels, by the target's id and the frame's number."""

    def __init__(self, path: Path, frames: Footage, keep_existing: bool) -> None:
        self.path = path
        whole = replace(frames, stretch=WHOLE)
        self.timeline = whole.timeline()
        self.labels: dict[str, dict[int, Label]] = defaultdict(dict)
        self._read: dict[tuple[str, int], tuple[Label, Row]] = {}
        if keep_existing and path.exists():
            self._load(whole)

    def doubtful_stretches(self, id: str) -> list[list[int]]:
        """The numbers of the frames in each unbroken stretch of doubtful labels, longest first."""
        labels = self.labels[id]
        runs = groupby(sorted(labels), key=lambda number: labels[number].is_doubtful)
        return sorted(
            (list(run) for is_doubtful, run in runs if is_doubtful), key=len, reverse=True
        )

    def save(self) -> int:
        """Replace the file, whole or not at all. Returns the number of rows."""
        keys = sorted((number, id) for id, labels in self.labels.items() for number in labels)
        rows = [self._cells(id, number) for number, id in keys]
        names = [*dict.fromkeys(name for row in rows for name in row if row[name])]
        names = [*LABEL_COLUMNS, *(name for name in names if name not in LABEL_COLUMNS)]
        with whole_file(self.path, overwrite=True) as draft:
            table = ([row.get(name, "") for name in names] for row in rows)
            draft.write_text(csv_text([names, *table]), "utf-8")
        return len(rows)

    def _load(self, frames: Footage) -> None:
        rows = defaultdict(list)
        for row in read_table(self.path):
            rows[row.id].append(row)
        for id, target in read_stamped(self.path).items():
            numbers = self.timeline.numbers[labelled_frames(target, frames, self.timeline)]
            for number, row, box in zip(numbers.tolist(), rows[id], target.boxes, strict=True):
                by_model = row.is_by_model
                is_doubtful = by_model and row.cells.get(_CHECK_COLUMN) == _DOUBTFUL
                label = Label(
                    None if math.isnan(box[0]) else Box(*box.tolist()), by_model, is_doubtful
                )
                self.labels[id][number], self._read[id, number] = label, (label, row)

    def _cells(self, id: str, number: int) -> dict[str, str]:
        label, stamp = self.labels[id][number], self.timeline.stamps[self.timeline.index_of(number)]
        was, row = self._read.get((id, number), (None, None))
        # Columns of the user's own, such as notes, are kept.
        cells = {
            name: text
            for name, text in (row.cells if row else {}).items()
            if text not in (MODEL_LABELLED, _DOUBTFUL) and name != CHECKSUM_COLUMN
        }
        cells |= zip(LABEL_COLUMNS, label_row(stamp, id, label.box or [math.nan] * 4), strict=True)
        if label.box and label == was:  # It keeps all of its decimals.
            cells |= zip(BOX_COLUMNS, (f"{value:.12g}" for value in label.box), strict=True)
        if label.by_model:
            cells[ORIGIN_COLUMN] = MODEL_LABELLED
            cells[CHECKSUM_COLUMN] = checksum(label.box or [math.nan] * 4)
        if label.is_doubtful:
            cells[_CHECK_COLUMN] = _DOUBTFUL
        return cells
