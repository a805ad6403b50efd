"""Run a node as a program."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger, get_logging_directory
from rclpy.node import Node

from struck_ros.errors import USER_ERRORS
from struck_ros.ros.transport import use_large_image_profile

_USAGE = """--ros-args [-r TOPIC:=NAME]... [-p PARAMETER:=VALUE]... [--params-file FILE]

The topics and parameters are in docs/node.md, and the bag player's in docs/bags.md."""


def spin(create: Callable[[], Node], run: Callable[[Any], None] | None = None) -> None:
    """Until Ctrl-C, or the end of `run`. Bad input ends it with one line that names the cause."""
    if {"-h", "--help"} & set(sys.argv[1:2]):
        print(f"Usage: {Path(sys.argv[0]).name} {_USAGE}")
        return
    use_large_image_profile()
    rclpy.init(args=[*sys.argv, *_log_arguments()])
    node = None
    try:
        node = create()
        (run or rclpy.spin)(node)
    except (KeyboardInterrupt, ExternalShutdownException):
        pass
    except Exception as error:
        if not rclpy.ok():  # A signal ended the context in the middle of a call.
            return
        if not isinstance(error, USER_ERRORS):
            raise
        get_logger("struck_ros").fatal(str(error))
        sys.exit(1)
    finally:
        # In a terminal, `ros2 launch` passes on a Ctrl-C that the node has already had.
        with suppress(KeyboardInterrupt):
            if node:
                node.destroy_node()
            rclpy.try_shutdown()


def _log_arguments() -> list[str]:
    """ROS does not start if it cannot write its log file; the terminal and /rosout will do."""
    folder = Path(get_logging_directory())
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return [] if os.access(folder, os.W_OK) else ["--ros-args", "--disable-external-lib-logs"]
