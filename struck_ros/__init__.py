"""Mark any object in a camera image and follow it."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from struck_ros.geometry import Box
    from struck_ros.learners.classifier import ForestClassifier
    from struck_ros.targets.frames import Frame
    from struck_ros.targets.multi_tracker import MultiTracker
    from struck_ros.targets.results import Estimate
    from struck_ros.targets.tracker import Tracker, create_tracker
    from struck_ros.trackers.confidence import State

__all__ = [
    "Box",
    "Estimate",
    "ForestClassifier",
    "Frame",
    "MultiTracker",
    "State",
    "Tracker",
    "create_tracker",
]

# Imported on first use: the launch files run under ROS's own Python, which may have no numba.
_MODULES = {
    "Box": "geometry",
    "Estimate": "targets.results",
    "ForestClassifier": "learners.classifier",
    "Frame": "targets.frames",
    "MultiTracker": "targets.multi_tracker",
    "State": "trackers.confidence",
    "Tracker": "targets.tracker",
    "create_tracker": "targets.tracker",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
