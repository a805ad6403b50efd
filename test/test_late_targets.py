"""Targets that start on an earlier frame, and a detector's boxes."""

import pytest
from test_losing import BACKGROUND, HOME, picture

from struck_ros import Box, Frame, MultiTracker, State
from struck_ros.geometry import overlap
from struck_ros.targets.detections import Detection, Start
from struck_ros.targets.records import MAX_CATCH_UP, catch_up_frames


def at(x, y=200):
    return Box(x, y, 72, 56)


def frame(index, *boxes):
    return Frame(picture(*boxes), 1 + index / 30)


def add_late(targets, frames, box, id):
    first, *missed, current = frames
    later = catch_up_frames([lambda each=each: each for each in missed], current)
    targets.add(first, box, id, later=later)


def test_a_late_target_keeps_apart_from_a_look_alike_that_now_stands_where_it_started():
    def leader(index):
        return at(200 + 5 * min(index, 20) - 4 * max(index - 25, 0), 215)

    def follower(index):
        return at(100 + 5 * min(index, 20) + 4 * max(index - 25, 0))

    frames = [frame(index, leader(index), follower(index)) for index in range(55)]
    targets = MultiTracker()
    targets.add(frames[0], follower(0), "follower")
    for each in frames[:21]:
        targets.update(each)
    add_late(targets, frames[:21], leader(0), "leader")
    last = [targets.update(each) for each in frames[21:]][-1]
    assert overlap(last["leader"].box, leader(54)) > 0.7
    assert overlap(last["follower"].box, follower(54)) > 0.7


def test_an_object_that_is_added_again_late_is_followed_under_both_ids():
    frames = [frame(index, at(100 + 5 * index)) for index in range(45)]
    targets = MultiTracker()
    targets.add(frames[0], at(100), "first")
    for each in frames[:31]:
        targets.update(each)
    add_late(targets, frames[:31], at(100), "second")
    for index, each in enumerate(frames[31:], 31):
        for estimate in targets.update(each).values():
            assert estimate.is_likely
            assert overlap(estimate.box, at(100 + 5 * index)) > 0.7


def test_catching_up_takes_few_frames_and_skips_those_that_it_cannot_use():
    def read(index):
        if index == 10:
            raise ValueError("a broken JPEG")
        return Frame(BACKGROUND[:100] if index == 20 else BACKGROUND, index)

    missed = [lambda index=index: read(index) for index in range(1, 5 * MAX_CATCH_UP)]
    assert [each.stamp for each in catch_up_frames(missed, read(40))] == [5, 15, 25, 30, 35, 40]
    assert [each.stamp for each in catch_up_frames([], read(1))] == [1]


def test_a_failure_while_catching_up_leaves_the_targets_as_they_were():
    targets = MultiTracker()
    targets.add(frame(0, HOME), HOME, "cup")
    before = targets.estimates.tracks
    with pytest.raises(ValueError, match="first one's size"):
        targets.add(frame(0, HOME), at(10), "cup", later=[Frame(BACKGROUND[:100])])
    assert targets.estimates.tracks == before


def following(count, class_id="cup", speed=0):
    targets = MultiTracker()
    targets.add(frame(0, HOME), HOME, "a", class_id)
    for index in range(count):
        targets.update(frame(index, HOME.moved(speed * index, 0)))
    return targets


def test_only_detections_of_new_objects_that_may_start_do_so():
    found = [
        Detection(HOME, "cup"),
        Detection(at(20), "cup"),
        Detection(at(24), "mug"),
        Detection(at(500), "chair", may_start=False),
    ]
    targets = following(2, class_id="")
    assert targets.match_detections(found, 1.0) == [Start("", at(20), "cup")]
    assert targets.estimates.tracks[0].class_id == "cup"


def test_a_late_detection_is_compared_with_where_the_target_was_then():
    targets = following(20, speed=5)
    assert targets.match_detections([Detection(HOME, "cup")], 1.0) == []
    assert targets.match_detections([Detection(HOME, "cup")], 1 + 19 / 30) == [("", HOME, "cup")]


@pytest.mark.parametrize(("frames", "restarts"), [(3, False), (12, True)])
def test_the_second_poor_fit_in_a_row_restarts_a_target_that_has_settled(frames, restarts):
    targets, beside = following(frames), HOME.moved(26, 0)
    answers = [
        targets.match_detections([Detection(box, "cup")], 1.0)
        for box in (beside, HOME, beside, beside)
    ]
    assert answers == [[], [], [], [Start("a", beside, "cup")] * restarts]


def test_a_lost_target_takes_a_detection_in_its_place_only_soon_and_of_its_own_class():
    targets = following(12)
    for index in range(12, 18):
        result = targets.update(frame(index))
    assert result["a"].state is State.LOST
    for class_id, stamp, id in ("cup", 1.6, "a"), ("dog", 1.6, ""), ("cup", 4.0, ""):
        assert targets.match_detections([Detection(HOME, class_id)], stamp)[0].id == id
