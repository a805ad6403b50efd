"""Between ROS messages and the core's types."""

from __future__ import annotations

import re
import zlib
from array import array
from collections.abc import Iterable
from typing import Any, NamedTuple

import cv2
import numpy as np
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from geometry_msgs.msg import PoseStamped, TransformStamped
from nav_msgs.msg import Odometry
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import (
    Detection2D,
    Detection2DArray,
    Detection3D,
    Detection3DArray,
    ObjectHypothesisWithPose,
)

from struck_ros.geometry import Box
from struck_ros.sources.readers.messages import seconds
from struck_ros.spatial.kalman import TargetState
from struck_ros.targets.results import Track
from struck_ros.trackers.confidence import State

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_LEVELS = {State.TRACKING: OK, State.UNCERTAIN: WARN, State.LOST: ERROR}
_JPEG = cv2.IMWRITE_JPEG_QUALITY, 85
_UNKNOWN = 1e6  # The variance of what is not estimated: the orientation and the rate of turn.
_bridge = CvBridge()


class Placement(NamedTuple):
    """A track's position and size in the camera's frame, in metres, or else its unit ray."""

    track: Track
    position: np.ndarray
    size: Iterable[float] = (0.0, 0.0, 0.0)


def image_message(picture: np.ndarray, header: Header, encoding: str = "bgr8") -> Image:
    message = _bridge.cv2_to_imgmsg(picture, encoding)
    message.header = header
    return message


def jpeg_message(picture: np.ndarray, header: Header) -> CompressedImage:
    data = array("B", cv2.imencode(".jpg", picture, _JPEG)[1].tobytes())
    # As compressed_image_transport spells it, whose subscribers read the colour order from this.
    return CompressedImage(header=header, format="bgr8; jpeg compressed bgr8", data=data)


def box_message(id: str, box: Box) -> Detection2D:
    detection = Detection2D(id=id)
    bbox = detection.bbox
    # Anything but a Python float is sent as garbage.
    bbox.center.position.x, bbox.center.position.y = map(float, box.centre)
    bbox.size_x, bbox.size_y = float(box.width), float(box.height)
    return detection


def tracks_message(header: Header, targets: Iterable[Track]) -> Detection2DArray:
    message = Detection2DArray(header=header)
    for target in targets:
        detection = box_message(target.id, target.estimate.box)
        detection.header, detection.results = header, [_hypothesis(target)]
        message.detections.append(detection)
    return message


def positions_message(header: Header, places: Iterable[Placement]) -> Detection3DArray:
    message = Detection3DArray(header=header)
    for target, position, size in places:
        detection = Detection3D(header=header, id=target.id, results=[_hypothesis(target)])
        _fill(detection.bbox.center.position, position)
        _fill(detection.bbox.size, size)
        detection.results[0].pose.pose = detection.bbox.center
        message.detections.append(detection)
    return message


def tf_message(header: Header, prefix: str, places: Iterable[Placement]) -> TFMessage:
    message = TFMessage()
    for target, position, _ in places:
        frame = TransformStamped(header=header, child_frame_id=f"{prefix}/{frame_name(target.id)}")
        _fill(frame.transform.translation, position)
        message.transforms.append(frame)
    return message


def frame_name(id: str) -> str:
    """An id as part of a TF frame's name. A checksum keeps apart ids that had to be changed."""
    plain = re.sub(r"[^A-Za-z0-9_.-]", "_", id)
    return id if plain == id else f"{plain}_{zlib.crc32(id.encode(errors='replace')):08x}"


def pose_message(header: Header, state: TargetState) -> PoseStamped:
    message = PoseStamped(header=header)
    _fill(message.pose.position, state.position)
    return message


def odometry_message(header: Header, state: TargetState) -> Odometry:
    # A twist is on the child frame's axes, and a target has no axes of its own.
    message = Odometry(header=header, child_frame_id=header.frame_id)
    _fill(message.pose.pose.position, state.position)
    _fill(message.twist.twist.linear, state.velocity)
    message.pose.covariance = _with_unknown_rotation(state.position_covariance)
    message.twist.covariance = _with_unknown_rotation(state.velocity_covariance)
    return message


def best_class(detection: Detection2D) -> tuple[str, float]:
    """The class and its score. A detection that names none is taken at its word."""
    guesses = ((each.hypothesis.class_id, each.hypothesis.score) for each in detection.results)
    return max(guesses, key=lambda guess: guess[1], default=("", 1.0))


def stamp_of(*messages: Any) -> float:
    """The first stamp that is set, in seconds."""
    return next(filter(None, (seconds(each.header.stamp) for each in messages)), 0.0)


def status(level: bytes, name: str, text: str, /, **values: object) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=text, values=pairs)


def target_status(track: Track, is_selected: bool) -> DiagnosticStatus:
    id, estimate, class_id = track.id, track.estimate, track.class_id
    state, confidence = estimate.state, f"{estimate.confidence:.3f}"
    level, name = _LEVELS[state], f"target {id}"
    values = {"id": id, "state": state, "confidence": confidence, "class_id": class_id}
    values |= {"selected": str(is_selected).lower(), "box": str(estimate.box)}
    return status(level, name, str(state), **values)


def _hypothesis(target: Track) -> ObjectHypothesisWithPose:
    result = ObjectHypothesisWithPose()
    result.hypothesis.class_id = target.class_id
    result.hypothesis.score = float(target.estimate.confidence)
    return result


def _with_unknown_rotation(covariance: np.ndarray) -> np.ndarray:
    whole = np.eye(6) * _UNKNOWN
    whole[:3, :3] = covariance
    return whole.ravel()


def _fill(vector: Any, values: Iterable[float]) -> None:
    vector.x, vector.y, vector.z = map(float, values)
