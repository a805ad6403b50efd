"""The logic of the launch files, as plain functions."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from struck_ros.options import describe
from struck_ros.ros.options import NodeOptions, PlayerOptions, typed

_NEVER = 1e9  # seconds


def parameter_arguments() -> dict[str, str]:
    """The name and description of a launch argument for each parameter."""
    return _descriptions(NodeOptions) | _player_arguments()


def node_parameters(arguments: Mapping[str, str]) -> list[Any]:
    """The parameter file, then the launch arguments that were given, which override it."""
    file = Path(arguments["params_file"]).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"params_file {file} does not exist")
    # However slowly a bag is played, its camera has not stopped.
    replay = {"use_sim_time": True, "camera_timeout": _NEVER} if arguments.get("bag") else {}
    return [str(file), replay | typed(_given(arguments, _descriptions(NodeOptions)))]


def player_parameters(arguments: Mapping[str, str]) -> list[Any]:
    """Nothing, if there is no bag to play. The player shares the node's `image_transport`."""
    given = _given(arguments, _player_arguments())
    if "bag" not in given:
        if given:
            raise ValueError(f"{', '.join(given)} can only be given with bag:=PATH")
        return []
    given |= _given(arguments, ["image_transport"]) | {"topic": arguments["image"]}
    return [node_parameters(arguments)[0], typed(given, PlayerOptions)]


def _player_arguments() -> dict[str, str]:
    shared = "topic", "image_transport"  # The topic is the `image` argument.
    return {
        name: about for name, about in _descriptions(PlayerOptions).items() if name not in shared
    }


def _descriptions(options: type) -> dict[str, str]:
    return {name: description for name, _, description in describe(options)}


def _given(arguments: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: arguments[name] for name in names if arguments.get(name)}
