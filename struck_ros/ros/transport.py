"""The environment for DDS: room for our own images, and discovery on this machine alone."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Mapping, MutableMapping
from pathlib import Path

# Fast DDS 3 reads the first, Fast DDS 2 the second.
_PROFILE_VARIABLES = ("FASTDDS_DEFAULT_PROFILES_FILE", "FASTRTPS_DEFAULT_PROFILES_FILE")
_PROFILE_FILES = ("DEFAULT_FASTDDS_PROFILES.xml", "DEFAULT_FASTRTPS_PROFILES.xml")
_FAST_DDS_2 = ("humble", "iron", "jazzy")
_SHARED_MEMORY = Path("/dev/shm")
_ROOM = 256 * 2**20  # The profile takes 64 MB, which is all that Docker gives by default.


def use_large_image_profile() -> None:
    """Call before `rclpy.init`."""
    if _SHARED_MEMORY.is_dir() and shutil.disk_usage(_SHARED_MEMORY).free >= _ROOM:
        os.environ.update(profile_variables(os.environ))


def keep_to_this_machine(environment: MutableMapping[str, str]) -> None:
    environment["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
    environment.pop("ROS_STATIC_PEERS", None)
    if environment.get("ROS_DISTRO") == "humble":  # It has only this, which later ones warn of.
        environment["ROS_LOCALHOST_ONLY"] = "1"


def profile_variables(environment: Mapping[str, str]) -> dict[str, str]:
    """What to add to the environment: nothing, if the user has set up the transport."""
    if (
        any(environment.get(name) for name in _PROFILE_VARIABLES)
        or any(map(os.path.exists, _PROFILE_FILES))
        # The profile lists its own transports, which would undo these two.
        or environment.get("FASTDDS_BUILTIN_TRANSPORTS")
        or environment.get("ROS_LOCALHOST_ONLY") == "1"
    ):
        return {}
    profile = _profile(environment)
    return {_variable(environment): str(profile)} if profile else {}


def profile_advice(environment: Mapping[str, str]) -> str:
    profile = _profile(environment) or "this package's config/large_images.xml"
    return f"start the camera with {_variable(environment)}={profile}"


def _variable(environment: Mapping[str, str]) -> str:
    return _PROFILE_VARIABLES[environment.get("ROS_DISTRO") in _FAST_DDS_2]


def _profile(environment: Mapping[str, str]) -> Path | None:
    prefixes = [*filter(None, environment.get("AMENT_PREFIX_PATH", "").split(":")), sys.prefix]
    shares = [Path(prefix, "share", "struck_ros") for prefix in prefixes]
    checkout = Path(__file__).parents[2]  # An editable install has no share folder.
    profiles = (folder / "config" / "large_images.xml" for folder in (checkout, *shares))
    return next(filter(Path.is_file, profiles), None)
