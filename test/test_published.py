"""The papers' own trackers, their features and their kernels."""

from itertools import product

import cv2
import numpy as np
import pytest
from oracles import PLAIN_KERNELS
from samples import in_an_empty_folder, struck, write_sequence  # noqa: F401

from struck_ros import ForestClassifier, MultiTracker, create_tracker
from struck_ros.drawing.score_map import draw_score_maps
from struck_ros.drawing.support_vectors import draw_support_vectors
from struck_ros.features.boxwise import feature
from struck_ros.geometry import overlap
from struck_ros.learners.binary_svm import BinarySvm
from struck_ros.learners.larank import LaRank, LaRankSettings
from struck_ros.ops.integrals import Boxes, box_features
from struck_ros.ops.kernels import GAUSSIAN, INTERSECTION, Expansion, Kernel
from struck_ros.sources.scene import Scene
from struck_ros.trackers.published.presets import PUBLISHED

SCENE = Scene((320, 240), (40, 40), 8, hides=False)
IMAGES = [SCENE.image(20 + 2 * index) for index in range(8)]
TRUTH = [SCENE.box(20 + 2 * index) for index in range(8)]
WITHOUT_CONVNET = [name for name in PUBLISHED if name not in ("fcnt", "hybrid-vgg16")]


def follow(name, images=IMAGES, box=TRUTH[0]):
    tracker = create_tracker(name)
    return [tracker.init(images[0], box), *map(tracker.update, images[1:])], tracker


@pytest.mark.parametrize("name", [*WITHOUT_CONVNET, "struck-haar: features=Histogram, kernel=chi2"])
def test_each_variant_follows_a_target_and_shows_what_it_learnt(name):
    estimates, tracker = follow(name)
    assert overlap([each.box for each in estimates], TRUTH).min() > 0.6
    assert estimates[-1].confidence > 0.5
    insights = tracker.targets.insights()
    assert draw_support_vectors(insights).any()
    assert draw_score_maps(insights).any()


@pytest.mark.needs("timm")
def test_the_published_hybrid_follows_a_target():
    estimates, tracker = follow("hybrid-vgg16", IMAGES[:4])
    assert overlap([each.box for each in estimates], TRUTH[:4]).min() > 0.7
    assert len(tracker.targets.insights()["1"].evidence) == 2


@pytest.mark.parametrize("name", ["struck-haar", "mklHGHI", "sRL95_105_1", "obli-raf"])
@pytest.mark.parametrize("box", [(0, 0, 320, 240), (0, 0, 5, 5), (317, 20, 3, 200)])
def test_awkward_boxes_and_frames_stay_in_bounds(name, box):
    black, deep = np.zeros_like(IMAGES[0]), IMAGES[0][..., 0] * np.float32(0.1)
    estimates, _ = follow(name, [IMAGES[0], deep, *[black] * 5, IMAGES[0][:60, :80]], box)
    assert estimates[-2].lost
    assert all(0 <= x <= 320 and 0 <= y <= 240 for x, y in (each.box.centre for each in estimates))


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("struck-haar:budgit=5", "unknown setting 'budgit'; choose from features"),
        ("struck-haar:budget=many", "budget must be a whole number"),
        ("struck-haar:c=nan", "c must be from"),
        ("struck-haar:kernel=chi2", "cannot take haar"),
        ("mklHGHI:kernel=linear", "as many kernels"),
        ("obli-raf:nu=0", "above zero"),
        ("struck:c=1", "takes no settings"),
    ],
)
def test_bad_settings_are_named(name, fault):
    with pytest.raises(ValueError, match=fault):
        create_tracker(name)


def test_a_setting_takes_effect_and_saving_is_refused(tmp_path):
    targets = MultiTracker("FKBhg100:budget=6")
    targets.add(IMAGES[0], TRUTH[0])
    targets.update(IMAGES[1])
    [evidence] = targets.insights()["1"].evidence
    assert evidence.kernel.shape == (6, 6)
    assert evidence.kernel.diagonal() == pytest.approx(1)
    with pytest.raises(ValueError, match="only struck, hybrid and fusion"):
        targets.save(tmp_path / "targets")


def test_box_features_match_plain_sums():
    frame = np.random.default_rng(0).integers(0, 256, (260, 277), np.uint8)
    boxes = Boxes.of(frame, np.array([[3, 5, 19], [20, 37, 1]]), (240, 240))
    corners = [*((3, 5 + shift) for shift in range(19)), (20, 37)]
    found = (
        box_features(boxes, feature(name).layout(boxes.size))
        for name in ("raw", "haar", "histogram")
    )
    for (top, left), raw, haar, histogram in zip(corners, *found, strict=True):
        box = frame[top : top + 240, left : left + 240] / 255
        assert raw == pytest.approx(
            cv2.resize(box, (16, 16), interpolation=cv2.INTER_AREA).ravel(), abs=1e-5
        )
        first = box[24:72, 24:72]  # 0.2 of the box, centred on 0.2
        assert haar[0] == pytest.approx(first[:24].mean() - first[24:].mean(), abs=1e-5)
        surround = first.sum() - 4 * first[12:36, 12:36].sum()
        assert haar[5] == pytest.approx(surround / (0.75 * first.size), abs=1e-5)
        last_cell = np.bincount(frame[top + 180 : top + 240, left + 180 : left + 240].ravel() // 16)
        assert histogram[-16:] == pytest.approx(last_cell / 3600 / 30, abs=1e-6)


@pytest.mark.parametrize("kinds", [*product(PLAIN_KERNELS), (GAUSSIAN, INTERSECTION)])
def test_kernel_scores_stay_the_sum_over_the_support_vectors(kinds):
    rng, width = np.random.default_rng(0), 10 // len(kinds)
    kernels = [Kernel(kind, i * width, (i + 1) * width, 0.3) for i, kind in enumerate(kinds)]
    loss = np.array([[1, 0.5, 0.2, 0, 0.4, 1, -np.inf]])
    svm, patterns = LaRank((1, 1, 10), loss, LaRankSettings(c=2, budget=12), rng, kernels), {}
    for features in rng.uniform(0.1, 1, (20, 1, 7, 10)).astype(np.float32):
        patterns[svm.learn(features)] = features[0]

    def kernel(a, b):
        return np.mean([PLAIN_KERNELS[kind](a[i:j], b[i:j]) for kind, i, j, _ in kernels])

    vectors, betas = svm.expansion()
    np.testing.assert_allclose(
        svm.kernel_matrix(), [[kernel(a, b) for b in vectors] for a in vectors], 1e-4
    )
    for slot, _, output, _ in svm.support_vectors():
        assert output != 6
        expected = [
            [kernel(vector, sample) for vector in vectors] @ betas for sample in patterns[slot]
        ]
        parts = [patterns[slot][:, start:stop] for _, start, stop, _ in kernels]
        assert svm._state.scores[slot] == pytest.approx(expected, abs=1e-3)
        assert Expansion(kernels, vectors, betas).scores(parts) == pytest.approx(expected, abs=1e-3)


def test_the_binary_svm_separates_a_disc_from_its_ring():
    rng, kernels = np.random.default_rng(0), [Kernel(GAUSSIAN, 0, 2, 2.0)]
    points = rng.normal(size=(200, 2)).astype(np.float32)
    inside, svm = np.hypot(*points.T) < 1, BinarySvm(kernels, LaRankSettings(budget=40), rng)
    for point, label in zip(points, inside, strict=True):
        svm.add_sample(point, label)
        svm.reprocess(5)
    scores = Expansion(kernels, *svm.expansion()).scores([points])
    assert ((scores > np.quantile(scores, 1 - inside.mean())) == inside).mean() > 0.95


@pytest.mark.parametrize("oblique", [True, False])
def test_the_classifier_learns_four_named_classes_in_batches(oblique):
    rng = np.random.default_rng(0)
    numbers, centres = rng.integers(0, 4, 900), rng.normal(500, 30, (4, 9))
    samples, names = centres[numbers] + rng.normal(0, 15, (900, 9)), np.array(list("wxyz"))[numbers]
    classifier = ForestClassifier(trees=20, oblique=oblique).partial_fit(samples[:200], names[:200])
    before = classifier.predict_proba(samples[600:])
    after = classifier.partial_fit(samples[200:600], names[200:600]).predict_proba(samples[600:])
    assert after.sum(axis=1) == pytest.approx(1, abs=1e-4)
    assert not np.allclose(before, after)
    assert (classifier.predict(samples[600:]) == names[600:]).mean() > 0.95
    with pytest.raises(ValueError, match="class q was not in the first batch"):
        classifier.partial_fit(samples[:1], ["q"])
    with pytest.raises(ValueError, match="must have 9 features"):
        classifier.predict(samples[:, :3])


@pytest.mark.usefixtures("in_an_empty_folder")
def test_paper_prints_tables_and_draws_pictures(tmp_path):
    walk = write_sequence(tmp_path / "Walk")
    table = struck("paper", "struck-2", walk, "--runs", 1)
    assert [row.split()[1] for row in table.splitlines() if row.startswith(" all")] == [
        "svm-baseline",
        "fkbHG100",
    ]
    assert "axis-aligned" in struck("paper", "trees", walk)
    [oblique] = (row for row in struck("paper", "spirals").splitlines() if "oblique" in row)
    assert float(oblique.split()[-1]) > 0.9
    assert all(cv2.imread(f"{name}.png").std() > 5 for name in ("trees", "spirals"))
