"""The self-describing ONNX file in which training and the robot meet. See docs/model-format.md."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from stereo_depth_ros.errors import ModelError

if TYPE_CHECKING:
    from onnx import ModelProto

FORMAT_VERSION = 1
OPSET = 18
METADATA_KEY = "stereo_depth"
INT8_KEY = "stereo_depth_int8"
SHIPPED = Path(__file__).resolve().parent.parent / "models"


@dataclass(frozen=True, kw_only=True)
class ModelInfo:
    """What a model file says of itself."""

    format_version: int = FORMAT_VERSION
    name: str
    input: str = "A rectified pair, each float32 [1, 3, H, W], RGB from 0 to 255."
    size_multiple: int
    range_multiple: int
    estimator: str
    confidence_threshold: float
    licence: str
    recipe: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("size_multiple", "range_multiple"):
            value = getattr(self, name)
            if not isinstance(value, int) or not 1 <= value <= 1024:
                raise ModelError(f"{name} must be a whole number from 1 to 1024, not {value!r}")
        if not isinstance(self.confidence_threshold, int | float) or not 0 <= self.confidence_threshold <= 1:
            raise ModelError(f"confidence_threshold must be from 0 to 1, not {self.confidence_threshold!r}")


class InputRange(NamedTuple):
    """Of a convolution that may run in INT8."""

    signed: bool
    limits: Sequence[float]
    """For each input channel, the magnitude that becomes the largest integer."""


@dataclass(frozen=True, eq=False)
class Model:
    info: ModelInfo
    path: Path
    proto: ModelProto = field(repr=False)
    int8: Mapping[str, InputRange] = field(repr=False)
    """By the name of the convolution's weight."""

    @property
    def has_labels(self) -> bool:
        return any(output.name == "labels" for output in self.proto.graph.output)


def load_model(name_or_path: str | os.PathLike[str]) -> Model:
    """Read and check a shipped model, by name, or a model file."""
    import onnx

    path = _locate(name_or_path)
    try:
        content = path.read_bytes()
    except OSError as error:
        raise ModelError(f"cannot read the model {path}: {error.strerror}") from error
    try:
        proto = onnx.load_from_string(content)
    except Exception as error:  # protobuf's errors share no narrower base
        raise ModelError(f"{path} is damaged or is no ONNX file; `stereo-train export` writes models") from error
    try:
        info = _read_info(proto)
        _check_graph(proto)
        int8 = _read_int8(proto)
    except ModelError as error:
        raise ModelError(f"{path} cannot be used: {error}") from error
    return Model(info, path, proto, int8)


def write_info(proto: ModelProto, info: ModelInfo) -> None:
    """Store the description in the model, in place of an earlier one."""
    _write_entry(proto, METADATA_KEY, asdict(info))


def write_int8(proto: ModelProto, ranges: Mapping[str, InputRange]) -> None:
    """An entry of its own, which a reader that knows no INT8 passes over."""
    _write_entry(proto, INT8_KEY, {weight: found._asdict() for weight, found in ranges.items()})


def _write_entry(proto: ModelProto, key: str, value: Any) -> None:
    entry = next((entry for entry in proto.metadata_props if entry.key == key), None)
    (entry or proto.metadata_props.add(key=key)).value = json.dumps(value)


def _read_entry(proto: ModelProto, key: str) -> str | None:
    return next((entry.value for entry in proto.metadata_props if entry.key == key), None)


def _locate(name_or_path: str | os.PathLike[str]) -> Path:
    shipped = {path.stem: path for path in sorted(SHIPPED.glob("*.onnx"))}
    path = shipped.get(name_or_path) if isinstance(name_or_path, str) else None
    path = path or Path(os.path.expanduser(name_or_path))  # noqa: PTH111  Path.expanduser raises on an unknown user
    if not os.path.isfile(path):  # noqa: PTH113  Path.is_file raises on a folder that may not be read
        raise ModelError(f"the model '{name_or_path}' is neither a file nor a shipped model ({', '.join(shipped)})")
    return path


def _read_info(proto: ModelProto) -> ModelInfo:
    text = _read_entry(proto, METADATA_KEY)
    if text is None:
        raise ModelError(f"it has no '{METADATA_KEY}' metadata; `stereo-train export` writes models")
    try:
        stored = json.loads(text)
        if stored["format_version"] != FORMAT_VERSION:
            raise ModelError(
                f"its format version is {stored['format_version']!r} and this release reads {FORMAT_VERSION}; "
                "upgrade stereo_depth_ros"
            )
        return ModelInfo(**{entry.name: stored[entry.name] for entry in fields(ModelInfo)})
    except KeyError as error:
        raise ModelError(f"its metadata lacks {error}") from error
    except (json.JSONDecodeError, TypeError) as error:
        raise ModelError("its metadata is not a JSON object") from error


def _read_int8(proto: ModelProto) -> dict[str, InputRange]:
    try:
        stored = json.loads(_read_entry(proto, INT8_KEY) or "{}")
        ranges = {weight: InputRange(**found) for weight, found in stored.items()}
        if not all(0 < limit < math.inf for found in ranges.values() for limit in found.limits):
            raise ValueError("a limit is not above 0")
    except (ValueError, TypeError, AttributeError) as error:
        raise ModelError(f"its '{INT8_KEY}' metadata is damaged ({error}); export it again") from error
    return ranges


def _check_graph(proto: ModelProto) -> None:
    graph = proto.graph
    opset = next((entry.version for entry in proto.opset_import if entry.domain in ("", "ai.onnx")), None)
    if opset != OPSET:
        raise ModelError(f"it uses ONNX opset {opset}, not {OPSET}")
    inputs = {value.name for value in graph.input} - {weight.name for weight in graph.initializer}
    if not {"left", "right"} <= inputs <= {"left", "right", "disparities"}:
        raise ModelError(f"its inputs are {sorted(inputs)}, not left, right and disparities")
    if missing := {"disparity", "confidence"} - {value.name for value in graph.output}:
        raise ModelError(f"it lacks the output {' and '.join(sorted(missing))}")
    if any(weight.external_data for weight in graph.initializer):
        raise ModelError("its weights lie in other files; a model must be one file")
