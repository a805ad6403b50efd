"""The real node among the other parts of a robot: detectors, slow cameras, and supervisors."""

import subprocess
import sys
import time

import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import PATIENCE, SMALL, TINY, detection, fits, tiny_image
from std_srvs.srv import Trigger
from vision_msgs.msg import Detection2DArray

from struck_ros import MultiTracker

FIRST, BOX = SMALL.image(0), SMALL.box(0)


@pytest.mark.parametrize(
    ("resize", "box"),
    [
        ("stretch", BOX.stretched(2, 640 / 240)),
        ("letterbox", BOX.stretched(2, 2).moved(0, 80)),
        ("pad", BOX.stretched(2, 2)),
        ("crop", BOX.moved(-40, 0).stretched(640 / 240, 640 / 240)),
    ],
)
def test_a_detectors_boxes_may_be_in_its_networks_input(node, resize, box):
    assert not node.set(follow_classes="*", detector_size="640x640", detector_resize=resize)
    detector = node.publisher(Detection2DArray, "detections")
    node.feed(FIRST)
    detector.publish(Detection2DArray(header=node.header, detections=[detection(box, "", "cup")]))
    [(id, _)] = node.outcomes(1)
    assert fits(node.feed(FIRST), BOX, id)


def test_boxes_that_cannot_be_the_images_are_refused_with_the_cause(node):
    assert "WIDTHxHEIGHT" in node.set(detector_size="large")
    assert not node.set(follow_classes="*", detector_size="")
    detector = node.publisher(Detection2DArray, "detections")
    node.feed(FIRST)
    for found, cause in (
        ([BOX, (400, 300, 60, 60)], "outside the 320x240 image; set detector_size"),
        ([(0.1, 0.1, 0.3, 0.3)], "fractions of the image"),
    ):
        detections = [detection(box, "", "cup") for box in found]
        detector.publish(Detection2DArray(header=node.header, detections=detections))
        node.diagnosed(cause)
    assert not node.feed(FIRST).detections


def test_a_refused_removal_changes_nothing(node):
    assert not node.set(follow_classes="*", detector_size="")
    detector = node.publisher(Detection2DArray, "detections")
    node.feed(FIRST)
    coming = node.stamped(FIRST).header
    node.add({"": BOX}, coming)
    found = [detection((220, 30, 50, 50), "", "cup")]
    detector.publish(Detection2DArray(header=coming, detections=found))
    node.flush()
    node.remove("")
    node.remove("nobody")
    assert all(outcome != "done" for _, outcome in node.outcomes(2))
    node.feed(FIRST)
    assert [outcome for _, outcome in node.outcomes(4)[2:]] == ["done", "done"]


def test_a_request_that_is_cancelled_gets_an_answer(node):
    node.feed(FIRST)
    coming = node.stamped(FIRST).header
    node.add({"a": BOX, "b": BOX}, coming)
    node.flush()
    node.remove("a")
    assert node.outcomes(2) == [("a", "removed"), ("a", "done")]
    node.trigger("reset")
    assert node.outcomes(4)[2] == ("b", "cancelled by a reset")
    assert not node.feed(FIRST).detections


# Each stored target takes as long to learn as the next frame takes to come.
SLOW_LOADING = """
import time
from struck_ros.ros.worker import Worker

def let_frames_through(self, usual=Worker.let_frames_through):
    print("learnt a target", flush=True)
    while not (self._fresh or self._stopping):
        time.sleep(0.01)
    usual(self)

Worker.let_frames_through = let_frames_through
"""


def test_live_targets_go_on_while_others_load_and_deactivating_answers_the_caller(client, tmp_path):
    def load():
        before = client.log.read_text().count("learnt a target")
        loading = client.call_later(Trigger, "load_targets")
        client.until(lambda: client.log.read_text().count("learnt a target") > before)
        return loading

    stored = MultiTracker()
    for index in range(10):
        stored.add(TINY.image(0), (60 + 6 * index, 20, 30, 30), f"stored {index}")
    stored.save(tmp_path / "targets")
    client.start(patch=SLOW_LOADING)
    client.follow(tiny_image(0), TINY.box(0))
    assert not client.set(targets_file=str(tmp_path / "targets"))

    loading = load()
    assert fits(client.feed(tiny_image(0)), TINY.box(0))
    assert client.states() == {"1": "tracking"}  # The stored ones come all at once, at the end.
    while not loading.done():
        assert fits(client.feed(tiny_image(0)), TINY.box(0))
    assert loading.result().success

    loading = load()
    assert client.change_state("deactivate")
    client.until(loading.done)
    assert loading.result().message == "the node is no longer active"


def test_a_slow_camera_is_tracked_with_no_alarm(client):
    client.start(box=BOX, camera_timeout=0)
    for index in range(3):
        assert fits(client.feed(SMALL.image(index), after=2.5), SMALL.box(index))
        due = time.monotonic() + 2.5 * (index < 2)
        client.until(lambda due=due: time.monotonic() > due)
    assert not client.diagnosis("stopped")
    assert not any(each.message == "lost" for m in client.heard["status"] for each in m.status)


def test_a_fast_camera_that_stops_is_noticed_with_the_default_timeout(client):
    client.start(box=BOX, camera_timeout=0)
    for index in range(20):
        client.feed(SMALL.image(index))
    assert client.diagnosed("have stopped").level == DiagnosticStatus.ERROR


def test_ctrl_c_ends_the_first_starts_compilation(client, monkeypatch, tmp_path):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "empty"))
    client.tracker = client.run("tracker_node")
    client.until(lambda: "compiles" in client.log.read_text() and any(tmp_path.rglob("*.nbi")))
    assert client.interrupt() == 0
    assert "Ready" not in client.log.read_text()


# The signal comes inside a destructor, where Python can only print an exception.
INTERRUPTED = """
import signal, sys
from struck_ros.ros import programs

class Unlucky:
    def __del__(self):
        signal.raise_signal(signal.SIGINT)

def hook(frame, event, argument):
    if event == "call" and frame.f_code.co_name == sys.argv[1]:
        sys.setprofile(None)
        Unlucky()

sys.setprofile(hook)
programs.tracker_node()
"""


@pytest.mark.parametrize("moment", ["option", "init", "declare_options", "_publish_diagnostics"])
def test_ctrl_c_gives_a_clean_exit_whenever_it_comes(moment):
    command = sys.executable, "-c", INTERRUPTED, moment, "--ros-args", "-p", "autostart:=false"
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert (ended.returncode, "Traceback" in ended.stderr) == (0, False), ended.stderr
