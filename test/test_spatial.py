from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from struck_ros.geometry import Box
from struck_ros.spatial.depth import DepthEstimator
from struck_ros.spatial.lens import Lens

SIZE = 640, 480
K = np.array([[400.0, 0, 330], [0, 410, 235], [0, 0, 1]])
BOX = Box(280, 180, 80, 120)
WHOLE = np.s_[180:300, 280:360]


def info(**changes):
    roi = SimpleNamespace(x_offset=0, y_offset=0, width=0, height=0, do_rectify=False)
    projection = [300.0, 0, 319.5, 0, 0, 300, 239.5, 0, 0, 0, 1, 0]
    fields = {"width": 640, "height": 480, "k": K.ravel(), "p": projection, "d": [], "roi": roi}
    return SimpleNamespace(binning_x=0, binning_y=0, **fields | {"distortion_model": ""} | changes)


@pytest.mark.parametrize(
    ("model", "coefficients"),
    [
        ("plumb_bob", [-0.3, 0.1, 0.001, -0.002, 0]),
        ("rational_polynomial", [0.5, -0.1, 0, 0, 0.01, 0.8, 0, 0]),
        ("equidistant", [0.05, -0.01, 0, 0]),
        ("equidistant", [0, 0, 0, 0]),
        ("equidistant", [0.05, -0.01, 0, 0, 0]),
        ("fisheye", [0.05, -0.01, 0, 0]),
        ("rational_polynomial", [-0.3, 0.1, 0.001, -0.002, 0]),
    ],
)
def test_rays_undo_the_lens(model, coefficients):
    rays = np.array([[[0, 0, 1]], [[0.7, 0.5, 1]], [[-0.8, 0.3, 1]]], float)
    project, known = cv2.projectPoints, coefficients
    if model in ("equidistant", "fisheye"):
        project, known = cv2.fisheye.projectPoints, coefficients[:4]
    pixels = project(rays, np.zeros(3), np.zeros(3), K, np.array(known, float))[0] + 0.5
    lens = Lens(info(distortion_model=model, d=coefficients), SIZE)
    units = rays[:, 0] / np.linalg.norm(rays, axis=2)
    np.testing.assert_allclose(lens.rays(pixels), units, atol=1e-4)
    np.testing.assert_allclose([lens.pixel(2 * each) for each in units], pixels[:, 0], atol=0.01)


def test_a_fisheye_sees_behind_itself():
    wide = [150.0, 0, 319.5, 0, 150, 239.5, 0, 0, 1]
    lens = Lens(info(k=wide, distortion_model="equidistant", d=[-0.01, 0, 0, 0]), SIZE)
    angle = np.radians(110)
    ray = lens.direction(Box.around(320 + 150 * (angle - 0.01 * angle**3), 240, 10, 10))
    np.testing.assert_allclose(ray, [np.sin(angle), 0, np.cos(angle)], atol=1e-4)


def test_a_rectified_image_goes_by_the_projection_alone():
    lens = Lens(info(distortion_model="plumb_bob", d=[-0.3, 0, 0, 0, 0]), SIZE, is_rectified=True)
    np.testing.assert_allclose(lens.direction(Box.around(470, 240, 30, 60)) * 5**0.5, [1, 0, 2])


def test_a_point_that_the_model_cannot_reach_has_no_ray():
    lens = Lens(info(distortion_model="plumb_bob", d=[-0.6, 0, 0, 0, 0]), SIZE)
    assert np.isnan(lens.direction(Box(0, 0, 10, 10))).all()
    assert lens.pixel(np.array([1.3, 0, 1])) is None  # The polynomial puts it in the middle.
    assert lens.pixel(np.array([0.0, 0, -1])) is None


@pytest.mark.parametrize(
    ("changes", "fault"),
    [
        ({"k": np.zeros(9)}, "not calibrated"),
        ({"width": 1280}, "is for 1280x480, but the image is 640x480"),
        ({"distortion_model": "mei", "d": [0.1]}, "unsupported distortion model 'mei'"),
    ],
)
def test_an_unusable_calibration_is_named(changes, fault):
    with pytest.raises(ValueError, match=fault):
        Lens(info(**changes), SIZE)


def wall(*things):
    """Noisy depth with holes: a slanted wall about 4 m away, and each (area, metres) before it."""
    rng, metres = np.random.default_rng(0), np.tile(1 / np.linspace(0.2, 0.3, 640), (480, 1))
    for area, depth in things:
        metres[area] = depth
    return np.where(rng.random(metres.shape) > 0.1, metres * rng.normal(1, 0.004, metres.shape), 0)


def drawn(draw, *arguments):
    return draw(np.zeros((480, 640), np.uint8), *arguments) > 0


@pytest.mark.parametrize(
    "shape",
    [
        WHOLE,
        np.s_[:, 317:323],
        np.s_[238:244, :],
        drawn(cv2.line, (280, 180), (360, 300), 1, 3),
        drawn(cv2.ellipse, (320, 240), (38, 58), 0, 0, 360, 1, 4),
    ],
    ids=["solid", "endless pole", "endless wire", "slanted rod", "ring"],
)
def test_a_target_gets_its_own_depth_and_not_the_walls(shape):
    depth = wall((shape, 1.5))
    for form in depth.astype(np.float32), (1000 * depth).astype(np.uint16):
        assert DepthEstimator().measure(form, BOX, 0.0) == pytest.approx(1.5, rel=0.01)


def test_a_sign_on_a_wall_gets_the_walls_depth():
    assert DepthEstimator().measure(wall(), BOX, 0.0) == pytest.approx(4, rel=0.01)


@pytest.mark.parametrize("nothing", [0, np.nan, np.inf])
def test_a_target_that_returns_no_depth_gets_none(nothing):
    assert DepthEstimator().measure(wall((np.s_[190:290, 295:345], nothing)), BOX, 0.0) is None


def test_a_known_target_keeps_its_depth_behind_an_occluder_and_when_the_sensor_misses_it():
    estimator = DepthEstimator()
    assert estimator.measure(wall((WHOLE, 2)), BOX, 0.0) == pytest.approx(2, rel=0.01)
    covered = wall((WHOLE, 2), (np.s_[:, 295:345], 1))
    assert estimator.measure(covered, BOX, 0.1) == pytest.approx(2, rel=0.01)
    assert estimator.measure(wall(), BOX, 0.2) is None
