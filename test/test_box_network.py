"""The shipped box network, by itself."""

import os
import subprocess
import sys

import numpy as np
import pytest

from struck_ros import Box, create_tracker
from struck_ros.box_network.runtime import NETWORK_FILE, BoxNetwork, FitRequest
from struck_ros.geometry import overlap
from struck_ros.ops.cpu import Ops
from struck_ros.sources.scene import Scene


def fits(scene, image, boxes):
    network = BoxNetwork(Ops(), NETWORK_FILE)
    [first] = network.templates(scene.image(0), [scene.box(0)])
    return network.fit(image, [FitRequest(box, first, first) for box in boxes])


def test_the_file_is_small():
    assert NETWORK_FILE.stat().st_size < 2_000_000


@pytest.mark.needs("onnx")
@pytest.mark.parametrize("name", ["embed", "forward", "trunk"])
def test_the_graphs_ask_for_no_more_than_the_oldest_runtime_has(name):
    import onnx

    model = onnx.load_from_string(np.load(NETWORK_FILE)[f"graphs/{name}"].tobytes())
    assert [(each.domain, each.version) for each in model.opset_import] == [("", 17)]
    assert model.ir_version <= 8


@pytest.mark.parametrize("seed", range(3))
def test_it_corrects_a_box_that_is_off(seed):
    scene, rng = Scene(seed=seed, hides=False), np.random.default_rng(seed)
    truth = scene.box(40)
    given = [
        truth.moved(*rng.uniform(-0.25, 0.25, 2) * truth[2:]).scaled(*rng.uniform(0.75, 1.3, 2))
        for _ in range(9)
    ]
    found = fits(scene, scene.image(40), given)
    assert overlap(given, truth).mean() < 0.65
    assert overlap([each.box for each in found], truth).mean() > 0.85
    assert min(each.presence for each in found) > 0


def test_it_knows_when_the_target_is_not_there():
    scene = Scene(hides=False)
    empty = Scene(target_size=(2, 2), hides=False).image(0)
    places = [Box(x, y, 72, 56) for x in (60, 250, 480) for y in (50, 330)]
    assert max(each.presence for each in fits(scene, empty, places)) < 0


def test_a_batch_gives_each_box_its_own_answer():
    scene = Scene(hides=False)
    boxes = [scene.box(5).moved(shift, 0) for shift in range(-10, 15, 5)]
    alone = [fits(scene, scene.image(5), [box])[0].box for box in boxes]
    together = [each.box for each in fits(scene, scene.image(5), boxes)]
    np.testing.assert_allclose(together, alone, atol=1e-2)


def test_a_box_around_a_part_stays_on_that_part(tracker_name):
    scene = Scene(target_size=(130, 150), length=90, hides=False)

    def upper_left(box):
        return Box(box.x + 0.1 * box.width, box.y + 0.1 * box.height, box.width / 2, box.height / 2)

    tracker = create_tracker(tracker_name)
    tracker.init(scene.image(0), upper_left(scene.box(0)))
    last = [tracker.update(*frame) for frame in scene][-1]
    assert overlap(last.box, upper_left(scene.box(89))) > 0.7


def test_the_runtime_keeps_no_record_of_its_use(tmp_path):
    hidden = "XDG_CACHE_HOME", "ORT_DISABLE_TELEMETRY", "CI"
    environment = {name: value for name, value in os.environ.items() if name not in hidden}
    code = "import struck_ros; struck_ros.create_tracker()"
    command = sys.executable, "-c", code
    subprocess.run(command, env=environment | {"HOME": str(tmp_path)}, check=True)
    assert not [path for path in tmp_path.rglob("*") if "onnx" in path.name.lower()]
