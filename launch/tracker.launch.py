"""Start the tracker node on a camera topic."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node

from struck_ros.ros.launching import node_parameters, parameter_arguments

SHARE = Path(get_package_share_directory("struck_ros"))


def tracker(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    node = Node(
        package="struck_ros",
        executable="tracker_node",
        parameters=node_parameters(arguments),
        remappings=[("image", arguments["image"])],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "image", default_value="image", description="The camera's topic."
            ),
            DeclareLaunchArgument(
                "params_file",
                default_value=str(SHARE / "config" / "tracker.yaml"),
                description="Holds the value of each parameter whose argument is left empty.",
            ),
            *(
                DeclareLaunchArgument(name, default_value="", description=description)
                for name, description in parameter_arguments().items()
            ),
            OpaqueFunction(function=tracker),
        ]
    )
