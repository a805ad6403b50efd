"""Labels by frame number from other tools: MOTChallenge's gt.txt and CVAT's XML for video."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from struck_ros.geometry import Box
from struck_ros.sources.labels.ground_truth import NUMBER, cells_of, read_rows
from struck_ros.sources.labels.stamped import StampedBoxes, read_lines
from struck_ros.sources.readers.messages import upright_bounds

MOT_LABELS = Path("gt", "gt.txt")  # In a sequence's folder.

_ABSENT = [math.nan] * 4
# Frame, id and box; then a flag; then a class and the visible share, or a place in the world.
_MOT_WIDTHS = 6, 7, 8, 9, 10
_MAX_FRAMES = 10**7


def is_mot(path: Path) -> bool:
    """Whether a file's first line of numbers has MOT's columns."""
    rows = (cells for line in read_lines(path) if len(cells := cells_of(line)) >= 4)
    first = next((cells for cells in rows if all(map(NUMBER.fullmatch, cells))), [])
    # Eight numbers are VOT's corners, unless the file is named as MOT's.
    return len(first) in _MOT_WIDTHS and (len(first) != 8 or path.name == MOT_LABELS.name)


def read_mot(path: Path) -> dict[str, StampedBoxes]:
    """The rows by id. MOT counts frames and pixels from 1, and labels every frame."""
    rows = read_rows(
        path, _MOT_WIDTHS, "frame, id, left, top, width, height, as six to ten numbers"
    )
    if odd := [row for row in rows if len(row) != len(rows[0])]:
        raise ValueError(
            f"{path} has {len(rows[0])} numbers on its first line, but {len(odd[0])} on the one "
            f"for frame {odd[0][0]:g}; is a cell empty, or has a number a comma in it?"
        )
    tracks: dict[float, dict[int, Sequence[float] | None]] = defaultdict(dict)
    for frame, id, left, top, width, height, *rest in rows:
        if not (frame.is_integer() and 1 <= frame <= _MAX_FRAMES and id.is_integer() and id >= 0):
            raise ValueError(
                f"{path} has MOT's columns, which start with a frame from 1 and a target's id, but "
                f"a line starts with {frame:g} and {id:g}; if they mean otherwise, add a header"
            )
        if int(frame) - 1 in tracks[id]:
            raise ValueError(f"{path} has two rows for id {id:g} on frame {frame:g}")
        is_ignored, is_hidden = rest[:1] == [0], len(rest) == 3 and rest[2] == 0
        box = _ABSENT if is_hidden else [left - 1, top - 1, width, height]
        tracks[id][int(frame) - 1] = None if is_ignored else box
    absent = dict.fromkeys(range(int(max(row[0] for row in rows))), _ABSENT)
    return {
        f"{id:.0f}": StampedBoxes.by_frame({n: box for n, box in (absent | boxes).items() if box})
        for id, boxes in sorted(tracks.items())
    }


def is_xml(path: Path) -> bool:
    with path.open(encoding="utf-8-sig", errors="replace") as text:
        return text.read(100).lstrip().startswith(("<?xml", "<annotations"))


def read_cvat(path: Path) -> tuple[dict[str, StampedBoxes], tuple[int, int] | None]:
    """The rows by id, and the size of the video that was labelled, if the file gives it.

    An id is a track's label and number, such as person-0.
    """
    targets, meta = {}, ElementTree.Element("meta")
    try:
        for _, element in ElementTree.iterparse(path):
            if element.tag == "meta":
                meta = element
                if len(meta.findall(".//task")) > 1:
                    raise ValueError("it holds a project of several videos; export one task")
            elif element.tag == "track":
                last = int(meta.findtext(".//stop_frame") or -1)
                id = f"{element.attrib['label']}-{element.attrib['id']}"
                if boxes := _cvat_track(element, last):
                    targets[id] = StampedBoxes.by_frame(boxes)
                element.clear()
        width, height = (meta.findtext(f".//original_size/{each}") for each in ("width", "height"))
        size = (int(width), int(height)) if width and height else None
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        fault = f"an element lacks {error}" if isinstance(error, KeyError) else error
        raise ValueError(f"cannot read {path} as CVAT's XML: {fault}") from None
    if not targets:
        raise ValueError(f'{path} has no tracks of boxes; export it as "CVAT for video 1.1"')
    return targets, size


def _cvat_track(track: ElementTree.Element, last: int) -> dict[int, Sequence[float]]:
    """A track that goes outside is absent until it comes back, or to the task's last frame."""
    shapes = {int(s.attrib["frame"]): s for s in track if s.tag in ("box", "polygon", "mask")}
    frames = sorted(shapes)
    if frames and not 0 <= frames[0] <= max(frames[-1], last) <= _MAX_FRAMES:
        raise ValueError(f"a track runs from frame {frames[0]} to {max(frames[-1], last)}")
    boxes: dict[int, Sequence[float]] = {}
    for frame, following in zip(frames, [*frames[1:], last + 1], strict=False):
        if shapes[frame].get("outside") == "1":
            boxes |= dict.fromkeys(range(frame, max(following, frame + 1)), _ABSENT)
        else:
            boxes[frame] = _cvat_bounds(shapes[frame])
    return boxes


def _cvat_bounds(shape: ElementTree.Element) -> Box:
    """The upright bounds of a box, a polygon or a mask."""
    if shape.tag == "mask":
        return Box(*(float(shape.attrib[name]) for name in ("left", "top", "width", "height")))
    if shape.tag == "polygon":
        points = np.array(re.split("[,;]", shape.attrib["points"]), float).reshape(-1, 2)
        return Box(*points.min(axis=0), *np.ptp(points, axis=0))
    left, top, right, bottom = (float(shape.attrib[name]) for name in ("xtl", "ytl", "xbr", "ybr"))
    turn = math.radians(float(shape.get("rotation", 0)))
    return upright_bounds((left + right) / 2, (top + bottom) / 2, right - left, bottom - top, turn)
