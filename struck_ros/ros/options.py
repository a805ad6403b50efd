"""The node's parameters. Imports without ROS, so that launch logic can be tested anywhere."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from struck_ros.geometry import as_box, shape_fault
from struck_ros.options import TrackerOptions, describe, option
from struck_ros.sources.options import SourceOptions

_KINDS = {int: "a whole number", float: "a number"}


@dataclass(frozen=True)
class NodeOptions(TrackerOptions):
    box: str = option("", "A target on the first frame, as x,y,width,height.")
    image_transport: str = option("raw", "raw reads image; compressed reads image/compressed.")
    picture_rate: float = option(15.0, "The most pictures a second on each picture topic.")
    camera_timeout: float = option(2.0, "Seconds without an image before targets count as lost.")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.box and (fault := shape_fault(box := as_box(self.box))):
            raise ValueError(f"box {box} {fault}")
        if self.image_transport not in ("raw", "compressed"):
            raise ValueError(f"image_transport is raw or compressed; got {self.image_transport!r}")
        for name in ("picture_rate", "camera_timeout"):
            if not getattr(self, name) > 0:
                raise ValueError(f"{name} must be above zero; got {getattr(self, name)}")

    def for_tracker(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(TrackerOptions)}


@dataclass(frozen=True)
class PlayerOptions(SourceOptions):
    bag: str = option("", "A bag to play to the node, with simulated time.")
    rate: float = option(1.0, "Its speed; 0 sends each frame once the last has been answered.")
    record: str = option("", "A bag to write the node's tracks to: an .mcap file or a folder.")
    image_transport: str = option("raw", "As the node's.")

    def __post_init__(self) -> None:
        if not 0 <= self.rate < math.inf:
            raise ValueError(f"rate must be a number from zero up; got {self.rate}")


def typed(values: Mapping[str, Any], options: type = NodeOptions) -> dict[str, Any]:
    """Each value in its parameter's type: 15 for 15.0, text for numbers, a YAML list for a box."""
    kinds: dict[str, type] = {name: type(default) for name, default, _ in describe(options)}
    result = {}
    for name, value in values.items():
        text = ",".join(map(str, value)) if isinstance(value, list) else str(value)
        try:
            result[name] = kinds[name](text)
        except ValueError:
            raise ValueError(f"{name} must be {_KINDS[kinds[name]]}; got {value!r}") from None
    return result
