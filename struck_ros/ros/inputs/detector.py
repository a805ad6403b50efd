"""A detector's topic, whose boxes may be in its network's input and not in the image."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence

from vision_msgs.msg import Detection2DArray

from struck_ros.geometry import Box, shape_fault
from struck_ros.ros.endpoints import Endpoints
from struck_ros.ros.inputs.requests import Detections
from struck_ros.ros.inputs.subscription import SensorSubscription
from struck_ros.ros.messages import best_class, stamp_of
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.parameters import Parameters
from struck_ros.sources.readers.messages import upright_box
from struck_ros.targets.detections import Detection

_MAX_DETECTIONS = 256  # Of one message, only this many that score best are used.
_KEPT_MESSAGES = 150
_MAX_AGE = 1.0  # Seconds between a click's frame and the detections that it may pick from.
_MIN_INSIDE = 0.5  # A detector's box may reach past the image, but not by most of its area.


class Detector:
    """Subscribes to `detections`, and passes on those that count, in the image's pixels."""

    def __init__(
        self,
        endpoints: Endpoints,
        settings: Parameters,
        image_size: Callable[[], tuple[int, ...]],
        receive: Callable[[Detections], None],
    ) -> None:
        self._settings, self._image_size, self._receive = settings, image_size, receive
        self._recent: deque[Detections] = deque(maxlen=_KEPT_MESSAGES)
        self._refusal = ""
        self._subscription = SensorSubscription(
            endpoints, Detection2DArray, "detections", self._on_detections
        )

    def fault(self) -> str:
        """Return why detections went unheard or were refused since the last call, if any were."""
        refusal, self._refusal = self._refusal, ""
        return self._subscription.mismatch() or refusal

    def near(self, stamp: float) -> Detections:
        """Return the detections that are nearest in time to a frame, which may be none."""
        recent = [each for each in list(self._recent) if abs(each.stamp - stamp) <= _MAX_AGE]
        none = Detections(stamp, [])
        return min(reversed(recent), key=lambda each: abs(each.stamp - stamp), default=none)

    def _on_detections(self, message: Detection2DArray) -> None:
        options, size = self._settings.options, self._image_size()
        if not size:
            return  # With no image yet, the boxes can be neither placed nor checked.
        scored = ((*best_class(each), each.bbox) for each in message.detections)
        good = [each for each in scored if each[1] >= options.min_detection_score]
        good = sorted(good, key=lambda each: -each[1])[:_MAX_DETECTIONS]
        boxes = [in_image(upright_box(bbox), options, size) for _, _, bbox in good]
        if fault := _fault(boxes, size):
            self._refusal = f"refusing detections on {self._subscription.topic}: {fault}"
            return
        found = [
            Detection(box, class_id, options.follows(class_id))
            for box, (class_id, _, _) in zip(boxes, good, strict=True)
            if not shape_fault(box)
        ]
        self._recent.append(Detections(stamp_of(message, *message.detections[:1]), found))
        if found:
            self._receive(self._recent[-1])


def in_image(box: Box, options: NodeOptions, size: Sequence[int]) -> Box:
    """Return a detector's box in the pixels of an image of this size."""
    if not options.detector_size:
        return box
    (width, height), (input_width, input_height) = size, options.detector_input
    across, down = width / input_width, height / input_height
    if options.detector_resize == "stretch":
        return box.stretched(across, down)
    zoom = min(across, down) if options.detector_resize == "crop" else max(across, down)
    box = box.stretched(zoom, zoom)
    if options.detector_resize == "pad":
        return box
    return box.moved((width - zoom * input_width) / 2, (height - zoom * input_height) / 2)


def _fault(boxes: Sequence[Box], size: Sequence[int]) -> str:
    """One box that cannot be the image's shows that the others are misplaced too."""
    if boxes and all(0 < max(box[2:]) <= 1 for box in boxes):
        return "the boxes are fractions of the image; set detector_size to 1x1"
    for box in boxes:
        inside = box.clipped(*size)
        if inside.width * inside.height < _MIN_INSIDE * box.width * box.height:
            return (
                f"box {box} is outside the {size[0]}x{size[1]} image; set detector_size and "
                "detector_resize to describe the input of the detector's network"
            )
    return ""
