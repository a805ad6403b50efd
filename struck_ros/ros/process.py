"""Run a node as a program."""

import os
import signal
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.logging import get_logger, get_logging_directory
from rclpy.node import Node

from struck_ros.errors import USER_ERRORS
from struck_ros.ros.transport import use_large_image_profile

_USAGE = """--ros-args [-r TOPIC:=NAME]... [-p PARAMETER:=VALUE]... [--params-file FILE]

The topics and parameters are in docs/node.md, and the bag player's in docs/bags.md."""


Answer = TypeVar("Answer")

_POLL = 0.05  # seconds
_abandoned: list[Future[Any]] = []  # the jobs that `interruptibly` did not wait for


def spin(create: Callable[[], Node], run: Callable[[Any], None] | None = None) -> None:
    """Until Ctrl-C, or the end of `run`. Bad input ends it with one line that names the cause."""
    if {"-h", "--help"} & set(sys.argv[1:2]):
        print(f"Usage: {Path(sys.argv[0]).name} {_USAGE}")
        return
    use_large_image_profile()
    # rclpy's own handler ends the context, and then calls this one. Python's usual handler would
    # raise KeyboardInterrupt wherever the thread is, such as in a destructor or in the tidying.
    interrupts: list[int] = []
    signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
    rclpy.init(args=[*sys.argv, *_log_arguments()])
    node = None
    try:
        if not interrupts:
            node = create()
            (run or rclpy.spin)(node)
    except ExternalShutdownException:
        pass
    except Exception as error:
        if interrupts or not rclpy.ok():  # A signal ended the context in the middle of a call.
            return
        if not isinstance(error, USER_ERRORS):
            raise
        get_logger("struck_ros").fatal(str(error))
        sys.exit(1)
    finally:
        if node:
            node.destroy_node()
        with suppress(RuntimeError):  # rclpy's handler may be ending the context just now.
            rclpy.try_shutdown()
        # In a terminal, `ros2 launch` passes on a Ctrl-C that the node has already had.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        if not all(each.done() for each in _abandoned):
            os._exit(0)  # Python would unload the compiler from under the job's thread.


def interruptibly(job: Callable[[], Answer]) -> Answer:
    """Return a long job's result, or raise ExternalShutdownException as soon as ROS is ended."""
    thread = ThreadPoolExecutor(1, "starting")
    future = thread.submit(job)
    thread.shutdown(wait=False)
    while wait([future], _POLL).not_done:
        if not rclpy.ok():
            _abandoned.append(future)
            raise ExternalShutdownException
    return future.result()


def _log_arguments() -> list[str]:
    """ROS does not start if it cannot write its log file; the terminal and /rosout will do."""
    folder = Path(get_logging_directory())
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
    return [] if os.access(folder, os.W_OK) else ["--ros-args", "--disable-external-lib-logs"]
