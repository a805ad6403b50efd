import json
from pathlib import Path
from zipfile import ZipFile

import cv2
import numpy as np
import pytest

from struck_ros import MultiTracker, State, create_tracker
from struck_ros.geometry import overlap
from struck_ros.sources.scene import Scene

SCENE = Scene(hides=False)
ELSEWHERE = Scene(seed=5).image(120)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    tracker, path = create_tracker(), tmp_path_factory.mktemp("saved") / "mug.targets"
    tracker.init(SCENE.image(0), SCENE.box(0))
    for index in range(1, 30):
        tracker.update(SCENE.image(index))
    tracker.save(path)
    return path


def rewritten(saved, path, change):
    arrays = dict(np.load(saved))
    index = json.loads(arrays["index"].item())
    change(index, arrays)
    np.savez(path, **arrays | {"index": json.dumps(index)})
    return path


@pytest.mark.parametrize("zoom", [1, 1.5])
def test_any_tracker_finds_a_saved_target_elsewhere(saved, tracker_name, zoom):
    tracker = create_tracker(tracker_name)
    assert tracker.load(saved).lost
    for index in range(80, 95):
        last = tracker.update(cv2.resize(SCENE.image(index), None, fx=zoom, fy=zoom))
    assert last.state is State.TRACKING
    assert overlap(last.box, np.multiply(SCENE.box(94), zoom)) > 0.7


def test_a_loaded_target_waits_beyond_lost_timeout_and_can_be_saved_again(saved, tmp_path):
    targets = MultiTracker(lost_timeout=0.1)
    [id] = targets.load(saved)
    assert all(targets.update(ELSEWHERE)[id].lost for _ in range(10))
    targets.save(tmp_path / "again")
    targets.load(tmp_path / "again")
    last = [targets.update(SCENE.image(60))[id] for _ in range(10)][-1]
    assert overlap(last.box, SCENE.box(60)) > 0.7


def test_ids_and_odd_boxes_survive(tmp_path):
    boxes = {"=1+1 é/..": (5, 5, 500, 10), "whole": (0, 0, 640, 480), "tiny": (300, 200, 5, 5)}
    first, second = MultiTracker(), MultiTracker()
    for id, box in boxes.items():
        first.add(SCENE.image(0), box, id)
    first.save(tmp_path / "odd")
    assert second.load(tmp_path / "odd") == list(boxes)
    assert {id: each.box for id, each in second.estimates.items()} == boxes
    assert second.update(SCENE.image(0))["whole"].state is State.TRACKING
    with pytest.raises(ValueError, match="holds 3 targets"):
        create_tracker().load(tmp_path / "odd")
    with pytest.raises(ValueError, match="max_targets is 2"):
        MultiTracker(max_targets=2).load(tmp_path / "odd")


def test_a_damaged_file_is_refused_and_changes_nothing(saved, tmp_path):
    whole, rng, targets = saved.read_bytes(), np.random.default_rng(0), MultiTracker()
    targets.add(SCENE.image(0), SCENE.box(0), "1")
    before, middle = targets.estimates, len(whole) // 2
    cut = [whole[:length] for length in rng.integers(0, len(whole) - 1, 10)]
    for data in (b"", b"1,2,3,4", whole[:middle] + bytes(500) + whole[middle + 500 :], *cut):
        (tmp_path / "bad").write_bytes(data)
        with pytest.raises(ValueError, match="bad is damaged"):
            targets.load(tmp_path / "bad")
    assert targets.estimates == before


def test_the_contents_count_and_not_the_name(saved, tmp_path):
    (tmp_path / "renamed.csv").write_bytes(saved.read_bytes())
    assert MultiTracker().load(tmp_path / "renamed.csv") == ["1"]
    with ZipFile(tmp_path / "site.npz", "w") as foreign:
        foreign.writestr("index", "<html>")
    with pytest.raises(ValueError, match="is not saved targets"):
        MultiTracker().load(tmp_path / "site.npz")


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        (lambda index, arrays: index.update(version=2), "format version 2"),
        (lambda index, arrays: arrays.update(picture0=np.array([{}])), "damaged.*allow_pickle"),
        (lambda index, arrays: arrays.update(picture0=np.zeros(3)), "not a colour picture"),
        (lambda index, arrays: index["targets"][0].update(photos=[]), "0 photos"),
        (lambda index, arrays: index.update(frame_size=[np.inf, 1]), "damaged"),
        (lambda index, arrays: index["targets"][0].update(box=[0, 0, np.nan, 5]), "has the box"),
    ],
)
def test_wrong_contents_are_named(saved, tmp_path, change, fault):
    with pytest.raises(ValueError, match=fault):
        MultiTracker().load(rewritten(saved, tmp_path / "wrong.npz", change))


def test_a_file_from_release_0_1_0_loads_and_finds_its_target():
    tracker = create_tracker()
    assert tracker.load(Path(__file__).parent / "data" / "targets-0.1.0.npz").lost
    last = [tracker.update(SCENE.image(index)) for index in range(80, 95)][-1]
    assert last.state is State.TRACKING
    assert overlap(last.box, SCENE.box(94)) > 0.7


def test_a_load_that_fails_leaves_the_target_following(saved):
    tracker = create_tracker("struck-haar")
    tracker.init(SCENE.image(0), SCENE.box(0))
    with pytest.raises(ValueError, match="can save and load"):
        tracker.load(saved)
    last = [tracker.update(SCENE.image(index)) for index in range(1, 10)][-1]
    assert overlap(last.box, SCENE.box(9)) > 0.7 > overlap(SCENE.box(0), SCENE.box(9))


@pytest.mark.parametrize("zoom", [0.5, 0.1])
def test_a_small_target_that_a_lower_resolution_has_shrunk_still_loads(tmp_path, zoom):
    targets = MultiTracker()
    targets.add(SCENE.image(0), (300, 200, 9, 9), "small")
    targets.update(cv2.resize(SCENE.image(0), None, fx=zoom, fy=zoom))
    targets.save(tmp_path / "shrunk")
    assert targets.load(tmp_path / "shrunk") == ["small"]
    assert np.isfinite(targets.update(SCENE.image(0))["small"].box).all()


def test_a_stored_target_leaves_its_file_only_when_it_is_removed(saved, tmp_path):
    targets, path = MultiTracker(lost_timeout=0.1), tmp_path / "again"
    [id] = targets.load(saved)
    assert [targets.update(SCENE.image(30)) for _ in range(6)][-1][id].state is State.TRACKING
    assert [targets.update(ELSEWHERE * 0) for _ in range(12)][-1] == {}
    other = targets.add(ELSEWHERE, (10, 10, 50, 50))
    targets.save(path)
    assert sorted(MultiTracker().load(path)) == [id, other]
    targets.remove(id)
    targets.save(path)
    assert MultiTracker().load(path) == [other]


def test_a_replaced_file_keeps_its_mode(saved, tmp_path):
    targets, path = MultiTracker(), tmp_path / "private"
    targets.load(saved)
    path.touch(0o600)
    targets.save(path)
    assert path.stat().st_mode & 0o777 == 0o600
