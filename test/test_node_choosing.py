"""The ways to give the real node a target: clicks, a detector, many boxes, and a file."""

import math
from queue import SimpleQueue

import numpy as np
import pytest
from geometry_msgs.msg import Point, PointStamped
from node_client import PATIENCE, SMALL, TINY, boxes, detection, fits, tiny_image
from vision_msgs.msg import Detection2DArray

from struck_ros import Box, Frame, MultiTracker
from struck_ros.geometry import overlap
from struck_ros.ros.inputs.history import DecodedImage
from struck_ros.ros.inputs.requests import AddRequest
from struck_ros.ros.priority import TrackingPriority
from struck_ros.ros.selection import Selection
from struck_ros.ros.worker import Worker
from struck_ros.sources.readers.messages import decode

ELSEWHERE = 220, 30, 50, 50


def classes(tracks):
    return {each.id: each.results[0].hypothesis.class_id for each in tracks.detections}


@pytest.mark.parametrize("topic", ["overlay_mouse_left", "click"])
def test_two_clicks_make_a_target(node, topic):
    is_stamped = topic == "click"
    mouse = node.publisher(PointStamped if is_stamped else Point, f"tracker/{topic}")
    node.feed(SMALL.image(20))
    shown, (left, top, width, height) = node.header, SMALL.box(20)
    # A stamp says which picture was clicked on, however far the target has moved since.
    last = 40 if is_stamped else 20
    for index in range(21, last + 1):
        node.feed(SMALL.image(index))
    for x, y in (left + width, top + height), (math.nan, 0.0), (left, top):
        point = Point(x=x, y=y)
        mouse.publish(PointStamped(header=shown, point=point) if is_stamped else point)
    [(id, outcome)] = node.outcomes(1)
    assert outcome == "done"
    assert fits(node.feed(SMALL.image(last + 1)), SMALL.box(last + 1), id)


def test_a_rotated_box_is_taken_by_its_upright_bounds(node):
    node.feed(SMALL.image(0))
    turned = detection(SMALL.box(0).scaled(40 / 48, 48 / 40), "1")
    turned.bbox.center.theta = math.pi / 2
    node.request([turned])
    node.outcomes(1)
    np.testing.assert_allclose(boxes(node.feed(SMALL.image(0)))["1"], SMALL.box(0), atol=2)


def test_twenty_targets_start_at_once_and_the_first_is_still_followed(node):
    node.follow(tiny_image(0), TINY.box(0))
    node.add({f"new {index}": (70 + 2 * index, 20, 30, 30) for index in range(20)})

    def have_started():
        assert fits(node.feed(tiny_image(0)), TINY.box(0))
        return len(node.states()) == 21

    node.until(have_started)
    assert {outcome for _, outcome in node.outcomes(21)} == {"done"}


def test_a_waiting_frame_is_tracked_between_any_two_starts():
    class Camera:
        """It has the next frame ready whenever a target has started."""

        def wants_insights(self):
            return False

        def expected(self, image):
            return {}

        def report(self, result, outcomes=()):
            worker.receive(tiny_image(0))

        def report_frame(self, frame, result, outcomes):
            counts.put(len(result))

        def fail(self, error):
            counts.put(error)

    def read(arrival):
        return DecodedImage(arrival, Frame(decode(arrival.message)))

    counts, targets = SimpleQueue(), MultiTracker()
    targets.add(decode(tiny_image(0)), TINY.box(0))
    worker = Worker(targets, Selection(), read, Camera(), TrackingPriority())
    try:
        worker.add([AddRequest("", Box(70 + 2 * index, 20, 30, 30)) for index in range(20)])
        worker.receive(tiny_image(0))
        assert all(counts.get(timeout=PATIENCE) == expected for expected in range(1, 22))
    finally:
        worker.stop()


def test_a_late_detector_starts_chosen_classes_once_and_the_class_is_kept(node):
    assert not node.set(follow_classes=["cup", "dining table"])
    detector, headers = node.publisher(Detection2DArray, "detections"), []
    for index in range(20, 50):
        tracks = node.feed(SMALL.image(index))
        headers.append(node.header)
        if index >= 30:
            found = [
                detection(SMALL.box(index - 10), class_id="cup"),
                detection(ELSEWHERE, class_id="dog"),
                detection((200, 150, 50, 50), class_id="cup", score=0.2),
            ]
            detector.publish(Detection2DArray(header=headers[-11], detections=found))
            [(id, _)] = node.outcomes(1)
    assert classes(tracks) == {id: "cup"}
    assert fits(tracks, SMALL.box(index), id)


def test_a_detector_corrects_the_target_that_it_overlaps(node):
    assert not node.set(follow_classes="")
    detector, loose = node.publisher(Detection2DArray, "detections"), SMALL.box(0).scaled(1.5, 1.4)
    node.feed(SMALL.image(0))
    node.request([detection(loose, "1", "cup")])
    node.outcomes(1)
    assert overlap(boxes(node.feed(SMALL.image(0)))["1"], SMALL.box(0)) < 0.6
    found = [detection(SMALL.box(0), class_id="cup"), detection(ELSEWHERE, class_id="cup")]

    def is_corrected():
        detector.publish(Detection2DArray(header=node.header, detections=found))
        return fits(node.feed(SMALL.image(0)), SMALL.box(0))

    node.until(is_corrected)
    assert classes(node.feed(SMALL.image(0))) == {"1": "cup"}


def test_saved_targets_are_found_again_after_a_restart(client, tmp_path):
    file = tmp_path / "new folder" / "targets"
    client.start(targets_file=file)
    client.add({"cup": SMALL.box(0)})
    for index in range(10):
        client.feed(SMALL.image(index))
    assert client.trigger("save_targets").message == f"saved 'cup' to {file}"
    assert client.interrupt() == 0

    client.start(targets_file=file)
    assert not client.feed(np.zeros_like(SMALL.image(0))).detections
    assert client.states() == {"cup": "lost"}
    found = [fits(client.feed(SMALL.image(i)), SMALL.box(i), "cup") for i in range(70, 90)]
    assert found[-1]
    assert client.trigger("save_targets").success

    good = file.read_bytes()
    client.trigger("reset")
    assert "no targets to save" in client.trigger("save_targets").message
    assert file.read_bytes() == good
    assert client.trigger("load_targets").message == f"loaded 'cup' from {file}"


def test_a_file_that_did_not_load_is_reported_and_never_replaced(client, tmp_path):
    (file := tmp_path / "targets").write_text("from a later release")
    client.start(targets_file=file, box=SMALL.box(0))
    client.diagnosed(f"{file} is damaged", of="tracker: targets_file")
    assert fits(client.feed(SMALL.image(0)), SMALL.box(0))
    for service, cause in ("load_targets", "is damaged"), ("save_targets", "has not been loaded"):
        answer = client.trigger(service)
        assert not answer.success
        assert cause in answer.message
    assert file.read_text() == "from a later release"
    assert not client.set(targets_file="")
    assert "set the parameter targets_file" in client.trigger("save_targets").message
    assert not client.set(targets_file=str(tmp_path / "other"))
    assert client.trigger("save_targets").success
