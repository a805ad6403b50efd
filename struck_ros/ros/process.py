"""Run a node as a program."""

import sys
from array import array
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import rclpy
from rcl_interfaces.msg import ParameterDescriptor
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger
from rclpy.node import Node

from struck_ros.errors import USER_ERRORS
from struck_ros.options import describe
from struck_ros.ros.options import typed
from struck_ros.ros.transport import use_large_image_profile

Options = TypeVar("Options")


def declare_options(node: Node, options: type[Options]) -> Options:
    """A read-only parameter for each field of an options class."""
    values = {}
    for name, default, description in describe(options):
        about = ParameterDescriptor(description=description, read_only=True, dynamic_typing=True)
        value: Any = node.declare_parameter(name, default, about).value
        values[name] = list(value) if isinstance(value, array) else value
    return options(**typed(values, options))


def spin(create: Callable[[], Node], run: Callable[[Any], None] | None = None) -> None:
    """Until Ctrl-C, or the end of `run`. Bad input ends it with one line that names the cause."""
    use_large_image_profile()
    rclpy.init()
    node = None
    try:
        node = create()
        (run or rclpy.spin)(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception as error:
        if (node is None or run) and isinstance(error, USER_ERRORS):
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
