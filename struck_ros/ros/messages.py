"""Between ROS messages and the core's types."""

from __future__ import annotations

import math
from collections.abc import Mapping

import numpy as np
from builtin_interfaces.msg import Time
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from sensor_msgs.msg import CompressedImage, Image
from std_msgs.msg import Header
from vision_msgs.msg import BoundingBox2D, Detection2D, Detection2DArray, ObjectHypothesisWithPose

from struck_ros.geometry import Box
from struck_ros.sources.pixels import decode_compressed, decode_raw
from struck_ros.targets.frames import checked_frame
from struck_ros.targets.target import Estimate
from struck_ros.trackers.confidence import LIKELY, State

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_LEVELS = {State.TRACKING: OK, State.UNCERTAIN: WARN, State.LOST: ERROR}
_bridge = CvBridge()


def seconds(stamp: Time) -> float:
    return float(stamp.sec + stamp.nanosec * 1e-9)


def decode(message: Image | CompressedImage) -> np.ndarray:
    is_raw = isinstance(message, Image)
    return checked_frame(decode_raw(message) if is_raw else decode_compressed(message.data))


def image_message(picture: np.ndarray, header: Header) -> Image:
    message = _bridge.cv2_to_imgmsg(picture, "bgr8")
    message.header = header
    return message


def upright_box(bbox: BoundingBox2D) -> Box:
    """A box's upright bounds. A NaN anywhere gives a box that the tracker refuses."""
    theta = bbox.center.theta if math.isfinite(bbox.center.theta) else math.nan
    cos, sin = abs(math.cos(theta)), abs(math.sin(theta))
    width, height, centre = abs(bbox.size_x), abs(bbox.size_y), bbox.center.position
    return Box.around(centre.x, centre.y, width * cos + height * sin, width * sin + height * cos)


def tracks_message(header: Header, estimates: Mapping[str, Estimate]) -> Detection2DArray:
    """The boxes that are more likely right than wrong."""
    message = Detection2DArray(header=header)
    for id, (box, confidence, _) in estimates.items():
        if confidence > LIKELY:
            detection = Detection2D(header=header, id=id, results=[ObjectHypothesisWithPose()])
            bbox = detection.bbox
            # Anything but a Python float is sent as garbage.
            bbox.center.position.x, bbox.center.position.y = map(float, box.centre)
            bbox.size_x, bbox.size_y = float(box.width), float(box.height)
            detection.results[0].hypothesis.score = float(confidence)
            message.detections.append(detection)
    return message


def status(level: bytes, name: str, text: str, /, **values: object) -> DiagnosticStatus:
    pairs = [KeyValue(key=key, value=str(value)) for key, value in values.items()]
    return DiagnosticStatus(level=level, name=name, message=text, values=pairs)


def target_status(id: str, estimate: Estimate) -> DiagnosticStatus:
    state, confidence = estimate.state, f"{estimate.confidence:.3f}"
    level, name = _LEVELS[state], f"target {id}"
    return status(level, name, str(state), id=id, state=state, confidence=confidence)
