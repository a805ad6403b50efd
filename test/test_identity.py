"""A target keeps its identity when something else passes in front of it."""

from dataclasses import replace

import numpy as np
import pytest
from test_losing import BACKGROUND, HOME, SPRITE, picture, settled, show

from struck_ros import Frame, MultiTracker, State
from struck_ros.geometry import overlap
from struck_ros.sources.scene import Scene
from struck_ros.targets.detections import Detection
from struck_ros.trackers.confidence import ConfidenceSettings
from struck_ros.trackers.presets import PRESETS

STRANGER = Scene(seed=3, hides=False, travel=0.0).image(0)[212:268, 284:356].copy()


def crossed(offset, sprite):
    """The frame with a larger object a metre in front of the target, and that object's box."""
    front, depth = HOME.scaled(1.3, 1.3).moved(offset, 0), np.full((480, 640), 6.0, np.float32)
    for box, metres in (HOME, 3.0), (front, 2.0):
        x, y, width, height = map(round, box)
        depth[y : y + height, x : x + width] = metres
    return Frame(picture(front, background=picture(HOME), sprite=sprite), depth=depth), front


def crossing(targets, sprite, with_depth):
    """Yield each offset of a slow crosser that stops on the target, and the target's estimate."""
    for number, offset in enumerate([*range(-150, 0, 4), *[0] * 15, *range(0, 170, 4)]):
        frame, _ = crossed(offset, sprite)
        frame = frame if with_depth else replace(frame, depth=None)
        if not number:
            targets.add(frame, HOME, "cup")
        yield offset, targets.update(frame)["cup"]


def check(steps):
    for offset, estimate in steps:
        assert not estimate.is_likely or (abs(offset) > 4 and overlap(estimate.box, HOME) > 0.3)
    assert estimate.state is State.TRACKING
    assert overlap(estimate.box, HOME) > 0.8


def test_a_slow_crosser_does_not_take_the_box(tracker_name):
    check(crossing(MultiTracker(tracker_name), STRANGER, with_depth=False))


def test_with_depth_not_even_a_twin_takes_it(tracker_name):
    check(crossing(MultiTracker(tracker_name), SPRITE, with_depth=True))


@pytest.mark.parametrize(("metres", "is_taken"), [(3.2, True), (6.0, False)])
def test_with_depth_a_look_alike_far_behind_is_not_the_target(metres, is_taken):
    def frame(box, metres):
        depth, (x, y, width, height) = np.full((480, 640), 9.0, np.float32), map(round, box)
        depth[y : y + height, x : x + width] = metres
        return Frame(picture(box), depth=depth)

    targets = MultiTracker()
    targets.add(frame(HOME, 3.0), HOME, "cup")
    for _ in range(5):
        targets.update(frame(HOME, 3.0))
    later = [targets.update(frame(HOME.moved(30, 0), metres))["cup"] for _ in range(8)]
    assert any(each.is_likely for each in later) == is_taken


def test_the_same_shape_in_other_colours_is_not_the_target(tracker_name):
    tracker = settled(tracker_name, HOME)
    show(tracker, BACKGROUND, 6)
    repainted = picture(HOME, sprite=255 - SPRITE[..., [1, 2, 0]])
    assert not any(each.is_likely for each in show(tracker, repainted, 20))


@pytest.mark.parametrize(("sprite", "restarts"), [(STRANGER, False), (SPRITE, True)])
def test_a_detection_restarts_a_lost_target_only_if_it_looks_like_it(sprite, restarts):
    targets = MultiTracker()
    targets.add(Frame(picture(HOME), 0.0), HOME, "cup", "cup")
    for index in range(1, 18):
        targets.update(picture(HOME) if index < 12 else BACKGROUND, index / 30)
    [start] = targets.match_detections([Detection(HOME, "cup")], 0.6)
    targets.add_detected(Frame(picture(HOME, sprite=sprite), 0.6), start.box, start.id)
    assert [each.lost for each in targets.estimates.values()] == [not restarts]


def test_the_offset_shifts_the_confidence_and_the_overlap_is_expected_well():
    def last(shift):
        confidence = ConfidenceSettings(offset=ConfidenceSettings().offset + shift)
        targets = MultiTracker(settings=replace(PRESETS["struck"], confidence=confidence))
        targets.add(picture(HOME), HOME, "cup")
        return targets.update(picture(HOME))["cup"]

    usual = last(0)
    assert last(-8).confidence < 0.5 < usual.confidence < last(2).confidence
    assert 0.7 < usual.overlap < 1
