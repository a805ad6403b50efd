"""Give the tracker node generated footage. Takes tracker.launch.py's arguments."""

from launch import LaunchContext, LaunchDescription
from launch.actions import (
    DeclareLaunchArgument,
    GroupAction,
    IncludeLaunchDescription,
    OpaqueFunction,
    SetLaunchConfiguration,
)
from launch_ros.actions import Node

from struck_ros.ros.launch_actions import SHARE
from struck_ros.ros.launching import full_namespace
from struck_ros.sources.scene import Scene
from struck_ros.values import as_kind

TOPIC = "demo_camera/image_raw"
TRACKER_ENDPOINTS = "tracks", "tracks_3d", "target_odom", "overlay", "add_targets", "reset"


def demo(context: LaunchContext) -> list[Node | SetLaunchConfiguration]:
    scope = context.launch_configurations
    remappings = [("image", TOPIC)]
    if as_kind("follow", scope["follow"], bool):
        executable = "simulated_robot"
        remappings += [("depth", "demo_camera/depth"), ("camera_info", "demo_camera/camera_info")]
        arguments = {**dict(remappings), "fixed_frame": "odom"}
    else:
        executable, arguments = "demo_camera", {"image": TOPIC, "box": str(Scene().box(0))}
    name = scope.get("node_name") or "tracker"
    remappings += [(f"tracker/{each}", f"{name}/{each}") for each in TRACKER_ENDPOINTS]
    source = Node(
        package="struck_ros",
        executable=executable,
        namespace=full_namespace(scope),
        remappings=remappings,
        output="screen",
    )
    return [source, *(SetLaunchConfiguration(*each) for each in arguments.items())]


def generate_launch_description() -> LaunchDescription:
    follow = DeclareLaunchArgument(
        "follow",
        default_value="false",
        description="true shows a simulated robot that follows a person, on simulated_robot/view.",
    )
    tracker = IncludeLaunchDescription(str(SHARE / "launch" / "tracker.launch.py"))
    return LaunchDescription([GroupAction([follow, OpaqueFunction(function=demo), tracker])])
