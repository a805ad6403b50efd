"""Boxes in a CSV table by stamp or by frame number, as `struck label` and `track` write them."""

from __future__ import annotations

import csv
import io
import math
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from struck_ros.trackers.confidence import State

FIRST_ID = "1"
BOX_COLUMNS = ("x", "y", "width", "height")
LABEL_COLUMNS = ("stamp", "id", *BOX_COLUMNS)
TRACK_COLUMNS = ("frame", *LABEL_COLUMNS, "confidence", "state")
ORIGIN_COLUMN, MODEL_LABELLED = "origin", "model-labelled"  # These mark a label that a model made.
CHECKSUM_COLUMN = "model_checksum"  # Of the box that the model made.

_ALIASES = {"w": "width", "h": "height", "left": "x", "top": "y", "timestamp": "stamp"}
# Beside a stamp these could mean other things, such as a TF frame, so they count only without one.
_FRAME = re.compile(r"frame[ _-]?(n|no|nr|num|number|id|idx|index)?")
_ID = re.compile(r"(track|object|target)[ _-]?id")
_FORMULA_START = "=+-@\t\r"
_STATES = {str(state): str(state) for state in State}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class StampedBoxes(NamedTuple):
    """One target's rows from a file or a topic, as arrays."""

    stamps: np.ndarray  # Seconds; NaN if the rows go by frame number.
    boxes: np.ndarray  # NaN where the target is absent.
    confidence: np.ndarray  # NaN where none is given.
    states: np.ndarray  # As text; empty where none is given.
    logged: np.ndarray | None = None  # When each row was recorded, if it is from a bag.
    numbers: np.ndarray | None = None  # Each row's frame, counted from 0, if there are no stamps.
    by_model: np.ndarray | None = None  # Whether each row is model-labelled, if that is known.
    has_id: bool = True  # False if the source does not say which target the rows are for.

    @classmethod
    def by_frame(cls, boxes: dict[int, Sequence[float]]) -> StampedBoxes:
        """Rows that are only a box for each of some frame numbers."""
        unknown, table = np.full(len(boxes), np.nan), np.reshape([*boxes.values()], (-1, 4))
        states, numbers = np.full(len(boxes), ""), np.array([*boxes], int)
        return cls(unknown, without_empty(table), unknown, states, numbers=numbers)

    def taken(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes, confidence and states of these rows. A row of -1 gives none."""
        return (
            np.where(rows[:, None] < 0, np.nan, self.boxes[rows]),
            np.where(rows < 0, np.nan, self.confidence[rows]),
            np.where(rows < 0, "", self.states[rows]),
        )


class Row(NamedTuple):
    """One line of a table."""

    id: str
    key: float  # Its stamp, or else its frame number.
    box: list[float]
    confidence: float
    cells: dict[str, str]  # All of its text, by the columns' names in lower case.

    @property
    def is_by_model(self) -> bool:
        """Whether a model made this label. A box that the user has changed since is the user's."""
        is_marked = self.cells.get(ORIGIN_COLUMN, "").lower() == MODEL_LABELLED
        return is_marked and self.cells.get(CHECKSUM_COLUMN, "").lower() in ("", checksum(self.box))


def checksum(box: Iterable[float]) -> str:
    """It starts with a letter, so that a spreadsheet does not take it for a number."""
    text = ",".join(f"{round(value, 2) + 0.0:.2f}" for value in box)
    return f"x{zlib.crc32(text.encode()):08x}"


def without_empty(boxes: np.ndarray) -> np.ndarray:
    """NaN in place of the boxes that have no area."""
    is_box = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    return np.where(is_box[:, None], boxes, np.nan)


def as_text(text: str) -> str:
    """A cell that a spreadsheet shows, and does not take for a formula."""
    return "'" + text if text.startswith((*_FORMULA_START, "'")) else text


def label_row(stamp: float, id: str, box: Iterable[float]) -> list[str]:
    """The cells under `LABEL_COLUMNS`. An absent target's box is left empty."""
    return [f"{stamp:.6f}", as_text(id), *("" if math.isnan(v) else f"{v:.2f}" for v in box)]


def csv_text(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()


def read_lines(path: Path) -> list[str]:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")
    return text.splitlines()


def is_stamped(path: Path) -> bool:
    """Whether a file is such a table, with a header that names a stamp or a frame."""
    return _header(read_lines(path)) is not None


def read_stamped(path: Path) -> dict[str, StampedBoxes]:
    """The rows by id. A row whose box is empty, NaN or zero says that the target is absent."""
    tables: dict[str, list[list[float]]] = defaultdict(list)
    states: dict[str, list[str]] = defaultdict(list)
    columns: Iterable[str] = ()
    for row in read_table(path):
        id, key, box, confidence, cells = row
        tables[id].append([key, *box, confidence, row.is_by_model])
        states[id].append(_STATES.get(cells.get("state", "").lower(), ""))
        columns = cells
    spellings: dict[str, str] = {}
    targets = {}
    for id, rows in tables.items():
        if (other := spellings.setdefault(_plain_spelling(id), id)) != id:
            raise ValueError(f"{path} has the ids {other!r} and {id!r}; spell one target one way")
        table, has_stamps = np.array(rows), "stamp" in columns
        targets[id] = StampedBoxes(
            table[:, 0] if has_stamps else np.full(len(table), np.nan),
            without_empty(table[:, 1:5]),
            table[:, 5],
            np.array(states[id]),
            numbers=None if has_stamps else table[:, 0].astype(int),
            by_model=table[:, 6] > 0,
            has_id="id" in columns,
        )
    return targets


def _plain_spelling(id: str) -> str:
    """Equal for ids that differ only as a slip of typing would make them."""
    return normalize("NFKC", id).casefold().rstrip(".")


def read_table(path: Path) -> Iterator[Row]:
    """The rows in the file's order."""
    lines, has_rows = read_lines(path), False
    if (header := _header(lines)) is None:
        raise ValueError(f"{path} has no header that names {', '.join(LABEL_COLUMNS)}")
    start, separator, names = header
    if missing := [name for name in BOX_COLUMNS if name not in names]:
        raise ValueError(f"{path} has no column called {missing[0]}")
    if twice := [name for name in TRACK_COLUMNS if names.count(name) > 1]:
        raise ValueError(f"{path} has two columns called {twice[0]}")
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, separator)
        if not any(cells) or (cells[0].lower().endswith(names[0]) and _names(cells) == names):
            continue
        try:
            if any(cells[len(names) :]):
                raise ValueError(f"it has {len(cells)} cells for {len(names)} columns")
            row = _row(dict(zip(names, cells + [""] * len(names), strict=False)))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}; got {line[:80]!r}") from None
        has_rows = True
        yield row
    if not has_rows:
        raise ValueError(f"{path} has no rows below its header")


def _header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's line number, separator and column names."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t| " if re.search("stamp|frame", line.lower()) else "":
            names = _names(_cells(line, separator))
            if {"stamp", "frame"} & set(names) and {"x", "y"} & set(names):
                return number, separator, names
    return None


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    plain = (re.sub(r"^#\s*|\s*[(\[](s|px)[)\]]$", "", cell.lower()) for cell in cells)
    names = [_ALIASES.get(name, name) for name in plain]
    if "stamp" in names:
        return names
    return ["frame" if _FRAME.fullmatch(n) else "id" if _ID.fullmatch(n) else n for n in names]


def _row(cells: dict[str, str]) -> Row:
    key_name = "stamp" if "stamp" in cells else "frame"
    figures = (cells[name] for name in (key_name, *BOX_COLUMNS))
    has_decimal_commas = any("," in cell and not _THOUSANDS.fullmatch(cell) for cell in figures)

    def number(name: str) -> float:
        cell = cells.get(name, "")
        if has_decimal_commas and name in BOX_COLUMNS and "." in cell:
            raise ValueError(f"{name} has a point, though the row has decimal commas")
        try:
            return float((cell.replace(",", ".") if has_decimal_commas else cell) or "nan")
        except ValueError:
            raise ValueError(f"{name} is not a plain number") from None

    id, key, box = cells.get("id", ""), number(key_name), [number(name) for name in BOX_COLUMNS]
    if "\N{REPLACEMENT CHARACTER}" in id:
        raise ValueError("its id is not UTF-8 text; save the file as UTF-8")
    if not math.isfinite(key):
        raise ValueError(f"it has no {key_name}")
    if key_name == "frame" and not (key.is_integer() and 0 <= key < 2**31):
        raise ValueError("frame must be a whole number from 0")
    if any(map(math.isinf, box)):
        raise ValueError("its box is infinite")
    if len(set(map(math.isnan, box))) > 1 or min(box[2:]) < 0 <= max(box):
        raise ValueError("a box needs x, y and a size that is not negative, or four empty cells")
    id = normalize("NFC", id.removeprefix("'"))  # macOS may store an accent apart from its letter.
    return Row(id or FIRST_ID, key, box, number("confidence"), cells)
