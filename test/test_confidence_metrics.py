import json
from itertools import product

import numpy as np
import pytest
from click.testing import CliRunner

from struck_ros.cli.main import main
from struck_ros.evaluation.metrics import ConfidenceTrace, auroc, confidence_metrics


def beliefs(text):
    """By frame: g a good box, l a good one called lost, b a bad one; absent: c claimed, a not."""
    frames = np.array(list(text))
    absent, lost = np.isin(frames, ["a", "c"]), np.isin(frames, ["a", "l"])
    overlaps = np.where(absent, np.nan, np.where(frames == "b", 0.0, 0.8))
    return ConfidenceTrace(overlaps, absent, np.where(lost, 0.1, 0.9), lost)


def test_auroc_is_the_share_of_pairs_in_order():
    rng = np.random.default_rng(0)
    confidence, good = rng.integers(0, 5, 60) / 4, rng.random(60) < 0.6
    pairs = [np.sign(a - b) / 2 + 0.5 for a, b in product(confidence[good], confidence[~good])]
    assert auroc(confidence, good) == pytest.approx(np.mean(pairs))


def test_absences_are_scored_after_five_frames_of_grace():
    found = confidence_metrics(
        [beliefs("gg" + "ccccaaaaac" + "lg"), beliefs("g" + "ccccc" + "b" * 15 + "g")]
    )
    assert found["lost_in_time"] == found["found_in_time"] == 0.5
    assert found["claimed_while_absent"] == pytest.approx(1 / 5)
    assert found["lost_while_good"] == pytest.approx(1 / 6)


def test_long_term_scores_take_the_best_threshold():
    found = confidence_metrics([beliefs("gggb" + "a" * 8 + "l")])
    assert found["long_term_precision"] == pytest.approx(2.4 / 4)
    assert found["long_term_recall"] == pytest.approx(2.4 / 5)
    assert found["long_term_f_score"] == pytest.approx(2 * 0.6 * 0.48 / 1.08)


def test_eval_stages_six_absences_in_real_footage(otb, tmp_path):
    arguments = ["eval", otb / "Man", "--absences", "--no-cache", "--jobs", 1, "--output", tmp_path]
    assert CliRunner().invoke(main, list(map(str, arguments))).exit_code == 0
    struck = json.loads((tmp_path / "scores.json").read_text())["trackers"]["struck"]
    assert list(struck["attributes"]) == ["cover", "slide", "pan", "cut", "black", "flat"]
    assert struck["found_in_time"] == 1
    assert (
        struck["lost_in_time"] >= 4 / 6
    )  # Under the two covers it is uncertain for a while first.
    assert struck["claimed_while_absent"] < 0.05
    assert struck["long_term_f_score"] > 0.7
