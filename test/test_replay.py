"""A bag played to the real node, over DDS."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL_BOX,
    SMALL_TRUTH,
    camera,
    in_an_empty_folder,
    scores,
    struck,
    write_ros1_bag,
    write_small_sequence,
)

from struck_ros.evaluation.metrics import success_auc
from struck_ros.playback.simulated_time import SimulatedTime
from struck_ros.ros.launching import node_parameters, player_parameters
from struck_ros.sources.bags.detections import read_detections
from struck_ros.sources.bags.finding import find_bag
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels.stamped import read_stamped

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
needs_ros = pytest.mark.needs("rclpy", "vision_msgs", "cv_bridge")

CONFIG = str(Path(__file__).parents[1] / "config" / "tracker.yaml")
PATIENCE = 180  # seconds; a guard against hanging, not a timing


def start(module, **parameters):
    command = [sys.executable, "-m", f"struck_ros.{module}", "--ros-args"]
    command += ["-r", f"__ns:=/replay_{os.getpid()}", "-r", f"/clock:=/replay_{os.getpid()}/clock"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={value}"]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True)


def replay(bag, transport="raw", **parameters):
    """The player starts first, so it must wait for the node."""
    with start(
        "playback.player", bag=bag, record="live", image_transport=transport, **parameters
    ) as player:
        try:
            assert "Waiting for tracker" in player.stderr.readline()
            options = {"use_sim_time": "true", "camera_timeout": 1000, "image_transport": transport}
            with start("ros.node", box=SMALL_BOX, **options) as node:
                try:
                    assert player.wait(PATIENCE) == 0, player.stderr.read()
                finally:
                    node.terminate()
        finally:
            player.terminate()
    return recorded()


def recorded():
    bag = find_bag(Path("live"))
    return read_detections(bag.files, *list_topics(bag))["1"]


@needs_ros
def test_the_node_gives_the_folders_boxes():
    struck("convert", write_small_sequence("Walk"), "run", "--encoding", "png")
    track = "-m", "struck_ros", "track", "Walk", "--box", SMALL_BOX, "--output", "offline.csv"
    subprocess.run([sys.executable, *track], check=True)
    offline = read_stamped(Path("offline.csv"))["1"]
    np.testing.assert_allclose(replay("run", rate=0).boxes, offline.boxes, atol=0.006)
    found = scores("run", "--results", "live")["trackers"]
    assert found["live"]["dropped_share"] == 0
    assert found["live"]["success_auc"] == pytest.approx(
        success_auc(offline.boxes, SMALL_TRUTH), abs=0.005
    )


@needs_ros
@pytest.mark.parametrize("transport", ["raw", "compressed"])
def test_a_bag_played_too_fast_keeps_its_first_frame_and_its_clock(transport):
    rows = replay(write_ros1_bag("old.bag", camera()), transport, rate=20)
    assert rows.stamps[0] == rows.logged[0] == EPOCH / 1e9
    np.testing.assert_allclose(rows.boxes[0], np.array(SMALL_BOX.split(","), float))
    assert (np.diff(rows.logged) >= 0).all()
    assert (rows.logged[1:] > rows.stamps[1:]).all()


@needs_ros
def test_the_player_names_a_bad_bag():
    with start("playback.player", bag="absent.mcap") as player:
        assert "absent.mcap does not exist" in player.communicate(timeout=PATIENCE)[1]
    assert player.returncode == 1


def test_simulated_time_waits_for_a_frame_that_is_late():
    now = 0.0
    time = SimulatedTime(lambda: now)
    time.resume(10**9, speed=2)
    time.hold_before(2 * 10**9)
    now = 0.25
    assert (time.now(), time.is_held()) == (1.5e9, False)
    now = 60.0
    assert time.is_held()
    assert 1.999e9 < time.now() < 2e9
    time.resume(2 * 10**9, speed=2)
    assert 2e9 <= time.now() < 2.02e9


def test_the_bag_argument_brings_a_player_and_simulated_time():
    arguments = {"params_file": CONFIG, "image": "/left", "box": "1,2,30,40"}
    assert player_parameters(arguments) == []
    with pytest.raises(ValueError, match="rate can only be given with bag"):
        player_parameters(arguments | {"rate": "2"})
    arguments |= {"bag": "2024", "rate": "2", "image_transport": "compressed"}
    expected = {"bag": "2024", "rate": 2.0, "image_transport": "compressed", "topic": "/left"}
    assert player_parameters(arguments) == [CONFIG, expected]
    assert node_parameters(arguments)[1]["use_sim_time"] is True
    assert "bag" not in node_parameters(arguments)[1]


def test_the_launch_file_plays_a_bag_and_ends():
    pytest.importorskip("launch_ros")
    if not shutil.which("ros2"):
        pytest.skip("needs the ros2 command")
    struck("convert", write_small_sequence("Walk"), "a #1: é")
    arguments = "bag:=a #1: é", f"box:={SMALL_BOX}", "rate:=0", "record:=live"
    command = ["ros2", "launch", "struck_ros", "tracker.launch.py", *arguments]
    subprocess.run(command, check=True, timeout=PATIENCE)
    assert len(recorded().boxes) == len(IMAGES)
