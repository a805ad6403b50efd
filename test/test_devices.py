"""Both forms of each operation against one plain oracle, in mixed batches and at image edges."""

import cv2
import numpy as np
import pytest
from oracles import (
    PLAIN_KERNELS,
    plain_box_features,
    plain_colours,
    plain_crop,
    plain_hog,
    plain_votes,
    plain_warp,
)
from scipy.signal import correlate

from struck_ros.features.boxwise import feature
from struck_ros.geometry import Box
from struck_ros.ops.colour import LEVELS
from struck_ros.ops.crop import crop
from struck_ros.ops.device import choose_ops
from struck_ros.ops.integrals import Boxes
from struck_ros.ops.kernels import CHI2, GAUSSIAN, INTERSECTION, LINEAR, Expansion, Kernel
from struck_ros.ops.votes import LEAF, ForestArrays
from struck_ros.ops.warps import LENGTH, Warps

TABLE = np.random.default_rng(0).random((LEVELS, LEVELS, LEVELS, 5), np.float32)


@pytest.fixture(params=["cpu", "cuda"])
def ops(request):
    name = request.getfixturevalue("cuda") if request.param == "cuda" else "cpu"
    with (ops := choose_ops(name, has_convnet=False)).in_use():
        yield ops


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def as_one_batch(operation, jobs):
    asked = [operation(*job) for job in jobs]
    return [(job, later()) for job, later in zip(jobs, asked, strict=True)]


def random_forest(rng, length, taps, children):
    shape = 3, len(children)
    reads, planes = rng.integers(0, length, (*shape, taps)), rng.normal(size=(*shape, taps + 1))
    planes[..., :-1] -= planes[..., :-1].mean(axis=-1, keepdims=True) * (taps > 1)
    return ForestArrays(reads, planes, np.tile(children, (3, 1)), rng.random(shape, np.float32))


def test_crop_hog_and_colours(ops, rng):
    colour = rng.integers(0, 256, (41, 53, 4), np.uint8)
    frames = colour, colour[..., 0], colour[::-1, :, 2::-1] // 40
    jobs = [
        (frame, Box(*rng.uniform(-30, 50, 2), *rng.uniform(0.2, 2.4, 2) * size), size, TABLE, 0.5)
        for frame in frames
        for size in ((4, 4), (28, 12), (44, 36))
    ]
    jobs += [(colour, Box(x, x, 30, 20), (28, 12), TABLE, 0.5) for x in (-1e4, 1e4)]
    for (frame, region, size, *_), (patch, features) in as_one_batch(ops.describe, jobs):
        np.testing.assert_allclose(patch, plain_crop(frame, region, size), atol=0.51)
        np.testing.assert_allclose(2 * features[..., :27], plain_hog(patch), atol=5e-3)
        np.testing.assert_allclose(2 * features[..., 27:], plain_colours(patch, TABLE), atol=1e-6)


def test_large_regions_and_deep_frames_give_the_same_patch_everywhere(ops, rng):
    deep = rng.integers(0, 4096, (90, 120), np.uint16)
    cases = (deep, Box(3, 4, 20, 20)), (deep.astype(np.uint8), Box(-9, 0, 150, 80))
    for frame, region in cases:
        described = ops.describe(frame, region, (16, 12), TABLE, 1.0)()
        assert np.array_equal(described.patch, crop(frame, region, (16, 12)))


def test_correlate(ops, rng):
    windows = [*rng.integers(1, 8, (8, 3)), (5, 3, 41)]
    jobs = [
        tuple(rng.standard_normal(shape, np.float32) for shape in (np.add(window, spare), window))
        for window in windows
        for spare in [np.append(rng.integers(0, 12, 2), 0)] * 2
    ]
    for (features, weights), scores in as_one_batch(ops.correlate, jobs):
        expected = correlate(features, weights, "valid", "direct")[..., 0]
        np.testing.assert_allclose(scores, expected, atol=2e-4)


def test_scores_follow_models_that_change_in_place(ops, rng):
    features = rng.standard_normal((4, 5, 3), np.float32)
    models = [rng.standard_normal((2, 2, 3), np.float32) for _ in range(3)]
    for changing in (models[1], models[2], models[2]):
        for (_, weights), scores in as_one_batch(ops.correlate, [(features, m) for m in models]):
            expected = correlate(features, weights, "valid", "direct")[..., 0]
            np.testing.assert_allclose(scores, expected, atol=1e-5)
        changing[1, 1, 2] += 1


@pytest.mark.parametrize("taps", [1, 70])
def test_votes(ops, rng, taps):
    trees = [LEAF] * 7, [1, LEAF, 3, 5, LEAF, LEAF, LEAF], [1, 3, 5, *[LEAF] * 4]
    jobs = [
        (rng.standard_normal((14, 13, 5), np.float32), (2, 3), random_forest(rng, 30, taps, each))
        for each in trees
    ]
    for (features, _, forest), votes in as_one_batch(ops.votes, jobs):
        windows = (features[y : y + 2, x : x + 3].ravel() for y, x in np.ndindex(13, 11))
        expected = [plain_votes(window, forest) for window in windows]
        np.testing.assert_allclose(votes.ravel(), expected, atol=1e-6)


def test_votes_on_warps(ops, rng):
    jobs = []
    for shape in ((37, 45), (50, 31)):
        grey = cv2.blur(rng.integers(0, 256, shape, np.uint8), (3, 3))
        matrices = np.eye(2, 3) + rng.normal(0, (0.2, 0.2, 9), (9, 2, 3))
        forest = random_forest(rng, LENGTH, 9, [1, 3, LEAF, LEAF, LEAF])
        jobs.append((Warps(grey, matrices.astype(np.float32)), 10.0, forest))
    for ((grey, matrices), gain, forest), votes in as_one_batch(ops.warp_votes, jobs):
        hogs = (plain_hog(np.dstack([plain_warp(grey, each)] * 3)) for each in matrices)
        expected = [plain_votes(gain * each.ravel(), forest) for each in hogs]
        assert len(set(expected)) > 3
        # A pixel that is rounded the other way may take a warp across a plane.
        assert np.isclose(votes, expected).sum() >= 8


@pytest.mark.parametrize(
    "parts",
    [
        {"haar": GAUSSIAN},
        {"raw": LINEAR},
        {"histogram": CHI2},
        {"haar588": GAUSSIAN, "histogram": INTERSECTION},
    ],
    ids="+".join,
)
def test_box_scores(ops, rng, parts):
    frame, jobs = rng.integers(0, 256, (61, 77), np.uint8), []
    ends = np.cumsum([0, *(feature(name).length for name in parts)]).tolist()
    kernels = [Kernel(kind, *ends[i : i + 2], 0.3) for i, kind in enumerate(parts.values())]
    for size, runs, budget in (
        ((23, 17), [[0, 0, 19], [44, 39, 16]], 131),
        ((3, 50), [[9, 74, 1]], 2),
    ):
        vectors = rng.uniform(1e-4, 4e-3, (budget, ends[-1])).astype(np.float32)
        model = Expansion(kernels, vectors, rng.random(budget, np.float32))
        layouts = [feature(name).layout(size) for name in parts]
        jobs.append((Boxes.of(frame, np.array(runs), size), layouts, model))
    for (boxes, layouts, model), scores in as_one_batch(ops.box_scores, jobs):
        (width, height), expected = boxes.size, []
        for y, x in ((top, left + i) for top, left, count in boxes.runs for i in range(count)):
            pixels, total = boxes.grey[y : y + height, x : x + width], 0
            for (kind, start, stop, _), layout in zip(kernels, layouts, strict=True):
                own = plain_box_features(pixels, layout)
                values = [PLAIN_KERNELS[kind](own, each[start:stop]) for each in model.vectors]
                total += model.betas @ values
            expected.append(total / len(kernels))
        np.testing.assert_allclose(scores, expected, rtol=2e-5)


@pytest.mark.needs("torch")
def test_heat_sums(ops, rng):
    heats = rng.random((2, 13, 21), np.float32)
    quarters = np.sort(rng.integers(-12, 96, (2, 35, 2, 2)), axis=2).reshape(2, 35, 4)
    jobs = [(ops.upload(heat), boxes / 4) for heat, boxes in zip(heats, quarters, strict=True)]
    results = as_one_batch(ops.heat_sums, jobs)
    for heat, boxes, (_, (fetched, sums)) in zip(heats, quarters.clip(0), results, strict=True):
        fine = np.kron(heat, np.full((4, 4), 1 / 16))
        expected = [fine[top:bottom, left:right].sum() for left, top, right, bottom in boxes]
        np.testing.assert_allclose(sums, expected, atol=1e-4)
        assert np.array_equal(fetched, heat)
