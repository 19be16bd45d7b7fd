"""ROS: camera_calibration's YAML and ost.txt, and CameraInfo written out as JSON or YAML."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import yaml

from stereo_depth_ros.camera.formats.document import Document, Format, counts, number, numbers, section, size_of
from stereo_depth_ros.camera.pinhole import CameraCalibration, Region
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError

# Each format's names for width, height, D, K, R and P.
_MESSAGE = ("width", "height", "D", "K", "R", "P")
_YAML = (
    "image_width",
    "image_height",
    "distortion_coefficients",
    "camera_matrix",
    "rectification_matrix",
    "projection_matrix",
)
_OST = ("width", "height", "distortion", "camera matrix", "rectification", "projection")


def _camera(tree: Mapping[str, Any], names: Sequence[str]) -> CameraCalibration:
    width, height = size_of([number(tree, name) for name in names[:2]])
    d, k, r, p = (numbers(tree, name, count) for name, count in zip(names[2:], (None, 9, 9, 12), strict=True))
    model = str(tree.get("distortion_model") or _unnamed_model(d, names))
    bin_x, bin_y = counts([number(tree, name, 1) or 1 for name in ("binning_x", "binning_y")], "binning")
    roi = Region(*counts([number(section(tree.get("roi")), name, 0) for name in Region._fields], "roi"))
    frame_id = str(section(tree.get("header")).get("frame_id") or tree.get("camera_name") or "")
    return CameraCalibration(width, height, model.strip().lower(), d, k, r, p, (bin_x, bin_y), roi, frame_id)


def _unnamed_model(d: Sequence[float], names: Sequence[str]) -> str:
    """In ost.txt, four coefficients are camera_calibration's fisheye. Elsewhere they could be either lens."""
    if len(d) == 4 and any(d):
        return "equidistant" if names == _OST else ""
    return "rational_polynomial" if len(d) > 5 else "plumb_bob"


def _pair(cameras: Sequence[CameraCalibration]) -> StereoCalibration:
    if len(cameras) != 2:
        raise CalibrationError(f"two cameras are needed, the left one first, but this describes {len(cameras)}.")
    return StereoCalibration(cameras[0], cameras[1])


def _trees(document: Document) -> list[dict[str, Any]]:
    """A file holds one camera, or both under `left` and `right`."""
    tree = document.tree
    return [section(tree["left"]), section(tree["right"])] if {"left", "right"} <= tree.keys() else [tree]


def _recognises_tree(document: Document) -> bool:
    keys = _trees(document)[0].keys()
    return "camera_matrix" in keys or "projection_matrix" in keys or {"k", "p"} <= keys


def _read_trees(documents: Sequence[Document]) -> StereoCalibration:
    trees = [tree for document in documents for tree in _trees(document)]
    return _pair([_camera(tree, _MESSAGE if "k" in tree else _YAML) for tree in trees])


def _ost_cameras(text: str) -> Iterator[dict[str, str]]:
    """A name on a line of its own heads its numbers, and `[image]` starts a camera."""
    for part in re.split(r"(?i)\[image\]", re.sub(r"#.*", "", text))[1:]:
        _, *pieces = re.split(rf"(?im)^\s*({'|'.join(_OST)}|\[.*\])[ \t]*$", part)
        yield {name.lower(): values for name, values in zip(pieces[::2], pieces[1::2], strict=True)}


def _read_ost(documents: Sequence[Document]) -> StereoCalibration:
    return _pair([_camera(tree, _OST) for document in documents for tree in _ost_cameras(document.text)])


CAMERA_INFO = Format("ROS YAML or CameraInfo", _recognises_tree, _read_trees)
OST = Format("ost.txt", lambda document: document.has_line(r"\[image\]"), _read_ost)


def as_yaml(camera: CameraCalibration, name: str) -> str:
    """As camera_calibration saves it, which has no place for a ROI or binning."""
    lens = camera.d or (0.0,) * 5
    matrices = {
        key: {"rows": rows, "cols": len(values) // rows, "data": [round(value, 10) for value in values]}
        for key, rows, values in zip(_YAML[2:], (1, 3, 3, 3), (lens, camera.k, camera.r, camera.p), strict=True)
    }
    head = {"image_width": camera.width, "image_height": camera.height, "camera_name": name}
    model = {"distortion_model": camera.distortion_model or "plumb_bob"}
    return yaml.safe_dump(head | model | matrices, default_flow_style=None, sort_keys=False, width=1000)
