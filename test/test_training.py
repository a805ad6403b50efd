"""The training code, from folders of pictures to a tracker that uses what it made."""

import sys
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from struck_ros import MultiTracker
from struck_ros.box_network.runtime import NETWORK_FILE
from struck_ros.cli.main import main as struck
from struck_ros.geometry import overlap
from struck_ros.sources.scene import Scene
from struck_ros.trackers.confidence import ConfidenceSettings
from struck_ros.trackers.presets import PRESETS

sys.path.append(str(Path(__file__).parents[1]))  # `training` is not part of the package.


def run(command, *arguments):
    result = CliRunner().invoke(command, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Two sequences as OTB stores them, and a few of their frames with masks."""
    root = tmp_path_factory.mktemp("data")
    for folder in "images", "masks":
        (root / folder).mkdir()
    for seed in 0, 1:
        scene = Scene((320, 240), (50, 44), 24, seed=seed, hides=False, travel=0.2)
        (frames := root / "footage" / f"scene{seed}" / "img").mkdir(parents=True)
        for index, (image, _) in enumerate(scene, 1):
            cv2.imwrite(str(frames / f"{index:04}.jpg"), image)
        boxes = np.add([scene.box(index) for index in range(scene.length)], (1, 1, 0, 0))
        np.savetxt(frames.parent / "groundtruth_rect.txt", boxes, "%.1f", ",")
        mask = cv2.rectangle(np.zeros((240, 320), np.uint8), [*map(round, scene.box(0))], 255, -1)
        cv2.imwrite(str(root / "masks" / f"{seed}.png"), mask)
        cv2.imwrite(str(root / "images" / f"{seed}.png"), scene.image(0))
    return root


def last_estimate(**changes):
    scene = Scene(length=12, hides=False)
    targets = MultiTracker(settings=replace(PRESETS["struck"], **changes))
    targets.add(scene.image(0), scene.box(0), "cup")
    estimate = [targets.update(*frame) for frame in scene][-1]["cup"]
    assert estimate.is_likely
    assert overlap(estimate.box, scene.box(11)) > 0.7
    return estimate


@pytest.mark.needs("torch", "onnx")
@pytest.mark.filterwarnings("ignore")
def test_a_network_is_trained_resumed_and_used(data, tmp_path):
    from training import export, pack, train

    pictures, checkpoint, network = (tmp_path / each for each in ("set.npz", "run.pt", "net.npz"))
    sources = "--masks", data / "images", data / "masks", "--backgrounds", data / "images"
    packed = run(pack.main, pictures, "--footage", data / "footage", *sources)
    assert "videos: 48 pictures in 2 groups" in packed
    options = "--batch", 16, "--workers", 0, "--start", NETWORK_FILE, "--rate", 1e-4
    assert "step 2:" in run(train.main, pictures, checkpoint, "--steps", 2, *options)
    assert "step" not in run(train.main, pictures, checkpoint, "--steps", 2, *options)
    assert "step 3:" in run(train.main, pictures, checkpoint, "--steps", 3, *options)
    run(export.main, pictures, checkpoint, "--to", network, "--batches", 2)
    assert last_estimate(network=network) != last_estimate()
    assert replace(PRESETS["hybrid"], network=network).cues[0].features.network == network


@pytest.mark.needs("torch", "scipy")
def test_a_confidence_is_fitted_to_logged_runs_and_used(data, tmp_path):
    from training import confidence, runs

    log, models = tmp_path / "log.npz", tmp_path / "models.json"
    run(runs.main, log, data / "footage")
    run(confidence.main, models, log)
    assert last_estimate(confidence=ConfidenceSettings(models=models)) != last_estimate()


def test_crossings_are_staged_in_footage_and_scored(data):
    table = run(struck, "bench-crossings", data / "footage", "--with", "depth+detector")
    rows = [line.split() for line in table.splitlines() if "depth+detector" in line]
    assert [row[1] for row in rows] == ["quick", "slow", "stopping"]
    for _, _, _, wrong, back, misplaced, _ in rows:
        assert (wrong, back, misplaced) == ("0.0%", "100.0%", "0.0%")
