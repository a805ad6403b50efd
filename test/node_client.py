"""A camera and a listener for the installed tracker node, which runs in a process of its own."""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from functools import partial
from itertools import count
from pathlib import Path

import rclpy
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.node import Node
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2D, Detection2DArray

from struck_ros.geometry import Box
from struck_ros.sources.scene import Scene

SCENE = Scene(hides=False)
PATIENCE = 180  # seconds; a guard against hanging, not a timing
_numbers = count()


def installed(program):
    """Where pip or colcon put one of the package's programs."""
    prefixes = filter(None, os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep))
    folders = [f"{prefix}/lib/struck_ros" for prefix in prefixes] + [f"{sys.prefix}/bin"]
    path = shutil.which(program, path=os.pathsep.join(folders))
    assert path, f"{program} is not installed"
    return path


def header(index):
    return Header(stamp=Time(nanoseconds=10**18 + index * 33_333_333).to_msg(), frame_id="camera")


def image(index):
    message = CvBridge().cv2_to_imgmsg(SCENE.image(index), "bgr8")
    message.header = header(index)
    return message


def boxes(tracks):
    return {
        each.id: Box.around(centre.x, centre.y, each.bbox.size_x, each.bbox.size_y)
        for each in tracks.detections
        for centre in [each.bbox.center.position]
    }


def values(status):
    return {pair.key: pair.value for pair in status.values}


class Client(Node):
    def __init__(self, log: Path):
        super().__init__("client", namespace=f"/test_{os.getpid()}_{next(_numbers)}")
        self.log, self.processes = log, []
        log.touch()
        self.heard = defaultdict(list)
        self.camera = self.create_publisher(Image, "image", 10)
        self._adds = self.create_publisher(Detection2DArray, "tracker/add_targets", 10)
        self._removals = self.create_publisher(String, "tracker/remove_target", 10)
        self._reset = self.create_client(Trigger, "tracker/reset")
        self.listen(Detection2DArray, "tracker/tracks")
        self.listen(DiagnosticArray, "tracker/status")
        self.listen(DiagnosticArray, "/diagnostics")

    def listen(self, kind, topic):
        self.create_subscription(kind, topic, partial(self._hear, topic.rpartition("/")[2]), 200)

    def _hear(self, name, message):
        self.heard[name].append(message)

    def run(self, program, *arguments):
        command = [installed(program), "--ros-args", "-r", f"__ns:={self.get_namespace()}"]
        with self.log.open("a") as log:
            self.processes.append(subprocess.Popen([*command, *arguments], stdout=log, stderr=log))
        return self.processes[-1]

    def start(self, *arguments, **parameters):
        for name, value in parameters.items():
            arguments += ("-p", f"{name}:={value}")
        self.tracker = self.run("tracker_node", *arguments)
        self.until(self.diagnosis)
        self.until(lambda: self._adds.get_subscription_count() * self._reset.service_is_ready())

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            assert all(each.poll() is None for each in self.processes), self.log.read_text()
            rclpy.spin_once(self, timeout_sec=0.01)
        return result

    def tracks_for(self, stamp):
        return next((each for each in self.heard["tracks"] if each.header.stamp == stamp), None)

    def show(self, message, camera=None):
        """Publish a frame until its tracks come back, and give those."""
        sent = 0.0

        def answered():
            nonlocal sent
            if time.monotonic() - sent > 1:
                (camera or self.camera).publish(message)
                sent = time.monotonic()
            return self.tracks_for(message.header.stamp)

        return self.until(answered)

    def add(self, wanted, stamped=None):
        message = Detection2DArray(header=stamped or Header())
        for id, box in wanted.items():
            message.detections.append(Detection2D(id=id))
            bbox = message.detections[-1].bbox
            bbox.center.position.x, bbox.center.position.y = map(float, Box(*box).centre)
            bbox.size_x, bbox.size_y = map(float, box[2:])
        self._adds.publish(message)

    def remove(self, id):
        self._removals.publish(String(data=id))

    def reset(self):
        answer = self._reset.call_async(Trigger.Request())
        self.until(answer.done)
        return answer.result()

    def outcomes(self, expected):
        """Wait for so many requests' outcomes in all; each is its id and its message."""

        def found():
            statuses = [status for each in self.heard["status"] for status in each.status]
            requests = [each for each in statuses if each.name.startswith("request")]
            return len(requests) >= expected and [(values(s)["id"], s.message) for s in requests]

        return self.until(found)

    def diagnosis(self, containing=""):
        ours = f"{self.get_namespace()[1:]}/tracker: tracking"
        statuses = [status for each in self.heard["diagnostics"] for status in each.status]
        return next((s for s in statuses[::-1] if s.name == ours and containing in s.message), None)

    def stop(self):
        """Ctrl-C each process that still runs, and give their exit codes."""
        running = [each for each in self.processes if each.poll() is None]
        for process in running:
            process.send_signal(signal.SIGINT)
        try:
            return [process.wait(30) for process in running]
        finally:
            for process in running:
                process.kill()
            self.destroy_node()
