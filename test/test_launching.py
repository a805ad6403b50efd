import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from struck_ros.options import describe
from struck_ros.ros.launching import launch_arguments, node_parameters, own_arguments, programs
from struck_ros.ros.options import NodeOptions
from struck_ros.ros.transport import keep_to_this_machine, profile_variables
from struck_ros.trackers.presets import PRESETS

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


def test_the_description_names_every_tracker():
    assert all(name in launch_arguments()["tracker"] for name in PRESETS)


def test_arguments_place_the_node_and_move_its_topics():
    arguments = dict.fromkeys(launch_arguments(), "") | {"params_file": str(CONFIG)}
    arguments |= {"namespace": "left", "node_name": "cups", "use_sim_time": "True"}
    [node] = programs(arguments | {"depth": "/aligned", "click": "/clicked", "autostart": "false"})
    assert (node["namespace"], node["name"]) == ("/left", "cups")
    assert node["remappings"] == [("depth", "/aligned"), ("~/click", "/clicked")]
    assert node["parameters"][1] == {"autostart": False, "use_sim_time": True}
    with pytest.raises(ValueError, match="threads must be a whole number"):
        programs(arguments | {"threads": "all"})


def test_a_parents_own_arguments_neither_abort_the_launch_nor_double_the_namespace():
    parents = {"device": "/dev/video0", "rate": "30", "record": "true", "namespace": "robot"}
    arguments, warnings = own_arguments(parents | {"params_file": str(CONFIG), "seed": "1"})
    assert [line.split(":=")[0] for line in warnings] == [
        f"Ignoring {name}" for name in ("device", "rate", "record")
    ]
    for pushed, whole in ("", "/robot"), ("/robot", "/robot"), ("/my_robot", "/my_robot/robot"):
        [node] = programs(arguments | {"ros_namespace": pushed})
        assert (node["namespace"], node["parameters"][1]) == (whole, {"seed": 1})
    assert own_arguments({"device": "cuda:1", "bag": "run", "rate": "2"})[1] == []


def test_the_launch_files_need_nothing_from_pip():
    """`ros2 launch` runs under ROS's own Python, outside the environment that has numba."""
    sources = "".join(file.read_text() for file in (ROOT / "launch").glob("*.py"))
    sources += (ROOT / "struck_ros/ros/launch_actions.py").read_text()
    modules = set(re.findall(r"(?m)^(?:from|import) (struck_ros\S*)", sources))
    modules.remove("struck_ros.ros.launch_actions")  # It imports `launch` itself.
    script = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "struck_ros.ros.launching" in loaded
    assert not {"numba", "torch", "rosbags", "threadpoolctl"}.intersection(loaded)


@pytest.mark.parametrize(
    ("file", "parse"), [("foxglove.json", json.loads), ("tracker.rviz", yaml.safe_load)]
)
def test_the_viewers_layouts_show_topics_of_the_reference(file, parse):
    reference = (ROOT / "docs" / "node.md").read_text()
    topics = re.findall(r"/tracker/(\w+)", str(parse((ROOT / "config" / file).read_text())))
    assert "overlay" in topics
    assert all(f"`~/{topic}`" in reference for topic in topics)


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


@pytest.mark.parametrize(("release", "only"), [("humble", "1"), ("jazzy", None)])
def test_the_demo_stays_on_this_machine_in_each_releases_way(release, only):
    environment = {"ROS_DISTRO": release, "ROS_STATIC_PEERS": "localhost"}
    keep_to_this_machine(environment)
    assert environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] == "LOCALHOST"
    assert environment.get("ROS_LOCALHOST_ONLY") == only
    assert "ROS_STATIC_PEERS" not in environment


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
