"""Start the tracker node on a camera topic, or on a bag."""

from launch import LaunchDescription
from launch.actions import DeclareLaunchArgument, GroupAction, OpaqueFunction

from struck_ros.ros.launch_actions import DEFAULT_PARAMETERS, tracker_from_scope
from struck_ros.ros.launching import launch_arguments


def generate_launch_description() -> LaunchDescription:
    file = DeclareLaunchArgument(
        "params_file",
        default_value=DEFAULT_PARAMETERS,
        description="Holds the value of each parameter whose argument is left empty.",
    )
    others = (
        DeclareLaunchArgument(name, default_value="", description=description)
        for name, description in launch_arguments().items()
    )
    # The group keeps these defaults out of the scope of a file that includes this one.
    start = OpaqueFunction(function=tracker_from_scope)
    return LaunchDescription([GroupAction([file, *others, start])])
