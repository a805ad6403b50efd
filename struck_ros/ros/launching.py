"""The logic of the launch files, as plain functions."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

from struck_ros.options import describe
from struck_ros.ros.options import NodeOptions, PlayerOptions, typed
from struck_ros.values import as_kind

# Each is a topic of the node and the name of the launch argument that moves it.
_TOPICS = {
    "image": "The camera's topic; empty means image, or the bag's only one.",
    "camera_info": "The calibration's topic; empty means camera_info beside the image.",
    "depth": "The topic of depth images that are aligned to the camera's.",
    "detections": "A detector's Detection2DArray topic.",
    "~/click": "A topic of clicks on the overlay, as PointStamped.",
}
_PLACEMENT = {
    "namespace": "The node's namespace.",
    "node_name": "The node's name; empty means tracker.",
    "use_sim_time": "Follow /clock: true or false.",
}


def launch_arguments() -> dict[str, str]:
    """The name and description of each launch argument that is empty unless it is given."""
    topics = {topic.removeprefix("~/"): about for topic, about in _TOPICS.items()}
    return topics | _PLACEMENT | _descriptions(NodeOptions) | _player_arguments()


def own_arguments(scope: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """Return the arguments in scope that can be this package's, and a warning for each other.

    An included launch file sees its parent's arguments, such as a camera driver's `device`.
    """
    arguments = {name: scope.get(name, "") for name in (*launch_arguments(), "params_file")}
    foreign = {}
    if not re.fullmatch(r"|auto|cpu|cuda.*", arguments["device"]):
        foreign["device"] = "the tracker's is auto, cpu, cuda or cuda:N"
    if not arguments["bag"]:
        foreign |= dict.fromkeys(_given(arguments, _player_arguments()), "it needs bag:=PATH")
    warnings = [f"Ignoring {name}:={arguments[name]}: {why}" for name, why in foreign.items()]
    return arguments | dict.fromkeys(foreign, ""), warnings


def full_namespace(arguments: Mapping[str, str]) -> str:
    """The pushed namespace and then `namespace`, unless a parent has pushed that very one."""
    pushed, own = arguments.get("ros_namespace") or "/", arguments.get("namespace") or ""
    if f"{pushed}/".endswith(f"/{own.strip('/')}/") and not own.startswith("/"):
        return pushed
    return str(PurePosixPath("/", pushed, own))


def programs(arguments: Mapping[str, str]) -> list[dict[str, Any]]:
    """The keywords of a `launch_ros` node for the tracker, and for the player if there is a bag."""
    name = arguments.get("node_name") or "tracker"
    moved = ((topic, arguments.get(topic.removeprefix("~/"))) for topic in _TOPICS)
    remappings = [(topic, to) for topic, to in moved if to]
    tracker = {"executable": "tracker_node", "name": name, "remappings": remappings}
    player = {
        "executable": "bag_player",
        "name": f"{name}_player",
        "remappings": [*remappings, ("tracker/tracks", f"{name}/tracks")],
    }
    return [
        {**program, "parameters": parameters, "namespace": full_namespace(arguments)}
        for program, parameters in (
            (tracker, node_parameters(arguments)),
            (player, player_parameters(arguments)),
        )
        if parameters
    ]


def node_parameters(arguments: Mapping[str, str]) -> list[Any]:
    """The parameter file, then the launch arguments that were given, which override it."""
    file = Path(arguments["params_file"]).expanduser()
    if not file.is_file():
        raise FileNotFoundError(f"params_file {file} does not exist")
    given = typed(_given(arguments, _descriptions(NodeOptions)))
    if simulated := arguments.get("use_sim_time") or bool(arguments.get("bag")):
        given["use_sim_time"] = as_kind("use_sim_time", simulated, bool)
    return [str(file), given]


def player_parameters(arguments: Mapping[str, str]) -> list[Any]:
    """Nothing, if there is no bag to play. The player shares the node's `image_transport`."""
    given = _given(arguments, _player_arguments())
    if "bag" not in given:
        if given:
            raise ValueError(f"{', '.join(given)} can only be given with bag:=PATH")
        return []
    given |= _given(arguments, ["image_transport", "depth", "camera_info"])
    given |= {"topic": arguments.get("image", "")}
    return [node_parameters(arguments)[0], typed(given, PlayerOptions)]


def _player_arguments() -> dict[str, str]:
    shared = "topic", "image_transport", "depth", "camera_info"  # The topic is called `image`.
    return {
        name: about for name, about in _descriptions(PlayerOptions).items() if name not in shared
    }


def _descriptions(options: type) -> dict[str, str]:
    return {name: description for name, _, description in describe(options)}


def _given(arguments: Mapping[str, str], names: Iterable[str]) -> dict[str, str]:
    return {name: arguments[name] for name in names if arguments.get(name)}
