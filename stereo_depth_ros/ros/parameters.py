"""Declares the fields of Settings as ROS parameters."""

import difflib
from collections.abc import Callable
from dataclasses import Field, fields, replace
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.settings import Settings

_NAMES = [entry.name for entry in fields(Settings)]


class Parameters:
    """`settings` is always the whole of what is in force; a change that would make it invalid is refused."""

    def __init__(self, node: Node, on_change: Callable[[Settings], None]) -> None:
        self._node = node
        self._on_change = on_change
        # Settings reads them before rclpy does, which refuses max_depth:=5 for not being 5.0.
        self._given = {name: parameter.value for name, parameter in node._parameter_overrides.items()}
        self.settings = Settings(**{name: value for name, value in self._given.items() if name in _NAMES})
        values = self.settings.as_parameters()
        for entry in fields(Settings):
            node.declare_parameter(entry.name, values[entry.name], _descriptor(entry), ignore_override=True)
        node.add_on_set_parameters_callback(self._change)

    def warn_of_unknown(self) -> None:
        """Call once all is declared. They are no error, since a parameter file may serve other nodes too."""
        for name in self._given:
            if not self._node.has_parameter(name):
                similar = difflib.get_close_matches(name.lower(), _NAMES, n=1)
                hint = f" Did you mean {similar[0]}?" if similar else ""
                self._node.get_logger().warning(f"There is no parameter {name}, so it has no effect.{hint}")

    def _change(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {parameter.name: parameter.value for parameter in parameters if parameter.name in _NAMES}
        if changes:
            try:
                self.settings = replace(self.settings, **changes)
            except SettingsError as error:
                return SetParametersResult(successful=False, reason=str(error))
            self._on_change(self.settings)
        return SetParametersResult(successful=True)


def _descriptor(entry: "Field[Any]") -> ParameterDescriptor:
    is_float = isinstance(entry.default, float)
    descriptor = ParameterDescriptor(
        description=entry.metadata["description"],
        read_only=not entry.metadata["dynamic"],
        dynamic_typing=isinstance(entry.default, float | tuple),  # so that 5 may stand for 5.0, and [] for no roi
    )
    if entry.metadata["choices"]:
        descriptor.additional_constraints = f"One of {', '.join(map(str, entry.metadata['choices']))}."
    if entry.metadata["range"]:
        low, high = entry.metadata["range"]
        if is_float:
            descriptor.floating_point_range = [FloatingPointRange(from_value=float(low), to_value=float(high))]
        else:
            descriptor.integer_range = [IntegerRange(from_value=int(low), to_value=int(high), step=1)]
    return descriptor
