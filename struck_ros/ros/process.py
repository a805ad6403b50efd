"""Run a node as a program."""

import sys
from collections.abc import Callable
from contextlib import suppress

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger
from rclpy.node import Node

from struck_ros.errors import USER_ERRORS
from struck_ros.ros.transport import use_large_image_profile


def spin(create: Callable[[], Node]) -> None:
    """Until Ctrl-C. Bad parameters end the program with one line that names the cause."""
    use_large_image_profile()
    rclpy.init()
    node = None
    try:
        node = create()
        rclpy.spin(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception as error:
        if node is None and isinstance(error, USER_ERRORS):
            get_logger("struck_ros").fatal(str(error))
            sys.exit(1)
        if rclpy.ok():  # Otherwise a signal ended the context in the middle of a call.
            raise
    finally:
        # In a terminal, `ros2 launch` passes on a Ctrl-C that the node has already had.
        with suppress(KeyboardInterrupt):
            if node:
                node.destroy_node()
            rclpy.try_shutdown()
