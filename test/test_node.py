"""The installed node, over DDS."""

import subprocess
import sys
from array import array
from pathlib import Path

import cv2
import numpy as np
import pytest
from cv_bridge import CvBridge
from diagnostic_msgs.msg import DiagnosticStatus
from node_client import PATIENCE, SCENE, boxes, header, image, tiny_image, values
from rclpy.expand_topic_name import expand_topic_name
from rclpy.qos import qos_profile_sensor_data
from samples import RELEASED
from sensor_msgs.msg import CompressedImage, Image
from tf2_msgs.msg import TFMessage
from vision_msgs.msg import Detection2DArray, Detection3DArray

from struck_ros.geometry import overlap

BOX = str(SCENE.box(0))


def is_on_target(tracks, index, id="1", zoom=1):
    return overlap(boxes(tracks)[id], np.multiply(SCENE.box(index), zoom)) > 0.75


def small_image(index):
    """Small enough for best effort, which loses most VGA frames."""
    message = CvBridge().cv2_to_imgmsg(cv2.resize(SCENE.image(index), (320, 240)), "bgr8")
    message.header = header(index)
    return message


def until_reported(client, **wanted):
    """Wait for diagnostics that have these values."""
    client.heard["diagnostics"].clear()
    client.until(lambda: (said := client.diagnosis()) and wanted.items() <= values(said).items())


def test_frames_in_and_boxes_and_pictures_out(client, tracker_name):
    pictures = "support_vectors", "overlay", "score_map"
    for name in pictures:
        client.listen(Image, f"tracker/{name}")
    client.start(tracker=tracker_name, box=BOX, device="cpu")
    for index in range(45):
        tracks = client.show(image(index))
        assert tracks.header == tracks.detections[0].header == header(index)
        assert is_on_target(tracks, index)
        assert 0.5 < tracks.detections[0].results[0].hypothesis.score <= 1

    client.until(lambda: all(client.heard[name] for name in pictures))
    for name in pictures:
        assert client.heard[name][-1].header in map(header, range(45))
    picture = CvBridge().imgmsg_to_cv2(client.heard["support_vectors"][-1], "bgr8")
    blue, green, red = picture.transpose(2, 0, 1)
    assert ((green > 70) & (blue == 0) & (red == 0)).sum() > 500
    assert ((red > 70) & (blue == 0) & (green == 0)).sum() > 500
    [target] = client.heard["status"][-1].status
    assert values(target)["state"] == "tracking"
    diagnosis = values(client.until(lambda: client.diagnosis("running")))
    assert (diagnosis["tracker"], diagnosis["device"]) == (tracker_name, "cpu")
    loaded = Path(f"/proc/{client.tracker.pid}/maps").read_text()
    assert "libtorch" not in loaded


def test_a_covered_target_leaves_the_tracks_and_shows_as_lost(client):
    client.start(box="[" + ", ".join(f"{value:.0f}" for value in SCENE.box(0)) + "]")
    assert is_on_target(client.show(image(0)), 0)
    for index in range(1, 7):
        dark = image(index)
        dark.data = array("B", bytes(len(dark.data)))
        assert not client.show(dark).detections
    client.header = header(6)
    assert client.states() == {"1": "lost"}
    assert is_on_target(client.show(image(7)), 7)


def test_requests_are_answered_and_a_bad_one_spoils_nothing(client):
    client.start(max_targets=3)
    client.add({"early": SCENE.box(0)})
    client.show(image(0))
    assert client.outcomes(1) == [("early", "done")]
    good = 400, 300, 60, 60
    client.add({"nan": (np.nan, 0, 9, 9), "": good, "far": (900, 0, 9, 9), "b": good, "c": good})
    outcomes = dict(client.outcomes(6))
    assert "not finite" in outcomes["nan"]
    assert "outside the image" in outcomes["far"]
    assert "max_targets is 3" in outcomes["c"]
    assert outcomes["1"] == outcomes["b"] == "done"
    client.remove("b")
    client.remove("nobody")
    assert client.outcomes(8)[6:] == [("b", "done"), ("nobody", "there is no target 'nobody'")]
    tracks = client.show(image(1))
    assert set(boxes(tracks)) == {"early", "1"}
    assert is_on_target(tracks, 1, "early")
    assert client.trigger("reset").success
    assert not client.show(image(2)).detections


def test_a_request_applies_to_the_frame_with_its_stamp(client):
    client.start()
    for index in range(40, 76):
        client.show(image(index))
    client.add({"ahead": SCENE.box(80)}, header(80))
    client.add({"late": SCENE.box(42)}, header(42))
    client.add({"gone": SCENE.box(0)}, header(0))
    late, gone = client.outcomes(2)
    assert late == ("late", "done")
    assert "is in the history" in gone[1]
    assert set(boxes(client.show(image(76)))) == {"late"}
    client.show(image(80))
    client.outcomes(3)
    tracks = client.show(image(81))
    assert is_on_target(tracks, 81, "late")
    assert is_on_target(tracks, 81, "ahead")


def test_broken_frames_are_skipped_with_one_warning_and_targets_survive(client):
    client.start(box=BOX)
    client.show(image(0))
    for change in ({"data": array("B", [1])}, {"width": 0}, {"encoding": "h264"}):
        broken = image(1)
        for name, value in change.items():
            setattr(broken, name, value)
        client.camera.publish(broken)
    client.until(lambda: client.diagnosis("unsupported image encoding 'h264'"))
    assert is_on_target(client.show(image(2)), 2)
    assert not client.tracks_for(header(1).stamp)
    assert client.log.read_text().count("Skipped a frame") == 1


def test_the_box_applies_to_the_first_readable_frame_even_if_that_is_passed_over(client):
    client.start(box=",".join(str(value / 2) for value in SCENE.box(0)))
    burst = [small_image(index) for index in (0, 0, 4, 8, 12)]
    burst[0].encoding = "h264"
    client.until(client.camera.get_subscription_count)
    with client.frozen():
        for frame in burst:
            client.camera.publish(frame)
    assert client.outcomes(1) == [("1", "done")]
    assert is_on_target(client.show(small_image(13)), 13, zoom=0.5)


def test_follows_the_cameras_reliability_both_ways(client):
    client.start(box=",".join(str(value / 2) for value in SCENE.box(0)))
    for index, qos in enumerate([10, qos_profile_sensor_data, 10]):
        client.destroy_publisher(client.camera)
        client.camera = client.create_publisher(Image, "image", qos)
        until_reported(client, reliability="reliable" if qos == 10 else "best_effort")
        assert is_on_target(client.show(small_image(index)), index, zoom=0.5)


def test_receives_every_vga_frame_of_a_default_camera(client):
    """Each burst fits the queues, but not the camera's shared memory, which has to send again."""
    client.start(box=BOX)
    client.show(image(0))
    for first in (1, 9):
        with client.frozen():
            for index in range(first, first + 7):
                client.camera.publish(image(index))
        client.show(image(first + 7))
    until_reported(client, frames_received="17", frames_lost_in_transport="0")


# The tracker takes until the test closes its input.
BUSY = """
import sys
from struck_ros.ros.worker import Worker

def track(*arguments, usual=Worker._track):
    print("busy", flush=True)
    sys.stdin.read()
    usual(*arguments)

Worker._track = track
"""


def test_a_backlog_is_dropped_for_the_newest_frame(client):
    client.start(patch=BUSY)
    first, *backlog = (client.stamped(tiny_image(index)) for index in range(9))
    client.until(client.camera.get_subscription_count)
    client.camera.publish(first)
    client.until(lambda: "busy" in client.log.read_text())
    for frame in backlog:
        client.camera.publish(frame)
    client.diagnosed("falling behind")
    client.until(lambda: values(client.diagnosis())["frames_received"] == "9")
    client.tracker.stdin.close()
    client.until(lambda: client.tracks_for(backlog[-1].header.stamp))
    assert [each.header for each in client.heard["tracks"]] == [first.header, backlog[-1].header]


def test_compressed_images_on_a_remapped_topic(client):
    camera = client.create_publisher(CompressedImage, "front/compressed", 10)
    client.start("-r", "image:=front", image_transport="compressed", box=BOX)
    for index, kind in enumerate(["jpeg", "png"] * 2):
        data = array("B", cv2.imencode(f".{kind}", SCENE.image(index))[1].tobytes())
        tracks = client.show(CompressedImage(header=header(index), format=kind, data=data), camera)
        assert is_on_target(tracks, index)
        if index == 0:
            camera.publish(CompressedImage(header=header(0), format=kind, data=data[:100]))
            client.diagnosed("the compressed image is broken")


def test_a_silent_camera_is_reported_and_its_targets_are_lost(client):
    client.start(box=BOX, camera_timeout=1)
    assert f"no images yet on {client.get_namespace()}/image" in client.diagnosis().message
    client.show(image(0))
    assert client.diagnosed("have stopped").level == DiagnosticStatus.ERROR
    client.until(lambda: any(s.message == "lost" for m in client.heard["status"] for s in m.status))
    assert is_on_target(client.show(image(1)), 1)


def test_the_demo_camera_feeds_the_node_with_the_shipped_parameters(client):
    client.run("demo_camera")
    config = Path(__file__).parents[1] / "config" / "tracker.yaml"
    client.start("--params-file", str(config), box=BOX)

    def has_moved():
        tracks = client.heard["tracks"]
        return tracks and tracks[-1].detections and boxes(tracks[-1])["1"].x > 250

    client.until(has_moved)
    last = boxes(client.heard["tracks"][-1])["1"]
    assert overlap(last, [SCENE.box(index) for index in range(120)]).max() > 0.8


@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ("tracker:=nope", "choose from struck, hybrid"),
        ("box:=1,2,3", "a box is four numbers"),
        ("box:=1,2,0,0", "has no area"),
        ("device:=cuda:99", "cuda:99 was asked for"),
        ("seed:=many", "seed must be a whole number"),
    ],
)
def test_a_bad_parameter_ends_the_node_with_the_cause(client, parameter, fault):
    assert client.run("tracker_node", "-p", parameter).wait(PATIENCE) == 1
    assert fault in client.log.read_text()


def test_help_and_a_misspelt_parameter_are_answered(client):
    client.start(traker="hybrid", another_nodes="value", autostart=False)
    assert "no parameter traker; did you mean tracker?" in client.log.read_text()
    assert "another_nodes" not in client.log.read_text()
    command = [sys.executable, "-m", "struck_ros.ros.node", "--help"]
    assert b"--ros-args" in subprocess.check_output(command, timeout=PATIENCE)


@pytest.mark.parametrize(
    ("kind", "upstream"),
    [
        (Detection2DArray, "214274120007f4a683866481336b70310268cfa107aebe9d594a6acf75bda968"),
        (Detection3DArray, "793f5eab9595ac1c0da07873cc859db42eae51f0ee76056db8562515d830e018"),
        (TFMessage, "e369d0f05a23ae52508854b66f6aa0437f3449d652e8cbf22d5abe85d020f087"),
    ],
)
def test_generated_types_have_the_upstream_hash(client, kind, upstream):
    client.listen(kind, "hashed")
    [listener] = client.get_subscriptions_info_by_topic(f"{client.get_namespace()}/hashed")
    if not hasattr(listener, "topic_type_hash"):
        pytest.skip("this ROS release has no type hashes")
    assert str(listener.topic_type_hash) == f"RIHS01_{upstream}"


def test_the_topics_and_services_of_release_0_1_0_exist(node):
    tracker = "tracker", node.get_namespace()
    node.until(lambda: tracker in node.get_node_names_and_namespaces())
    queries = {
        "in": node.get_subscriber_names_and_types_by_node,
        "out": node.get_publisher_names_and_types_by_node,
        "service": node.get_service_names_and_types_by_node,
    }
    for name, description in RELEASED["endpoints"].items():
        way, kind = description.split()
        kind = kind.replace("/", "/srv/" if way == "service" else "/msg/")
        wanted = expand_topic_name(name, *tracker), [kind]
        node.until(lambda way=way, wanted=wanted: wanted in queries[way](*tracker))
