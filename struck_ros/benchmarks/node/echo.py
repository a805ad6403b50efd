"""The yardstick: a node that answers each image with its header, and does nothing else."""

from rclpy.node import Node
from sensor_msgs.msg import Image
from vision_msgs.msg import Detection2DArray

from struck_ros.ros.process import spin


class Echo(Node):
    """Takes the tracker's place, to measure what ROS and DDS alone cost."""

    def __init__(self) -> None:
        super().__init__("tracker")
        self._tracks = self.create_publisher(Detection2DArray, "~/tracks", 10)
        self.create_subscription(Image, "image", self._answer, 10)

    def _answer(self, image: Image) -> None:
        self._tracks.publish(Detection2DArray(header=image.header))


if __name__ == "__main__":
    spin(Echo)
