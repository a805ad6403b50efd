"""A bag played to the real node, over DDS."""

import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from samples import (  # noqa: F401
    EPOCH,
    IMAGES,
    SMALL_BOX,
    SMALL_TRUTH,
    TENTH,
    camera,
    header,
    in_an_empty_folder,
    scores,
    struck,
    video_topic,
    write_bag,
    write_ros1_bag,
    write_small_sequence,
)

from struck_ros.evaluation.metrics import success_auc
from struck_ros.playback.simulated_time import SimulatedTime
from struck_ros.ros.launching import node_parameters, player_parameters
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.detections import read_detections
from struck_ros.sources.bags.finding import find_bag
from struck_ros.sources.bags.message_types import CAMERA_INFO, COMPRESSED_IMAGE, TRANSFORMS, create
from struck_ros.sources.bags.reading import list_topics
from struck_ros.sources.labels.stamped import LABEL_COLUMNS, csv_text, label_row, read_stamped

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
needs_ros = pytest.mark.needs("rclpy", "vision_msgs", "cv_bridge")

CONFIG = str(Path(__file__).parents[1] / "config" / "tracker.yaml")
MARKED = {"box": SMALL_BOX}
PATIENCE = 180  # seconds; a guard against hanging, not a timing


def recorded():
    bag = find_bag(Path("live"))
    [tracks] = (each for each in list_topics(bag) if each.name.endswith("/tracks"))
    return read_detections(bag.files, tracks)["1"]


@needs_ros
def test_the_node_gives_the_folders_boxes(client):
    struck("convert", write_small_sequence("Walk"), "run", "--encoding", "png")
    track = "-m", "struck_ros", "track", "Walk", "--box", SMALL_BOX, "--output", "offline.csv"
    subprocess.run([sys.executable, *track], check=True)
    offline = read_stamped(Path("offline.csv"))["1"]
    client.replay("run", MARKED, rate=0)
    np.testing.assert_allclose(recorded().boxes, offline.boxes, atol=0.006)
    found = scores("run", "--results", "live")["trackers"]
    assert found["live"]["dropped_share"] == 0
    assert found["live"]["success_auc"] == pytest.approx(
        success_auc(offline.boxes, SMALL_TRUTH), abs=0.005
    )


@needs_ros
def test_a_recording_scores_an_absence_as_the_offline_run_does(client):
    is_away = (np.arange(len(IMAGES)) // 10 == 1)[:, None]
    write_bag("run", camera(images=np.where(is_away[..., None, None], 0, IMAGES)))
    truth = np.where(is_away, np.nan, SMALL_TRUTH)
    rows = (label_row(EPOCH / 1e9 + index / 10, "1", box) for index, box in enumerate(truth))
    Path("run.labels.csv").write_text(csv_text([LABEL_COLUMNS, *rows]))
    client.replay("run", MARKED, rate=0)
    found = scores("run", "--results", "live", "--tracker", "struck")["trackers"]
    assert found["struck"]["lost_share"] > 0
    shares = "right_share", "answered_share", "wrong_share", "lost_share", "mean_confidence"
    for key in (*shares, "lost_in_time", "claimed_while_absent", "found_in_time", "success_auc"):
        assert found["live"][key] == pytest.approx(found["struck"][key], abs=0.001), key


@needs_ros
@pytest.mark.parametrize("transport", ["raw", "compressed"])
def test_a_bag_played_too_fast_keeps_its_first_frame_and_its_clock(client, transport):
    client.replay(write_ros1_bag("old.bag", camera()), MARKED, transport, rate=20)
    rows = recorded()
    assert rows.stamps[0] == rows.logged[0] == EPOCH / 1e9
    np.testing.assert_allclose(rows.boxes[0], np.array(SMALL_BOX.split(","), float))
    assert (np.diff(rows.logged) >= 0).all()
    assert (rows.logged[1:] > rows.stamps[1:]).all()


def transform(index, child):
    shift = create("geometry_msgs/Vector3", float(index), 0.0, 0.0)
    pose = create("geometry_msgs/Transform", shift, create("geometry_msgs/Quaternion", 0, 0, 0, 1))
    stamped = composing.header(EPOCH + index * TENTH, "odom")
    return create(TRANSFORMS, [create("geometry_msgs/TransformStamped", stamped, child, pose)])


def depth_camera():
    """H.264 of a target 2 m away. The calibration and a static transform come once, long before."""
    matrix, region = np.array([200.0, 0, 80, 0, 200, 60, 0, 0, 1]), (0, 0, 0, 0, False)
    lens = "plumb_bob", np.zeros(5), matrix, np.eye(3).ravel(), np.zeros(12), 0, 0
    region = create("sensor_msgs/RegionOfInterest", *region)
    info = create(CAMERA_INFO, header(0), 120, 160, *lens, region)
    messages = [
        *video_topic(COMPRESSED_IMAGE, "h264"),
        ("/camera_info", EPOCH - 50 * TENTH, info),
        ("/tf_static", EPOCH - 50 * TENTH, transform(0, "mast")),
    ]
    for index, box in enumerate(SMALL_TRUTH.round().astype(int).tolist()):
        millimetres = cv2.rectangle(np.full((120, 160), 4000, np.uint16), box, 2000, cv2.FILLED)
        data = np.append(np.zeros(12, np.uint8), cv2.imencode(".png", millimetres)[1])
        depth = create(COMPRESSED_IMAGE, header(index), "16UC1; compressedDepth png", data)
        logged = EPOCH + index * TENTH + TENTH // 3
        messages += [("/range/compressedDepth", logged, depth)]
        messages += [("/tf", logged, transform(index, "base"))]
    return messages


@needs_ros
@pytest.mark.parametrize(("rate", "transport"), [(0, "compressed"), (2, "raw")])
def test_a_stretch_of_video_is_played_with_depth_calibration_and_tf(client, rate, transport):
    from tf2_msgs.msg import TFMessage
    from vision_msgs.msg import Detection3DArray

    def shifts(topic, child):
        every = (each for message in client.heard[topic] for each in message.transforms)
        return [each.transform.translation.x for each in every if each.child_frame_id == child]

    def places():
        return [each for message in client.heard["tracks_3d"] for each in message.detections]

    client.listen(Detection3DArray, "tracker/tracks_3d")
    for topic in ("tf", "tf_static"):
        client.listen(TFMessage, topic)
    bag = write_bag("run", depth_camera())
    client.replay(bag, MARKED, transport, rate=rate, topic="/camera", depth="/range", start=0.1)
    assert recorded().stamps[0] == pytest.approx((EPOCH + TENTH) / 1e9, abs=1e-5)
    client.until(lambda: len(shifts("tf", "base")) > 25 and places())
    assert shifts("tf", "base")[:25] == list(range(25))
    assert client.until(lambda: shifts("tf_static", "mast")) == [0]
    ranges = [each.results[0].pose.pose.position.z for each in places()]
    assert np.median(ranges) == pytest.approx(2, abs=0.01)


@needs_ros
@pytest.mark.parametrize(
    ("parameter", "fault"),
    [
        ("depth:=/range", "no depth on /range; it has /camera/image_raw"),
        ("bag:=absent.mcap", "absent.mcap does not exist"),
    ],
)
def test_the_player_names_what_is_missing(client, parameter, fault):
    write_bag("run", camera())
    assert client.run("bag_player", "-p", "bag:=run", "-p", parameter).wait(PATIENCE) == 1
    assert fault in client.log.read_text()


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
    arguments |= {"bag": "2024", "rate": "2", "image_transport": "compressed", "depth": "/range"}
    expected = {"bag": "2024", "rate": 2.0, "image_transport": "compressed", "topic": "/left"}
    expected |= {"depth": "/range"}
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
