"""Each operation against a plain oracle, on odd sizes and at image edges."""

from itertools import product

import cv2
import numpy as np
import pytest
from scipy.ndimage import map_coordinates
from scipy.signal import correlate as scipy_correlate

from struck_ros.geometry import Box
from struck_ros.ops import hog
from struck_ros.ops.colour import LEVELS, colour_cells
from struck_ros.ops.correlate import correlate
from struck_ros.ops.crop import crop
from struck_ros.ops.looks import likeness, look_at
from struck_ros.ops.palette import back_project, histogram
from struck_ros.ops.peaks import peaks


def random_image(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("seed", range(12))
def test_correlate(seed):
    rng = np.random.default_rng(seed)
    window = rng.integers(1, 8, 3)
    shape = window + np.append(rng.integers(0, 12, 2), 0)
    features, weights = (rng.normal(size=size).astype(np.float32) for size in (shape, window))
    expected = scipy_correlate(features, weights, "valid", "direct")[..., 0]
    np.testing.assert_allclose(correlate(features, weights), expected, atol=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_crop_interpolates_linearly_and_repeats_the_edge(seed):
    rng, frame = np.random.default_rng(seed), random_image(seed, 41, 53, 3)
    region = Box(*rng.uniform(-30, 50, 2), *rng.uniform(3, 38, 2))
    rows = region.y + (np.arange(19) + 0.5) * region.height / 19 - 0.5
    columns = region.x + (np.arange(23) + 0.5) * region.width / 23 - 0.5
    places = np.meshgrid(rows, columns, range(3), indexing="ij")
    expected = map_coordinates(frame.astype(float), places, order=1, mode="nearest")
    np.testing.assert_allclose(crop(frame, region, (23, 19)), expected, atol=0.51)


@pytest.mark.parametrize("reduction", [3.3, 6, 12.7])
def test_a_strong_reduction_does_not_shift_the_picture(reduction):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    patch = crop(ramp, Box(20.3, 20, 16 * reduction, 16 * reduction), (16, 16))
    expected = 20.3 + (np.arange(16) + 0.5) * reduction - 0.5
    np.testing.assert_allclose(patch[0, :, 0], expected, atol=0.51)


def plain_hog(patch):
    padded = np.pad(patch.astype(float), ((1, 1), (1, 1), (0, 0)), "edge")
    gradients = padded[1:-1, 2:] - padded[1:-1, :-2] + 1j * (padded[2:, 1:-1] - padded[:-2, 1:-1])
    squares = gradients.real**2 + gradients.imag**2
    gradient = np.take_along_axis(gradients, squares.argmax(2)[..., None], 2)
    turns = (np.angle(gradient) * 9 / np.pi - np.arange(18) + 9) % 18 - 9
    per_pixel = np.abs(gradient) * np.maximum(1 - np.abs(turns), 0)
    down, across = (
        np.maximum(1 - np.abs((np.arange(n) + 0.5) / 4 - 0.5 - np.arange(n // 4)[:, None]), 0)
        for n in patch.shape[:2]
    )
    signed = np.einsum("ry,cx,yxb->rcb", down, across, per_pixel)
    unsigned = signed[..., :9] + signed[..., 9:]
    energy = np.pad(np.square(unsigned).sum(2), 1, "edge")
    cells = np.concatenate([signed, unsigned], axis=2)
    result = np.zeros_like(cells)
    for row, column, up, left in product(*map(range, (*cells.shape[:2], 2, 2))):
        block = energy[row + up : row + up + 2, column + left : column + left + 2].sum()
        normalised = cells[row, column] / np.sqrt(block + hog.NOISE_ENERGY)
        result[row, column] += np.minimum(normalised, hog.CLIP) / 2
    return result


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 7), (9, 5)])
@pytest.mark.parametrize("contrast", [1, 40])
def test_hog(rows, columns, contrast):
    patch = random_image(rows, 4 * rows, 4 * columns, 3) // contrast
    out = np.full((rows, columns, 30), -1, np.float32)
    hog.hog(patch, out)
    np.testing.assert_allclose(out[..., :27], plain_hog(patch), atol=4e-3)
    assert (out[..., 27:] == -1).all()


def test_colour_cells():
    patch = random_image(0, 12, 20, 3)
    table = np.random.default_rng(0).random((LEVELS, LEVELS, LEVELS, 5), np.float32)
    out = np.zeros((3, 5, 7), np.float32)
    colour_cells(patch, table, out)
    levels = (patch.reshape(6, 2, 10, 2, 3).mean(axis=(1, 3)) * LEVELS / 256).astype(int)
    expected = table[tuple(levels.transpose(2, 0, 1))].reshape(3, 2, 5, 2, 5).mean(axis=(1, 3))
    np.testing.assert_allclose(out[..., 2:], expected, atol=1e-6)
    assert not out[..., :2].any()


@pytest.mark.parametrize("seed", range(5))
def test_peaks_are_the_highest_separate_summits(seed):
    scores = np.random.default_rng(seed).random((17, 23), np.float32)
    summits = np.argwhere(scores == cv2.dilate(scores, np.ones((3, 3)))).tolist()
    expected = []
    for y, x in sorted(summits, key=lambda place: -scores[tuple(place)]):
        if all(abs(y - row) > 2 or abs(x - column) > 4 for row, column in expected):
            expected.append((y, x))
    assert peaks(scores, 2, 4, 6) == expected[:6]


def test_looks_match_plain_numpy():
    features = np.random.default_rng(0).random((14, 17, 5), np.float32)
    first, second = look_at(features, 2, 3, 6, 7), look_at(features, 2, 3, 6, 7)
    window = features[2:8, 3:10] - features[::3, ::3].mean(axis=(0, 1))
    assert first == pytest.approx(window / np.linalg.norm(window), abs=1e-5)
    second[:3] *= -1
    assert likeness(first, second) == pytest.approx(((first * second).sum(), 2), abs=1e-3)


def test_a_histogram_projects_back_onto_its_own_colours():
    patch = np.zeros((8, 12, 3), np.uint8)
    patch[:, 4:8], patch[:, 8:] = (200, 0, 0), (0, 0, 200)
    shares = histogram(patch, np.float32([[0, 1, 3], [0, 1, 3]]))
    assert back_project(patch, shares).tolist() == [[0, 0.25, 0.75]] * 2
