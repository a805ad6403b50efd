"""A camera that shows the generated scene, over and over."""

from itertools import count

from rclpy.node import Node
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from struck_ros.ros.messages import image_message
from struck_ros.ros.process import spin
from struck_ros.sources.scene import Scene


class DemoCamera(Node):
    """Publishes the generated scene on `image`."""

    def __init__(self) -> None:
        super().__init__("demo_camera")
        self._scene, self._indices = Scene(), count()
        self._images = self.create_publisher(Image, "image", 5)
        self._waited = 0
        self.create_timer(1 / self._scene.rate, self._publish)

    def _publish(self) -> None:
        # The tracker's `box` fits the first frame, so the scene holds still until the tracker,
        # which advertises its boxes when it is ready, has had a second to see that frame.
        self._waited += self.count_publishers(self.resolve_topic_name("tracker/tracks")) > 0
        index = next(self._indices) if self._waited > self._scene.rate else 0
        header = Header(stamp=self.get_clock().now().to_msg(), frame_id="demo_camera")
        self._images.publish(image_message(self._scene.image(index), header))


def main() -> None:
    spin(DemoCamera)
