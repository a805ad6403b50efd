"""A `struck` command on a virtual screen, worked with a real mouse and keyboard."""

import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

PATIENCE = 180  # seconds; a guard against hanging, not a timing
needs_screen = pytest.mark.skipif(
    not all(map(shutil.which, ("Xvfb", "xdotool"))), reason="needs Xvfb, xdotool"
)

# OpenCV keeps only the last key, so the test must know when each has been taken.
_LOGGING_KEYS = """
import cv2
from struck_ros.cli.main import main

def wait_key(delay, usual=cv2.waitKey, log=open("keys.txt", "a", buffering=1)):
    print(key := usual(delay), file=log)
    return key

cv2.waitKey = wait_key
main()
"""


class Screen:
    def __init__(self, process, environment, title):
        self._process, self._environment = process, environment
        self._window = self._xdotool(f"search --sync --onlyvisible --name {title}").split()[0]
        self._xdotool(f"windowfocus --sync {self._window}")
        drawn = len(self._keys()) + 2  # The window takes the picture's size when that is drawn.
        self._until(lambda: len(self._keys()) >= drawn)

    def drag(self, left, top, right, bottom):
        move = f"mousemove --window {self._window}"
        self._xdotool(f"{move} {left} {top} mousedown 1 {move} {right} {bottom} mouseup 1")

    def press(self, *names):
        for name in names:
            taken = self._taken()
            self._xdotool(f"key {name}")
            self._until(lambda taken=taken: self._taken() > taken)

    def output(self):
        """Wait for the command to succeed, and give what it printed."""
        text = self._process.communicate(timeout=PATIENCE)[0]
        assert self._process.returncode == 0
        return text

    def _keys(self):
        return Path("keys.txt").read_text().split()

    def _taken(self):
        return sum(map(str.isdecimal, self._keys()))

    def _until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline
            assert self._process.poll() is None or condition()
            time.sleep(0.02)

    def _xdotool(self, steps):
        command = ["xdotool", *steps.split()]
        return subprocess.check_output(command, env=self._environment, text=True, timeout=PATIENCE)


@contextmanager
def on_a_screen(command, *arguments):
    """Run a command until its window is up."""
    with ExitStack() as running:

        def start(*words, **options):
            process = subprocess.Popen(words, stdout=subprocess.PIPE, text=True, **options)
            running.enter_context(process)
            running.callback(process.terminate)
            return process

        server = start("Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset")
        environment = os.environ | {"DISPLAY": f":{int(server.stdout.readline())}"}
        process = start(sys.executable, "-c", _LOGGING_KEYS, command, *arguments, env=environment)
        yield Screen(process, environment, f"struck.{command}")
