"""The logic of the launch files, as plain functions."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from struck_ros.options import describe
from struck_ros.ros.options import NodeOptions, typed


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
