"""The logic of the launch files, as plain functions."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from struck_ros.options import describe
from struck_ros.ros.options import NodeOptions, typed

# Fast DDS 3 reads the first, Fast DDS 2 the second.
_PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_FAST_DDS_2 = ("humble", "iron", "jazzy")


def parameter_arguments() -> dict[str, str]:
    """The name and description of a launch argument for each parameter."""
    return {name: description for name, _, description in describe(NodeOptions)}


def node_parameters(arguments: Mapping[str, str]) -> list[Any]:
    """The parameter file, then the launch arguments that were given, which override it."""
    file = Path(arguments["params_file"]).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"params_file {file} does not exist")
    given = {name: arguments[name] for name in parameter_arguments() if arguments.get(name)}
    return [str(file), typed(given)]


def transport_environment(share: Path, environment: Mapping[str, str]) -> dict[str, str]:
    """Variables that give a publisher room for large images, unless the user has set up DDS."""
    has_profile = any(environment.get(name) for name in _PROFILE_VARIABLES)
    # The profile lists its own transports, which would undo these two restrictions.
    is_restricted = environment.get("ROS_LOCALHOST_ONLY") == "1"
    if has_profile or is_restricted or environment.get("FASTDDS_BUILTIN_TRANSPORTS"):
        return {}
    name = _PROFILE_VARIABLES[environment.get("ROS_DISTRO") in _FAST_DDS_2]
    return {name: str(share / "config" / "large_images.xml")}
