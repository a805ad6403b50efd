import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml

from struck_ros.options import describe
from struck_ros.ros.launching import launch_arguments, node_parameters, own_arguments, programs
from struck_ros.ros.options import CHOICES, LIVE, NodeOptions
from struck_ros.ros.transport import keep_to_this_machine, profile_variables
from struck_ros.trackers.presets import PRESETS

ROOT = Path(__file__).parents[1]
CONFIG = ROOT / "config" / "tracker.yaml"
DEFAULTS = {name: default for name, default, _ in describe(NodeOptions)}


def test_the_config_file_and_the_reference_list_every_parameter():
    assert yaml.safe_load(CONFIG.read_text())["/**"]["ros__parameters"] == DEFAULTS
    reference = (ROOT / "docs" / "node.md").read_text()
    for name, default in DEFAULTS.items():
        start = f"| `{name}` | {f'`{default}`' if default != '' else ''} |"
        [row] = [line for line in reference.splitlines() if line.startswith(start)]
        assert row.endswith("| yes |") == (name in LIVE), name
        assert all(f"`{choice}`" in row for choice in CHOICES.get(name, ())), name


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


@contextmanager
def launched(*arguments, log=None):
    pytest.importorskip("launch_ros")
    if not shutil.which("ros2"):
        pytest.skip("needs the ros2 command")
    command = "ros2", "launch", *map(str, arguments)
    launch = subprocess.Popen(command, start_new_session=True, stdout=log, stderr=log)
    try:
        yield
    finally:
        os.killpg(launch.pid, signal.SIGINT)
        launch.wait(60)


@pytest.mark.parametrize(
    ("follow", "topic", "kind", "field"),
    [
        ("false", "tracks", "vision_msgs/msg/Detection2DArray", b"size_x"),
        ("true", "target_pose", "geometry_msgs/msg/PoseStamped", b"frame_id: odom"),
    ],
)
def test_the_demo_launch_file_gives_results(follow, topic, kind, field):
    echo = "ros2", "topic", "echo", "--once", "--no-daemon", f"/a/cups/{topic}", kind
    placement = "namespace:=a", "node_name:=cups"
    with launched("struck_ros", "demo.launch.py", f"follow:={follow}", *placement):
        assert any(field in subprocess.check_output(echo, timeout=180) for _ in range(5))


# Nav2's launch files declare these arguments, and this parent has some of its own.
PARENT = """
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, IncludeLaunchDescription, LogInfo
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace
from struck_ros.ros.launch_actions import SHARE, tracker

def ours(**arguments):
    file = str(SHARE / "launch" / "tracker.launch.py")
    return IncludeLaunchDescription(file, launch_arguments=arguments.items())

def generate_launch_description():
    nav2 = {"params_file": "NAV2_FILE", "use_sim_time": "true", "autostart": "false", "box": ""}
    said = [part for name in nav2 for part in (f" {name}=", LaunchConfiguration(name))]
    return LaunchDescription([
        ours(node_name="before"),
        *(DeclareLaunchArgument(name, default_value=value) for name, value in nav2.items()),
        LogInfo(msg=["Nav2 gets", *said]),
        GroupAction([
            PushRosNamespace("robot"),
            ours(node_name="after", namespace="robot", seed="5"),
            tracker(node_name="alone", box="1,2,30,40", seed=7, params_file="OWN_FILE"),
        ]),
        tracker(node_name="named", seed=9, params_file="OWN_FILE"),
    ])
"""
OWN_PARAMETERS = """
/robot/alone: {ros__parameters: {seed: 3}}
/**: {ros__parameters: {seed: 1, autostart: false}}
named: {ros__parameters: {seed: 2}}
"""


def test_the_launch_file_is_included_twice_around_nav2s_arguments(tmp_path):
    def parameter(node, name):
        command = "ros2", "param", "get", "--no-daemon", "--hide-type", node, name
        answers = (subprocess.run(command, capture_output=True, text=True) for _ in range(30))
        return next(each.stdout.strip() for each in answers if not each.returncode)

    (nav2 := tmp_path / "nav2.yaml").write_text("amcl: {ros__parameters: {alpha1: 0.2}}")
    (own := tmp_path / "own.yaml").write_text(OWN_PARAMETERS)
    parent = tmp_path / "parent.launch.py"
    parent.write_text(PARENT.replace("NAV2_FILE", str(nav2)).replace("OWN_FILE", str(own)))
    foreign = "device:=/dev/video0", "rate:=30", "record:=true"
    with (tmp_path / "log").open("w") as log, launched(parent, *foreign, log=log):
        seeds = [parameter(node, "seed") for node in ("/robot/after", "/robot/alone", "/named")]
        assert seeds == ["5", "7", "9"]
        assert parameter("/before", "use_sim_time") == "False"
        assert parameter("/robot/alone", "use_sim_time") == "False"
    said = (tmp_path / "log").read_text()
    assert f"Nav2 gets params_file={nav2} use_sim_time=true autostart=false box=\n" in said
    assert "Ignoring device:=/dev/video0" in said
    assert "Traceback" not in said
