"""The real node, with cameras of every kind and in every kind of trouble."""

import re
import time
from functools import partial

import cv2
import numpy as np
import pytest
import rclpy
from node_client import SMALL, boxes, fits, header, raw_image, values
from rclpy.qos import qos_profile_sensor_data
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from samples import SMALL_TRUTH, video_topic
from sensor_msgs.msg import CompressedImage, Image

from struck_ros.geometry import overlap
from struck_ros.sources.bags.message_types import COMPRESSED_IMAGE
from struck_ros.sources.readers.pixels import decode_compressed
from struck_ros.sources.scene import Scene

BLACK = np.zeros_like(SMALL.image(0))


def grey(bgr):
    return cv2.cvtColor(bgr, cv2.COLOR_BGR2GRAY)


def thermal(bgr):
    """300 of the 65,536 levels."""
    return (29_000 + grey(bgr) * (300 / 255)).astype(np.uint16)


def packed_yuv(bgr):
    y, u, v = cv2.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV))
    u[:, 1::2] = v[:, ::2]
    return np.dstack([y, u])


def nv12(bgr):
    y, chroma = np.split(cv2.cvtColor(bgr, cv2.COLOR_BGR2YUV_I420), [len(bgr)])
    message = raw_image(np.vstack([y, chroma.reshape(2, -1).T.reshape(chroma.shape)]), "nv12")
    message.height = len(bgr)
    return message


def bayer(bgr):
    channel = np.tile([[2, 1], [1, 0]], np.floor_divide(bgr.shape[:2], 2))
    return np.take_along_axis(bgr, channel[..., None], 2)


ENCODINGS = {
    "padded rgb8": lambda bgr: raw_image(bgr[..., ::-1], "rgb8", padding=5),
    "bgra8": lambda bgr: raw_image(cv2.cvtColor(bgr, cv2.COLOR_BGR2BGRA), "bgra8"),
    "mono8": lambda bgr: raw_image(grey(bgr), "mono8"),
    "thermal": lambda bgr: raw_image(thermal(bgr), "mono16"),
    "big-endian": lambda bgr: raw_image(thermal(bgr).astype(">u2"), "16UC1", padding=6),
    "float": lambda bgr: raw_image(grey(bgr) / np.float32(7), "32FC1"),
    "yuyv": lambda bgr: raw_image(packed_yuv(bgr), "yuv422_yuy2"),
    "uyvy": lambda bgr: raw_image(packed_yuv(bgr)[..., ::-1], "yuv422"),
    "nv12": nv12,
    "bayer": lambda bgr: raw_image(bayer(bgr), "bayer_rggb8"),
}


def mean_overlap(node, encode):
    node.follow(encode(SMALL.image(0)), SMALL.box(0))
    indices = range(2, 32, 2)
    found = [boxes(node.feed(encode(SMALL.image(index))))["1"] for index in indices]
    return overlap(found, list(map(SMALL.box, indices))).mean()


def test_every_encoding_tracks_about_as_well_as_bgr8(node):
    usual = mean_overlap(node, raw_image)
    assert usual > 0.8
    for name, encode in ENCODINGS.items():
        assert mean_overlap(node, encode) > usual - 0.07, name


@pytest.mark.parametrize("size", [(1920, 1080), (3840, 2160)])
def test_large_frames_give_boxes(node, size):
    small = Scene((480, 270), hides=False)
    first, second = (cv2.resize(small.image(index), size) for index in (0, 3))
    node.follow(first, np.multiply(small.box(0), size[0] / 480))
    assert fits(node.feed(second), np.multiply(small.box(3), size[0] / 480))


def test_a_new_resolution_never_gives_a_stale_box(node):
    node.follow(SMALL.image(0), SMALL.box(0))
    for index in range(1, 6):
        tracks = node.feed(cv2.resize(SMALL.image(index), None, fx=1.5, fy=1.5))
        is_rescaled = fits(tracks, np.multiply(SMALL.box(index), 1.5))
        assert is_rescaled or not tracks.detections
    assert is_rescaled


def test_stamps_that_repeat_step_back_or_are_zero(node):
    node.follow(SMALL.image(0), SMALL.box(0))
    for index, after in enumerate([0, 0, -0.2, 0.5], 1):
        assert fits(node.feed(SMALL.image(index), after), SMALL.box(index))
    for index in (5, 6):
        node.forget()
        assert fits(node.show(raw_image(SMALL.image(index))), SMALL.box(index))


def test_a_looping_bag_does_not_pass_old_boxes_off_as_current(node):
    node.follow(SMALL.image(100), SMALL.box(100))
    before_the_jump = node.header
    for index in range(30):
        tracks = node.feed(SMALL.image(index), 1 / 30 if index else -60)
        assert fits(tracks, SMALL.box(index)) or not tracks.detections
    assert fits(tracks, SMALL.box(index))
    node.forget()
    node.add({"old": SMALL.box(100)}, before_the_jump)
    assert "is in the history" in node.outcomes(1)[0][1]


def test_a_target_that_stays_lost_is_forgotten(node):
    node.follow(SMALL.image(0), SMALL.box(0))
    for _ in range(30):
        assert not node.feed(BLACK, after=1.5).detections
    assert node.states() == {"1": "lost"}
    for _ in range(20):
        node.feed(BLACK, after=1.5)
    assert node.states() == {}
    assert not node.feed(SMALL.image(0)).detections


# The overlay's `publish` blocks, as it would on a full socket, until the test closes its input.
# On the thread that makes the boxes it only says so, so that the test fails without waiting.
STALLING = """
import sys, threading
from rclpy.publisher import Publisher

def publish(self, message, usual=Publisher.publish):
    if self.topic_name.endswith("/overlay"):
        thread = threading.current_thread()
        holds_up_boxes = thread.name == "tracking" or thread is threading.main_thread()
        print("held up the boxes" if holds_up_boxes else "stalled", flush=True)
        if not holds_up_boxes:
            sys.stdin.read()
    usual(self, message)

Publisher.publish = publish
"""


def test_a_stalled_viewer_holds_up_no_boxes_and_no_pictures_pile_up(client):
    def publications():
        return re.findall("stalled|held up the boxes", client.log.read_text())

    client.start(patch=STALLING, box=SMALL.box(0))
    client.listen(Image, "tracker/overlay")
    client.until(lambda: client.feed(SMALL.image(0)) and publications())
    for index in range(1, 30):
        assert fits(client.feed(SMALL.image(index)), SMALL.box(index))
        assert publications() == ["stalled"]

    stalled_until = client.header
    client.tracker.stdin.close()
    client.until(lambda: client.feed(SMALL.image(30)) and len(client.heard["overlay"]) > 1)
    stamps = [Time.from_msg(each.header.stamp) for each in client.heard["overlay"]]
    assert stamps[1] >= Time.from_msg(stalled_until.stamp)


def test_pictures_are_capped_and_come_compressed(node):
    assert not node.set(picture_rate=1.0)
    node.listen(CompressedImage, "tracker/overlay/compressed")
    began = time.monotonic()
    node.until(lambda: node.feed(SMALL.image(0)) and node.heard["compressed"])
    for index in range(60):
        node.feed(SMALL.image(index))
    assert len(node.heard["compressed"]) <= time.monotonic() - began + 3
    assert decode_compressed(node.heard["compressed"][-1].data).shape == BLACK.shape
    assert not node.set(picture_rate=15.0)


def test_video_that_is_joined_between_key_frames(client):
    client.start(image_transport="compressed", box=",".join(map(str, SMALL_TRUTH[10])))
    camera = client.publisher(CompressedImage, "image/compressed", 30)
    for index, (*_, packet) in list(enumerate(video_topic(COMPRESSED_IMAGE, "h264")))[6:]:
        data, stamped = packet.data.tobytes(), header(index)
        camera.publish(CompressedImage(header=stamped, format="h264", data=data))
        if index >= 10:
            tracks = client.until(partial(client.tracks_for, stamped.stamp))
            assert fits(tracks, SMALL_TRUTH[index])
    assert len(client.heard["tracks"]) == 20
    assert "comes before a key frame" in client.log.read_text()


def test_a_best_effort_camera_that_was_there_first_and_loses_frames(client):
    client.destroy_publisher(client.camera)
    client.camera = client.create_publisher(Image, "image", qos_profile_sensor_data)
    client.start(box=SMALL.box(0))
    assert fits(client.feed(SMALL.image(0)), SMALL.box(0))
    with client.frozen():  # Each overruns the default segment.
        for _ in range(5):
            client.camera.publish(client.stamped(np.zeros((1080, 1920, 3), np.uint8)))
    client.feed(BLACK)
    trouble = client.diagnosed("the transport lost")
    assert "_DEFAULT_PROFILES_FILE=" in trouble.message
    assert values(trouble)["reliability"] == "best_effort"


def test_an_override_that_cannot_hear_a_publisher_and_two_publishers_are_named(client):
    topic = f"{client.get_namespace()}/image"
    client.start(**{f"qos_overrides.{topic}.subscription.reliability": "reliable"})
    other = rclpy.create_node("other", namespace=client.get_namespace())
    other.create_publisher(Image, "image", qos_profile_sensor_data)
    try:
        text = client.diagnosed(f"QoS mismatch with {client.get_namespace()}/other").message
    finally:
        other.destroy_node()
    assert "2 publishers: {0}/client, {0}/other".format(client.get_namespace()) in text
    assert client.feed(BLACK).header == client.header


def test_targets_survive_a_paused_bag_and_a_step_of_the_clock(client):
    def tick(seconds):
        clock.publish(Clock(clock=Time(seconds=seconds).to_msg()))
        client.flush()

    client.start("-r", "/clock:=clock", use_sim_time=True, camera_timeout=0.8, box=SMALL.box(0))
    clock = client.publisher(Clock, "clock")
    tick(header(0).stamp.sec)
    client.feed(SMALL.image(0))
    client.forget()
    client.diagnosed("paused")
    tick(header(0).stamp.sec + 5)
    client.heard["diagnostics"].clear()
    client.diagnosed("paused")
    assert {each.message for m in client.heard["status"] for each in m.status} <= {
        "tracking",
        "done",
    }
    assert fits(client.feed(SMALL.image(1)), SMALL.box(1))
