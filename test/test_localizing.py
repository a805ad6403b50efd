"""TF, the camera's frames, and the filtered state, with no ROS."""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation, Slerp
from test_spatial import SIZE, info

from struck_ros import Box, Estimate, State
from struck_ros.sources.bags import composing
from struck_ros.sources.bags.message_types import create
from struck_ros.spatial.camera import OPTICAL_TO_BODY, CameraRig
from struck_ros.spatial.kalman import Measurement, PositionFilter
from struck_ros.spatial.localizer import Localizer
from struck_ros.spatial.options import SpatialOptions
from struck_ros.spatial.transforms import MissingTransformError, TransformTree, transformed
from struck_ros.targets.results import Track

OPTICAL = Rotation.from_matrix(OPTICAL_TO_BODY[:3, :3])
LEVEL = Rotation.identity()
K = [400.0, 0, 319.5, 0, 400, 239.5, 0, 0, 1]


def link(parent, child, shift=(0, 0, 0), turn=LEVEL, stamp=0.0):
    pose = (
        create("geometry_msgs/Vector3", *shift),
        create("geometry_msgs/Quaternion", *turn.as_quat()),
    )
    header = composing.header(round(stamp * 1e9), parent)
    return create(
        "geometry_msgs/TransformStamped", header, child, create("geometry_msgs/Transform", *pose)
    )


def test_a_transform_is_interpolated_up_and_down_the_tree():
    tree, turns = TransformTree(), Rotation.random(4, random_state=0)
    tree.add(
        [link("base", "/camera", (1, 2, 3), turns[2]), link("odom", "dock", (5, 0, 0), turns[3])],
        True,
    )
    tree.add(
        [
            link("odom", "base", (4, 0, 0), turns[1], 2.0),
            link("odom", "base", (0, 0, 0), turns[0], 1.0),
        ]
    )
    point, base = np.array([0.3, -0.2, 2.0]), Slerp([1, 2], turns[:2])(1.25)
    in_odom = np.add(base.apply(np.add(turns[2].apply(point), (1, 2, 3))), (1, 0, 0))
    np.testing.assert_allclose(transformed(tree.lookup("odom", "camera", 1.25), point), in_odom)
    in_dock = turns[3].inv().apply(in_odom - (5, 0, 0))
    np.testing.assert_allclose(transformed(tree.lookup("dock", "camera", 1.25), point), in_dock)


def test_a_missing_or_late_link_is_named_and_bad_transforms_are_ignored():
    tree = TransformTree()
    tree.add(
        [link("base", "camera"), link("camera", "camera"), link("a", "b"), link("b", "a")], True
    )
    tree.add([link("odom", "base", (math.nan, 0, 0), stamp=1)])
    with pytest.raises(MissingTransformError, match="from odom to camera, whose tree ends at base"):
        tree.lookup("odom", "camera", 1)
    with pytest.raises(MissingTransformError):
        tree.lookup("odom", "a", 1)
    tree.add(link("odom", "base", (stamp, 0, 0), stamp=stamp) for stamp in (10, 10.5, 13, 13.1))
    for stamp, fault in (
        (13.4, "is 0.300 s behind"),
        (9, "begins 1.000 s after"),
        (12, "was silent"),
    ):
        with pytest.raises(MissingTransformError, match=f"link from odom to base {fault}"):
            tree.lookup("odom", "camera", stamp, ahead=0.1)
    assert tree.lookup("odom", "camera", 13.15, ahead=0.1)[0, 3] == pytest.approx(13.15)
    tree.add([link("odom", "base", (7, 0, 0), stamp=10.2)])  # The bag has started again.
    with pytest.raises(MissingTransformError):
        tree.lookup("odom", "camera", 13)


def rig_with(*links, frame="camera", tx=0.0):
    rig = CameraRig("/image")
    projection = [*K[:3], tx, *K[3:6], 0, *K[6:], 0]
    rig.info = info(k=K, p=projection, header=SimpleNamespace(frame_id=frame))
    rig.transforms.add(links, is_static=True)
    return rig


def ahead(rig, frame="camera", **options):
    """Where a point 2 m along the optical axis is, in the image's frame."""
    mount = rig.camera(SpatialOptions(**options), frame, SIZE).mount
    return transformed(mount, np.array([0, 0, 2.0])).round(6).tolist()


def test_tf_shows_whether_a_frame_is_optical():
    tilted = Rotation.from_euler("y", 30, degrees=True)
    assert ahead(rig_with(link("base_link", "camera", turn=tilted))) == [2, 0, 0]
    assert ahead(rig_with(link("base_link", "camera", turn=tilted * OPTICAL))) == [0, 0, 2]
    assert ahead(rig_with(link("base_link", "optical"), frame="optical"), "optical") == [0, 0, 2]
    assert ahead(rig_with(link("cam0", "camera"))) == ahead(rig_with()) == [0, 0, 2]
    assert ahead(rig_with(), camera_axes="body") == [2, 0, 0]


def test_a_right_hand_camera_is_off_by_its_baseline_only_in_the_left_ones_frame():
    right = rig_with(link("camera", "infra2", (0.05, 0, 0)), tx=-20.0)
    assert ahead(right) == [0.05, 0, 2]
    assert ahead(right, "infra2") == ahead(right, stereo_frame="own") == [0, 0, 2]
    named = rig_with(frame="right_optical", tx=-20.0)
    assert ahead(named, "right_optical") == [0, 0, 2]
    assert ahead(named, "right_optical", stereo_frame="left") == [0.05, 0, 2]


def test_another_frame_id_is_refused_only_if_tf_puts_it_elsewhere():
    rig = rig_with(link("camera", "alias"), link("camera", "apart", (0.015, 0, 0)), frame="alias")
    assert ahead(rig) == [0, 0, 2]
    for same in ("alias", "unknown", ""):
        rig.check_depth(SpatialOptions(), same, "camera")
    with pytest.raises(ValueError, match=r"apart, which is 0\.015 m from .* set camera_frame"):
        rig.check_depth(SpatialOptions(), "apart", "camera")
    rig.check_depth(SpatialOptions(camera_frame="camera"), "apart", "camera")


def track(box, serial=0):
    return Track("1", Estimate(box, 1.0, State.TRACKING), "", serial)


@pytest.mark.parametrize("tilt", [0, 20])
def test_a_targets_height_gives_its_range(tilt):
    camera, pose = rig_with().camera(SpatialOptions(), "camera", SIZE), np.eye(4)
    pose[:3, :3] = (Rotation.from_euler("y", tilt, degrees=True) * OPTICAL).as_matrix()
    top, bottom = (camera.lens.pixel(np.array([4.0, 0, z]) @ pose[:3, :3]) for z in (0.4, -1.3))
    box = Box(top[0] - 20, top[1], 40, bottom[1] - top[1])
    [place] = Localizer().measure(camera, 1.0, [track(box)], None, 1.7, pose)
    np.testing.assert_allclose(transformed(pose, place.position)[:2], [4, 0], atol=0.01)
    cut_off = track(box._replace(height=480 - box.y))
    assert not Localizer().measure(camera, 1.0, [cut_off], None, 1.7, pose)


def seen(stamp, x, y=0.0, noise=0.03):
    variances = np.eye(3) * noise**2
    return Measurement(stamp, np.array([x, y, 0]), variances, 0 * variances, np.array([1.0, 0, 0]))


def walked(frames=30):
    filtered = PositionFilter.start(seen(0.0, 2))
    for index in range(1, frames + 1):
        filtered = filtered.updated(seen(index / 15, 2 + index / 15))
    return filtered


def test_a_state_is_predicted_for_a_second_with_a_growing_covariance():
    filtered = walked()
    states = [filtered.state_at(stamp) for stamp in (2.0, 2.5, 3.0)]
    np.testing.assert_allclose([each.position[0] for each in states], [4, 4.5, 5], atol=0.01)
    assert (np.diff([each.position_covariance[0, 0] for each in states]) > 0).all()
    assert filtered.state_at(3.01) is filtered.state_at(1.9) is None


def test_an_occluders_range_is_gated_but_a_swerve_is_followed():
    covered = swerving = walked()
    for index in range(31, 38):
        covered = covered.updated(seen(index / 15, 1 + index / 15))
        swerving = swerving.updated(seen(index / 15, 2 + index / 15, y=1.5))
    np.testing.assert_allclose(covered.state_at(37 / 15).position[:2], [2 + 37 / 15, 0], atol=0.02)
    assert swerving.state_at(37 / 15).position[1] == pytest.approx(1.5, abs=0.05)


def test_a_target_that_is_restarted_on_another_object_takes_no_old_state_along():
    camera, localizer = rig_with().camera(SpatialOptions(), "camera", SIZE), Localizer()
    near, far = track(Box(300, 100, 80, 340)), track(Box(300, 100, 40, 170), serial=1)
    for stamp, each in (1.0, near), (1.1, near), (1.2, far):
        assert not localizer.state(far, stamp)
        localizer.update(stamp, localizer.measure(camera, stamp, [each], None, 1.7), np.eye(4))
    assert localizer.state(far, 1.2).position[2] == pytest.approx(4, abs=0.02)


def test_a_doubtful_box_moves_the_velocity_little():
    camera, speeds = rig_with().camera(SpatialOptions(), "camera", SIZE), []
    for confidence in (1.0, 0.6):
        localizer, still = Localizer(), track(Box(300, 100, 80, 340))
        dragged = still._replace(
            estimate=Estimate(Box(315, 100, 80, 340), confidence, State.TRACKING)
        )
        for index, each in enumerate([still] * 20 + [dragged]):
            places = localizer.measure(camera, stamp := index / 15, [each], None, 1.7)
            localizer.update(stamp, places, np.eye(4))
        speeds.append(localizer.state(still, stamp).velocity[0])
    assert 0 < speeds[1] < speeds[0] / 5
