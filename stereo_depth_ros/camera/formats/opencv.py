"""OpenCV's FileStorage, in one file or as intrinsics and extrinsics. Each program names the matrices its own way."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np

from stereo_depth_ros.camera.formats.document import Document, Format, number, numbers, section, size_of, stated_size
from stereo_depth_ros.camera.pinhole import IDENTITY, CameraCalibration, matrix
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError

_STEMS = {
    "M": "m|k|cm|mtx|cameramatrix|intrinsics?",
    "D": "d|dist|distcoeffs|distortion|distortioncoefficients",
    "R": "r|rect|rectification",
    "P": "p|projection|projectionmatrix",
}
_SIDES = {"1": ("left", "1|l|left"), "2": ("right", "2|r|right")}
_NAMES = {
    **{
        f"{letter}{index}": f"({stem})({suffix})|{prefix}({stem})"
        for letter, stem in _STEMS.items()
        for index, (prefix, suffix) in _SIDES.items()
    },
    "R": "r|rot|rotation|rotationmatrix",
    "T": "t|trans|translation|translationvector",
    "image_size": "(image|img)?size",
    "image_width": "(image|img|imagesize|left)?width",
    "image_height": "(image|img|imagesize|left)?height",
    "distortion_model": "distortionmodel",
}


def _entries(document: Document) -> dict[str, Any]:
    """Under the names of OpenCV's own stereo_calib sample, in lower case."""
    return {
        name.lower(): value
        for key, value in document.tree.items()
        for name, pattern in _NAMES.items()
        if re.fullmatch(pattern, re.sub(r"[\W_]", "", key))
    }


def _size(tree: Mapping[str, Any]) -> Size:
    if "image_size" not in tree:
        return stated_size(tree)
    parts = section(tree["image_size"])
    return size_of(
        [number(parts, "width"), number(parts, "height")] if "width" in parts else numbers(tree, "image_size", 2)
    )


def _camera(tree: Mapping[str, Any], index: str) -> CameraCalibration:
    k, d = numbers(tree, f"M{index}", 9), numbers(tree, f"D{index}")
    if len(d) == 4 and any(d) and "distortion_model" not in tree:
        raise CalibrationError(
            f"D{index} has four coefficients, which fit two lens models. Add the line `distortion_model: equidistant` "
            "if they come from cv::fisheye, or else `distortion_model: plumb_bob`."
        )
    model = str(tree.get("distortion_model", "rational_polynomial" if len(d) > 5 else "plumb_bob")).lower()
    return CameraCalibration(*_size(tree), model, d, k, IDENTITY, (0.0,) * 12)


def _read(documents: Sequence[Document]) -> StereoCalibration:
    tree: dict[str, Any] = {}
    for document in documents:
        for name, value in _entries(document).items():
            if tree.setdefault(name, value) != value:
                raise CalibrationError(f"they disagree on {name.upper()}, so they are not parts of one calibration.")
    if "m1" not in tree or not ("p1" in tree or "t" in tree):
        missing = "intrinsics (M1, D1, M2, D2)" if "m1" not in tree else "extrinsics (R and T, or R1, R2, P1, P2)"
        raise CalibrationError(f"the {missing} are missing. Give the file that holds them too.")
    left, right = _camera(tree, "1"), _camera(tree, "2")
    if {"r1", "r2", "p1", "p2"} <= tree.keys():
        return StereoCalibration(
            replace(left, r=numbers(tree, "R1", 9), p=numbers(tree, "P1", 12)),
            replace(right, r=numbers(tree, "R2", 9), p=numbers(tree, "P2", 12)),
        )
    turn = numbers(tree, "R")
    rotation = cv2.Rodrigues(np.array(turn))[0] if len(turn) == 3 else matrix(numbers(tree, "R", 9))
    return StereoCalibration.from_extrinsics(left, right, np.column_stack([rotation, numbers(tree, "T", 3)]))


def describes_cameras(document: Document) -> bool:
    """R and T alone may be any sensor's pose."""
    names = _entries(document).keys()
    return {"m1", "m2"} <= names or {"p1", "p2"} <= names


def _recognises(document: Document) -> bool:
    return describes_cameras(document) or {"r", "t"} <= _entries(document).keys()


OPENCV = Format("OpenCV", _recognises, _read)
