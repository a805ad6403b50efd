"""`struck label --fill`, and one click on an object."""

import csv
import sys
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from samples import in_an_empty_folder, scores, struck, write_images  # noqa: F401

from struck_ros.geometry import Box, overlap
from struck_ros.segmentation import Segmenter, fill_labels
from struck_ros.segmentation.filling import steps_to_fill
from struck_ros.simulation.rendering import true_box
from struck_ros.simulation.robot import Capture, Robot
from struck_ros.simulation.world import World
from struck_ros.sources.readers.opening import open_source
from struck_ros.sources.scene import Scene

pytestmark = pytest.mark.usefixtures("in_an_empty_folder")
needs_sam = pytest.mark.needs("transformers")


class BrightSpots:
    """A quick segmenter for testing the passes: the object is the nearest white square."""

    identity = "bright spots"

    def __init__(self, weights="", fails_after=None):
        self.calls, self._fails_after = 0, fails_after

    def follow(self, image, box):
        def update(image):
            if self.calls == self._fails_after:
                raise KeyboardInterrupt
            self.calls += 1
            spots = cv2.connectedComponentsWithStats((image > 128).view(np.uint8))[2][1:, :4]
            if not len(spots):
                return None
            tracker.box = Box(*min(spots.tolist(), key=lambda spot: abs(spot[0] - tracker.box.x)))
            return SimpleNamespace(box=tracker.box)

        def move_to(box):
            tracker.box = box

        tracker = SimpleNamespace(box=box, update=update, move_to=move_to)
        tracker.first_mask = update(image)
        return tracker


def square(x):
    return Box(x, 20, 20, 20)


def squares(places, folder="frames"):
    """Footage in which each frame has white squares with these left edges."""
    images = np.zeros((len(places), 60, 200), np.uint8)
    for image, lefts in zip(images, places, strict=True):
        for left in lefts:
            image[20:40, left : left + 20] = 255
    return open_source(write_images(Path(folder), images))


def rows_of(path="frames.labels.csv"):
    return list(csv.DictReader(Path(path).read_text().splitlines()))


def test_frames_before_between_and_after_are_filled_with_the_users_margins():
    frames, steps = squares([[10], [12], [14], [], [18], [20], [22]]), []
    keys = {1: square(12).scaled(1.2, 1.2), 5: square(20).scaled(1.2, 1.2)}
    labels = list(fill_labels(frames, keys, BrightSpots(), on_step=lambda: steps.append(1)))
    assert [(each.number, each.is_doubtful) for each in labels] == [
        (n, False) for n in (0, 2, 3, 4, 6)
    ]
    assert labels.pop(2).box is None
    expected = [square(left).scaled(1.2, 1.2) for left in (10, 14, 18, 22)]
    np.testing.assert_allclose([each.box for each in labels], expected)
    assert len(steps) == steps_to_fill(range(7), keys)


# The target jumps to 100 as another object takes its place, which only the forward pass follows.
SWAP = [[10], [10], [10, 100], [10, 100], [10, 100], [10, 100], [10, 100]]


def test_the_pass_that_reaches_the_other_key_frame_wins_a_disagreement():
    labels = list(fill_labels(squares(SWAP), {0: square(10), 6: square(100)}, BrightSpots()))
    assert [(each.box.x, each.is_doubtful) for each in labels] == [(10, False), *[(100, True)] * 4]


def test_a_frame_that_the_user_calls_absent_ends_a_wrong_lock():
    frames = squares([[10], [10], [100], [100], [], [10]])
    labels = fill_labels(frames, {0: square(10), 2: None}, BrightSpots())
    assert [each[:2] for each in labels] == [(1, square(10)), (3, None), (4, None), (5, square(10))]


def test_filling_resumes_where_it_was_stopped():
    frames = squares([[10 + 9 * n, 180] for n in range(16)])
    keys = {0: square(10), 15: square(145)}
    whole = list(fill_labels(frames, keys, at_once := BrightSpots()))
    with pytest.raises(KeyboardInterrupt):
        list(fill_labels(frames, keys, BrightSpots(fails_after=27), Path("cache")))
    for file in Path("cache").iterdir():
        file.write_text(file.read_text() + "\n[11, [4")
    for most in (at_once.calls - 27 + 1, 0):
        assert list(fill_labels(frames, keys, again := BrightSpots(), Path("cache"))) == whole
        assert again.calls == most


def test_filling_holds_no_frames_in_memory():
    def peak(count):
        frames = squares([[10]] * count, str(count))
        tracemalloc.start()
        list(fill_labels(frames, {0: square(10), count - 1: square(10)}, BrightSpots()))
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert (peak(200) - peak(20)) / 180 < 60 * 200 / 5


def test_the_command_keeps_the_users_rows_marks_its_own_and_offers_the_doubtful(monkeypatch):
    def confirm_and_quit(window):
        assert window.picture()[..., 2].max() > 200
        window.on_key("y")

    monkeypatch.setattr("struck_ros.cli.label.Segmenter", BrightSpots)
    monkeypatch.setattr("struck_ros.cli.label.show", confirm_and_quit)
    monkeypatch.setenv("DISPLAY", ":unused")
    squares(SWAP)
    own = "0,1,10.125,20,20,20,start\n0.1,=b,1,2,30,40,\n0.2,1,100,20,20,20,\n"
    Path("frames.labels.csv").write_text("stamp,id,x,y,width,height,note\n" + own)
    assert "give its --id" in struck("label", "frames", "--fill", "--id", "c", exit_code=1)
    assert "disagree on 4 frames, such as 2 to 5" in struck("label", "frames", "--fill")
    first, *rest = rows_of()
    assert (first["x"], first["note"], first["origin"]) == ("10.125", "start", "")
    assert [row["origin"] for row in rest if row["id"] == "1"] == ["model-labelled"] * 5 + [""]
    assert [row["x"] for row in rest if row["id"] == "'=b"] == ["1"]
    assert "disagree on 2 frames" in struck("label", "frames", "--check", "--fill")
    assert [row["stamp"] for row in rows_of() if not row["origin"]][2] == "0.133333"


@pytest.mark.parametrize("separator", ",;")
def test_a_models_row_that_was_corrected_in_an_editor_is_the_users(monkeypatch, separator):
    monkeypatch.setattr("struck_ros.cli.label.Segmenter", BrightSpots)
    squares(SWAP)
    struck("label", "frames", "--box", "10.125,20,20,20", "--fill")
    rows = rows_of()
    rows[3]["y"] = "21.5"
    with Path("frames.labels.csv").open("w") as file:  # as a spreadsheet saves it
        cells = ([cell.removesuffix(".00") for cell in row.values()] for row in rows)
        csv.writer(file, delimiter=separator).writerows([rows[0], *cells])
    struck("label", "frames", "--fill")
    assert [index for index, row in enumerate(rows_of()) if not row["origin"]] == [0, 3]
    assert rows_of()[3]["y"] == "21.5"


@needs_sam
def test_sam_fills_a_scene_from_one_box_and_sees_the_target_leave():
    scene, shown = Scene((320, 240), (48, 36), hides=False), [0, 4, 8, None, 12]
    blank = np.full((240, 320, 3), 120, np.uint8)
    write_images(Path("frames"), [blank if n is None else scene.image(n) for n in shown])
    assert "4 model-labelled" in struck("label", "frames", "--box", scene.box(0), "--fill")
    for row, index in zip(rows_of(), shown, strict=True):
        box = [row[name] for name in ("x", "y", "width", "height")]
        assert not any(box) if index is None else overlap(box, scene.box(index)) > 0.8


@needs_sam
def test_a_click_gives_the_box_of_the_object_under_it():
    image, segmenter = Scene(hides=False).image(0), Segmenter()
    cv2.ellipse(image, (450, 300), (40, 60), 0, 0, 360, (20, 20, 230), -1)
    assert overlap(segmenter.box_at(image, 455, 290), (410, 240, 80, 120)) > 0.85
    with pytest.raises(ValueError, match="outside the 640x480 image"):
        segmenter.box_at(image, 640, 5)
    with pytest.raises(ValueError, match="does not hold SAM"):
        Segmenter("absent")


@needs_sam
def test_a_click_on_a_shirt_gives_more_than_the_shirt():
    segmenter, fits = Segmenter(), []
    for seed in range(3):
        robot = Robot(World(seed), seed, (640, 360))
        capture = next(each for each in robot.readings(1) if isinstance(each, Capture))
        truth = true_box(robot.world.target, capture.time, capture.view)
        chest = truth.centre[0], truth.y + truth.height / 3
        fits.append(overlap(segmenter.box_at(capture.image, *chest), truth))
    assert np.mean(fits) > 0.5, fits  # The shirt alone overlaps the figure by a third.


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    squares(SWAP)
    fault = struck("label", "frames", "--box", square(10), "--fill", exit_code=1)
    assert "pip install torch torchvision 'transformers>=5'" in fault
    assert not Path("frames.labels.csv").exists()
