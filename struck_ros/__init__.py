"""Mark any object in a camera image and follow it."""

from struck_ros.geometry import Box
from struck_ros.targets.multi_tracker import MultiTracker
from struck_ros.targets.target import Estimate
from struck_ros.targets.tracker import Tracker, create_tracker
from struck_ros.trackers.confidence import State

__all__ = ["Box", "Estimate", "MultiTracker", "State", "Tracker", "create_tracker"]
