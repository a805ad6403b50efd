import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import yaml

from struck_ros.options import describe
from struck_ros.ros.launching import node_parameters
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.transport import profile_variables

ROOT = Path(__file__).parents[1]
CONFIG = ROOT / "config" / "tracker.yaml"
DEFAULTS = {name: default for name, default, _ in describe(NodeOptions)}


def test_the_config_file_and_the_reference_list_every_parameter():
    assert yaml.safe_load(CONFIG.read_text())["/**"]["ros__parameters"] == DEFAULTS
    reference = (ROOT / "docs" / "node.md").read_text()
    for name, default, description in describe(NodeOptions):
        assert (
            f"| `{name}` | {f'`{default}`' if default != '' else ''} | {description} |" in reference
        )


def test_only_given_arguments_override_the_file():
    arguments = dict.fromkeys(DEFAULTS, "") | {"params_file": str(CONFIG), "image": "/camera"}
    arguments |= {"box": "120,80,64,48", "seed": "3", "picture_rate": "5"}
    file, given = node_parameters(arguments)
    assert file == str(CONFIG)
    assert given == {"box": "120,80,64,48", "seed": 3, "picture_rate": 5.0}
    assert isinstance(given["picture_rate"], float)
    with pytest.raises(FileNotFoundError, match=r"absent\.yaml"):
        node_parameters({"params_file": "absent.yaml"})


def test_the_large_image_profile_yields_to_the_users_own_transport():
    prefixes = {"AMENT_PREFIX_PATH": os.environ.get("AMENT_PREFIX_PATH", "")}
    [profile] = profile_variables({**prefixes, "ROS_DISTRO": "kilted"}).values()
    assert Path(profile).read_text() == (ROOT / "config" / "large_images.xml").read_text()
    jazzy = profile_variables({**prefixes, "ROS_DISTRO": "jazzy"})
    assert jazzy == {"FASTRTPS_DEFAULT_PROFILES_FILE": profile}
    for own in (
        {"FASTDDS_DEFAULT_PROFILES_FILE": "mine.xml"},
        {"FASTDDS_BUILTIN_TRANSPORTS": "SHM"},
        {"ROS_LOCALHOST_ONLY": "1"},
    ):
        assert profile_variables(prefixes | own) == {}


def test_the_demo_launch_file_gives_boxes():
    pytest.importorskip("launch_ros")
    if not shutil.which("ros2"):
        pytest.skip("needs the ros2 command")
    echo = ["ros2", "topic", "echo", "--once", "--no-daemon", "/tracker/tracks"]
    launch = subprocess.Popen(
        ["ros2", "launch", "struck_ros", "demo.launch.py"], start_new_session=True
    )
    try:
        heard = subprocess.check_output([*echo, "vision_msgs/msg/Detection2DArray"], timeout=180)
    finally:
        os.killpg(launch.pid, signal.SIGINT)
        launch.wait(60)
    assert b"size_x" in heard
