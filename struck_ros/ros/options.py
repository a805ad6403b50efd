"""The node's parameters. Imports without ROS, so that launch logic can be tested anywhere."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from struck_ros.geometry import as_box, shape_fault
from struck_ros.options import TrackerOptions, describe, option
from struck_ros.sources.options import SourceOptions
from struck_ros.values import as_kind, check_ranges

# These can change while the node is configured; the rest are read when it configures.
LIVE = (
    "picture_rate",
    "camera_timeout",
    "follow_classes",
    "min_detection_score",
    "calibration",
    "depth_tolerance",
    "targets_file",
)
RANGES: dict[str, tuple[float, float]] = {
    "seed": (0, 2**63 - 1),
    "max_targets": (1, 1024),
    "lost_timeout": (0.0, 1e9),
    "threads": (1, 256),
    "picture_rate": (0.1, 1000.0),
    "camera_timeout": (0.2, 86400.0),
    "min_detection_score": (0.0, 1.0),
    "depth_tolerance": (0.0, 0.5),
}
CHOICES = {"image_transport": ("raw", "compressed"), "calibration": ("auto", "raw", "rectified")}


@dataclass(frozen=True)
class NodeOptions(TrackerOptions):
    """The tracker node's parameters."""

    threads: int = option(2, "The most threads that OpenCV, BLAS and torch each compute on.")
    autostart: bool = option(True, "Configure and activate at start, with no lifecycle manager.")
    box: str = option("", "A target on the first frame, as x,y,width,height.")
    image_transport: str = option("raw", "raw reads image; compressed reads image/compressed.")
    picture_rate: float = option(15.0, "The most pictures a second on each picture topic.")
    camera_timeout: float = option(2.0, "Seconds without an image before targets count as lost.")
    follow_classes: str = option("", "The detector's classes that start targets; * means all.")
    min_detection_score: float = option(0.5, "Detections that score less are ignored.")
    calibration: str = option("auto", "Whether the image is raw or rectified; auto goes by name.")
    depth_tolerance: float = option(0.02, "The most seconds between an image and its depth.")
    targets_file: str = option("", "Where targets are saved; loaded on configure if it exists.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.box and (fault := shape_fault(box := as_box(self.box))):
            raise ValueError(f"box {box} {fault}")
        for name, choices in CHOICES.items():
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} is {' or '.join(choices)}; got {getattr(self, name)!r}")
        check_ranges(self, RANGES)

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
