"""Every parameter of the node. Bag replay and the commands read the same ones."""

import difflib
import os
import re
from collections.abc import Mapping
from dataclasses import Field, asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from stereo_depth_ros.camera.rig import MAX_BASELINE
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.inference.backends import BACKENDS
from stereo_depth_ros.inference.size import MAX_RANGE

NODE_NAME = "stereo_depth"
_ROS_OWN = ("use_sim_time", "qos_overrides", "start_type_description_service")


def _parameter(
    default: Any,
    description: str,
    *,
    range: tuple[float, float] | None = None,
    choices: tuple[Any, ...] | None = None,
    dynamic: bool = True,
) -> Any:
    """`range` includes both ends; a `dynamic` parameter may change while the node runs."""
    metadata = {"description": description, "range": range, "choices": choices, "dynamic": dynamic}
    return field(default=default, metadata=metadata)


@dataclass(frozen=True)
class Settings:
    """Validated on construction. Each value ends up with its default's type, so `max_depth=5` is 5.0."""

    model: str = _parameter("default", "default, fast, or the path of an exported ONNX file.", dynamic=False)
    backend: str = _parameter(
        "auto", "auto takes TensorRT where there is an NVIDIA GPU.", choices=BACKENDS, dynamic=False
    )
    threads: int = _parameter(0, "Threads of the CPU backend; 0 lets it choose.", range=(0, 256), dynamic=False)
    disparity_range: int = _parameter(
        0, "Disparities searched, in pixels from infinity; 0 takes a fifth of the width.", range=(0, MAX_RANGE)
    )

    enabled: bool = _parameter(True, "false pauses the matching, and keeps the model loaded.")
    max_rate: float = _parameter(
        0.0, "At most this many pairs a second, by their stamps; 0 is no limit.", range=(0.0, 10000.0)
    )
    scale: float = _parameter(
        0.0, "Match and publish at this fraction of the size; 0 is the largest within the limits.", range=(0.0, 1.0)
    )
    roi: tuple[int, ...] = _parameter(
        (), "Publish only [x, y, width, height] of the rectified left image, before scale; all zero is all of it."
    )
    mask_file: str = _parameter(
        "", "A picture of the rectified left view; where it is black, no point is published.", dynamic=False
    )

    confidence_threshold: float = _parameter(
        -1.0, "Pixels of lower confidence (0 to 1) are invalid; -1 takes the model's own.", range=(-1.0, 1.0)
    )
    min_depth: float = _parameter(0.0, "Nearer points are invalid, in metres.", range=(0.0, 10000.0))
    max_depth: float = _parameter(
        0.0, "Farther points are invalid, in metres; 0 is where disparity falls to 2 px.", range=(0.0, 10000.0)
    )
    speckle_size: int = _parameter(
        0, "Islands of disparity of up to this many pixels are invalid; 0 keeps all.", range=(0, 100000)
    )
    voxel_size: float = _parameter(
        0.05, "The thinned cloud keeps one point in each cube of this edge, in metres; 0 keeps all.", range=(0.0, 100.0)
    )
    use_color: bool = _parameter(True, "Give the points the left image's colours.")

    image_transport: str = _parameter(
        "raw", "compressed reads JPEG or PNG from .../compressed.", choices=("raw", "compressed"), dynamic=False
    )
    rectify: bool = _parameter(False, "The images are raw: read image_raw, and rectify it here.", dynamic=False)
    side_by_side: bool = _parameter(False, "One image holds the left view and, beside it, the right.", dynamic=False)
    bit_depth: int = _parameter(
        0, "Bits that 16-bit images really use; 0 finds out from the images.", choices=(0, *range(8, 17))
    )
    calibration_file: str = _parameter(
        "", "Replaces CameraInfo: a file, a folder, or two files with a comma between them.", dynamic=False
    )
    baseline: float = _parameter(
        0.0, "Replaces the calibration's baseline, in metres; 0 keeps it.", range=(0.0, MAX_BASELINE)
    )

    queue_size: int = _parameter(5, "Images of a camera that may wait for a partner.", range=(1, 1000), dynamic=False)
    approximate_sync: bool = _parameter(True, "Pair images whose stamps differ within the tolerance.")
    approximate_sync_tolerance_seconds: float = _parameter(
        0.005, "The most by which the stamps of a pair may differ.", range=(0.0, 10.0)
    )

    auto_align: bool = _parameter(True, "Measure how the right camera has drifted, and correct its image.")
    check_alignment: bool = _parameter(
        True, "Withhold clouds while the images are swapped or out of line, or a camera is frozen or lags."
    )
    max_vertical_error: float = _parameter(
        0.7, "Rows count as out of line if this median error remains, in pixels.", range=(0.1, 100.0)
    )

    def __post_init__(self) -> None:
        for entry in fields(self):
            object.__setattr__(self, entry.name, _validated(entry, getattr(self, entry.name)))
        if 0 < self.max_depth <= self.min_depth:
            raise SettingsError(f"max_depth ({self.max_depth:g}) must be above min_depth ({self.min_depth:g}).")
        if -1 < self.confidence_threshold < 0:
            raise SettingsError("confidence_threshold must be from 0 to 1, or -1 for the model's own.")

    @property
    def calibration_paths(self) -> list[Path]:
        """What `calibration_file` names; empty when CameraInfo is used."""
        parts, paths = self.calibration_file.split(","), []
        while parts:  # a comma belongs to a name if a file of that name exists
            names = [",".join(parts[:count]).strip().removeprefix("file://") for count in range(1, len(parts) + 1)]
            found = [os.path.exists(Path(name).expanduser()) for name in names]  # noqa: PTH110, as it never raises
            last = max((at for at, exists in enumerate(found) if exists), default=0)
            paths += [Path(names[last]).expanduser()] if names[last] else []
            parts = parts[last + 1 :]
        return paths

    @property
    def threshold(self) -> float | None:
        """The confidence threshold; None for the model's own."""
        return self.confidence_threshold if self.confidence_threshold >= 0 else None

    def as_parameters(self) -> dict[str, Any]:
        """The values as ROS takes them. It has no empty list."""
        return asdict(self) | {"roi": list(self.roi or (0, 0, 0, 0))}

    def fixed_differences(self, other: "Settings") -> list[str]:
        """The parameters in which `other` differs, although they cannot change while running."""
        fixed = (entry.name for entry in fields(self) if not entry.metadata["dynamic"])
        return [name for name in fixed if getattr(self, name) != getattr(other, name)]

    @classmethod
    def from_mapping(cls, values: Mapping[str, Any]) -> "Settings":
        """Parameters by name. Those that ROS gives every node are passed over; any other unknown name is an error."""
        known = [entry.name for entry in fields(cls)]
        ours = {name: value for name, value in values.items() if str(name).split(".")[0] not in _ROS_OWN}
        for name in ours:
            if name not in known:
                similar = difflib.get_close_matches(str(name).lower(), known, n=1)
                hint = f"Did you mean {similar[0]}?" if similar else f"The parameters are {', '.join(known)}."
                raise SettingsError(f"There is no parameter {name}. {hint}")
        return cls(**ours)


def is_parameter(name: object) -> bool:
    """Whether the node has it, as its own or from ROS."""
    return str(name).split(".")[0] in (*_ROS_OWN, *(entry.name for entry in fields(Settings)))


def _validated(entry: "Field[Any]", given: Any) -> Any:
    kind = type(entry.default)
    if entry.name == "calibration_file" and isinstance(given, list | tuple):
        given = ",".join(map(str, given))
    if kind is tuple:
        return parse_roi(given)
    try:
        value = _converted(kind, given)
    except (TypeError, ValueError, KeyError, OverflowError):
        wanted = {bool: "true or false", int: "a whole number", float: "a number", str: "text"}[kind]
        raise SettingsError(f"{entry.name} must be {wanted}, not {given!r}.") from None
    limits, choices = entry.metadata["range"], entry.metadata["choices"]
    if limits and not limits[0] <= value <= limits[1]:
        raise SettingsError(f"{entry.name} must be from {limits[0]:g} to {limits[1]:g}, not {value:g}.")
    if choices and kind is str:
        value = value.lower()
    if choices and value not in choices:
        raise SettingsError(f"{entry.name} must be one of {', '.join(map(str, choices))}, not {value!r}.")
    return value


def parse_roi(given: Any) -> tuple[int, ...]:
    """Of a list, or of text such as `[0, 80, 640, 320]`. Empty for all of the image."""
    if isinstance(given, str):
        given = [part for part in re.split(r"[\s,\[\]()\"']+", given) if part.lower() not in ("", "none", "null")]
    try:
        numbers = tuple(_converted(int, number) for number in (() if given is None else given))
    except (TypeError, ValueError, OverflowError):
        numbers = (-1,)
    if numbers in ((), (0, 0, 0, 0)):
        return ()
    if len(numbers) != 4 or min(numbers[:2]) < 0 or min(numbers[2:]) < 1:
        raise SettingsError(f"roi must be [x, y, width, height] in whole pixels, as in [0, 80, 640, 320], not {given}.")
    return numbers


def _converted(kind: type, given: Any) -> Any:
    if kind is bool:
        return {"true": True, "false": False, "1": True, "0": False}[str(given).strip().lower()]
    if kind is str:
        if not isinstance(given, str | Path):
            raise TypeError
        return str(given).strip()
    number = float(given)  # also of text: YAML reads 5e-3 as a string
    if isinstance(given, bool) or (kind is int and not number.is_integer()):
        raise ValueError
    return kind(number)
