"""The node's 3D for a bag, from the bag's own depth, `camera_info` and TF."""

from __future__ import annotations

import logging
from collections import deque
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from struck_ros.sources.bags.images import BagImages
from struck_ros.sources.bags.reading import read_topics
from struck_ros.sources.bags.sensors import (
    INFO,
    STATIC_TF,
    TF,
    as_camera_info,
    sensor_topics,
    with_depth,
)
from struck_ros.sources.readers.footage import Footage, Shot
from struck_ros.sources.readers.messages import SECOND, stamp_and_frame
from struck_ros.spatial.camera import Camera, CameraRig
from struck_ros.spatial.kalman import TargetState
from struck_ros.spatial.localizer import MAX_DELAY, Localizer
from struck_ros.spatial.options import SpatialOptions
from struck_ros.targets.frames import Frame
from struck_ros.targets.results import Result, Track

_log = logging.getLogger(__name__)


class BagLocalizer:
    """Call `prepare` before each frame of `frames` is tracked, and `place` after.

    Making one raises ValueError if the source lacks a topic that the arguments need.
    """

    def __init__(
        self, frames: Footage, depth: str, camera_info: str, options: SpatialOptions
    ) -> None:
        if not isinstance(frames, BagImages):
            raise ValueError("depth and positions need a bag as the source")
        if not (depth or options.target_height):
            raise ValueError("positions need a range: give a depth topic or the targets' height")
        self.frames = with_depth(frames, depth, options.depth_tolerance) if depth else frames
        self._options, self._roles = options, sensor_topics(frames, camera_info=camera_info)
        self._rig, self._localizer = CameraRig(frames.topic.name), Localizer()
        self._messages = self._read(INFO, STATIC_TF, *[TF] * bool(options.fixed_frame))
        self._upcoming = next(self._messages, None)
        self._infos: deque[tuple[int, Any]] = deque()
        self._camera: Camera | None = None
        self._pose: np.ndarray | None = None
        self._tracks: list[Track] = []
        self._frames, self._faults, self._last_fault = 0, 0, ""

    def prepare(self, shot: Shot, frame: Frame) -> tuple[Frame, dict[str, tuple[float, float]]]:
        """Return the frame with its camera's pose, and where to look for each target in it."""
        self._read_until(shot.logged)
        rig, options, stamp = self._rig, self._options, shot.stamp / SECOND
        self._camera, self._pose, self._frames = None, None, self._frames + 1
        try:
            if shot.depth is not None:
                depth, frame = frame.depth, replace(frame, depth=None)
                rig.check_depth(options, stamp_and_frame(shot.depth)[1], shot.frame_id)
                frame = replace(frame, depth=depth)
            self._camera = rig.camera(options, shot.frame_id, frame.size)
            self._pose = pose = rig.pose(options, self._camera, stamp)
        except ValueError as error:
            self._faults, self._last_fault = self._faults + 1, str(error)
            return frame, {}
        if not options.fixed_frame:
            return frame, {}
        expected = self._localizer.expected(self._camera.lens, stamp, self._tracks, pose)
        return replace(frame, camera_pose=pose), expected

    def place(self, frame: Frame, result: Result) -> dict[str, TargetState]:
        """Return the state of each target that has one, by id."""
        self._tracks, stamp, localizer = result.tracks, frame.stamp or 0.0, self._localizer
        height = 0.0 if self.frames.has_depth else self._options.target_height
        if self._camera and self._pose is not None:
            seen = self._camera, stamp, result.tracks, frame.depth, height, frame.camera_pose
            localizer.update(stamp, localizer.measure(*seen), self._pose)
        states = ((each.id, localizer.state(each, stamp)) for each in result.tracks)
        return {id: state for id, state in states if state}

    def warn_of_faults(self) -> None:
        """Log how many frames could not be placed, and why the last of them could not."""
        if self._faults:
            text = "%d of %d frames gave no positions: %s"
            _log.warning(text, self._faults, self._frames, self._last_fault)

    def _read(self, *roles: str) -> Iterator[tuple[str, int, Any]]:
        topics = [topic for topic, role in self._roles.items() if role in roles]
        for topic, logged, message in read_topics(self.frames.files, topics) if topics else ():
            if message is not None:
                yield self._roles[topic], logged, message

    def _read_until(self, moment: int) -> None:
        """Take in what the node would have had, having waited for late messages."""
        while self._upcoming and self._upcoming[1] <= moment + MAX_DELAY * SECOND:
            role, logged, message = self._upcoming
            if role == INFO:
                self._infos.append((logged, message))
            else:
                self._rig.transforms.add(message.transforms, role == STATIC_TF)
            self._upcoming = next(self._messages, None)
        # A calibration may change, as with a zoom, so a later one serves only before the first.
        while self._infos and (self._infos[0][0] <= moment or not self._rig.info):
            self._rig.info = as_camera_info(self._infos.popleft()[1])
