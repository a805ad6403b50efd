"""Start the tracker node on a camera topic, or on a bag."""

from pathlib import Path

from ament_index_python.packages import get_package_share_directory
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction, Shutdown
from launch_ros.actions import Node

from struck_ros.ros.launching import node_parameters, parameter_arguments, player_parameters

SHARE = Path(get_package_share_directory("struck_ros"))


def tracker(context: LaunchContext) -> list[Node]:
    arguments = context.launch_configurations
    programs = {
        "tracker_node": node_parameters(arguments),
        "bag_player": player_parameters(arguments),
    }
    return [
        Node(
            package="struck_ros",
            executable=executable,
            parameters=parameters,
            remappings=[("image", arguments["image"] or "image")],
            output="screen",
            # A replay ends with its bag, and neither half is of use without the other.
            on_exit=Shutdown() if programs["bag_player"] else None,
        )
        for executable, parameters in programs.items()
        if parameters
    ]


def generate_launch_description() -> LaunchDescription:
    return LaunchDescription(
        [
            DeclareLaunchArgument(
                "image",
                default_value="",
                description="The camera's topic; empty means image, or the bag's only one.",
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
