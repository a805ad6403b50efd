import numpy as np
import pytest

from struck_ros import Box, Estimate, MultiTracker, State
from struck_ros.drawing.canvas import GREEN
from struck_ros.drawing.overlay import draw_overlay
from struck_ros.drawing.score_map import draw_score_maps
from struck_ros.drawing.support_vectors import draw_support_vectors
from struck_ros.sources.scene import Scene
from struck_ros.targets.results import ModelSnapshot
from struck_ros.trackers.cue import Evidence, WeightedPatch


def test_support_vectors_are_ordered_and_coloured_by_weight():
    grey = np.full((40, 40, 3), 128, np.uint8)
    patches = [WeightedPatch(grey, weight) for weight in (-0.1, 0.2, -0.9, 1.0)]
    picture = draw_support_vectors(
        {"a": ModelSnapshot([Evidence("four", patches)], np.zeros((3, 3)))}
    )
    (_, heavy_green, _), (_, light_green, _), (_, _, heavy_red), (_, _, light_red) = borders = (
        picture[60, 2::96][:4]
    )
    assert (borders > 0).tolist() == [[False, True, False]] * 2 + [[False, False, True]] * 2
    assert heavy_green > light_green
    assert heavy_red > light_red
    assert (picture[60, 48] == 128).all()


@pytest.mark.parametrize(("state", "has_box"), [(State.TRACKING, True), (State.LOST, False)])
def test_the_overlay_has_no_box_for_a_lost_target(state, has_box):
    frame = np.zeros((200, 200), np.uint16)
    picture = draw_overlay(frame, {"a": Estimate(Box(80, 90, 40, 40), 0.9, state)})
    assert picture[110, 80].tolist() == (list(GREEN) if has_box else [0, 0, 0])
    assert not frame.any()


def test_pictures_stay_bounded_with_many_odd_targets(tracker_name):
    scene, targets = Scene(), MultiTracker(tracker_name)
    assert draw_support_vectors(targets.insights()).shape == (480, 640, 3)
    for box in [(5, 5, 500, 10), (300, 20, 3, 400), (0, 0, 9, 9), (0, 0, 640, 480), scene.box(0)]:
        targets.add(scene.image(0), box)
    targets.update(scene.image(1))
    assert draw_support_vectors(targets.insights()).shape == (640, 1278, 3)
    assert draw_score_maps(targets.insights()).shape == (352, 528, 3)
