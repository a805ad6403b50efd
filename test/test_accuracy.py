"""Accuracy on generated scenes, with floors a little under what the trackers reach."""

import os

import cv2
import numpy as np
import pytest

from struck_ros import create_tracker
from struck_ros.benchmarks import drills
from struck_ros.evaluation.metrics import success_auc
from struck_ros.evaluation.runs import run_tracker
from struck_ros.sources.scene import Scene


def auc(tracker, scene, first_box=None, frames=None):
    truth = np.array([scene.box(index) for index in range(scene.length)])
    return success_auc(run_tracker(tracker, frames or scene, truth, first_box).boxes, truth)


def test_small_tall_and_noisy_targets(tracker_name):
    scenes = [
        Scene((320, 240), (18, 18), 50, seed=11, hides=False),
        Scene(target_size=(30, 110), length=50, seed=12, hides=False),
        Scene(length=50, seed=13, hides=False, noise=25.0),
    ]
    tracker = create_tracker(tracker_name)
    assert np.mean([auc(tracker, scene) for scene in scenes]) > 0.88


def test_holds_still_survives_a_jerk_and_follows_the_width_alone(tracker_name):
    tracker = create_tracker(tracker_name)
    assert drills.jitter(tracker) < 0.3
    assert drills.jerk_overlap(tracker) > 0.85
    assert drills.shape_error(tracker) < 0.25


def test_follows_a_zoom_to_three_times_and_back():
    assert auc(create_tracker(), Scene(target_size=(40, 32), growth=(2, 2), hides=False)) > 0.88


@pytest.mark.parametrize(("right", "zoom"), [(0.1, 1), (-0.1, 1), (0, 1.1), (0, 0.9)])
def test_a_first_box_that_is_off_stays_no_further_off(right, zoom):
    scene = Scene(length=60, hides=False)
    box = scene.box(0).moved(right * scene.box(0).width, 0).scaled(zoom, zoom)
    assert auc(create_tracker(), scene, box) > 0.73


def test_a_target_that_was_long_still_is_followed_as_it_changes():
    scene, other = (Scene((320, 240), length=100, seed=seed, hides=False) for seed in (0, 1))

    def changing(index):
        share = index / scene.length
        return cv2.addWeighted(scene.image(index), 1 - share, other.image(index), share, 0)

    def auc_after(still_frames):
        tracker = create_tracker()
        tracker.init(scene.image(0), scene.box(0))
        stills = [Scene((320, 240), hides=False, noise=noise).image(0) for noise in (1, 2, 3)]
        for count in range(still_frames):
            tracker.update(stills[count % 3])
        boxes = np.array(
            [tracker.update(image).box for image in map(changing, range(scene.length))]
        )
        return success_auc(boxes, np.array([scene.box(index) for index in range(scene.length)]))

    assert auc_after(int(os.environ.get("STRUCK_STILL_FRAMES", 2000))) > auc_after(0) - 0.03 > 0.85
