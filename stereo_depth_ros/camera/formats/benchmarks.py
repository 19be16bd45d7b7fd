"""The calibration files of KITTI, and those of Middlebury and ETH3D."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from stereo_depth_ros.camera.formats.document import (
    Document,
    Format,
    entries,
    number,
    numbers,
    only,
    size_of,
    stated_size,
)
from stereo_depth_ros.camera.pinhole import CameraCalibration, matrix
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError

_TWELVE_NUMBERS = r"([-+]?\d[-+.\deE]*[ \t]+){11}[-+]?\d[-+.\deE]*[ \t]*$"


def _kitti_camera(tree: Mapping[str, str], index: int, size: Size) -> CameraCalibration:
    if f"p_rect_0{index}" not in tree:
        return CameraCalibration.rectified(stated_size(tree), numbers(tree, f"P{index}", 12))
    p = numbers(tree, f"P_rect_0{index}", 12)
    if f"s_0{index}" in tree and size == size_of(numbers(tree, f"S_0{index}", 2)):
        d, k, r = (numbers(tree, f"{name}_0{index}", count) for name, count in (("D", 5), ("K", 9), ("R_rect", 9)))
        return CameraCalibration(*size, "plumb_bob", d, k, r, p)
    stated = size_of(numbers(tree, f"S_rect_0{index}", 2)) if f"s_rect_0{index}" in tree else stated_size(tree)
    return CameraCalibration.rectified(stated, p)


def _read_kitti(documents: Sequence[Document]) -> StereoCalibration:
    """Cameras 0 and 1 are grey, 2 and 3 colour; their baselines differ by a few millimetres."""
    text = only(documents).text
    rows = [
        line for line in text.splitlines() if line.strip() and ":" not in line and not line.lstrip().startswith("#")
    ]
    tree = entries(text, ":")
    if _is_bare(text):
        tree |= {f"p{index}": row for index, row in enumerate(rows)}
    has_grey, has_colour = (f"p{index}" in tree or f"p_rect_0{index}" in tree for index in (0, 3))

    def variant(size: Size, colour: bool) -> StereoCalibration:
        first = 2 if has_colour and (colour or not has_grey) else 0
        return StereoCalibration(_kitti_camera(tree, first, size), _kitti_camera(tree, first + 1, size))

    return replace(variant((0, 0), False), variant=variant)


def _read_middlebury(documents: Sequence[Document]) -> StereoCalibration:
    text = only(documents).text
    tree = entries(text, "=")
    width, height = stated_size(entries(text, ":"))
    size = size_of([number(tree, "width", width), number(tree, "height", height)])
    left, right = matrix(numbers(tree, "cam0", 9)), matrix(numbers(tree, "cam1", 9))
    apart = right[0, 2] - left[0, 2]
    if abs(number(tree, "doffs", apart) - apart) > 0.1:
        raise CalibrationError(f"doffs is {tree['doffs']}, but cam1's cx minus cam0's is {apart:g}. They must agree.")
    tx = -right[0, 0] * number(tree, "baseline") / 1000
    return StereoCalibration(
        CameraCalibration.rectified(size, np.column_stack([left, (0, 0, 0)])),
        CameraCalibration.rectified(size, np.column_stack([right, (tx, 0, 0)])),
    )


def _is_bare(text: str) -> bool:
    """Whether it can be a calib.txt whose rows have lost their labels."""
    return entries(text, ":").keys() <= {"image_width", "image_height"} and len(text.split()) < 99


def _recognises_kitti(document: Document) -> bool:
    """`p1: 0.001` is a distortion term, so a label needs several numbers."""
    labelled = document.has_line(r"(P|P_rect_0)[0-3][ \t]*:[ \t]*[-+]?\d\S*[ \t]+[-+]?\d")
    return labelled or (document.has_line(_TWELVE_NUMBERS) and _is_bare(document.text))


KITTI = Format("KITTI", _recognises_kitti, _read_kitti)
MIDDLEBURY = Format("Middlebury", lambda document: document.has_line(r"cam0\s*="), _read_middlebury)
