"""Bearings and positions from the real node."""

import re
import subprocess
import sys

import cv2
import numpy as np
import pytest
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import PATIENCE, boxes, raw_image, values
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import CameraInfo, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection3DArray

from struck_ros.benchmarks.node import pole
from struck_ros.benchmarks.node.pole import LOOSE_BOX, POLE

FIRST = POLE.image(0)
THREE_D = "tracker: 3d"


def vector(point):
    return np.array([point.x, point.y, point.z])


def answer(node, topic):
    """The message for the last frame, if it has come."""
    return next((each for each in node.heard[topic] if each.header == node.header), None)


@pytest.fixture
def infos(node):
    node.listen(Detection3DArray, "tracker/bearings")
    node.listen(Detection3DArray, "tracker/tracks_3d")
    node.follow(FIRST, LOOSE_BOX)
    return node.publisher(CameraInfo, "camera_info")


def calibrate(node, infos, info):
    """Give the box and the bearing of a frame that is sure to have met this calibration."""
    infos.publish(info)
    infos.wait_for_all_acked()
    node.flush()

    def both():
        tracks = node.feed(FIRST)
        node.flush()
        return (bearings := answer(node, "bearings")) and (boxes(tracks)["1"], bearings)

    return node.until(both)


def test_bearings_allow_for_distortion_binning_and_a_region_of_interest(node, infos):
    matrix = np.array([[900.0, 0, 800], [0, 880, 600], [0, 0, 1]])
    distortion = [-0.3, 0.1, 0.002, -0.001, 0.0]
    info = CameraInfo(width=1600, height=1200, k=matrix.ravel(), binning_x=2, binning_y=2)
    info.distortion_model, info.d = "plumb_bob", distortion
    info.roi.x_offset, info.roi.y_offset, info.roi.width, info.roi.height = 100, 40, 1280, 960
    box, bearings = calibrate(node, infos, info)
    [ray] = (vector(each.bbox.center.position) for each in bearings.detections)
    assert np.linalg.norm(ray) == pytest.approx(1)
    pixel = cv2.projectPoints(ray, np.zeros(3), np.zeros(3), matrix, np.array(distortion))[0]
    np.testing.assert_allclose((pixel.ravel() + 0.5 - (100, 40)) / 2, box.centre, atol=0.05)


@pytest.mark.parametrize(("encoding", "is_late"), [("16UC1", False), ("32FC1", True)])
def test_a_thin_pole_gets_its_own_depth_and_a_frame(node, infos, encoding, is_late):
    node.listen(TFMessage, "/tf")
    depths = node.publisher(Image, "depth")
    calibrate(node, infos, pole.camera_info())
    for index in range(2, 40, 2):
        frame = node.stamped(POLE.image(index))
        depth = pole.depth_message(index, node.header, encoding)
        if not is_late:
            depths.publish(depth)
        assert node.show(frame).detections
        if is_late:
            depths.publish(depth)
        [found] = node.until(lambda: answer(node, "tracks_3d")).detections
        position, truth = vector(found.bbox.center.position), pole.position(index)
        assert np.linalg.norm(position - truth) < 0.02 * np.linalg.norm(truth)

    def last_frame():
        frames = (each for message in node.heard["tf"] for each in message.transforms)
        return next((each for each in frames if each.header == node.header), None)

    frame = node.until(last_frame)
    assert frame.child_frame_id == f"{node.get_namespace()[1:]}/tracker/1"
    assert frame.transform.rotation.w == 1
    np.testing.assert_array_equal(vector(frame.transform.translation), position)


@pytest.mark.parametrize(
    ("shape", "millimetres", "lag", "cause"),
    [
        ((480, 640), 0, 0, "no depth of its own for target 1"),
        ((240, 320), 2000, 0, "the depth is 320x240, but the image is 640x480"),
        ((240, 320), 2000, 1000, "no depth within depth_tolerance"),
    ],
)
def test_unusable_depth_gives_boxes_no_positions_and_the_cause(
    node, infos, shape, millimetres, lag, cause
):
    def show():
        assert node.feed(FIRST).detections
        depth = raw_image(np.full(shape, millimetres, np.uint16), "16UC1")
        depth.header.stamp.sec = node.header.stamp.sec - lag
        depth.header.stamp.nanosec = node.header.stamp.nanosec
        depths.publish(depth)

    depths = node.publisher(Image, "depth")
    calibrate(node, infos, pole.camera_info())
    assert node.diagnosed(cause, THREE_D, meanwhile=show).level == DiagnosticStatus.WARN
    assert not any(each.detections for each in node.heard["tracks_3d"])


def test_depth_that_the_transport_loses_is_named(client):
    def show():
        client.feed(small)
        depths.publish(depth_of(small.shape[:2]))

    def depth_of(shape):
        depth = raw_image(np.full(shape, 2000, np.uint16), "16UC1")
        depth.header = client.header
        return depth

    def lose_some():
        with client.frozen():  # They overrun the default segment.
            for _ in range(100):
                depths.publish(depth_of(small.shape[:2]))
        for _ in range(20):
            show()

    def has_depth():
        show()
        return client.heard["tracks_3d"]

    small = FIRST[:60, :80]
    depths = client.create_publisher(Image, "depth", qos_profile_sensor_data)
    client.start()
    client.listen(Detection3DArray, "tracker/tracks_3d")
    info = CameraInfo(width=80, height=60, k=[90.0, 0.0, 40.0, 0.0, 90.0, 30.0, 0.0, 0.0, 1.0])
    client.publisher(CameraInfo, "camera_info").publish(info)
    client.until(has_depth)
    trouble = client.diagnosed("depth images: ", THREE_D, meanwhile=lose_some)
    assert trouble.level == DiagnosticStatus.WARN
    assert float(values(trouble)["share_with_depth"]) > 0


def test_no_calibration_an_empty_one_and_no_depth_are_each_named(client):
    def show():
        assert client.feed(FIRST).detections

    client.start(box=LOOSE_BOX)
    assert client.diagnosed("no camera_info on", THREE_D).level == DiagnosticStatus.OK
    client.listen(Detection3DArray, "tracker/bearings")
    infos = client.publisher(CameraInfo, "camera_info")
    infos.publish(CameraInfo(width=640, height=480))
    client.diagnosed("the camera is not calibrated", THREE_D, meanwhile=show)
    assert not client.heard["bearings"]
    infos.publish(pole.camera_info())
    client.diagnosed(f"no 3D: no depth on {client.get_namespace()}/depth", THREE_D, meanwhile=show)


def test_the_benchmark_finds_the_poles_depth_within_two_per_cent():
    command = sys.executable, "-m", "struck_ros", "bench-node", "--case", "3d"
    table = subprocess.check_output(command, text=True, timeout=PATIENCE)
    assert re.search(r"depth's error, worst % +[\d.]+ +2 +yes", table), table
