"""Files with a line per frame: x, y, width, height, or VOT's four corners or mask."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from struck_ros.sources.labels.polygons import corners_of, polygon_area
from struck_ros.sources.labels.stamped import read_lines, without_empty

OTB_ORIGIN = 1  # The number of the top-left pixel.
NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)

_MASK = re.compile(r"\s*\"?m(?=-?\d)")
_EMPTY_CELL = re.compile(r"[,;]\s*[,;]\s*\d")
_DECORATION = re.compile(r"^[#%]+|^b?box_|^bb_|[(\[].*")  # Of a column's name.
_INITIALS = {"left": "x", "top": "y", "right": "x", "bottom": "y"}
_CENTRE = re.compile(r"(c|cent(er|re))_?[xy]|[xy]_?(c|cent(er|re))")


def cells_of(line: str) -> list[str]:
    return re.findall(r"[^,;|\s\"']+", line)


def read_rows(path: Path, widths: tuple[int, ...] = (4,), expected: str = "") -> list[list[float]]:
    """The lines of figures, each as long as one of `widths`. A mask gives its bounds.

    `expected` describes a line, for errors, if that is not a box.
    """
    rows: list[list[float]] = []
    order = "xywh"
    expected = (
        expected or "x, y, width, height" + " or four corners" * (8 in widths) + " as numbers"
    )
    for number, line in enumerate(read_lines(path), 1):
        cells = cells_of(_MASK.sub("", line, count=1) if _MASK.match(line) else line)
        numbers = [float(cell) for cell in cells if NUMBER.fullmatch(cell)]
        is_heading = not rows and len(numbers) < 4 and 2 * len(numbers) <= len(cells)
        # With decimal commas, four numbers would pass for eight.
        has_decimal_commas = len(cells) > 4 and re.search(r"\d,\d+[;|\s\"]+[-\d]", line)
        if _MASK.match(line) and 4 in widths and len(cells) == len(numbers) >= 4:
            if _EMPTY_CELL.search(line) or sum(numbers[4:]) > numbers[2] * numbers[3]:
                raise ValueError(
                    f"{path}, line {number}: a mask has an empty cell, or more pixels than its "
                    f"rectangle; got {line[:80]!r}"
                )
            rows.append(_mask_bounds(numbers))
        elif not cells or is_heading:
            order = _column_order(path, cells) or order
        elif len(cells) == len(numbers) in widths and not has_decimal_commas:
            is_box = len(numbers) == 4
            rows.append([numbers[order.index(each)] for each in "xywh"] if is_box else numbers)
        else:
            raise ValueError(
                f"{path}, line {number}: expected {expected} with decimal points; got {line[:80]!r}"
            )
    return rows


def has_header(path: Path) -> bool:
    """Whether one of a file's first lines names the columns of a box."""
    return any(_column_order(path, cells_of(line)) for line in read_lines(path)[:9])


def origin_of(path: Path) -> int:
    """The number of the top-left pixel: 0 in VOT's masks and corners, and 1 in OTB's boxes."""
    is_vots = (_MASK.match(line) or len(cells_of(line)) == 8 for line in read_lines(path)[-9:])
    return 0 if any(is_vots) else OTB_ORIGIN


def read_boxes(path: Path, origin: int = OTB_ORIGIN) -> np.ndarray:
    """Boxes counted from 0, with a row of NaN where the target is absent."""
    return as_boxes(read_rows(path), origin)


def as_boxes(rows: list[list[float]], origin: int) -> np.ndarray:
    """Upright boxes counted from 0, from rows that are boxes or corners."""
    boxes = [_box_of(row) if len(row) == 8 else row for row in rows]
    return without_empty(np.array(boxes).reshape(-1, 4)) - (origin, origin, 0, 0)


def as_corners(rows: list[list[float]], origin: int) -> np.ndarray | None:
    """Each row's four corners, or None if all rows are upright boxes."""
    if all(len(row) == 4 for row in rows):
        return None
    return (
        np.array([np.reshape(r, (4, 2)) if len(r) == 8 else corners_of(r) for r in rows]) - origin
    )


def read_flags(path: Path, count: int) -> np.ndarray:
    """A whole number per frame, on one line or on many."""
    cells = re.findall(r"[^,;\s]+", " ".join(read_lines(path)))
    if len(cells) != count or not all(map(str.isdecimal, cells)):
        raise ValueError(
            f"{path} has {len(cells)} cells; expected a whole number for {count} frames"
        )
    return np.array(cells, int)


def format_boxes(boxes: np.ndarray, origin: int = OTB_ORIGIN) -> str:
    """The text of a file with a line for each box."""
    shifted = boxes + np.array([origin, origin, 0, 0])
    return "".join(",".join(f"{value:.2f}" for value in box) + "\n" for box in shifted)


def _mask_bounds(numbers: list[float]) -> list[float]:
    """VOT's mask is a rectangle, and then runs of its pixels, by rows, that are out and in."""
    (left, top, width, _), ends = numbers[:4], np.cumsum(numbers[4:])
    firsts, lasts = ends[:-1:2], ends[1::2] - 1
    firsts, lasts = firsts[firsts <= lasts], lasts[firsts <= lasts]
    if not len(firsts) or not width > 0:
        return [np.nan] * 4
    wraps = (firsts // width != lasts // width).any()
    x, right = (0, width - 1) if wraps else ((firsts % width).min(), (lasts % width).max())
    y, bottom = firsts[0] // width, lasts[-1] // width
    return [left + x, top + y, right - x + 1, bottom - y + 1]


def _box_of(row: list[float]) -> list[float]:
    """The upright box with a rotated one's centre and area, as VOT's users start a tracker."""
    corners = np.reshape(row, (4, 2))
    bounds = np.ptp(corners, axis=0)
    if not bounds.prod() > 0:
        return [np.nan] * 4
    size = np.sqrt(polygon_area(corners.tolist()) / bounds.prod()) * bounds + 1
    return [*(corners.mean(axis=0) - size / 2), *size]


def _column_order(path: Path, cells: list[str]) -> str:
    """The initials of a header's columns, or nothing for any other line."""
    names = [name for cell in cells if (name := _DECORATION.sub("", cell.lower()))]
    initials = "".join(_INITIALS.get(name, name[0]) for name in names)
    # In a longer header, such as frame, id, x1, y1, x2, y2, the box comes after its keys.
    is_box = len(names) == 4 or any(name.startswith("frame") for name in names[:1])
    is_centred = is_box and any(map(_CENTRE.fullmatch, names))
    if is_centred or (is_box and initials.count("x") == initials.count("y") == 2):
        raise ValueError(
            f"{path} has columns {', '.join(names)}; they must be x, y, width, height, "
            "with x and y at the top left"
        )
    return initials if sorted(initials) == sorted("xywh") else ""
