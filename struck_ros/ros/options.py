"""The node's parameters. Imports without ROS, so that launch logic can be tested anywhere."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from struck_ros.geometry import as_box, shape_fault
from struck_ros.options import TrackerOptions, describe, option
from struck_ros.sources.options import SourceOptions
from struck_ros.spatial import options as spatial
from struck_ros.values import as_kind, check_choices, check_ranges

# These can change while the node is configured; the rest are read when it configures.
LIVE = (
    "target_height",
    "calibration",
    "depth_tolerance",
    "camera_frame",
    "camera_axes",
    "stereo_frame",
    "picture_rate",
    "camera_timeout",
    "click_mode",
    "follow_classes",
    "min_detection_score",
    "detector_size",
    "detector_resize",
    "target_frames",
    "targets_file",
)
RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**63 - 1),
    "max_targets": (1, 1024),
    "lost_timeout": (0.0, 1e9),
    "threads": (1, 256),
    "picture_rate": (0.1, 1000.0),
    "camera_timeout": (0.0, 86400.0),
    "min_detection_score": (0.0, 1.0),
    **spatial.RANGES,
}
CHOICES = {
    "image_transport": ("raw", "compressed"),
    "click_mode": ("corners", "pick"),
    "detector_resize": ("stretch", "letterbox", "pad", "crop"),
    "target_frames": ("all", "selected", "none"),
    **spatial.CHOICES,
}

_MIN_CAMERA_TIMEOUT = 0.2  # seconds


@dataclass(frozen=True)
class NodeOptions(spatial.SpatialOptions, TrackerOptions):
    """The tracker node's parameters."""

    threads: int = option(2, "The most threads that OpenCV, BLAS and torch each compute on.")
    autostart: bool = option(True, "Configure and activate at start, with no lifecycle manager.")
    box: str = option("", "A target on the first frame, as x,y,width,height.")
    image_transport: str = option("raw", "raw reads image; compressed reads image/compressed.")
    picture_rate: float = option(15.0, "The most pictures a second on each picture topic.")
    camera_timeout: float = option(0.0, "Seconds of silence that lose targets; 0 goes by rate.")
    click_mode: str = option("corners", "corners makes a box of two clicks; pick takes one.")
    segment_weights: str = option("", "A folder with SAM 2.1; empty means the model hub's.")
    follow_classes: str = option("", "The detector's classes that start targets; * means all.")
    min_detection_score: float = option(0.5, "Detections that score less are ignored.")
    detector_size: str = option("", "The detector's input, such as 640x640; empty means the image.")
    detector_resize: str = option("stretch", "How the detector fits the image into that size.")
    target_frames: str = option("all", "Which targets get a TF frame.")
    targets_file: str = option("", "Where targets are saved; loaded on configure if it exists.")

    def __post_init__(self) -> None:
        TrackerOptions.__post_init__(self)
        if self.box and (fault := shape_fault(box := as_box(self.box))):
            raise ValueError(f"box {box} {fault}")
        check_choices(self, CHOICES)
        check_ranges(self, RANGES)
        if 0 < self.camera_timeout < _MIN_CAMERA_TIMEOUT:
            raise ValueError(f"camera_timeout must be 0, or from {_MIN_CAMERA_TIMEOUT} seconds")
        if self.detector_size and (len(self.detector_input) != 2 or 0 in self.detector_input):
            raise ValueError(f"detector_size is WIDTHxHEIGHT; got {self.detector_size!r}")

    @property
    def detector_input(self) -> tuple[int, ...]:
        """The numbers in `detector_size`."""
        sides = re.fullmatch(r"\[?(\d{1,6}) *[x,] *(\d{1,6})]?", self.detector_size)
        return tuple(map(int, sides.groups())) if sides else ()

    def follows(self, class_id: str) -> bool:
        names = {name.strip(" []'\"") for name in self.follow_classes.split(",")} - {""}
        return class_id in names or "*" in names

    def for_tracker(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(TrackerOptions)}


@dataclass(frozen=True)
class PlayerOptions(SourceOptions):
    """The bag player's parameters."""

    bag: str = option("", "A bag to play to the node, with simulated time.")
    rate: float = option(1.0, "Its speed; 0 sends each frame once the last has been answered.")
    record: str = option("", "A bag to write the node's tracks to: an .mcap file or a folder.")
    image_transport: str = option("raw", "As the node's.")
    depth: str = option("", "The bag's topic of depth images that are aligned to the camera's.")
    camera_info: str = option("", "The bag's calibration; empty means the one beside the image.")

    def __post_init__(self) -> None:
        if not 0 <= self.rate < math.inf:
            raise ValueError(f"rate must be a number from zero up; got {self.rate}")


def typed(values: Mapping[str, Any], options: type = NodeOptions) -> dict[str, Any]:
    """Each value in its parameter's type."""
    kinds: dict[str, type] = {name: type(default) for name, default, _ in describe(options)}
    return {name: as_kind(name, value, kinds[name]) for name, value in values.items()}
