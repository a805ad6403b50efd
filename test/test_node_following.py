"""The real node's selected target: choosing it, and its state in a fixed frame."""

import math
import os
import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped, PoseStamped, Quaternion, TransformStamped
from nav_msgs.msg import Odometry
from node_client import PATIENCE, SMALL, boxes, connected, detection, fits, raw_image, values
from rclpy.qos import DurabilityPolicy, QoSProfile
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header, String
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from struck_ros import Box
from struck_ros.playback.local_ros import OWN_TF
from struck_ros.sources.readers.messages import seconds

FIRST, BOX, ELSEWHERE = SMALL.image(0), SMALL.box(0), Box(220, 30, 50, 50)
FOCAL = 300.0
INFO = CameraInfo(width=320, height=240, k=[FOCAL, 0.0, 159.5, 0.0, FOCAL, 119.5, 0.0, 0.0, 1.0])
LATCHED = QoSProfile(depth=10, durability=DurabilityPolicy.TRANSIENT_LOCAL)
LEFT = 2 * (160 - BOX.centre[0]) / FOCAL  # of the axis, with the target 2 m ahead
HEIGHT = 2 * BOX.height / FOCAL


def vector(point):
    return np.array([point.x, point.y, point.z])


def link(header, parent, child, heading=0.0):
    message = TransformStamped(
        header=Header(stamp=header.stamp, frame_id=parent), child_frame_id=child
    )
    message.transform.rotation = Quaternion(z=math.sin(heading / 2), w=math.cos(heading / 2))
    return TFMessage(transforms=[message])


def answer(node, topic):
    return next((m for m in node.heard[topic] if m.header.stamp == node.header.stamp), None)


def is_after(header, other):
    return seconds(header.stamp) > seconds(other.stamp)


def selected(node):
    """The ids that the newest status calls selected."""
    targets = map(values, node.heard["status"][-1].status)
    return [each["id"] for each in targets if each.get("selected") == "true"]


def ask(node, publish):
    """Make one request, and give its answer."""
    node.heard["status"].clear()
    publish()
    return node.outcomes(1)[0]


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """A node on a robot whose camera's frame has x forward, as in Gazebo.

    The calibration and the camera's place were each sent once, before the node started.
    """
    with connected(tmp_path_factory.mktemp("node")) as client:
        client.create_publisher(CameraInfo, "camera_info", LATCHED).publish(INFO)
        mounts = client.create_publisher(TFMessage, "tf_static", LATCHED)
        mounts.publish(link(Header(), "base_link", "camera"))
        client.start(*OWN_TF, fixed_frame="odom", target_height=HEIGHT)
        client.transforms = client.publisher(TFMessage, "tf")
        client.select = client.publisher(String, "tracker/select").publish
        client.picks = client.publisher(PointStamped, "tracker/pick")
        for kind, topic in (
            (TFMessage, "tf"),
            (PoseStamped, "tracker/target_pose"),
            (Odometry, "tracker/target_odom"),
            (Detection3DArray, "tracker/tracks_3d"),
        ):
            client.listen(kind, topic)
        client.until(lambda: drive(client, FIRST) and client.diagnosis("running", "tracker: 3d"))
        yield client


def drive(node, image, heading=0.0, after=1 / 30):
    """Send the base's pose and then its frame."""
    frame = node.stamped(image, after)
    node.transforms.publish(link(node.header, "odom", "base_link", heading))
    node.flush()
    return node.show(frame)


def pick(node, x, y):
    return ask(node, lambda: node.picks.publish(PointStamped(point=Point(x=x, y=y))))


def test_one_plain_camera_gives_a_pose_that_is_predicted_for_a_second(node):
    node.follow(FIRST, BOX)
    for _ in range(3):
        drive(node, FIRST, math.pi / 2)
    pose, odometry = (
        node.until(lambda t=t: answer(node, t)) for t in ("target_pose", "target_odom")
    )
    assert pose.header.frame_id == odometry.child_frame_id == "odom"
    np.testing.assert_allclose(vector(pose.pose.position), [-LEFT, 2, 0], atol=0.08)
    [in_camera] = node.until(lambda: answer(node, "tracks_3d")).detections
    assert in_camera.header == node.header
    np.testing.assert_allclose(vector(in_camera.bbox.center.position), [2, LEFT, 0], atol=0.08)
    [offer] = node.get_publishers_info_by_topic(f"{node.get_namespace()}/tracker/target_pose")
    assert offer.qos_profile.reliability.name == "RELIABLE"

    node.forget()
    last_seen = seconds(node.header.stamp)
    for _ in range(6):
        drive(node, 0 * FIRST, math.pi / 2, after=0.3)
        node.until(lambda: answer(node, "tracks_3d"))
    ages = [seconds(each.header.stamp) - last_seen for each in node.heard["target_odom"]]
    np.testing.assert_allclose(ages, [0.3, 0.6, 0.9], atol=1e-3)
    assert (
        np.diff([m.pose.covariance[0] for m in (odometry, *node.heard["target_odom"])]) > 0
    ).all()


def test_the_prediction_keeps_the_box_on_its_target_through_a_sudden_turn(node):
    node.follow(FIRST, BOX)
    for _ in range(3):
        drive(node, FIRST)
    node.until(lambda: answer(node, "target_pose"))
    turned = math.atan2(LEFT, 2) + math.atan((BOX.centre[0] + 170 - 160) / FOCAL)
    assert fits(drive(node, np.roll(FIRST, 170, axis=1), turned), BOX.moved(170, 0))


def test_missing_tf_is_named_and_late_tf_is_waited_for_while_the_boxes_go_on(node):
    node.feed(FIRST, after=1.5)
    began = node.header
    node.follow(FIRST, BOX)

    def show():
        assert fits(node.feed(FIRST), BOX)

    fault = "no state in odom: TF's link from odom to base_link is"
    node.diagnosed(fault, "tracker: 3d", meanwhile=show)
    assert node.until(lambda: answer(node, "tracks_3d")).detections
    assert not any(is_after(each.header, began) for each in node.heard["target_pose"])
    node.transforms.publish(link(node.header, "odom", "base_link"))
    pose = node.until(lambda: answer(node, "target_pose")).pose
    np.testing.assert_allclose(vector(pose.position), [2, LEFT, 0], atol=0.08)


def test_depth_in_another_frame_takes_the_place_of_the_height(node):
    def show():
        frame, depth = node.stamped(FIRST), raw_image(np.full((240, 320), 3000, np.uint16), "16UC1")
        depth.header = Header(stamp=node.header.stamp, frame_id="depth_camera")
        depths.publish(depth)
        node.show(frame)
        return node.until(lambda: answer(node, "tracks_3d")).detections

    depths = node.publisher(Image, "depth")
    node.follow(FIRST, BOX)
    node.until(lambda: show()[0].bbox.center.position.x == pytest.approx(3))
    node.feed(FIRST, after=1.5)  # The depth has stopped.
    [found] = node.until(lambda: answer(node, "tracks_3d")).detections
    assert found.bbox.center.position.x == pytest.approx(2, abs=0.1)


def test_only_a_user_selects_and_the_selection_never_passes_on(node):
    assert not node.set(follow_classes="cup")
    detector = node.publisher(Detection2DArray, "detections")
    node.feed(FIRST)
    found = Detection2DArray(header=node.header, detections=[detection(ELSEWHERE, class_id="cup")])
    cup, _ = ask(node, lambda: detector.publish(found))
    assert selected(node) == []
    for id, box in ("first", BOX), ("second", (120, 160, 50, 50)):
        ask(node, lambda id=id, box=box: node.add({id: box}))
        assert selected(node) == ["first"]
    assert ask(node, lambda: node.select(String(data="nobody")))[1] == "there is no target 'nobody'"
    assert selected(node) == ["first"]
    assert ask(node, lambda: node.select(String(data=cup))) == (cup, "done")
    assert selected(node) == [cup]
    ask(node, lambda: node.remove(cup))
    for _ in range(3):
        assert len(drive(node, FIRST).detections) == 2
        node.until(lambda: answer(node, "tracks_3d"))
    assert selected(node) == []
    assert not answer(node, "target_pose")
    assert not node.set(follow_classes="")


def test_frames_have_valid_names_and_can_be_limited(node):
    def names(count):
        """Those of the next two frames, once there are so many."""
        before = node.header
        for _ in range(2):
            drive(node, FIRST)
            node.until(lambda: answer(node, "tracks_3d"))
        node.until(lambda: len(names_since(before)) >= count)
        return names_since(before)

    def names_since(header):
        links = (each for m in node.heard["tf"] for each in m.transforms)
        frames = (each.child_frame_id for each in links if is_after(each.header, header))
        return {name.partition("/tracker/")[2] for name in frames} - {""}

    node.feed(FIRST)
    node.add({"a_b": BOX, "a/b": ELSEWHERE, "a\nb": (120, 160, 50, 50)})
    node.outcomes(3)
    all_names = names(3)
    assert len(all_names) == 3
    assert all(re.fullmatch(r"a_b\w*", name) for name in all_names)
    for wanted, expected in ("selected", {"a_b"}), ("none", set()), ("all", all_names):
        assert not node.set(target_frames=wanted)
        assert names(len(expected)) == expected


def test_a_click_picks_the_target_or_the_detection_under_it(node):
    detector = node.publisher(Detection2DArray, "detections")
    node.follow(FIRST, BOX)
    detector.publish(
        Detection2DArray(header=node.header, detections=[detection(ELSEWHERE, "", "dog")])
    )
    node.flush()
    node.forget()
    for _ in range(2):
        node.picks.publish(PointStamped(point=Point(x=240.0, y=50.0)))
    [(dog, outcome), again] = node.outcomes(2)
    assert (outcome, again, selected(node)) == ("done", (dog, "done"), [dog])
    assert set(boxes(node.feed(FIRST))) == {"1", dog}
    assert "outside the 320x240 image" in pick(node, math.nan, 5.0)[1]

    assert not node.set(click_mode="pick")
    mouse = node.publisher(Point, "tracker/overlay_mouse_left")
    assert ask(node, lambda: mouse.publish(Point(x=BOX.centre[0], y=BOX.centre[1]))) == (
        "1",
        "done",
    )
    assert selected(node) == ["1"]
    assert not node.set(click_mode="corners")


@pytest.mark.needs("transformers")
def test_a_double_click_segments_one_object_which_catches_up(node):
    def picture(shift):
        image = cv2.GaussianBlur(SMALL.image(0)[..., ::-1], (0, 0), 12)
        cv2.circle(image, (150 + shift, 120), 24, (20, 20, 230), -1)
        return cv2.circle(image, (150 + shift, 120), 20, (20, 20, 190), 1)

    node.feed(picture(0))
    node.forget()
    for x in (148.0, 153.0):
        node.picks.publish(PointStamped(header=node.header, point=Point(x=x, y=120.0)))
    for shift in range(2, 42, 2):
        node.feed(picture(shift))
    [(id, outcome), again] = node.outcomes(2)
    assert (outcome, again, selected(node)) == ("done", (id, "done"), [id])
    assert list(boxes(tracks := node.feed(picture(40)))) == [id]
    assert fits(tracks, Box.around(190, 120, 49, 49), id)


def test_a_click_without_the_extra_says_what_to_install(client, monkeypatch, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    client.start(click_mode="pick")
    client.until(lambda: "can pick only targets and detections" in client.log.read_text())
    client.picks = client.publisher(PointStamped, "tracker/pick")
    assert "no image yet" in pick(client, 5.0, 5.0)[1]
    client.feed(FIRST)
    assert "pip install" in pick(client, 5.0, 5.0)[1]


def test_a_simulated_base_follows_its_figure_while_others_cross(client):
    client.listen(TFMessage, "/tf")
    command = sys.executable, "-m", "struck_ros", "bench-node", "--case", "follow", "--runs", "2"
    table = subprocess.check_output(command, text=True, timeout=3 * PATIENCE)
    # Two runs are too few to show that the ellipse is not too wide.
    goals = [line for line in table.splitlines() if "truth inside" not in line]
    assert sum(" yes" in line for line in goals) == 5, table

    # A real robot on the same machine must not get the simulated one's odometry.
    client.create_publisher(TFMessage, "/tf", 1).publish(link(Header(), "test", "over"))
    client.until(lambda: any(m.transforms[0].child_frame_id == "over" for m in client.heard["tf"]))
    assert not any(m.transforms[0].child_frame_id == "base_link" for m in client.heard["tf"])
