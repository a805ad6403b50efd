"""A camera that shows the generated scene, over and over."""

from itertools import count

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header
from vision_msgs.msg import Detection2DArray

from struck_ros.ros.messages import image_message
from struck_ros.ros.process import spin
from struck_ros.sources.scene import Scene


class DemoCamera(Node):
    """Publishes the generated scene on `image`."""

    def __init__(self) -> None:
        super().__init__("demo_camera")
        self._scene, self._indices = Scene(), count()
        self._images = self.create_publisher(Image, "image", 5)
        self._is_answered = False
        self.create_subscription(Detection2DArray, "tracker/tracks", self._on_tracks, 1, raw=True)
        self.create_timer(1 / self._scene.rate, self._publish)

    def _on_tracks(self, _: bytes) -> None:
        self._is_answered = True

    def _publish(self) -> None:
        # The tracker's `box` fits the first frame, so the scene stays on it until it is answered.
        index = next(self._indices) if self._is_answered else 0
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="demo_camera")
        self._images.publish(image_message(self._scene.image(index), header))


def main() -> None:
    spin(DemoCamera)
