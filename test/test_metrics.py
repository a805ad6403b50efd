import numpy as np
import pytest

from struck_ros.evaluation.metrics import precision_curve, success_auc
from struck_ros.evaluation.protocols import later_starts, shifted_starts
from struck_ros.evaluation.runs import Run
from struck_ros.evaluation.scores import score_runs
from struck_ros.geometry import overlap
from struck_ros.report.page import frame_kinds
from struck_ros.sources.labels.sequence import LabelledSequence
from struck_ros.sources.readers.footage import Timeline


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
    assert precision_curve(boxes, truth)[20] == pytest.approx(2 / 3)


def sequence_of(truth):
    """Frames a tenth of a second apart, each with a box or marked as absent."""
    times = np.arange(len(truth)) / 10
    timeline = Timeline(np.arange(len(truth)), times, times, times)
    return LabelledSequence("made", None, timeline, truth, np.ones(len(truth), bool))


def score(runs_by_sequence):
    found = score_runs([(sequence_of(runs[-1].truth), runs) for runs in runs_by_sequence])
    return found["success_auc"], found["precision"], found["ms_per_frame"]


def test_each_sequence_weighs_the_same_and_within_it_each_frame():
    box = np.array([[0.0, 0, 10, 10]])
    short = Run(box.repeat(2, 0), box.repeat(2, 0), 9.0, np.array([0.010]))
    long = Run(box.repeat(10, 0) + 100, box.repeat(10, 0), 9.0, np.zeros(9))
    assert score([[short], [long]]) == pytest.approx((10 / 21, 0.5, 5.0))
    assert score([[short, long]]) == pytest.approx((20 / 21 / 6, 1 / 6, 1.0))


def test_only_published_boxes_are_right_or_confidently_wrong():
    truth = np.array([[0, 0, 60, 60]] * 6 + [[np.nan] * 4] * 4)
    boxes = np.array([[x, 0, 60, 60] for x in (0, 0, 30, 99, 99, 99, 0, 0, 0, 0)])
    confidence = np.array([1, 0.4, 0.9, 0.5, 0.9, 0.9, 0.9, 0.1, 0.9, 0.1])
    states = np.array(["tracking"] * 3 + ["lost"] + ["tracking"] * 6)
    mixed = sequence_of(truth), [Run(boxes, truth, 0.0, np.empty(0), confidence, states)]
    perfect = sequence_of(truth[:2]), [Run(truth[:2], truth[:2], 0.0, np.empty(0))]
    keys = "right_share", "answered_share", "wrong_share", "longest_wrong_seconds"
    assert [score_runs([mixed])[key] for key in keys] == pytest.approx([1 / 6, 2 / 6, 0.4, 0.3])
    both = score_runs([mixed, perfect])
    assert [both[key] for key in keys] == pytest.approx([7 / 12, 8 / 12, 0.2, 0.3])
    expected = "right unsure loose lost wrong wrong wrong absent wrong absent"
    assert " ".join(frame_kinds(mixed[0], mixed[1][0])) == expected


def test_later_starts_skip_absent_targets_and_leave_twenty_frames():
    truth = np.arange(1.0, 401).reshape(100, 4)
    truth[30:50] = np.nan
    starts = later_starts(truth)
    assert (len(starts), starts[0].frame, starts[-1].frame) == (20, 0, 80)
    assert all(start.box == tuple(truth[start.frame]) for start in starts)
    assert [start.frame for start in later_starts(truth[:5])] == [0]
    assert [start.frame for start in later_starts(truth, 3)] == [0, 50, 80]


def test_shifted_starts_are_the_benchmarks_twelve():
    boxes = np.round([start.box for start in shifted_starts(np.array([[100.0, 200, 50, 80]]))], 6)
    assert boxes[:4].tolist() == [
        [95, 200, 50, 80],
        [105, 200, 50, 80],
        [100, 192, 50, 80],
        [100, 208, 50, 80],
    ]
    assert sorted(boxes[4:8, 2]) == [40, 45, 55, 60]
    assert (boxes[4:8, :2] + boxes[4:8, 2:] / 2 == (125, 240)).all()
    assert set(map(tuple, boxes[8:])) == {(x, y, 55, 88) for x in (95, 100) for y in (192, 200)}
