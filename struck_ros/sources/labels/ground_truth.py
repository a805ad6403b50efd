"""Files with a line per frame: x, y, width, height, or the four corners that VOT gives."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from struck_ros.sources.labels.polygons import corners_of, polygon_area
from struck_ros.sources.labels.stamped import read_lines, without_empty

OTB_ORIGIN = 1  # the number of the top-left pixel

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)
_DECORATION = re.compile(r"^[#%]+|^b?box_|^bb_|[(\[].*")  # of a column's name
_INITIALS = {"left": "x", "top": "y", "right": "x", "bottom": "y"}
_CENTRE = re.compile(r"(c|cent(er|re))_?[xy]|[xy]_?(c|cent(er|re))")


def read_rows(path: Path, widths: tuple[int, ...] = (4,)) -> list[list[float]]:
    """The lines of figures, each as long as one of `widths`."""
    rows: list[list[float]] = []
    order = "xywh"
    for number, line in enumerate(read_lines(path), 1):
        cells = re.findall(r"[^,;|\s\"']+", line)
        numbers = [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]
        is_heading = not rows and len(numbers) < 4 and 2 * len(numbers) <= len(cells)
        # With decimal commas, four numbers would pass for eight.
        has_decimal_commas = len(cells) > 4 and re.search(r"\d,\d+[;|\s\"]+[-\d]", line)
        if not cells or is_heading:
            order = _column_order(path, cells) or order
        elif len(cells) == len(numbers) in widths and not has_decimal_commas:
            is_box = len(numbers) == 4
            rows.append([numbers[order.index(each)] for each in "xywh"] if is_box else numbers)
        else:
            raise ValueError(
                f"{path}, line {number}: expected x, y, width, height, as four numbers with "
                f"decimal points{', or four corners' * (8 in widths)}; got {line[:80]!r}"
            )
    return rows


def read_boxes(path: Path, origin: int = OTB_ORIGIN) -> np.ndarray:
    """Boxes counted from 0, with a row of NaN where the target is absent."""
    return as_boxes(read_rows(path), origin)


def as_boxes(rows: list[list[float]], origin: int) -> np.ndarray:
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
    shifted = boxes + np.array([origin, origin, 0, 0])
    return "".join(",".join(f"{value:.2f}" for value in box) + "\n" for box in shifted)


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
    is_centred = len(names) == 4 and any(map(_CENTRE.fullmatch, names))
    if is_centred or sorted(initials) == sorted("xyxy"):
        raise ValueError(
            f"{path} has columns {', '.join(names)}; they must be x, y, width, height, "
            "with x and y at the top left"
        )
    return initials if sorted(initials) == sorted("xywh") else ""
