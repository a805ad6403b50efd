"""Box files in OTB's format: one x, y, width, height per line, counted from 1."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

_ORIGIN = np.array([1, 1, 0, 0])
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan", re.IGNORECASE)


def read_boxes(path: Path) -> np.ndarray:
    """Boxes counted from 0, with a row of NaN where the target is absent."""
    rows: list[list[float]] = []
    order = "xywh"
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text:
        raise ValueError(f"{path} is not UTF-8 text; save it as UTF-8")
    for number, line in enumerate(text.splitlines(), 1):
        cells = re.findall(r"[^,;|\s\"']+", line)
        numbers = [float(cell) for cell in cells if _NUMBER.fullmatch(cell)]
        is_heading = not rows and len(numbers) < 4 and 2 * len(numbers) <= len(cells)
        if not cells or is_heading:
            order = _column_order(path, cells) or order
        elif len(cells) == len(numbers) == 4:
            rows.append([numbers[order.index(initial)] for initial in "xywh"])
        else:
            raise ValueError(
                f"{path}, line {number}: expected x, y, width, height, as four numbers with "
                f"decimal points; got {line[:80]!r}"
            )
    boxes = np.array(rows).reshape(-1, 4)
    boxes[~(np.isfinite(boxes).all(axis=1) & (boxes[:, 2:] > 0).all(axis=1))] = np.nan
    return boxes - _ORIGIN


def format_boxes(boxes: np.ndarray) -> str:
    return "".join(",".join(f"{value:.2f}" for value in box) + "\n" for box in boxes + _ORIGIN)


def _column_order(path: Path, cells: list[str]) -> str:
    """The initials of a header's columns, or nothing for any other line."""
    initials = "".join(cell[0] for cell in cells).lower()
    if sorted(initials) == sorted("xyxy"):
        raise ValueError(f"{path} has columns {', '.join(cells)}; they must be x, y, width, height")
    return initials if sorted(initials) == sorted("xywh") else ""
