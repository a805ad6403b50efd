import numpy as np
import pytest

from struck_ros.evaluation.metrics import precision, success_auc
from struck_ros.evaluation.one_pass import Run, score
from struck_ros.geometry import overlap


def test_overlap_equals_counting_pixels():
    for boxes in np.random.default_rng(0).integers(1, 12, (100, 2, 4)):
        masks = np.zeros((2, 24, 24), bool)
        for mask, (x, y, width, height) in zip(masks, boxes, strict=True):
            mask[y : y + height, x : x + width] = True
        assert overlap(*boxes) == pytest.approx(masks.all(0).sum() / masks.any(0).sum())


def test_scores_by_hand():
    truth = np.array([[0, 0, 60, 60]] * 3 + [[np.nan] * 4])
    boxes = np.array([[0, 0, 60, 60], [20, 0, 60, 60], [100, 0, 60, 60], [0, 0, 60, 60]])
    # Overlaps of 1, 0.5 and 0 are above 20, 10 and none of the 21 thresholds.
    assert success_auc(boxes, truth) == pytest.approx(30 / 63)
    assert precision(boxes, truth) == pytest.approx(2 / 3)


def test_each_target_weighs_the_same_and_each_frames_time():
    box = np.array([[0.0, 0, 10, 10]])
    short = Run(box.repeat(2, 0), box.repeat(2, 0), 9.0, np.array([0.010]))
    long = Run(box.repeat(10, 0) + 100, box.repeat(10, 0), 9.0, np.zeros(9))
    assert score([short, long]) == pytest.approx((10 / 21, 0.5, 1.0))
