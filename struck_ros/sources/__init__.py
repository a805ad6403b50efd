"""Where frames and labels come from."""

from struck_ros.targets.frames import Frame

__all__ = ["Frame"]
