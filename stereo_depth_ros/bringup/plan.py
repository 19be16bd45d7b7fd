"""From launch arguments to the node's parameters and topics."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.parameter_file import read_mapping, read_parameters
from stereo_depth_ros.settings import NODE_NAME, Settings
from stereo_depth_ros.sync.stamps import SIDES

_DEFAULTS = Settings().as_parameters()
PARAMETERS = {
    entry.name: f"{entry.metadata['description']} ({_DEFAULTS[entry.name]!r} unless set)" for entry in fields(Settings)
}
TOPIC_ARGUMENTS = {
    "left_image": "The left image's topic.",
    "right_image": "The right image's topic.",
    "left_info": "The left CameraInfo's topic; camera_info beside the image unless set.",
    "right_info": "The right CameraInfo's topic; camera_info beside the image unless set.",
    "left_namespace": "Holds the left camera's image_rect and camera_info; left unless set.",
    "right_namespace": "Holds the right camera's image_rect and camera_info; right unless set.",
}
# Every argument is empty unless given, so that no default hides a value from a preset or a parameter file.
ARGUMENTS = {
    "camera": "A preset of topics and parameters: a name from config/cameras, or a path.",
    "params_file": "A ROS parameter file. It overrides the preset, and arguments override it.",
    "namespace": "The namespace of the node and its outputs.",
    **TOPIC_ARGUMENTS,
    "demo": "true adds a camera that plays the Motorcycle pair.",
    "rviz": "true opens the view.",
    "use_sim_time": "true follows /clock.",
    "launch_image_proc": "stereo_image_proc's name for rectify.",
    **PARAMETERS,
}
_COMPRESSED = "/compressed"


@dataclass(frozen=True)
class Plan:
    """The node as it is to be started. `topics` is keyed by argument: left_image, left_info and so on."""

    namespace: str
    settings: Settings
    parameters: dict[str, Any]
    topics: dict[str, str]

    @property
    def remappings(self) -> list[tuple[str, str]]:
        """From the names that the node subscribes to."""
        suffix = _COMPRESSED if self.settings.image_transport == "compressed" else ""
        return self.remappings_from(_image_name(self.settings), suffix)

    def remappings_from(self, image: str, suffix: str = "") -> list[tuple[str, str]]:
        """For a node whose own names are SIDE/`image` and SIDE/camera_info."""
        return [
            pair
            for side in SIDES
            for pair in (
                (f"{side}/{image}{suffix}", self.topics[f"{side}_image"] + suffix),
                (f"{side}/camera_info", self.topics[f"{side}_info"]),
            )
        ]


def given_arguments(configurations: Mapping[str, Any]) -> dict[str, str]:
    """Those of our arguments that have a value."""
    return {name: text for name in ARGUMENTS if (text := str(configurations.get(name, "")).strip())}


def misspelt_arguments(configurations: Mapping[str, Any]) -> Iterator[str]:
    """A warning for each name that is nearly one of ours. Launch takes any name, as an outer file may need it."""
    for name in sorted(configurations.keys() - ARGUMENTS.keys() - {"ros_namespace"}):
        for similar in difflib.get_close_matches(name.lower(), ARGUMENTS, n=1, cutoff=0.85):
            yield f"{name} is not an argument of {NODE_NAME}, and has no effect on it. Did you mean {similar}?"


def refuse_unknown_arguments(names: Iterable[str]) -> None:
    for name in names:
        if name not in ARGUMENTS:
            (similar,) = difflib.get_close_matches(name.lower(), ARGUMENTS, n=1, cutoff=0)
            raise SettingsError(f"{name} is not an argument of {NODE_NAME}. Did you mean {similar}?")


def flag(arguments: Mapping[str, Any], name: str) -> bool:
    text = str(arguments.get(name, "false")).lower()
    if text not in ("true", "1", "false", "0"):
        raise SettingsError(f"{name} must be true or false, not {arguments[name]!r}.")
    return text in ("true", "1")


def make_plan(arguments: Mapping[str, str], presets: Path, outer_namespace: str = "") -> Plan:
    """Arguments override the parameter file, which overrides the preset."""
    namespace = absolute(arguments.get("namespace", ""), outer_namespace)
    preset = _read_preset(arguments["camera"], presets) if "camera" in arguments else {}
    values = {name: value for name, value in preset.items() if name in PARAMETERS}
    if "params_file" in arguments:
        values |= read_parameters(Path(arguments["params_file"]).expanduser(), absolute(NODE_NAME, namespace))
    if "launch_image_proc" in arguments:
        values["rectify"] = flag(arguments, "launch_image_proc")
    if "use_sim_time" in arguments:
        values["use_sim_time"] = flag(arguments, "use_sim_time")
    if any(str(source.get("left_image", "")).endswith(_COMPRESSED) for source in (preset, arguments)):
        values["image_transport"] = "compressed"
    values |= {name: value for name, value in arguments.items() if name in PARAMETERS}

    ours = {name: value for name, value in values.items() if name in PARAMETERS}
    settings = Settings.from_mapping(ours)
    topics = _topics(_image_name(settings), arguments, preset)
    typed = settings.as_parameters()
    return Plan(namespace, settings, values | {name: typed[name] for name in ours}, topics)


def _image_name(settings: Settings) -> str:
    return "image_raw" if settings.rectify else "image_rect"


def absolute(name: str, namespace: str) -> str:
    parts = (name if name.startswith("/") else f"{namespace}/{name}").split("/")
    return "/" + "/".join(filter(None, parts))


def _topics(image_name: str, arguments: Mapping[str, str], preset: Mapping[str, Any]) -> dict[str, str]:
    # Once the user names a side's image, the preset's CameraInfo would belong to another camera.
    moved = tuple(side for side in SIDES if f"{side}_image" in arguments or f"{side}_namespace" in arguments)
    names = {name: str(value) for name, value in preset.items() if not name.startswith(moved)} | dict(arguments)
    folders = {side: names.get(f"{side}_namespace", side).rstrip("/") + "/" for side in SIDES}
    images = {side: names.get(f"{side}_image", folders[side] + image_name).removesuffix(_COMPRESSED) for side in SIDES}
    beside = {side: "".join(image.rpartition("/")[:2]) for side, image in images.items()}
    if beside["left"] != beside["right"]:
        folders = beside
    infos = {f"{side}_info": names.get(f"{side}_info", f"{folders[side]}camera_info") for side in SIDES}
    return {f"{side}_image": image for side, image in images.items()} | infos


def _read_preset(camera: str, presets: Path) -> dict[str, Any]:
    shipped = {path.stem: path for path in sorted(presets.glob("*.yaml"))}
    path = shipped.get(camera.lower(), Path(camera).expanduser())
    if not path.is_file():
        raise SettingsError(f"camera must be one of {', '.join(shipped)}, or the path of a preset, not {camera!r}.")
    preset = read_mapping(path)
    try:
        Settings.from_mapping({name: value for name, value in preset.items() if name not in TOPIC_ARGUMENTS})
    except SettingsError as error:
        raise SettingsError(f"{path}: {error}") from error
    return preset
