"""A subscriber to every picture, so that the tracker draws them all."""

from rclpy.node import Node
from sensor_msgs.msg import Image

from struck_ros.ros.outputs.pictures import PICTURES
from struck_ros.ros.process import spin


class Viewer(Node):
    """Subscribes to the pictures and discards them."""

    def __init__(self) -> None:
        super().__init__("viewer")
        for name in PICTURES:
            self.create_subscription(Image, f"tracker/{name}", lambda data: None, 1, raw=True)


if __name__ == "__main__":
    spin(Viewer)
