"""The operations on the CPU. `test_devices` has those that also have a CUDA form."""

import os
import subprocess
import sys

import cv2
import numpy as np
import pytest
from oracles import plain_hog

from struck_ros.geometry import Box
from struck_ros.ops import hog
from struck_ros.ops.colour import back_project, histogram
from struck_ros.ops.crop import crop
from struck_ros.ops.maps import likeness, peaks, window_descriptor


def random_image(seed, *shape):
    return np.random.default_rng(seed).integers(0, 256, shape, np.uint8)


@pytest.mark.parametrize("reduction", [3.3, 6, 12.7])
def test_a_strong_reduction_does_not_shift_the_picture(reduction):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (256, 1))
    patch = crop(ramp, Box(20.3, 20, 16 * reduction, 16 * reduction), (16, 16))
    expected = 20.3 + (np.arange(16) + 0.5) * reduction - 0.5
    np.testing.assert_allclose(patch[0, :, 0], expected, atol=0.51)


@pytest.mark.parametrize(("rows", "columns"), [(1, 1), (3, 7), (9, 5)])
@pytest.mark.parametrize("contrast", [1, 40])
def test_hog(rows, columns, contrast):
    patch = random_image(rows, 4 * rows, 4 * columns, 3) // contrast
    out = np.full((rows, columns, 30), -1, np.float32)
    hog.hog(patch, out)
    np.testing.assert_allclose(out[..., :27], plain_hog(patch), atol=4e-3)
    assert (out[..., 27:] == -1).all()


@pytest.mark.parametrize("seed", range(5))
def test_peaks_are_the_highest_separate_summits(seed):
    scores = np.random.default_rng(seed).random((17, 23), np.float32)
    summits = np.argwhere(scores == cv2.dilate(scores, np.ones((3, 3)))).tolist()
    expected = []
    for y, x in sorted(summits, key=lambda place: -scores[tuple(place)]):
        if all(abs(y - row) > 2 or abs(x - column) > 4 for row, column in expected):
            expected.append((y, x))
    assert peaks(scores, 2, 4, 6) == expected[:6]


def test_descriptors_match_plain_numpy():
    features = np.random.default_rng(0).random((14, 17, 5), np.float32)
    first, second = window_descriptor(features, 2, 3, 6, 7), window_descriptor(features, 2, 3, 6, 7)
    window = features[2:8, 3:10] - features[::3, ::3].mean(axis=(0, 1))
    assert first == pytest.approx(window / np.linalg.norm(window), abs=1e-5)
    second[:3] *= -1
    assert likeness(first, second) == pytest.approx(((first * second).sum(), 2), abs=1e-3)


def test_a_histogram_projects_back_onto_its_own_colours():
    patch = np.zeros((8, 12, 3), np.uint8)
    patch[:, 4:8], patch[:, 8:] = (200, 0, 0), (0, 0, 200)
    shares = histogram(patch, np.float32([[0, 1, 3], [0, 1, 3]]))
    assert back_project(patch, shares).tolist() == [[0, 0.25, 0.75]] * 2


def test_a_full_disk_does_not_stop_the_compiler(tmp_path):
    code = """
import resource, numpy
from struck_ros.ops.maps import peaks
resource.setrlimit(resource.RLIMIT_FSIZE, (10, 10))
assert peaks(numpy.float32([[0, 1, 0]]), 1, 1, 1) == [(0, 1)]
"""
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path)}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0


def test_only_a_start_that_compiles_says_so(tmp_path):
    code = """
from struck_ros.ops.jit import jit
double = jit(lambda x: 2 * x)
total = jit(lambda x: double(x) + double(1))
negative = jit(lambda x: -x)
print(total(20), negative(1))
"""
    (script := tmp_path / "sums.py").write_text(code)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    for notices in (1, 0):
        command = sys.executable, script
        run = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert run.stdout == "42 -1\n"
        assert run.stderr.count("Compiling code") == notices


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
def test_a_cache_file_that_a_power_cut_left_empty_is_compiled_again(tmp_path, damaged):
    code = "from struck_ros.ops.jit import jit\nprint(jit(lambda x: 2 * x)(21))"
    (script := tmp_path / "double.py").write_text(code)
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    subprocess.run([sys.executable, script], env=environment, check=True)
    [file] = (tmp_path / "cache").rglob(damaged)
    file.write_bytes(b"")
    assert subprocess.check_output([sys.executable, script], env=environment) == b"42\n"
    assert file.stat().st_size
