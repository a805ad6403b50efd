"""The trackers, through the Python API."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from struck_ros import Box, Frame, MultiTracker, State, create_tracker
from struck_ros.evaluation.runs import run_tracker
from struck_ros.evaluation.scores import score_runs
from struck_ros.features.hog_colour import HogColourExtractor
from struck_ros.geometry import overlap
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.sources.scene import Scene

SCENE = Scene(length=40, hides=False)
IMAGES = [frame.image for frame in SCENE]
TRUTH = [SCENE.box(index) for index in range(SCENE.length)]


def follow(images, box=TRUTH[0], name="struck", **options):
    tracker, images = create_tracker(name, **options), iter(images)
    return [tracker.init(next(images), box), *map(tracker.update, images)]


def overlaps(estimates, truth=TRUTH):
    return overlap([estimate.box for estimate in estimates], truth[: len(estimates)])


@pytest.mark.parametrize("seed", [0, 1])
def test_follows_a_growing_target_loses_it_under_cover_and_finds_it_again(tracker_name, seed):
    scene = Scene(seed=seed, length=200)
    estimates = follow((frame.image for frame in scene), scene.box(0), tracker_name)
    visible = np.array([scene.visible_share(index) for index in range(200)])
    fit = overlaps(estimates, [scene.box(index) for index in range(200)])
    confident = np.array([estimate.confidence > 0.5 for estimate in estimates])
    assert fit[visible == 1].mean() > 0.8
    assert confident[visible == 1].all()
    assert estimates[120].box.width == pytest.approx(scene.box(120).width, rel=0.1)
    hidden = np.flatnonzero(visible < 0.01)
    assert len(hidden) > 5
    assert not confident[hidden].any()
    assert estimates[hidden[-1]].lost
    assert fit[confident].min() > 0.4


@pytest.mark.parametrize("seed", [0, 7])
def test_the_box_takes_the_size_at_which_the_target_comes_back(seed):
    scene = Scene(seed=seed)
    last = follow((frame.image for frame in scene), scene.box(0))[-1]
    assert last.box.width == pytest.approx(scene.box(239).width, rel=0.06)


def test_follows_real_footage(otb, tracker_name):
    [sequence] = read_sequences(otb / "Couple")
    run = run_tracker(create_tracker(tracker_name), sequence.frames, sequence.truth)
    found = score_runs([(sequence, [run])])
    assert found["success_auc"] > 0.6
    assert found["precision"] > 0.9


def test_the_same_seed_gives_the_same_boxes(tracker_name):
    first, second, other = (follow(IMAGES[:15], name=tracker_name, seed=seed) for seed in (3, 3, 4))
    assert first == second
    assert first != other


def test_restarting_equals_a_fresh_start():
    tracker = create_tracker()
    tracker.init(IMAGES[30], (300, 200, 50, 90))
    tracker.update(IMAGES[31], stamp=500.0)
    again = [tracker.init(IMAGES[0], TRUTH[0]), tracker.update(IMAGES[1], stamp=1.0)]
    assert again == follow(IMAGES[:2])


def test_other_targets_do_not_change_a_targets_boxes():
    targets = MultiTracker()
    assert targets.add(IMAGES[0], (400, 300, 60, 60), "1") == "1"
    assert targets.add(IMAGES[0], TRUTH[0]) == "2"
    together = [targets.update(image)["2"] for image in IMAGES[1:10]]
    targets.remove("1")
    together += [targets.update(image)["2"] for image in IMAGES[10:20]]
    assert together == follow(IMAGES[:20])[1:]


def test_a_batch_gives_each_target_its_own_view(tracker_name):
    targets, still = MultiTracker(tracker_name), Box(400, 300, 50, 90)
    targets.add(IMAGES[0], still, "still")
    targets.add(IMAGES[0], TRUTH[0], "moving")
    for image in IMAGES[1:25]:
        estimates = targets.update(image)
    assert overlap(estimates["still"].box, still) > 0.85
    assert overlap(estimates["moving"].box, TRUTH[24]) > 0.8


def test_limits_and_unknown_ids_are_named():
    targets = MultiTracker(max_targets=1)
    targets.add(IMAGES[0], TRUTH[0], "a")
    with pytest.raises(ValueError, match="max_targets is 1"):
        targets.add(IMAGES[0], TRUTH[0])
    with pytest.raises(ValueError, match="no target 'b'"):
        targets.remove("b")
    with pytest.raises(ValueError, match="no area"):
        targets.add(IMAGES[0], (1, 1, 0, 0), "a")
    assert overlap(targets.update(IMAGES[1])["a"].box, TRUTH[1]) > 0.9


@pytest.mark.parametrize(
    "box",
    [
        (5, 5, 500, 10),
        (300, 20, 3, 400),
        (0, 0, 40, 40),
        (0, 0, 640, 480),
        (-110.5, 300.5, 120, 110),
    ],
)
def test_awkward_boxes_hold_on_a_still_picture(tracker_name, box):
    image, visible = IMAGES[0].copy(), Box(*box).clipped(640, 480)
    x, y, width, height = map(round, visible)
    blocks = np.random.default_rng(0).integers(0, 256, (5, 5, 3), np.uint8)
    image[y : y + height, x : x + width] = cv2.resize(blocks, (width, height))
    assert overlap(follow([image] * 20, box, tracker_name)[-1].box, visible) > 0.8


@pytest.mark.parametrize(
    ("box", "fault"),
    [
        ((10, 10, 0, 20), "no area"),
        ((np.nan, 10, 20, 20), "not finite"),
        ((10, 10, np.inf, 20), "not finite"),
        ((700, 10, 20, 20), "outside the image"),
        ((10, 10, 4, 4), "too small: 25 pixels"),
    ],
)
def test_a_bad_box_is_refused_with_the_cause_and_the_frame_size(box, fault):
    with pytest.raises(ValueError, match=f"box .*{fault}.*640x480"):
        follow(IMAGES, box)


def test_a_box_may_be_written_in_many_ways():
    expected = follow(IMAGES[:3], (160.0, 270.0, 40.0, 30.0))
    for box in ([160, 270, 40, 30], np.float32([200, 300, -40, -30]), "160, 270, 40, 30"):
        assert follow(IMAGES[:3], box) == expected


@pytest.mark.parametrize(
    ("frame", "fault"),
    [
        (None, "got NoneType"),
        (np.zeros((0, 0, 3), np.uint8), "empty"),
        (np.zeros((9, 9, 2), np.uint8), "grey, BGR or BGRA"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "the limit is"),
    ],
)
def test_a_bad_frame_is_refused_and_the_target_survives(frame, fault):
    tracker = create_tracker()
    tracker.init(IMAGES[0], TRUTH[0])
    with pytest.raises(ValueError, match=fault):
        tracker.update(frame)
    assert tracker.update(IMAGES[1]) == follow(IMAGES[:2])[1]


def test_misuse_is_named():
    with pytest.raises(RuntimeError, match="before init"):
        create_tracker().update(IMAGES[0])
    with pytest.raises(ValueError, match=r"unknown tracker 'kcf'.*struck, hybrid"):
        create_tracker("kcf")
    for device, fault in (("gpu", "unknown device"), ("cuda:99", "cuda:99 was asked for, but")):
        with pytest.raises(ValueError, match=fault):
            create_tracker(device=device)


def test_layout_and_buffer_reuse_do_not_matter():
    def reused():
        buffer = np.empty_like(IMAGES[0])
        for image in IMAGES[:8]:
            buffer[:] = image
            yield buffer
            assert (buffer == image).all()

    expected = follow(IMAGES[:8])
    assert follow(reused()) == expected
    assert follow(cv2.cvtColor(image, cv2.COLOR_BGR2BGRA) for image in IMAGES[:8]) == expected
    assert follow(np.asfortranarray(image) for image in IMAGES[:8]) == expected
    greys = [image[..., 1] for image in IMAGES[:8]]
    assert follow(greys) == follow(np.dstack([grey] * 3) for grey in greys)


def thermal(image):
    deep = 30_000 + image[..., 1].astype(np.uint16)
    deep[-20:, -20:] = 65_535
    return deep


def float_with_holes(image):
    deep = image * 1e-3 - 5
    deep[::17, ::13] = np.nan
    return deep


@pytest.mark.parametrize("convert", [thermal, float_with_holes])
def test_deep_images_track_as_well(convert):
    assert overlaps(follow(map(convert, IMAGES))).min() > 0.75


def test_keeps_tracking_through_an_exposure_change():
    estimates = follow(IMAGES[:15] + [image // 2 for image in IMAGES[15:]])
    assert overlaps(estimates).min() > 0.7
    assert estimates[-1].state is State.TRACKING


def test_keeps_tracking_at_five_uneven_frames_a_second():
    tracker = create_tracker()
    tracker.init(SCENE.image(0), SCENE.box(0))
    for index in np.cumsum(np.random.default_rng(0).integers(2, 11, 35)):
        estimate = tracker.update(SCENE.image(index), index / 30)
        assert overlap(estimate.box, SCENE.box(index)) > 0.6


@pytest.mark.parametrize("level", [0, 128])
def test_a_flat_first_frame_gives_low_confidence_and_no_drift(tracker_name, level):
    estimates = follow([np.full_like(IMAGES[0], level)] * 10, name=tracker_name)
    assert max(estimate.confidence for estimate in estimates) < 0.5
    assert overlap(estimates[-1].box, TRUTH[0]) > 0.5


@pytest.mark.parametrize("instead", [np.zeros_like(IMAGES[0]), Scene(seed=5).image(120)])
def test_a_target_that_is_gone_is_lost_until_it_returns(tracker_name, instead):
    estimates = follow(IMAGES[:20] + [instead] * 40 + IMAGES[20:23], name=tracker_name)
    assert all(estimate.confidence < 0.5 for estimate in estimates[20:60])
    assert estimates[20].state is State.UNCERTAIN
    assert all(estimate.lost for estimate in estimates[24:60])
    assert estimates[-1].state is State.TRACKING
    assert overlap(estimates[-1].box, TRUTH[22]) > 0.8


def test_boxes_follow_a_change_of_resolution():
    estimates = follow(IMAGES[:10] + [cv2.resize(image, (960, 720)) for image in IMAGES[10:13]])
    assert overlap(estimates[-1].box, np.multiply(TRUTH[12], 1.5)) > 0.8


def test_after_a_jump_in_time_the_target_must_be_recognised_again():
    tracker = create_tracker()
    tracker.init(IMAGES[0], TRUTH[0])
    tracker.update(IMAGES[1], 100.0)
    assert tracker.update(Scene(seed=5).image(120), 0.5).lost
    assert tracker.update(IMAGES[2], 0.5).state is State.TRACKING


def test_without_torch_our_trackers_work_and_another_backbone_says_what_to_install():
    program = """
import sys
sys.modules["torch"] = sys.modules["timm"] = None
from struck_ros import MultiTracker
MultiTracker("fusion").warm_up()
print("fusion ran")
MultiTracker("hybrid", backbone="resnet18")
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert result.stdout == "fusion ran\n"
    assert "pip install torch torchvision timm" in result.stderr.splitlines()[-1]


@pytest.mark.parametrize(
    ("spoil", "rule"),
    [
        (lambda features: features[1:], r"have the shape \(\d+, \d+, channels\)"),
        (np.float64, "be float32"),
        (np.asfortranarray, "be contiguous"),
        (lambda features: features * np.nan, "be finite"),
    ],
)
def test_a_feature_type_is_told_which_rule_it_breaks(monkeypatch, spoil, rule):
    describe, scene = HogColourExtractor.describe_later, Scene()

    def spoilt(*arguments):
        views = describe(*arguments)()
        return lambda: [each._replace(features=spoil(each.features)) for each in views]

    monkeypatch.setattr(HogColourExtractor, "describe_later", spoilt)
    with pytest.raises(ValueError, match=rule):
        create_tracker().init(scene.image(0), scene.box(0))


def test_a_frame_carries_its_stamp_and_its_depth_and_pose_are_checked():
    image, stamp = Frame(IMAGES[0], 5.0, np.ones(IMAGES[0].shape[:2]), np.eye(4))
    tracker = create_tracker()
    tracker.init(Frame(image, stamp), TRUTH[0])
    with pytest.raises(ValueError, match="depth must have the image's shape"):
        tracker.update(Frame(image, depth=np.ones((4, 4))))
    with pytest.raises(ValueError, match="4x4 matrix"):
        tracker.update(Frame(image, camera_pose=np.eye(3)))
    assert tracker.update(Frame(image * 0, stamp + 60)).lost  # One dark frame alone is only doubt.


FORK = """
import os, signal, sys, cv2
from struck_ros import MultiTracker
from struck_ros.sources.scene import Scene

cv2.setNumThreads(2)
scene, targets = Scene(), MultiTracker(sys.argv[1], device="cpu")
for left in range(0, 400, 100):
    targets.add(scene.image(0), (left, 20, 60, 60))
targets.update(scene.image(1))
if os.fork() == 0:
    signal.alarm(120)  # It ends a child that hangs.
    os._exit(len(targets.update(scene.image(2))))
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""


def test_a_forked_child_goes_on_tracking(tracker_name):
    environment = os.environ | {"OMP_NUM_THREADS": "2"}
    assert (
        subprocess.run([sys.executable, "-c", FORK, tracker_name], env=environment).returncode == 4
    )
