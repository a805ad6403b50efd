"""Declare an options class as a node's parameters, and check changes to them."""

from __future__ import annotations

from dataclasses import replace
from difflib import get_close_matches
from typing import Any, TypeVar

from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.exceptions import InvalidParameterValueException
from rclpy.node import Node
from rclpy.parameter import Parameter

from struck_ros.options import describe
from struck_ros.ros.options import CHOICES, LIVE, RANGES, NodeOptions, typed

Options = TypeVar("Options")

_UNCONFIGURED_ONLY = "can change only while the node is unconfigured"


def declare_options(node: Node, options: type[Options], read_only: bool = True) -> Options:
    values = {}
    for name, default, description in describe(options):
        try:
            about = _about(name, description, read_only)
            value: Any = node.declare_parameter(name, default, about).value
        except InvalidParameterValueException as error:
            raise ValueError(str(error)) from None
        if value is not None:  # An empty YAML list has no type, and so no value.
            values[name] = value
    _warn_of_misspellings(node, [name for name, _, _ in describe(options)])
    return options(**typed(values, options))


def _warn_of_misspellings(node: Node, names: list[str]) -> None:
    """Warn only of near misses, since a file's wildcard section may be for other nodes too."""
    # rclpy has no public way to list the parameters that were given but not declared.
    for given in node._parameter_overrides.keys() - names:
        for meant in get_close_matches(given.lower(), names, 1, 0.85):
            node.get_logger().warning(f"There is no parameter {given}; did you mean {meant}?")


class Parameters:
    """Holds the tracker node's parameters, and refuses bad changes to them.

    `options` is replaced whole, so any thread may read it.
    """

    def __init__(self, node: Node) -> None:
        self.options = declare_options(node, NodeOptions, read_only=False)
        self.is_configured = False
        node.add_on_set_parameters_callback(self._on_set)

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        values = {each.name: each.value for each in parameters if each.name in vars(self.options)}
        try:
            self.options = self._changed(values)
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        return SetParametersResult(successful=True)

    def _changed(self, values: dict[str, Any]) -> NodeOptions:
        if None in values.values():
            raise ValueError("the node's parameters cannot be deleted")
        options = replace(self.options, **typed(values))
        for name in values.keys() - LIVE:
            if self.is_configured and getattr(options, name) != getattr(self.options, name):
                raise ValueError(f"{name} {_UNCONFIGURED_ONLY}: deactivate it and clean up first")
        return options


def _about(name: str, description: str, read_only: bool) -> ParameterDescriptor:
    # Dynamic, so that 15 may stand for 15.0 and a list for a box.
    about = ParameterDescriptor(description=description, read_only=read_only, dynamic_typing=True)
    notes = [f"one of {', '.join(CHOICES[name])}"] if name in CHOICES else []
    if not read_only and name not in LIVE:
        notes.append(_UNCONFIGURED_ONLY)
    about.additional_constraints = "; ".join(notes)
    if name in RANGES:
        low, high = RANGES[name]
        if isinstance(low, int):
            about.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
        else:
            about.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return about
