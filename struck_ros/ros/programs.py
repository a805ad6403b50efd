"""The installed programs. Their modules take a while to import, and Ctrl-C may come meanwhile."""

import os
import signal
from functools import partial
from importlib import import_module


def _run(module: str) -> None:
    signal.signal(signal.SIGINT, lambda *_: os._exit(0))  # There is nothing to tidy yet.
    import_module(f"struck_ros.{module}").main()


tracker_node = partial(_run, "ros.node")
bag_player = partial(_run, "playback.player")
demo_camera = partial(_run, "playback.demo_camera")
simulated_robot = partial(_run, "playback.simulated_robot")
