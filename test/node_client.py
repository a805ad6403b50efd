"""A camera and a listener for the installed tracker node, which runs in a process of its own.

DDS drops a message whose sender has not yet discovered its receiver, and discovery may take
seconds. So `start`, `listen`, `publisher` and `call` wait until both sides know each other.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from array import array
from collections import defaultdict
from contextlib import contextmanager
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np
import pytest
import rclpy
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticArray
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState, GetState
from rcl_interfaces.msg import Log
from rcl_interfaces.srv import SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from sensor_msgs.msg import Image
from std_msgs.msg import Header, String
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray, ObjectHypothesisWithPose

from struck_ros.geometry import Box, overlap
from struck_ros.playback.local_ros import OWN_TF
from struck_ros.ros.messages import box_message
from struck_ros.sources.scene import Scene

SCENE = Scene(hides=False)
SMALL = Scene((320, 240), (48, 40), hides=False)  # Best effort loses most VGA frames.
TINY = Scene((160, 120), (30, 24), hides=False)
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


def raw_image(pixels, encoding="bgr8", padding=0):
    rows = np.ascontiguousarray(pixels).view(np.uint8).reshape(len(pixels), -1)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=255)
    message = Image(height=len(rows), width=pixels.shape[1], step=rows.shape[1], encoding=encoding)
    message.is_bigendian = int(pixels.dtype.byteorder == ">")
    message.data = array("B", rows.tobytes())
    return message


def tiny_image(index):
    """So few bytes that a burst fits Fast DDS's default segment, and none has to be sent again."""
    return raw_image(TINY.image(index)[..., 1], "mono8")


def detection(box, id="", class_id=None, score=0.9):
    message = box_message(id, Box(*box))
    if class_id is not None:
        message.results = [result := ObjectHypothesisWithPose()]
        result.hypothesis.class_id, result.hypothesis.score = class_id, score
    return message


def fits(tracks, truth, id="1"):
    return id in boxes(tracks) and overlap(boxes(tracks)[id], truth) > 0.7


def boxes(tracks):
    return {
        each.id: Box.around(centre.x, centre.y, each.bbox.size_x, each.bbox.size_y)
        for each in tracks.detections
        for centre in [each.bbox.center.position]
    }


def values(status):
    return {pair.key: pair.value for pair in status.values}


def _as_arguments(parameters):
    return tuple(word for name, value in parameters.items() for word in ("-p", f"{name}:={value}"))


class Client(Node):
    def __init__(self, log: Path):
        super().__init__("client", namespace=f"/test_{os.getpid()}_{next(_numbers)}")
        self.header = header(0)  # of the last frame that `feed` sent
        self._services_called = {}
        self.log, self.processes, self.tracker = log, [], None
        log.touch()
        self.heard = defaultdict(list)
        self.camera = self.create_publisher(Image, "image", 10)
        self._adds = self.create_publisher(Detection2DArray, "tracker/add_targets", 10)
        self._removals = self.create_publisher(String, "tracker/remove_target", 10)
        self.listen(Detection2DArray, "tracker/tracks")
        self.listen(DiagnosticArray, "tracker/status")
        self.listen(DiagnosticArray, "/diagnostics")

    def listen(self, kind, topic, name=""):
        hear = partial(self._hear, name or topic.rpartition("/")[2])
        self.create_subscription(kind, topic, hear, 200)
        if self.tracker:
            self.discover()

    def _hear(self, name, message):
        self.heard[name].append(message)

    def run(self, program, *arguments, patch=""):
        """`patch` is Python to run first in the program's process. It can read the test's pipe."""
        script = f"{patch}\nfrom struck_ros.ros.programs import {program}\n{program}()"
        command = [sys.executable, "-c", script] if patch else [installed(program)]
        command += ["--ros-args", "-r", f"__ns:={self.get_namespace()}", *arguments]
        # Without this check, a field of the wrong type is sent as garbage.
        environment = os.environ | {"ROS_PYTHON_CHECK_FIELDS": "1"}
        with self.log.open("a") as log:
            streams = {"stdin": subprocess.PIPE if patch else None, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, env=environment, **streams))
        return self.processes[-1]

    def start(self, *arguments, patch="", **parameters):
        """Start the tracker. Unless `camera_timeout` is given, a slow test is no dead camera."""
        arguments += _as_arguments({"camera_timeout": 1000, **parameters})
        self.tracker = self.run("tracker_node", *arguments, patch=patch)
        self.discover()
        self.forget()
        self.until(self.diagnosis)
        if parameters.get("autostart", True):
            self.until(self._adds.get_subscription_count)
            self.until(self._removals.get_subscription_count)

    def interrupt(self):
        """Ctrl-C the tracker, and give its exit code once it has left the graph."""
        tracker, self.tracker = self.tracker, None
        self.processes.remove(tracker)
        tracker.send_signal(signal.SIGINT)
        try:
            tracker.wait(PATIENCE)
        finally:
            tracker.kill()
        self.until(lambda: not any(s.service_is_ready() for s in self._services_called.values()))
        self.until(lambda: not self._adds.get_subscription_count())
        return tracker.returncode

    def replay(self, bag, given, transport="raw", **parameters):
        """Play a bag to a tracker that is `given` its parameters, and record it as `live`.

        Discovery can take longer than the bag, so the tracker is activated only once both know
        this client. The player starts first, so it has to wait for the tracker.
        """
        arguments = [*OWN_TF, "-r", "/clock:=clock", "-p", f"image_transport:={transport}"]
        played = _as_arguments({"bag": bag, "record": "live", **parameters})
        logs, latched = [], QoSProfile(depth=100, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        self.create_subscription(Log, "/rosout", logs.append, latched)
        player = self.run("bag_player", *arguments, *played)
        self.start(*arguments, autostart=False, use_sim_time=True, **given)
        name = f"{self.get_namespace()[1:]}.bag_player"
        self.until(lambda: any(each.name == name and "Waiting for" in each.msg for each in logs))
        self.processes.remove(player)  # It ends by itself.
        try:
            assert self.change_state("configure", "activate")
            self.until(lambda: player.poll() is not None)
            assert player.returncode == 0, self.log.read_text()
        finally:
            player.kill()

    @contextmanager
    def frozen(self):
        """What is sent meanwhile reaches the tracker all at once."""
        self.tracker.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.tracker.send_signal(signal.SIGCONT)

    def forget(self):
        self.heard.clear()

    def publisher(self, kind, topic, qos=10):
        publisher = self.create_publisher(kind, topic, qos)
        self.until(publisher.get_subscription_count)
        self.discover()
        return publisher

    def discover(self):
        """Wait until the tracker knows every endpoint that this client has made.

        DDS announces endpoints in order, so an answer to a new one shows that it knows the others.
        """
        service, answers = self.create_client(GetState, "tracker/get_state"), []
        self.until(service.service_is_ready)
        self.repeat(
            lambda: answers.append(service.call_async(GetState.Request())),
            lambda: any(each.done() for each in answers),
        )
        self.destroy_client(service)

    def flush(self):
        """Let the tracker take in what was just sent. It serves a call after waiting messages."""
        self.call(GetState, "get_state")

    def call_later(self, kind, name, **fields):
        """Call one of the tracker's services, and give the answer's future."""
        if name not in self._services_called:
            self._services_called[name] = self.create_client(kind, f"tracker/{name}")
            self.discover()
        self.until(self._services_called[name].service_is_ready)
        return self._services_called[name].call_async(kind.Request(**fields))

    def call(self, kind, name, **fields):
        answer = self.call_later(kind, name, **fields)
        self.until(answer.done)
        return answer.result()

    def change_state(self, *steps):
        """True if each of these transitions succeeded."""
        ids = (getattr(Transition, f"TRANSITION_{step.upper()}") for step in steps)
        changes = (self.call(ChangeState, "change_state", transition=Transition(id=i)) for i in ids)
        return all(each.success for each in changes)

    def trigger(self, name):
        return self.call(Trigger, name)

    def reset(self):
        """Drop all targets, and forget all that was heard of them."""
        self.forget()
        self.trigger("reset")
        heard = self.heard["status"]
        self.until(lambda: any(s.name == "request reset" for each in heard for s in each.status))
        self.forget()

    def set(self, **values):
        """Why these parameters were refused; empty if they were not."""
        wanted = [Parameter(name, value=value).to_parameter_msg() for name, value in values.items()]
        results = self.call(SetParameters, "set_parameters", parameters=wanted).results
        return "".join(each.reason or "refused" for each in results if not each.successful)

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, self.log.read_text()
            assert all(each.poll() is None for each in self.processes), self.log.read_text()
            rclpy.spin_once(self, timeout_sec=0.01)
        return result

    def repeat(self, action, condition, seconds=1.0):
        """Act now, and again every so many seconds, until the condition holds."""
        due = 0.0

        def has_worked():
            nonlocal due
            if time.monotonic() >= due:
                action()
                due = time.monotonic() + seconds
            return condition()

        return self.until(has_worked)

    def tracks_for(self, stamp):
        return next((each for each in self.heard["tracks"] if each.header.stamp == stamp), None)

    def show(self, message, camera=None):
        """Publish a frame, and give its tracks. It is sent again only if it may have been lost."""
        camera = camera or self.camera
        is_reliable = camera.qos_profile.reliability == ReliabilityPolicy.RELIABLE
        self.until(camera.get_subscription_count)
        return self.repeat(
            partial(camera.publish, message),
            partial(self.tracks_for, message.header.stamp),
            PATIENCE if is_reliable else 1.0,
        )

    def stamped(self, frame, after=1 / 30):
        """The pixels or the message as the next frame, so many seconds after the last."""
        message = raw_image(frame) if isinstance(frame, np.ndarray) else frame
        nanoseconds = Time.from_msg(self.header.stamp).nanoseconds + round(after * 1e9)
        stamp = Time(nanoseconds=nanoseconds).to_msg()
        self.header = message.header = Header(stamp=stamp, frame_id="camera")
        return message

    def feed(self, frame, after=1 / 30, camera=None):
        self.heard["tracks"].clear()
        return self.show(self.stamped(frame, after), camera)

    def follow(self, frame, box):
        """Start target 1 on this frame."""
        self.feed(frame)
        self.heard["status"].clear()
        self.add({"1": box}, self.header)
        assert self.outcomes(1) == [("1", "done")]

    def add(self, wanted, stamped=None):
        self.request([detection(box, id) for id, box in wanted.items()], stamped)

    def request(self, detections, stamped=None):
        self._adds.publish(Detection2DArray(header=stamped or Header(), detections=detections))

    def remove(self, id):
        self._removals.publish(String(data=id))

    def states(self):
        """Each target's, after the last frame that `feed` sent."""
        self.until(lambda: self.heard["status"] and self.heard["status"][-1].header == self.header)
        statuses = (each for each in self.heard["status"][-1].status if "state" in values(each))
        return {values(each)["id"]: each.message for each in statuses}

    def outcomes(self, expected):
        """Wait for so many requests' outcomes in all; each is its id and its message."""

        def found():
            statuses = [status for each in self.heard["status"] for status in each.status]
            requests = [each for each in statuses if each.name.startswith("request")]
            return len(requests) >= expected and [(values(s)["id"], s.message) for s in requests]

        return self.until(found)

    def diagnosis(self, containing="", of="tracker: tracking"):
        ours = f"{self.get_namespace()[1:]}/{of}"
        statuses = [status for each in self.heard["diagnostics"] for status in each.status]
        return next((s for s in statuses[::-1] if s.name == ours and containing in s.message), None)

    def diagnosed(self, containing, of="tracker: tracking", meanwhile=lambda: None):
        """Wait for a diagnosis that says this."""
        return self.until(lambda: (meanwhile(), self.diagnosis(containing, of))[1])

    def stop(self):
        """Ctrl-C each process that still runs, and give their exit codes."""
        running = [each for each in self.processes if each.poll() is None]
        for process in running:
            if process.stdin:
                process.stdin.close()
            process.send_signal(signal.SIGINT)
        try:
            return [process.wait(PATIENCE) for process in running]
        finally:
            for process in running:
                process.kill()
            self.destroy_node()


@contextmanager
def connected(folder):
    """A client whose programs must all end cleanly on Ctrl-C."""
    if is_first := not rclpy.ok():
        rclpy.init()
    client = Client(folder / "log.txt")
    try:
        yield client
    finally:
        exit_codes = client.stop()
        if is_first:
            rclpy.shutdown()
    assert not any(exit_codes), client.log.read_text()
    assert "Traceback" not in client.log.read_text()


@pytest.fixture
def client(tmp_path):
    with connected(tmp_path) as client:
        yield client


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    with connected(tmp_path_factory.mktemp("node")) as client:
        client.start()
        yield client


@pytest.fixture
def node(shared):
    """A client of a running node with no targets. A module's tests share it, to save its start."""
    shared.reset()
    publishers, subscriptions = set(shared.publishers), set(shared.subscriptions)
    yield shared
    for each in set(shared.publishers) - publishers:
        shared.destroy_publisher(each)
    for each in set(shared.subscriptions) - subscriptions:
        shared.destroy_subscription(each)
