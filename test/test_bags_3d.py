"""A bag's depth, calibration and TF in `struck track` and `struck eval`."""

import csv
import math
from pathlib import Path

import numpy as np
import pytest
from samples import EPOCH, in_an_empty_folder, struck, write_bag  # noqa: F401
from scipy.spatial.transform import Rotation
from test_localizing import OPTICAL, link

from struck_ros import MultiTracker
from struck_ros.simulation.rendering import true_box
from struck_ros.simulation.robot import CAMERA_PLACE, CAMERA_RATE, Capture, Robot, sweep
from struck_ros.simulation.world import World
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.message_types import CAMERA_INFO, TRANSFORMS, create
from struck_ros.sources.readers.messages import nanoseconds

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")

WORLD = World(0, is_still=True)
LATE = 150_000_000  # nanoseconds by which depth and TF reach the recorder after their stamps


@pytest.fixture(scope="module")
def turning(tmp_path_factory):
    """The arguments for a bag of a base that turns to and fro before a standing figure."""
    robot, captures = Robot(WORLD, 0, (424, 240), sweep), []
    mount = create(TRANSFORMS, [link("base_link", "lens", CAMERA_PLACE, OPTICAL)])
    messages = [("/tf_static", EPOCH, mount)]
    for reading in robot.readings(2.0):
        stamp = EPOCH + round(reading.time * 1e9)
        if isinstance(reading, Capture):
            header = composing.header(stamp, "lens")
            messages += [
                ("/camera/image", stamp, composing.raw_image(header, reading.image)),
                ("/depth", stamp + LATE, composing.raw_image(header, reading.depth)),
                ("/small", stamp, composing.raw_image(header, reading.depth[::2, ::2])),
            ]
            captures.append(reading)
        else:
            base = link("odom", "base_link", turn=Rotation.from_euler("z", reading.pose.heading))
            base.header = composing.header(stamp, "odom")
            messages.append(("/tf", stamp + LATE, create(TRANSFORMS, [base])))
    k = np.array([robot.focal_length, 0, 211.5, 0, robot.focal_length, 119.5, 0, 0, 1])
    whole = create("sensor_msgs/RegionOfInterest", 0, 0, 0, 0, False)
    lens = "", np.zeros(0), k, np.zeros(9), np.zeros(12), 0, 0, whole
    messages.append(
        ("/camera/camera_info", EPOCH + 1, create(CAMERA_INFO, header, 240, 424, *lens))
    )
    bag = write_bag(tmp_path_factory.mktemp("turning") / "bag", messages)
    return bag, "--topic", "/camera/image", "--box", true_box(WORLD.target, 0, captures[0].view)


def positions(*arguments):
    struck("track", *arguments, "--output", "boxes.csv", "--overwrite")
    rows = csv.DictReader(Path("boxes.csv").read_text().splitlines())
    return np.array(
        [[row[f"position_{axis}"] or math.nan for axis in "xyz"] for row in rows], float
    )


@pytest.mark.parametrize(
    "ranging", [("--depth", "/depth"), ("--target-height", WORLD.target.height)]
)
def test_a_standing_figure_stands_still_in_the_fixed_frame_only(turning, ranging):
    fixed = positions(*turning, *ranging, "--fixed-frame", "odom")
    assert np.linalg.norm(fixed - (1.9, 0, WORLD.target.height / 2), axis=1).max() < 0.25
    assert np.ptp(positions(*turning, *ranging)[:, 0]) > 1


@pytest.mark.needs("rclpy", "vision_msgs", "cv_bridge")
def test_the_node_gives_the_same_positions(turning, client):
    from geometry_msgs.msg import PoseStamped

    offline = positions(*turning, "--depth", "/depth", "--fixed-frame", "odom")
    bag, _, topic, _, box = turning
    client.listen(PoseStamped, "tracker/target_pose")
    client.replay(bag, {"box": box, "fixed_frame": "odom"}, rate=0, topic=topic, depth="/depth")
    client.until(lambda: len(client.heard["target_pose"]) > 10)
    # The node cannot wait for this bag's late depth and TF, so its states are predictions.
    for pose in client.heard["target_pose"]:
        row, at = (
            round((nanoseconds(pose.header.stamp) - EPOCH) / 1e9 * CAMERA_RATE),
            pose.pose.position,
        )
        assert math.dist((at.x, at.y, at.z), offline[row]) < 0.1


def test_what_keeps_a_bag_from_giving_positions_is_named(turning, caplog):
    for arguments, cause in (
        (("--depth", "/depth", "--fixed-frame", "map"), "no link from map to lens"),
        (("--depth", "/small"), "the depth is 212x120, but the image is 424x240"),
    ):
        assert np.isnan(positions(*turning, *arguments, "--end", 0.3)).all()
        assert cause in caplog.text


@pytest.mark.parametrize(
    "command", [("track", "--fixed-frame", "odom"), ("eval", "--jobs", 1, "--no-cache")]
)
def test_the_tracker_gets_each_frames_depth(turning, command, monkeypatch):
    def update(self, frame, *arguments, usual=MultiTracker.update, **keywords):
        frames.append(frame)
        return usual(self, frame, *arguments, **keywords)

    frames = []
    monkeypatch.setattr(MultiTracker, "update", update)
    struck(*command, *turning, "--depth", "/depth", "--end", 0.3)
    assert len(frames) == 5
    assert all(1700 < np.median(each.depth[80:100, 205:220]) < 1900 for each in frames[:2])
    assert all(each.depth is not None for each in frames)
    assert all((each.camera_pose is not None) == ("track" in command) for each in frames)
