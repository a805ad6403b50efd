"""The simulated base as a node: it publishes its sensors, and steers by the tracker's output."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple

import numpy as np
from geometry_msgs.msg import Quaternion, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from struck_ros.drawing.canvas import side_by_side
from struck_ros.playback.local_ros import OWN_TF, TRACKER_NODE, child_node
from struck_ros.ros.messages import box_message, image_message
from struck_ros.ros.process import spin
from struck_ros.simulation.rendering import true_box
from struck_ros.simulation.robot import CAMERA_PLACE, Capture, OdometryReading, Robot
from struck_ros.simulation.top_view import draw_top_view
from struck_ros.simulation.world import DURATION, World
from struck_ros.sources.readers.messages import SECOND, decode
from struck_ros.spatial.kalman import TargetState

DEMO_SIZE = 640, 360

_CAMERA_FRAME = "camera_optical_frame"
_OPTICAL = Quaternion(x=-0.5, y=0.5, z=-0.5, w=0.5)
_LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
_PATIENCE = 600.0  # seconds; a first start compiles, and may download weights
_RESEND_AFTER = 2.0  # seconds
_PICTURE_PATIENCE = 0.2  # seconds; the tracker caps the rate of its pictures
_STATE_PATIENCE = 0.05  # seconds after the positions, by which a silent tracker is taken as such


class Step(NamedTuple):
    """One frame, and the state that the tracker published for it, if any."""

    capture: Capture
    state: TargetState | None


class SimulatedRobot(Node):
    """Drives a `Robot` in step with a tracker node whose `fixed_frame` is odom.

    The world waits for each frame's answer, so a slow machine gives the same delay as a fast one.
    """

    def __init__(
        self, arguments: Sequence[str] = (), is_tracker_alive: Callable[[], bool] = lambda: True
    ) -> None:
        super().__init__("simulated_robot", cli_args=["--ros-args", *arguments])
        self._is_tracker_alive = is_tracker_alive
        self._images = self.create_publisher(Image, "image", 5)
        self._depths = self.create_publisher(Image, "depth", 5)
        self._infos = self.create_publisher(CameraInfo, "camera_info", 5)
        self._odometry = self.create_publisher(Odometry, "odom", 10)
        self._transforms = self.create_publisher(TFMessage, "/tf", 100)
        self._mounts = self.create_publisher(TFMessage, "/tf_static", _LATCHED)
        self._adds = self.create_publisher(Detection2DArray, "tracker/add_targets", 1)
        self._reset: Any = self.create_client(Trigger, "tracker/reset")
        self._heard: dict[str, Any] = {}  # the newest message on each of the tracker's topics
        self._listen(Odometry, "target_odom")
        self._listen(Detection3DArray, "tracks_3d")
        self._origin = self._last_stamp = 0  # in nanoseconds; the origin is the world's time zero
        self._spinner = SingleThreadedExecutor()
        self._spinner.add_node(self)

    def drive(self, robot: Robot, duration: float = DURATION) -> Iterator[Step]:
        """Mark the world's target on the first frame, as a user would, and yield each frame."""
        inputs = self._images, self._depths, self._infos, self._transforms, self._adds
        self._wait(lambda: all(each.get_subscription_count() for each in inputs), _PATIENCE)
        self._reset_tracker()
        self._origin = max(self.get_clock().now().nanoseconds, self._last_stamp + 3 * SECOND)
        mount = _transform(self._header(0, "base_link"), _CAMERA_FRAME, CAMERA_PLACE, _OPTICAL)
        self._mounts.publish(TFMessage(transforms=[mount]))
        for reading in robot.readings(duration):
            if isinstance(reading, OdometryReading):
                self._publish_odometry(reading)
                continue
            header = self._header(reading.time, _CAMERA_FRAME)
            if not reading.time:
                self._start_target(robot, reading, header)
            self._exchange(reading, header)
            state = self._state(header, reading.time)
            robot.target = state or robot.target
            yield Step(reading, state)

    def pictures(self, robot: Robot) -> Iterator[np.ndarray]:
        """Drive, and yield the tracker's overlay beside the view from above."""
        if "overlay" not in self._heard:
            self._listen(Image, "overlay")
        for capture, state in self.drive(robot):
            header = self._header(capture.time, _CAMERA_FRAME)
            self._wait(partial(self._has_heard, "overlay", header), _PICTURE_PATIENCE)
            overlay = decode(self._heard["overlay"]) if self._heard["overlay"] else capture.image
            yield side_by_side(overlay, draw_top_view(robot.world, capture, state))

    def show(self) -> None:
        """Go through one world after another in real time, with the pictures on `~/view`."""
        views = self.create_publisher(Image, "~/view", 1)
        for seed in count():
            for picture in self.pictures(Robot(World(seed), seed, DEMO_SIZE)):
                views.publish(image_message(picture, Header(stamp=self.get_clock().now().to_msg())))
                ahead = (self._last_stamp - self.get_clock().now().nanoseconds) / SECOND
                self._wait(lambda: False, ahead)

    def _reset_tracker(self) -> None:
        """Ask again if need be, since DDS drops an answer to a caller that it has yet to find."""
        self._wait(self._reset.service_is_ready, _PATIENCE)
        for _ in range(round(_PATIENCE / _RESEND_AFTER)):
            if self._wait(self._reset.call_async(Trigger.Request()).done, _RESEND_AFTER):
                return
        raise TimeoutError(f"the tracker node did not answer a reset for {_PATIENCE:.0f} s")

    def _start_target(self, robot: Robot, capture: Capture, header: Header) -> None:
        self._exchange(capture, header)
        box = box_message("person", true_box(robot.world.target, capture.time, capture.view))
        self._adds.publish(Detection2DArray(header=header, detections=[box]))
        for _ in range(round(_PATIENCE / _RESEND_AFTER)):
            if self._exchange(capture, header).detections:
                return
        raise TimeoutError("the tracker node gave no position for the first frame")

    def _exchange(self, capture: Capture, header: Header) -> Detection3DArray:
        """Send a frame, again if need be, until its positions are back."""
        view, self._heard["tracks_3d"] = capture.view, None
        across, down, focal = (view.width - 1) / 2, (view.height - 1) / 2, view.focal_length
        info = CameraInfo(header=header, width=view.width, height=view.height)
        info.k = [focal, 0.0, across, 0.0, focal, down, 0.0, 0.0, 1.0]
        for _ in range(round(_PATIENCE / _RESEND_AFTER)):
            self._infos.publish(info)
            self._depths.publish(image_message(capture.depth, header, "passthrough"))
            self._images.publish(image_message(capture.image, header))
            if self._wait(partial(self._has_heard, "tracks_3d", header), _RESEND_AFTER):
                return self._heard["tracks_3d"]
        raise TimeoutError(f"the tracker node sent no positions for {_PATIENCE:.0f} s")

    def _state(self, header: Header, stamp: float) -> TargetState | None:
        # The tracker sends it just before the positions, but on another topic.
        if not self._wait(partial(self._has_heard, "target_odom", header), _STATE_PATIENCE):
            return None
        pose, twist = self._heard["target_odom"].pose, self._heard["target_odom"].twist
        position, velocity = (
            np.array([v.x, v.y, v.z]) for v in (pose.pose.position, twist.twist.linear)
        )
        spreads = (np.reshape(each.covariance, (6, 6))[:3, :3] for each in (pose, twist))
        return TargetState(stamp, position, velocity, *spreads)

    def _publish_odometry(self, own: OdometryReading) -> None:
        header, (place, heading) = self._header(own.time, "odom"), own.pose
        turn = Quaternion(z=math.sin(heading / 2), w=math.cos(heading / 2))
        link = _transform(header, "base_link", (place.real, place.imag, 0.0), turn)
        self._transforms.publish(TFMessage(transforms=[link]))
        self._last_stamp = Time.from_msg(header.stamp).nanoseconds
        if self._odometry.get_subscription_count():
            message = Odometry(header=header, child_frame_id="base_link")
            pose, twist = message.pose.pose, message.twist.twist
            pose.position.x, pose.position.y, pose.orientation = place.real, place.imag, turn
            twist.linear.x, twist.angular.z = float(own.speed), float(own.turn)
            self._odometry.publish(message)

    def _header(self, world_time: float, frame: str) -> Header:
        stamp = Time(nanoseconds=self._origin + round(world_time * SECOND))
        return Header(stamp=stamp.to_msg(), frame_id=frame)

    def _listen(self, kind: type, name: str) -> None:
        self._heard[name] = None
        self.create_subscription(kind, f"tracker/{name}", partial(self._heard.__setitem__, name), 5)

    def _has_heard(self, name: str, header: Header) -> bool:
        return bool(self._heard[name] and self._heard[name].header.stamp == header.stamp)

    def _wait(self, condition: Callable[[], object], patience: float) -> bool:
        deadline = time.monotonic() + patience
        while not condition() and (rest := deadline - time.monotonic()) > 0:
            if not self._is_tracker_alive():
                raise ChildProcessError("the tracker node stopped; its last message says why")
            self._spinner.spin_once(min(rest, 0.1))
        return bool(condition())


@contextmanager
def with_tracker(namespace: str, options: Mapping[str, Any]) -> Iterator[SimulatedRobot]:
    """Give a robot whose tracker is the real node, in another process."""
    parameters = {**options, "fixed_frame": "odom", "picture_rate": 1000.0, "camera_timeout": 600.0}
    with child_node(TRACKER_NODE, namespace, parameters, "error") as tracker:
        arguments = *OWN_TF, "-r", f"__ns:={namespace}"
        robot = SimulatedRobot(arguments, lambda: tracker.poll() is None)
        try:
            yield robot
        finally:
            robot.destroy_node()


def _transform(
    header: Header, child: str, shift: tuple[float, ...], turn: Quaternion
) -> TransformStamped:
    link = TransformStamped(header=header, child_frame_id=child)
    x, y, z = map(float, shift)
    link.transform.translation, link.transform.rotation = Vector3(x=x, y=y, z=z), turn
    return link


def main() -> None:
    spin(SimulatedRobot, SimulatedRobot.show)
