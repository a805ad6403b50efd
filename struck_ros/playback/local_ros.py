"""ROS on this machine alone, for the commands that drive a real node."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.signals import SignalHandlerOptions

from struck_ros.ros.transport import keep_to_this_machine, use_large_image_profile

TRACKER_NODE = "struck_ros.ros.node"
# These move TF into a node's namespace. A robot on this machine has an odom and a base_link too.
OWN_TF = "-r", "/tf:=tf", "-r", "/tf_static:=tf_static"


@contextmanager
def local_ros(name: str) -> Iterator[str]:
    """Start rclpy, and give a namespace that no other run has."""
    keep_to_this_machine(os.environ)
    use_large_image_profile()
    rclpy.init(args=[], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield f"/{name}_{os.getpid()}"
    finally:
        rclpy.try_shutdown()


@contextmanager
def child_node(
    module: str, namespace: str, parameters: Mapping[str, Any], log_level: str = "info"
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module as a node, in a process and with a TF tree of its own."""
    command = [sys.executable, "-m", module, "--ros-args", *OWN_TF]
    command += ["-r", f"__ns:={namespace}", "--log-level", log_level]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()
