"""Between ROS messages and the core's types."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticStatus, KeyValue
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2D, Detection2DArray, ObjectHypothesisWithPose

from struck_ros.targets.target import Estimate
from struck_ros.trackers.confidence import LIKELY, State

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR

_LEVELS = {State.TRACKING: OK, State.UNCERTAIN: WARN, State.LOST: ERROR}
_bridge = CvBridge()


def image_message(picture: np.ndarray, header: Header) -> Image:
    message = _bridge.cv2_to_imgmsg(picture, "bgr8")
    message.header = header
    return message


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
