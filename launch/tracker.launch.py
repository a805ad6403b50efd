"""Start the tracker node on a camera topic, or on a bag."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from struck_ros.ros.launching import launch_arguments, programs

SHARE = Path(get_package_share_directory("struck_ros"))


def tracker(context: LaunchContext) -> list[Node]:
    chosen = programs(context.launch_configurations)
    # A replay ends with its bag, and neither half is of use without the other.
    on_exit = Shutdown() if len(chosen) > 1 else None
    return [Node(package="struck_ros", output="screen", on_exit=on_exit, **each) for each in chosen]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "params_file",
                default_value=str(SHARE / "config" / "tracker.yaml"),
                description="Holds the value of each parameter whose argument is left empty.",
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in launch_arguments().items()
            ),
            OpaqueFunction(function=tracker),
        ]
    )
