"""Publish the generated scene to the tracker node. Takes tracker.launch.py's arguments."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, IncludeLaunchDescription
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node

from struck_ros.sources.scene import Scene

SHARE = Path(get_package_share_directory("struck_ros"))
TOPIC = "demo_camera/image_raw"


def generate_launch_description() -> LaunchDescription:
    tracker = IncludeLaunchDescription(
        str(SHARE / "launch" / "tracker.launch.py"),
        launch_arguments={"image": TOPIC, "box": str(Scene().box(0))}.items(),
    )
    camera = Node(
        package="struck_ros",
        executable="demo_camera",
        namespace=LaunchConfiguration("namespace"),
        remappings=[
            ("image", TOPIC),
            ("tracker/tracks", [LaunchConfiguration("node_name"), "/tracks"]),
        ],
        output="screen",
    )
    name = DeclareLaunchArgument("node_name", default_value="tracker")
    return LaunchDescription([name, tracker, camera])
