"""Our figures against the published ones, and against the got10k toolkit's."""

import csv
from pathlib import Path

import numpy as np
import pytest
from samples import IMAGES, in_an_empty_folder, struck, write_images  # noqa: F401

from struck_ros.evaluation.metrics import precision_curve, success_curve
from struck_ros.evaluation.protocols import one_pass
from struck_ros.evaluation.result_files import ResultFiles, run_file
from struck_ros.evaluation.runs import WithRestarts
from struck_ros.evaluation.scores import score_runs
from struck_ros.geometry import Box
from struck_ros.sources.labels.datasets import find_items
from struck_ros.sources.labels.layouts import read_ground_truth_folder
from struck_ros.sources.labels.otb import read_sequences
from struck_ros.sources.labels.polygons import overlap_in_frame
from struck_ros.targets.results import Estimate
from struck_ros.trackers.confidence import State

pytestmark = [pytest.mark.usefixtures("in_an_empty_folder"), pytest.mark.needs("got10k")]


@pytest.fixture
def published(otb):
    if not (folder := otb.with_name("published")).is_dir():
        pytest.skip("needs Struck's published boxes in published/, beside STRUCK_OTB")
    return folder


def toolkit_curves(boxes, truth):
    from got10k.experiments import ExperimentOTB

    experiment = object.__new__(ExperimentOTB)  # Its constructor would download the dataset.
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    return experiment._calc_curves(*experiment._calc_metrics(boxes, truth))


def rotated_box(centre, size, angle):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return centre + np.array([[-1, -1], [1, -1], [1, 1], [-1, 1]]) * size / 2 @ turn


def test_the_authors_boxes_score_as_published(otb, published):
    table = struck("eval", otb, "--results", published / "struck_boxes")
    rows = {line.split()[0]: line.split()[-2:] for line in table.splitlines() if "struck" in line}
    assert rows["mean"] == ["0.409", "0.609"]
    for each in csv.DictReader((published / "baselines.csv").read_text().splitlines()):
        expected = float(each["struck_auc"]), float(each["struck_precision"])
        assert list(map(float, rows[each["sequence"]])) == pytest.approx(expected, abs=0.00056)


def test_the_authors_boxes_score_as_in_the_toolkit(otb, published):
    files = ResultFiles(published / "struck_boxes", is_for_one_source=False)
    for sequence in (each for folder in find_items(otb) for each in read_sequences(folder)):
        runs = files.runs({sequence.name: one_pass(sequence.truth)}, False, sequence)
        ours = score_runs([(sequence, runs)])
        success, precision = toolkit_curves(runs[0].boxes, sequence.truth)
        np.testing.assert_allclose(ours["success_curve"], success)
        # Rounding may put a distance that equals a threshold on either side of it.
        np.testing.assert_allclose(
            ours["precision_curve"], precision, atol=1.01 / len(runs[0].boxes)
        )
        assert ours["precision"] == pytest.approx(precision[20])


def test_curves_of_random_boxes():
    boxes, truth = np.random.default_rng(0).uniform(1, 60, (2, 2000, 4))
    success, precision = toolkit_curves(boxes, truth)
    np.testing.assert_allclose(success_curve(boxes, truth), success)
    np.testing.assert_allclose(precision_curve(boxes, truth), precision)


def test_overlap_with_random_rotated_boxes():
    from got10k.utils.metrics import poly_iou

    rng = np.random.default_rng(0)
    for _ in range(300):
        corners = rotated_box(
            rng.uniform(0, 60, 2), rng.uniform(5, 50, 2), rng.integers(8) * np.pi / 8
        )
        box = np.append(rng.uniform(-20, 60, 2), rng.uniform(5, 50, 2))
        [expected] = poly_iou(corners.ravel(), box, (64, 48))
        assert overlap_in_frame(corners.tolist(), Box(*box), (64, 48)) == pytest.approx(expected)


class Idle:
    """Stays where it was started, so that it fails often. It serves both toolkits."""

    name, is_deterministic = "idle", True

    def __init__(self, answer):
        self._answer = answer

    def init(self, frame, box):
        self._box = box
        return self.update(frame)

    def update(self, frame, stamp=None):
        return self._answer(self._box)


def test_vots_accuracy_and_failures(monkeypatch):
    from got10k.experiments import ExperimentVOT
    from got10k.utils.metrics import poly_iou

    # The toolkit is written for an older numpy, which took an array of one for a number.
    monkeypatch.setattr(np, "NaN", np.nan, raising=False)
    monkeypatch.setattr("got10k.experiments.vot.poly_iou", lambda *a, **k: poly_iou(*a, **k)[0])
    scored = []
    for name, frames, speed in (("slow", 70, 1.3), ("fast", 90, 1.9)):
        folder = write_images(Path("vot", name), IMAGES[:1], ".jpg")
        for number in range(2, frames + 1):
            (folder / f"{number}.jpg").symlink_to("1.jpg")
        path = [rotated_box((5 + speed * i * 0.9, 60), (26, 18), i / 20) for i in range(frames)]
        np.savetxt(folder / "groundtruth.txt", np.reshape(path, (-1, 8)), delimiter=",")
        np.savetxt(folder / "occlusion.tag", np.zeros(frames))
        sequence = read_ground_truth_folder(folder)
        idle = Idle(lambda box: Estimate(Box(*box), 1.0, State.TRACKING))
        builder = WithRestarts(idle, sequence)
        for frame in sequence.frames:
            builder.feed(frame)
        scored.append((sequence, [builder.run()]))
    Path("vot/list.txt").write_text("slow\nfast")
    experiment = ExperimentVOT("vot", experiments="supervised")
    experiment.run(Idle(lambda box: box))
    theirs, ours = experiment.report(["idle"])["idle"], score_runs(scored)
    assert ours["failures"] == theirs["robustness"] > 4
    assert ours["accuracy"] == pytest.approx(theirs["accuracy"], abs=1e-4)
    for sequence, [run] in scored:
        file = Path("results/VOT2017/idle/baseline", sequence.name, f"{sequence.name}_001.txt")
        texts = file.read_text(), run_file(sequence, run)[1]
        marks = [[line if len(line) == 1 else "" for line in text.split()] for text in texts]
        assert marks[0] == marks[1]
