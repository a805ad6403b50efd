"""`camera_info`, `depth` and TF, and the `Frame` that they make of an image."""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress

import numpy as np
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage

from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.camera import camera_info_topic, image_topic, is_remapped
from struck_ros.ros.inputs.history import DecodedImage, ImageHistory, ReceivedImage
from struck_ros.ros.inputs.subscription import SensorSubscription
from struck_ros.ros.parameters import Parameters
from struck_ros.sources.readers.messages import decode, depth_pixels
from struck_ros.spatial.camera import CameraRig
from struck_ros.spatial.localizer import MAX_DELAY, MAX_EXTRAPOLATION
from struck_ros.targets.frames import Frame

TF_DEPTH = 100  # as tf2 has it

_MAX_BYTES = 64 * 2**20


class SpatialInputs:
    """Keeps the newest calibration, the last second of depth, and the tree of transforms."""

    def __init__(self, endpoints: Endpoints, settings: Parameters) -> None:
        node, self._settings = endpoints.node, settings
        self.rig = CameraRig(image_topic(node))
        self.expects_depth = is_remapped(node, "depth")
        self.lens_fault = ""
        """Why the last image had no camera although there is a calibration, or empty."""
        self.on_depth: Callable[[], None] = lambda: None
        self.on_transforms: Callable[[], None] = lambda: None
        self._lock = threading.Lock()  # guards the next
        self._history = ImageHistory(_MAX_BYTES, MAX_DELAY)

        self.infos = SensorSubscription(
            endpoints, CameraInfo, camera_info_topic(node), self._on_info, hears_latched=True
        )
        self.depths = SensorSubscription(endpoints, Image, "depth", self._on_depth)
        latched = QoSProfile(depth=TF_DEPTH, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        endpoints.subscription(TFMessage, "/tf_static", self._on_static, latched)
        if settings.options.fixed_frame:  # A robot's /tf is too busy to read for nothing.
            endpoints.subscription(TFMessage, "/tf", self._on_transforms, TF_DEPTH)

    @property
    def newest_depth(self) -> ReceivedImage | None:
        with self._lock:
            return self._history.frames[-1] if self._history.frames else None

    def read(self, arrival: ReceivedImage) -> DecodedImage:
        """Decode an image, and add the depth and the pose that are here by now."""
        image, options, stamp = decode(arrival.message), self._settings.options, arrival.stamp
        frame_id, size = arrival.message.header.frame_id, (image.shape[1], image.shape[0])
        camera = depth = pose = None
        if self.rig.info:
            try:
                camera, self.lens_fault = self.rig.camera(options, frame_id, size), ""
            except ValueError as error:
                self.lens_fault = str(error)
        # The thread that publishes positions meets the same faults, and reports them.
        with suppress(ValueError):
            depth = self.depth_at(stamp, frame_id, size) if stamp else None
        if camera and stamp and options.fixed_frame:
            with suppress(ValueError):
                pose = self.rig.pose(options, camera, stamp, MAX_EXTRAPOLATION)
        # A stamp of zero means that the camera gives none.
        return DecodedImage(arrival, Frame(image, stamp or None, depth, pose), camera)

    def depth_at(self, stamp: float, frame_id: str, size: tuple[int, int]) -> np.ndarray | None:
        """Return an image's depth if it has come. Raises ValueError if it does not fit."""
        if not (depth := self.nearest_depth(stamp)):
            return None
        self.rig.check_depth(self._settings.options, depth.message.header.frame_id, frame_id)
        return depth_pixels(depth.message, size)

    def nearest_depth(self, stamp: float) -> ReceivedImage | None:
        """Return the depth image that is nearest in time, if it is within the tolerance."""
        with self._lock:
            depths = reversed(self._history.frames)
            depth = min(depths, key=lambda each: abs(each.stamp - stamp), default=None)
        is_near = depth and abs(depth.stamp - stamp) <= self._settings.options.depth_tolerance
        return depth if is_near else None

    def _on_info(self, message: CameraInfo) -> None:
        self.rig.info = message

    def _on_depth(self, message: Image) -> None:
        with self._lock:
            self._history.append(ReceivedImage.of(message))
        self.on_depth()

    def _on_static(self, message: TFMessage) -> None:
        self.rig.transforms.add(message.transforms, is_static=True)
        self.on_transforms()

    def _on_transforms(self, message: TFMessage) -> None:
        self.rig.transforms.add(message.transforms)
        self.on_transforms()
