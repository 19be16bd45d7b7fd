"""A ZED camera's factory file, SN<serial>.conf, which calibrates each of its video modes."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

import cv2
import numpy as np

from stereo_depth_ros.camera.formats.document import Document, Format, entries, number, only
from stereo_depth_ros.camera.pinhole import CameraCalibration, Numbers
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError

_MODES = {
    (1280, 720): "HD",
    (1920, 1080): "FHD",
    (2208, 1242): "2K",
    (672, 376): "VGA",
    (1920, 1200): "FHD1200",
    (960, 600): "SVGA",
}
_TERMS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")  # in OpenCV's order


def _lens(tree: Mapping[str, str], name: str) -> tuple[str, Numbers]:
    """A file does not name its lens model. Four radial terms and nothing else are a fisheye's, as in a ZED Mini."""
    stated = [key for key in _TERMS if key in ("k1", "k2") or f"[{name.lower()}] {key}" in tree]
    terms = {key: number(tree, f"[{name}] {key}") for key in stated}
    radial = ("k1", "k2", "k3", "k4")
    others = [value for key, value in terms.items() if key not in radial]
    if "k4" in terms and not any(others) and (terms["k4"] or not others):
        return "equidistant", tuple(terms.get(key, 0.0) for key in radial)
    d = tuple(terms.get(key, 0.0) for key in _TERMS)
    return ("rational_polynomial", d if any(d[8:]) else d[:8]) if any(d[5:]) else ("plumb_bob", d[:5])


def _camera(tree: Mapping[str, str], side: str, mode: str, size: Size) -> CameraCalibration:
    """The DISTO section has the full lens model, for all modes. A mode's own five terms only come near to it."""
    name, full = f"{side}_CAM_{mode}", f"{side}_DISTO"
    intrinsics = tuple(number(tree, f"[{name}] {key}") for key in ("fx", "fy", "cx", "cy"))
    has_full = any(number(tree, f"[{full}] {key}", 0) for key in _TERMS)
    return CameraCalibration.unrectified(size, intrinsics, *_lens(tree, full if has_full else name))


def _read(documents: Sequence[Document]) -> StereoCalibration:
    _, *pieces = re.split(r"(?m)^\s*(\[\w+\])", only(documents).text)
    tree = {
        f"{name.lower()} {key}": value
        for name, body in zip(pieces[::2], pieces[1::2], strict=True)
        for key, value in entries(body, "=").items()
    }
    modes = {size: mode for size, mode in _MODES.items() if f"[left_cam_{mode.lower()}] fx" in tree}

    def variant(size: Size, _colour: bool) -> StereoCalibration:
        if size not in modes:
            sizes = ", ".join(f"{width}x{height}" for width, height in modes) or "no known size"
            hint = " For both views in one image, set side_by_side:=true." * ((size[0] // 2, size[1]) in modes)
            raise CalibrationError(f"The ZED file calibrates {sizes}, not {size[0]}x{size[1]}.{hint}")
        mode = modes[size]
        rotation = cv2.Rodrigues(np.array([number(tree, f"[STEREO] {key}_{mode}") for key in ("RX", "CV", "RZ")]))[0]
        # Some files state TY and TZ for each mode, and some once for all.
        millimetres = [
            number(tree, "[STEREO] Baseline"),
            *(number(tree, f"[STEREO] {key}_{mode}", 0) or number(tree, f"[STEREO] {key}", 0) for key in ("TY", "TZ")),
        ]
        return StereoCalibration.from_extrinsics(
            _camera(tree, "LEFT", mode, size),
            _camera(tree, "RIGHT", mode, size),
            np.column_stack([rotation, np.divide(millimetres, -1000)]),
        )

    return replace(variant(next(iter(modes or _MODES)), False), variant=variant)


ZED = Format("ZED", lambda document: document.has_line(r"\[LEFT_CAM_\w+\]"), _read)
