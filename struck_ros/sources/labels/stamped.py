"""Boxes by stamp, counted from 0: the CSV that `struck label` and `struck track` write."""

from __future__ import annotations

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple
from unicodedata import normalize

import numpy as np

from struck_ros.trackers.confidence import State

FIRST_ID = "1"
BOX_COLUMNS = ("x", "y", "width", "height")
LABEL_COLUMNS = ("stamp", "id", *BOX_COLUMNS)
TRACK_COLUMNS = ("frame", *LABEL_COLUMNS, "confidence", "state")

_ALIASES = {"w": "width", "h": "height", "left": "x", "top": "y", "timestamp": "stamp"}
_FORMULA_START = "=+-@\t\r"
_STATES = {str(state): str(state) for state in State}
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2},\d{3}")


class StampedBoxes(NamedTuple):
    """One target's rows."""

    stamps: np.ndarray  # seconds
    boxes: np.ndarray  # NaN where the target is absent
    confidence: np.ndarray  # NaN where none is given
    states: np.ndarray  # as text; empty where none is given
    logged: np.ndarray | None = None  # when each row was recorded, if it is from a bag

    def taken(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The boxes, confidence and states of these rows; -1 gives none."""
        return (
            np.where(rows[:, None] < 0, np.nan, self.boxes[rows]),
            np.where(rows < 0, np.nan, self.confidence[rows]),
            np.where(rows < 0, "", self.states[rows]),
        )


def without_empty(boxes: np.ndarray) -> np.ndarray:
    """NaN in place of the boxes that have no area."""
    is_box = np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1)
    return np.where(is_box[:, None], boxes, np.nan)


def as_text(text: str) -> str:
    """A cell that a spreadsheet shows, and does not work out."""
    return "'" + text if text.startswith((*_FORMULA_START, "'")) else text


def label_row(stamp: float, id: str, box: Iterable[float]) -> list[str]:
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
    return _header(read_lines(path)) is not None


def read_stamped(path: Path) -> dict[str, StampedBoxes]:
    """The rows by id. A row whose box is empty, NaN or zero says that the target is absent."""
    lines = read_lines(path)
    if (header := _header(lines)) is None:
        raise ValueError(f"{path} has no header that names {', '.join(LABEL_COLUMNS)}")
    start, separator, names = header
    if missing := [name for name in BOX_COLUMNS if name not in names]:
        raise ValueError(f"{path} has no column called {missing[0]}")
    if twice := [name for name in TRACK_COLUMNS if names.count(name) > 1]:
        raise ValueError(f"{path} has two columns called {twice[0]}")
    rows: dict[str, list[list[float]]] = defaultdict(list)
    states: dict[str, list[str]] = defaultdict(list)
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, separator)
        if not any(cells) or _names(cells) == names:
            continue
        try:
            if any(cells[len(names) :]):
                raise ValueError(f"it has {len(cells)} cells for {len(names)} columns")
            row = defaultdict(str, zip(names, cells, strict=False))
            if "\N{REPLACEMENT CHARACTER}" in row["id"]:
                raise ValueError("its id is not UTF-8 text; save the file as UTF-8")
            rows[id := row["id"].removeprefix("'") or FIRST_ID].append(_figures(row))
            states[id].append(_STATES.get(row["state"].lower(), ""))
        except ValueError as error:
            raise ValueError(f"{path}, line {number}: {error}; got {line[:80]!r}") from None
    if not rows:
        raise ValueError(f"{path} has no rows below its header")
    spellings: dict[str, str] = {}
    for id in rows:
        if (other := spellings.setdefault(normalize("NFKC", id).casefold(), id)) != id:
            raise ValueError(f"{path} has the ids {other!r} and {id!r}; spell one target one way")
    tables = {id: np.array(each) for id, each in rows.items()}
    return {
        id: StampedBoxes(
            table[:, 0], without_empty(table[:, 1:5]), table[:, 5], np.array(states[id])
        )
        for id, table in tables.items()
    }


def _header(lines: Sequence[str]) -> tuple[int, str, list[str]] | None:
    """The header's line number, separator and column names."""
    for number, line in enumerate(lines, 1):
        for separator in ",;\t| " if "stamp" in line.lower() else "":
            names = _names(_cells(line, separator))
            if "stamp" in names and {"x", "y"} & set(names):
                return number, separator, names
    return None


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _names(cells: list[str]) -> list[str]:
    names = (re.sub(r"^#\s*|\s*[(\[](s|px)[)\]]$", "", cell.lower()) for cell in cells)
    return [_ALIASES.get(name, name) for name in names]


def _figures(row: dict[str, str]) -> list[float]:
    has_decimal_commas = any(
        "," in row[name] and not _THOUSANDS.fullmatch(row[name]) for name in ("stamp", *BOX_COLUMNS)
    )

    def number(name: str) -> float:
        cell = row[name].replace(",", ".") if has_decimal_commas else row[name]
        try:
            return float(cell or "nan")
        except ValueError:
            raise ValueError(f"{name} is not a plain number") from None

    stamp, box = number("stamp"), [number(name) for name in BOX_COLUMNS]
    if not math.isfinite(stamp):
        raise ValueError("it has no stamp")
    if len(set(map(math.isnan, box))) > 1 or min(box[2:]) < 0 <= max(box):
        raise ValueError("a box needs x, y and a size that is not negative, or four empty cells")
    return [stamp, *box, number("confidence")]
