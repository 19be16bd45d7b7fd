"""The part of a ROS parameter file that is meant for one node."""

import re
from pathlib import Path
from typing import Any

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.settings import NODE_NAME, parameter_sections
from stereo_depth_ros.text_files import parse_yaml, read_text

_WILDCARDS = {"**": r"(/\w+)*", "*": r"/\w+"}


def read_mapping(path: Path) -> dict[str, Any]:
    text = read_text(path, SettingsError)
    try:
        document = parse_yaml(text, SettingsError)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error
    if not isinstance(document, dict):
        raise SettingsError(f"{path} must hold lines of `name: value`.")
    return document


def read_parameters(path: Path, node: str) -> dict[str, Any]:
    """The values for the node of this full name: wildcards first, then a bare `stereo_depth:`, then its own section.

    ROS passes over a file that names another node in silence. Here that is an error.
    """
    sections = dict(parameter_sections(read_mapping(path)))
    if not sections:
        raise SettingsError(f"{path} must begin with `/**:` and, under it, `ros__parameters:` with two underscores.")
    ours = [name for name in sections if "*" in name and _matches(name, node)]
    ours += [name for name in (f"/{NODE_NAME}", node) if name in sections]
    if not ours:
        raise SettingsError(f"{path} has parameters for {', '.join(sections)}, but the node is {node}. Use `/**:`.")
    return {key: value for name in ours for key, value in sections[name].items()}


def _matches(pattern: str, node: str) -> bool:
    parts = (_WILDCARDS.get(part, f"/{re.escape(part)}") for part in pattern.split("/") if part)
    return re.fullmatch("".join(parts), node) is not None
