"""The one reader of parameter files, for launch and replay."""

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.settings import NODE_NAME, Settings, is_parameter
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
    sections = _read_sections(path)
    wildcards = [name for name in sections if "*" in name and _serves(name, node)]
    ours = wildcards + [name for name in (f"/{NODE_NAME}", node) if name in sections]
    if not ours:
        raise SettingsError(f"{path} has parameters for {', '.join(sections)}, but the node is {node}. Use `/**:`.")
    # In a file that serves other nodes too, a wildcard may hold their parameters.
    others = [name for name in sections if name not in ours and not name.endswith(("*", f"/{NODE_NAME}"))]
    shared = [name for name in wildcards if others and name.endswith("*")]
    return {
        key: value for name in ours for key, value in sections[name].items() if name not in shared or is_parameter(key)
    }


def read_settings(path: Path, namespace: str | None = None, log: Callable[[str], None] = print) -> Settings:
    """With no `namespace`, the node is the only one that the file names, or else in the root namespace."""
    node = "/".join(["", *filter(None, (namespace or "").split("/")), NODE_NAME])
    if namespace is None:
        sections = list(_read_sections(path))
        named = [name for name in sections if name.endswith(f"/{NODE_NAME}") and not _serves(name, node)]
        if len(named) > 1 or (named and any(name.endswith(NODE_NAME) for name in sections if _serves(name, node))):
            raise SettingsError(f"{path} has parameters for {', '.join(sections)}. Choose a node with --namespace.")
        if named or (len(sections) == 1 and not _serves(sections[0], node)):
            node = re.sub(r"\*+", "any", (named or sections)[0])
        if unused := [name for name in sections if "*" in name and not _serves(name, node)]:
            log(f"{path} is read for the node {node}, so {', '.join(unused)} has no effect. --namespace changes that.")
    values = read_parameters(path, node)
    try:
        return Settings.from_mapping(values)
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error


def _read_sections(path: Path) -> dict[str, dict[str, Any]]:
    """By the name of their node. A plain list of `name: value` serves every node."""
    document = read_mapping(path)
    sections = dict(_sections(path, document, ""))
    if not sections and any(isinstance(value, dict) and not is_parameter(key) for key, value in document.items()):
        raise SettingsError(f"{path} must begin with `/**:` and, under it, `ros__parameters:` with two underscores.")
    return sections or {"/**": document}


def _sections(path: Path, tree: Any, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    for key, value in tree.items() if isinstance(tree, dict) else ():
        if key != "ros__parameters":
            yield from _sections(path, value, f"{name}/{str(key).strip('/')}")
        elif not isinstance(value, dict | None):
            raise SettingsError(f"{path}: ros__parameters of {name} must hold lines of `name: value`.")
        elif stray := [other for other, entry in tree.items() if other != key and not isinstance(entry, dict)]:
            raise SettingsError(f"{path}: {stray[0]} must be indented under ros__parameters.")
        else:
            yield name or "/**", value or {}


def _serves(section: str, node: str) -> bool:
    parts = (_WILDCARDS.get(part, f"/{re.escape(part)}") for part in section.split("/") if part)
    return re.fullmatch("".join(parts), node) is not None
