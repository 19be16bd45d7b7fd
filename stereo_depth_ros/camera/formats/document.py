"""A calibration file's text, the tree that it spells if it is YAML, JSON or XML, and the numbers in either."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree import ElementTree

import cv2

from stereo_depth_ros.camera.pinhole import Numbers
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError
from stereo_depth_ros.text_files import parse_yaml

_CALIBRATION_WORDS = (
    r"(?im)camera_?matrix|projection_matrix|distortion_model|opencv[-_]|T_BS|T_cn_cnm1|cameraData"
    r'|^[ \t]*[KP]:|"[KP]"\s*:'
)
_MOST_NESTING_MARKS = 2000  # OpenCV's parser recurses without a limit


@dataclass(frozen=True)
class Document:
    path: Path
    text: str

    @cached_property
    def tree(self) -> dict[str, Any]:
        """With its keys in lower case; empty if the text spells no mapping. A damaged calibration raises."""
        try:
            return section(_parse(self.text))
        except CalibrationError:
            if re.search(_CALIBRATION_WORDS, self.text):
                raise
            return {}

    def has_line(self, pattern: str) -> bool:
        return re.search(rf"(?im)^[ \t]*{pattern}", self.text) is not None


class Format(NamedTuple):
    name: str
    recognises: Callable[[Document], bool]
    read: Callable[[Sequence[Document]], StereoCalibration]


def _parse(text: str) -> Any:
    start = text.strip()[:1]
    try:
        if start == "<":
            return _from_xml(ElementTree.fromstring(text.strip()))
        return json.loads(text) if start == "{" else parse_yaml(text, CalibrationError)
    except CalibrationError:
        if re.search(r"%YAML:|!!opencv-matrix", text) and (tree := _from_opencv_yaml(text)):
            return tree
        raise
    except (json.JSONDecodeError, ElementTree.ParseError, RecursionError) as error:
        raise CalibrationError(f"it is not valid {'XML' if start == '<' else 'JSON'}: {error}") from error


def _from_opencv_yaml(text: str) -> Any:
    """OpenCV's dialect needs no space after a colon. None if OpenCV cannot read the text either."""

    def plain(node: cv2.FileNode) -> Any:
        if node.isMap():
            return {key: plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
        if node.isSeq():
            return [plain(node.at(index)) for index in range(node.size())]
        return node.string() if node.isString() else None if node.isNone() else node.real()

    if sum(map(text.count, "[{:-")) > _MOST_NESTING_MARKS:
        return None
    text = "%YAML:1.0\n" + re.sub(r"(?m)^%YAML.*$", "", text) + "\n"
    storage = cv2.FileStorage()
    try:
        storage.open(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
        return plain(storage.root())
    except (cv2.error, RecursionError):
        return None


def _from_xml(element: ElementTree.Element) -> Any:
    return {child.tag: _from_xml(child) for child in element} if len(element) else (element.text or "").strip('"\n ')


def section(tree: Any) -> dict[str, Any]:
    return {str(key).strip().lower(): value for key, value in tree.items()} if isinstance(tree, dict) else {}


def only(documents: Sequence[Document]) -> Document:
    if len(documents) > 1:
        raise CalibrationError("each of these holds both cameras, so give only one of them.")
    return documents[0]


def entries(text: str, separator: str) -> dict[str, str]:
    """The lines of `key<separator>value`, by key in lower case."""
    pairs = (line.split("#")[0].partition(separator) for line in text.splitlines())
    return {key.strip().lower(): value.strip().strip("\"'") for key, found, value in pairs if found}


def numbers(tree: Mapping[str, Any], key: str, count: int | None = None) -> Numbers:
    """The entry `key`, flat: a number, rows of numbers, numbers in a text, or a matrix with its `data`."""
    value = tree.get(key.lower())
    if value is None:
        raise CalibrationError(f"{key} is missing.")
    if isinstance(value, dict):
        value = section(value).get("data", value)
    if isinstance(value, str):
        # A comma that stands between digits may be a decimal one, so it separates only beside a point or a space.
        value = re.findall(r"[^\s;\[\]]+", re.sub(r"," if "." in value else r",(?!\d)", " ", value))
    rows = value if isinstance(value, list) else [value]
    found = tuple(_number(item, key) for row in rows for item in (row if isinstance(row, list) else [row]))
    if count is not None and len(found) != count:
        raise CalibrationError(f"{key} must hold {count} numbers, not {len(found)}.")
    return found


def number(tree: Mapping[str, Any], key: str, default: float | None = None) -> float:
    return default if default is not None and tree.get(key.lower()) is None else numbers(tree, key, 1)[0]


def counts(values: Sequence[float], name: str) -> list[int]:
    """Pixel counts, which some formats write as floats."""
    if not all(value >= 0 and float(value).is_integer() for value in values):
        raise CalibrationError(f"{name} must be in whole pixels, not {', '.join(f'{value:g}' for value in values)}.")
    return [int(value) for value in values]


def size_of(values: Sequence[float]) -> Size:
    width, height = counts(values, "the image size")
    return width, height


def stated_size(tree: Mapping[str, Any]) -> Size:
    """From the two lines that any file without a size may be given; 0×0 without them."""
    return size_of([number(tree, "image_width", 0), number(tree, "image_height", 0)])


def _number(item: Any, key: str) -> float:
    try:
        if isinstance(item, bool):
            raise TypeError
        return float(item)
    except (TypeError, ValueError, OverflowError):
        shown = repr(item)[:40] if isinstance(item, str | bool | None) else f"a {type(item).__name__}"
        raise CalibrationError(f"{key} holds {shown}, where a number such as 0.25 belongs.") from None
