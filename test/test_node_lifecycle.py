"""Starting, managing and setting up the real node."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from lifecycle_msgs.srv import GetState
from node_client import PATIENCE, SMALL, boxes, fits, raw_image
from rcl_interfaces.srv import DescribeParameters
from vision_msgs.msg import Detection2DArray

from struck_ros.options import describe
from struck_ros.ros.options import NodeOptions


def state(client):
    return client.call(GetState, "get_state").current_state.label


def test_a_manager_takes_the_node_through_its_states(client):
    client.start(autostart=False)
    assert "waiting to be told to configure" in client.diagnosis().message
    assert not client.change_state("activate")
    assert not client.set(tracker="nope")
    assert not client.change_state("configure")
    assert "unknown tracker 'nope'" in client.log.read_text()
    assert state(client) == "unconfigured"

    assert not client.set(tracker="struck", box=str(SMALL.box(0)))
    assert client.change_state("configure", "activate")
    assert fits(client.feed(SMALL.image(0)), SMALL.box(0))
    assert client.change_state("deactivate")
    client.until(lambda: not client.camera.get_subscription_count())
    assert client.change_state("activate")
    client.until(lambda: fits(client.feed(SMALL.image(5)), SMALL.box(5)))
    assert client.change_state("deactivate", "cleanup", "configure", "activate", "active_shutdown")
    assert state(client) == "finalized"


def test_ctrl_c_leaves_no_shared_memory_behind(client):
    client.start()
    # A process maps its peers' segments too, but it holds a lock only on its own.
    opened = " ".join(map(os.path.realpath, Path(f"/proc/{client.tracker.pid}/fd").iterdir()))
    if not (segments := re.findall(r"(/dev/shm/fast[a-z]+_[0-9a-f]+)_el\b", opened)):
        pytest.skip("this middleware uses no Fast DDS shared memory")
    assert client.interrupt() == 0
    assert not any(map(os.path.exists, segments))


def test_a_box_is_the_same_however_it_is_written(node):
    found = []
    for box in ("46,100,48,40", "46, 100, 48, 40", [46, 100, 48, 40], [46.0, 100.0, 48.0, 40.0]):
        assert node.change_state("deactivate", "cleanup")
        node.until(lambda: not node.camera.get_subscription_count())
        assert not node.set(box=box)
        assert node.change_state("configure", "activate")
        found.append(boxes(node.feed(SMALL.image(0))))
    assert found == [{"1": (46, 100, 48, 40)}] * 4


def test_parameters_are_described_and_changed_or_refused_with_the_reason(node):
    assert state(node) == "active"
    names, _, descriptions = zip(*describe(NodeOptions), strict=True)
    about = node.call(DescribeParameters, "describe_parameters", names=names).descriptors
    assert tuple(each.description for each in about) == descriptions
    assert about[names.index("max_targets")].integer_range[0].from_value == 1
    assert not node.set(picture_rate=5, calibration="raw")
    assert "only while the node is unconfigured" in node.set(tracker="hybrid")
    assert "picture_rate must be from 0.1" in node.set(picture_rate=0)
    assert "range" in node.set(picture_rate=-1.0)
    assert "must be a number" in node.set(camera_timeout="long")
    assert "auto or raw or rectified" in node.set(calibration="sideways")


def test_a_second_node_runs_beside_the_first_with_no_home_and_no_torch(node, monkeypatch, tmp_path):
    (hook := tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=":")
    monkeypatch.setenv("HOME", str(hook / "home"))  # Not even root can make it.
    for name in ("ROS_HOME", "ROS_LOG_DIR"):
        monkeypatch.delenv(name, raising=False)
    node.follow(SMALL.image(0), (200, 30, 50, 50))
    node.listen(Detection2DArray, "second/tracks", "second")
    node.run("tracker_node", "-r", "__node:=second", "-p", f"box:={SMALL.box(0)}")
    node.until(lambda: node.feed(SMALL.image(0)) and node.heard["second"])
    assert fits(node.heard["second"][-1], SMALL.box(0))
    assert fits(node.feed(SMALL.image(0)), (200, 30, 50, 50))

    needs_torch = "-p", "tracker:=hybrid", "-p", "backbone:=resnet18"
    assert node.run("tracker_node", *needs_torch).wait(PATIENCE) == 1
    node.processes.pop()
    assert "pip install" in node.log.read_text()


@pytest.mark.needs("timm")
def test_missing_weights_end_the_node_with_the_cause(client):
    arguments = "-p", "tracker:=hybrid", "-p", "weights:=absent.safetensors"
    assert client.run("tracker_node", *arguments).wait(PATIENCE) == 1
    assert "absent.safetensors" in client.log.read_text()


def test_no_kernel_is_compiled_or_loaded_once_the_node_is_ready(client, monkeypatch):
    monkeypatch.setenv("NUMBA_DEBUG_CACHE", "1")
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    client.start(box=SMALL.box(0))
    for index in range(30):
        client.feed(raw_image(SMALL.image(index)[..., ::-1] * (index < 20), "rgb8"))
    client.feed(raw_image(SMALL.image(0)[..., 0].astype("u2"), "mono16"))
    before, after = client.log.read_text().split("Ready: ")
    assert "[cache]" in before
    assert "[cache]" not in after


def test_the_thread_limit_reaches_every_library():
    script = """
import cv2, rclpy, threadpoolctl
from struck_ros.ros.node import TrackerNode
rclpy.init(args=["--ros-args", "-p", "threads:=1", "-r", "__node:=limited"])
TrackerNode().trigger_configure()
print({cv2.getNumThreads(), *(each["num_threads"] for each in threadpoolctl.threadpool_info())})
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "{1}\n"
