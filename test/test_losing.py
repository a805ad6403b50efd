"""Losing targets, finding them again, and keeping similar ones apart."""

import cv2
import numpy as np
import pytest

from struck_ros import Box, MultiTracker, State, create_tracker
from struck_ros.geometry import overlap
from struck_ros.sources.scene import Scene
from struck_ros.targets.frames import Cadence

STILL = Scene(hides=False, travel=0.0, growth=(0.0, 0.0))
HOME = STILL.box(0)
SPRITE = STILL.image(0)[212:268, 284:356].copy()
BACKGROUND = Scene(target_size=(2, 2), hides=False).image(0)


def picture(*boxes, background=BACKGROUND, sprite=SPRITE):
    """The same object in each box, later ones in front."""
    image = background.copy()
    for box in boxes:
        x, y, width, height = map(round, box)
        image[y : y + height, x : x + width] = cv2.resize(sprite, (width, height))
    return image


def settled(name, *boxes, **options):
    """Following the first of the boxes."""
    tracker = create_tracker(name, **options)
    tracker.init(picture(*boxes), boxes[0])
    for _ in range(8):
        tracker.update(picture(*boxes))
    return tracker


def show(tracker, image, count):
    return [tracker.update(image) for _ in range(count)]


@pytest.mark.parametrize("back", [Box(20, 400, 72, 56), Box(500, 20, 108, 84), Box(30, 30, 50, 39)])
def test_a_target_is_found_anywhere_and_at_other_sizes(tracker_name, back):
    tracker = settled(tracker_name, HOME)
    away = show(tracker, BACKGROUND, 12)
    assert max(each.confidence for each in away) < 0.5
    assert away[4].lost
    last = show(tracker, picture(back), 15)[-1]
    assert last.state is State.TRACKING
    assert overlap(last.box, back) > 0.7


def test_a_small_target_is_found_among_other_colours():
    background, home = cv2.resize(BACKGROUND, (1280, 720)), Box(600, 300, 47, 36)
    for x, y in np.random.default_rng(1).integers(0, (1230, 680), (5, 2)).tolist():
        tracker, back = create_tracker(), Box(x, y, 47, 36)
        tracker.init(picture(home, background=background), home)
        show(tracker, picture(home, background=background), 8)
        show(tracker, background, 8)
        last = show(tracker, picture(back, background=background), 15)[-1]
        assert last.confidence > 0.5
        assert overlap(last.box, back) > 0.7


@pytest.mark.parametrize("seed", range(3))
def test_a_target_of_18_pixels_is_found_again(seed):
    scene = Scene(target_size=(20, 16), seed=seed, hides=False, growth=(0.0, 0.0))
    tracker = create_tracker()
    tracker.init(scene.image(0), scene.box(0))
    for index in range(1, 10):
        tracker.update(scene.image(index))
    assert show(tracker, Scene(target_size=(2, 2), seed=seed).image(0), 10)[-1].lost
    right, down = np.random.default_rng(seed).integers(-200, 200, 2).tolist()
    last = show(tracker, np.roll(scene.image(10), (down, right), (0, 1)), 15)[-1]
    assert last.is_likely
    assert overlap(last.box, scene.box(10).moved(right, down)) > 0.5


def test_a_look_alike_that_was_seen_beside_the_target_does_not_get_its_id(tracker_name):
    twin = HOME.moved(170, 20)
    tracker = settled(tracker_name, HOME, twin)
    assert max(each.confidence for each in show(tracker, picture(twin), 30)) < 0.5
    last = show(tracker, picture(twin, HOME), 5)[-1]
    assert last.confidence > 0.5
    assert overlap(last.box, HOME) > 0.8


def test_twins_that_cross_keep_their_ids(tracker_name):
    paths = {
        "right": [Box(160 + 6 * step, 200, 72, 56) for step in range(42)],
        "left": [Box(400 - 6 * step, 222, 72, 56) for step in range(42)],
    }
    images = [picture(*boxes) for boxes in zip(*paths.values(), strict=True)]
    targets = MultiTracker(tracker_name)
    for id, path in paths.items():
        targets.add(images[0], path[0], id)
    for step, image in enumerate(images[1:], 1):
        for id, estimate in targets.update(image).items():
            assert estimate.confidence < 0.5 or overlap(estimate.box, paths[id][step]) > 0.5
    assert all(each.state is State.TRACKING for each in targets.estimates.values())


def test_a_lost_target_does_not_take_over_one_that_is_followed(tracker_name):
    targets, other = MultiTracker(tracker_name), Box(60, 60, 72, 56)
    targets.add(picture(HOME), HOME, "gone")
    for _ in range(6):
        targets.update(BACKGROUND)
    targets.add(picture(other), other, "here")
    for _ in range(12):
        estimates = targets.update(picture(other))
        assert estimates["gone"].lost
        assert estimates["here"].state is State.TRACKING


def test_a_box_stays_on_a_target_that_is_leaving_the_frame():
    wide = np.hstack([BACKGROUND, BACKGROUND])
    tracker = settled("struck", HOME.moved(260, 0))
    estimates = [
        tracker.update(picture(HOME.moved(260 + 3 * step, 0), background=wide)[:, :640])
        for step in range(45)
    ]
    assert estimates[14].confidence > 0.5
    inside = (each.clipped(640, 480) for each in (estimates[14].box, HOME.moved(260 + 42, 0)))
    assert overlap(*inside) > 0.8
    assert estimates[-1].lost


def test_lost_timeout_drops_a_target():
    tracker = settled("struck", HOME, lost_timeout=0.5)
    show(tracker, BACKGROUND, 15)
    assert tracker.targets.estimates
    show(tracker, BACKGROUND, 6)
    assert not tracker.targets.estimates
    assert tracker.update(picture(HOME)).lost
    assert tracker.init(picture(HOME), HOME).state is State.TRACKING


def test_hundreds_of_black_frames_leave_the_box_in_the_frame():
    tracker = settled("struck", HOME)
    estimates = show(tracker, np.zeros_like(BACKGROUND), 300)
    assert all(each.lost for each in estimates[4:])
    assert all(0 <= each.box.centre[0] <= 640 and 30 < each.box.width < 150 for each in estimates)
    assert overlap(show(tracker, picture(HOME), 2)[-1].box, HOME) > 0.8


def test_lost_timeout_counts_the_stamps_even_if_frames_are_seconds_apart():
    targets = MultiTracker(lost_timeout=60)
    targets.add(picture(HOME), HOME)
    results = [targets.update(BACKGROUND, 3.0 * index) for index in range(30)]
    assert not results[-1]
    assert 57 <= 3 * sum(each.lost for result in results for each in result.values()) <= 63


def test_a_break_is_a_gap_that_is_long_for_this_camera():
    def breaks(gaps, timeout=0.0):
        cadence = Cadence()
        cadence.timeout = timeout
        return [cadence.interval(0.0, gap).is_break for gap in gaps]

    assert breaks([2.5, 2.5, 5.0, 8.0, -2.5]) == [False, False, False, True, True]
    assert breaks([0.03, 1.9, 2.5]) == [False, False, True]
    assert breaks([2.5, 2.5], timeout=2.0) == [True, True]


def test_the_tracker_looks_where_it_is_told_to_expect_a_target():
    scene, overlaps = Scene(hides=False), []
    turned, box = np.roll(scene.image(1), 250, axis=1), scene.box(1).moved(250, 0)
    for centre in (box.centre, None, (np.nan, 0.0)):
        targets = MultiTracker()
        targets.add(scene.image(0), scene.box(0), "cup")
        found = targets.update(turned, expected={"cup": centre})["cup"]
        overlaps.append(overlap(found.box, box) * found.is_likely)
    assert overlaps[0] > 0.7
    assert overlaps[1:] == [0, 0]
