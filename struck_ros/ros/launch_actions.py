"""The tracker as a launch action, for this package's launch files and for those of a robot."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ament_index_python.packages import get_package_share_directory
from launch.actions import OpaqueFunction, Shutdown
from launch.launch_context import LaunchContext
from launch.logging import get_logger
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import Parameter

from struck_ros.ros.launching import launch_arguments, own_arguments, programs

SHARE = Path(get_package_share_directory("struck_ros"))
DEFAULT_PARAMETERS = str(SHARE / "config" / "tracker.yaml")


def tracker(**arguments: Any) -> OpaqueFunction:
    """Start the tracker with these of `tracker.launch.py`'s arguments, which may be substitutions.

    Unlike an included launch file, it neither reads nor sets the arguments of the file that uses
    it. A pushed namespace, remappings and `SetParameter` apply as to any node.
    """
    if unknown := arguments.keys() - {*launch_arguments(), "params_file"}:
        raise ValueError(f"the tracker has no argument {', '.join(sorted(unknown))}")

    def start(context: LaunchContext) -> list[Node]:
        return _nodes(context, {name: _text(context, each) for name, each in arguments.items()})

    return OpaqueFunction(function=start)


def tracker_from_scope(context: LaunchContext) -> list[Node]:
    """Start the tracker with the arguments in scope, of which some may be an including file's."""
    arguments, ignored = own_arguments(context.launch_configurations)
    for line in ignored:
        get_logger("struck_ros").warning(line)
    return _nodes(context, arguments)


def _nodes(context: LaunchContext, arguments: Mapping[str, str]) -> list[Node]:
    pushed = context.launch_configurations.get("ros_namespace", "")
    file = arguments.get("params_file") or DEFAULT_PARAMETERS
    chosen = programs({**arguments, "params_file": file, "ros_namespace": pushed})
    # A replay ends with its bag, and neither half is of use without the other.
    on_exit = Shutdown() if len(chosen) > 1 else None
    for each in chosen:
        # A file's sections apply in the order in which they are first named. The dictionary goes
        # under the node's name and the rules under /**, so the arguments win whichever is last.
        given = each["parameters"][1].items()
        each["parameters"] += [Parameter(k, v, value_type=type(v)) for k, v in given]
    return [Node(package="struck_ros", output="screen", on_exit=on_exit, **each) for each in chosen]


def _text(context: LaunchContext, value: Any) -> str:
    if isinstance(value, bool | int | float | Path):
        return str(value)
    return str(perform_substitutions(context, normalize_to_list_of_substitutions(value)))
