"""Where a camera's rays lie in TF: its frame, that frame's axes, and its pose at a stamp."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from struck_ros.spatial.lens import Lens
from struck_ros.spatial.options import SpatialOptions
from struck_ros.spatial.transforms import MissingTransformError, TransformTree, frame_name

# From optical axes (x right, y down, z forward) to a body's (x forward, y left, z up).
OPTICAL_TO_BODY = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0], [0, 0, 0, 1]])

_RECTIFIED = re.compile(r"[/_]rect(ified)?([/_]|$)")
_UPRIGHT = re.compile(r"(link|footprint|odom|map|world)$")  # REP 103 and 105 give these z up.
_SAME_PLACE = 0.005  # metres between two frames that are one camera's


class Camera(NamedTuple):
    """The camera that took one image."""

    lens: Lens
    frame_id: str
    """The frame that its bearings and positions are given in."""
    mount: np.ndarray
    """The 4x4 transform from the lens's optical axes to that frame."""


class CameraRig:
    """Holds the calibration and TF, from which it finds each image's camera and pose.

    Its methods raise ValueError with what is missing or does not fit.
    """

    def __init__(self, image_topic: str) -> None:
        self.info: Any = None
        """The newest `CameraInfo`."""
        self.transforms = TransformTree()
        self._is_named_rectified = bool(_RECTIFIED.search(image_topic))
        self._axes = "", ""  # A frame and its axes. They are kept, since a camera may tilt later.

    def camera(self, options: SpatialOptions, frame_id: str, size: tuple[int, int]) -> Camera:
        """Return the camera of an image with this frame and size."""
        if not (info := self.info):
            raise ValueError("there is no camera_info")
        is_rectified = {"raw": False, "rectified": True}.get(options.calibration)
        lens = Lens(info, size, self._is_named_rectified if is_rectified is None else is_rectified)
        mount = np.eye(4)
        if not any(lens.baseline):
            self._check_same_place(options, "camera_info", info.header.frame_id, frame_id)
        elif _is_left_cameras(options, frame_id, info.header.frame_id):
            mount[:2, 3] = lens.baseline
        return Camera(lens, options.camera_frame or frame_id, self._turn(options, frame_id) @ mount)

    def pose(
        self, options: SpatialOptions, camera: Camera, stamp: float, ahead: float = 0.0
    ) -> np.ndarray:
        """Return the transform from the optical axes to `fixed_frame`, or to the camera's frame.

        TF's newest motion is continued for at most `ahead` seconds.
        """
        if not options.fixed_frame:
            return camera.mount
        if not camera.frame_id:
            raise MissingTransformError("the images have no frame_id; set camera_frame")
        placed = self.transforms.lookup(options.fixed_frame, camera.frame_id, stamp, ahead)
        return placed @ camera.mount

    def check_depth(self, options: SpatialOptions, depth_frame: str, frame_id: str) -> None:
        """Refuse depth that TF shows to be from another place than the image."""
        self._check_same_place(options, "the depth", depth_frame, frame_id)

    def axes(self, options: SpatialOptions, frame_id: str) -> str:
        """Return `optical` or `body`, for the frame of an image with this frame id."""
        frame = options.camera_frame or frame_id
        if options.camera_axes != "auto":
            return options.camera_axes
        if self._axes[0] != frame and (shown := self._shown_axes(frame)):
            self._axes = frame, shown
        return self._axes[1] if frame and self._axes[0] == frame else "optical"

    def _turn(self, options: SpatialOptions, frame_id: str) -> np.ndarray:
        return OPTICAL_TO_BODY if self.axes(options, frame_id) == "body" else np.eye(4)

    def _shown_axes(self, frame: str) -> str:
        """A frame whose z points up is not optical, unless its name says so. Empty if unknown."""
        if "optical" in frame.lower():
            return "optical"
        for ancestor in self.transforms.ancestors(frame):
            if _UPRIGHT.search(ancestor) and "optical" not in ancestor.lower():
                with suppress(MissingTransformError):  # The tree may just have changed.
                    _, y, z = self.transforms.lookup(ancestor, frame)[2, :3]
                    return "body" if z > 0.2 and abs(y) < 0.3 else "optical"
        return ""

    def _check_same_place(self, options: SpatialOptions, name: str, theirs: str, ours: str) -> None:
        """Drivers name one camera's frame in several ways, so only TF can show a real mismatch."""
        theirs, ours = frame_name(theirs), frame_name(ours)
        if options.camera_frame or not theirs or not ours or theirs == ours:
            return
        try:
            apart = float(np.linalg.norm(self.transforms.lookup(ours, theirs)[:3, 3]))
        except MissingTransformError:
            return
        if apart > _SAME_PLACE:
            raise ValueError(
                f"{name} is in the frame {theirs}, which is {apart:.3f} m from the image's, "
                f"{ours}; if it does fit the image, set camera_frame"
            )


def _is_left_cameras(options: SpatialOptions, frame_id: str, info_frame: str) -> bool:
    """Whether a stereo pair's second camera gives its images in the first camera's frame.

    `CameraInfo` says that it does. Some drivers give it a frame of its own all the same.
    """
    if options.stereo_frame != "auto":
        return options.stereo_frame == "left"
    is_shared = not options.camera_frame and frame_name(info_frame) in (frame_name(frame_id), "")
    return is_shared and "right" not in frame_id.lower()
