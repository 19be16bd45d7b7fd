"""An OAK camera's stored calibration, as DepthAI's `eepromToJsonFile` writes it. Its lengths are in centimetres."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.camera.formats.document import Document, Format, number, numbers, only, section, size_of
from stereo_depth_ros.camera.pinhole import CameraCalibration, flat, matrix
from stereo_depth_ros.camera.rig import Size
from stereo_depth_ros.camera.stereo import StereoCalibration, check_rotation
from stereo_depth_ros.errors import CalibrationError

Sockets = Mapping[float, Mapping[str, Any]]
_LENSES = {0: ("rational_polynomial", 14), 1: ("equidistant", 4)}  # by cameraType


def _size(tree: Mapping[str, Any]) -> Size:
    return size_of([number(tree, "width"), number(tree, "height")])


def _camera(tree: Mapping[str, Any], size: Size) -> CameraCalibration:
    """A sensor's video modes are its full or half width, with rows cut evenly from the top and the bottom."""
    width, height = _size(tree)
    scale = size[0] / max(width, 1)
    if scale not in (0.5, 1, 2) or not 0.8 * scale * height <= size[1] <= scale * height:
        raise CalibrationError(
            f"The OAK file calibrates {width}x{height}; {size[0]}x{size[1]} is no mode of that sensor."
        )
    if (kind := number(tree, "cameraType", 0)) not in _LENSES:
        raise CalibrationError(f"cameraType {kind:g} cannot be rectified; 0 (perspective) and 1 (fisheye) can.")
    model, count = _LENSES[int(kind)]
    fx, _, cx, _, fy, cy = (scale * value for value in numbers(tree, "intrinsicMatrix", 9)[:6])
    intrinsics = fx, fy, cx, cy - (scale * height - size[1]) / 2
    return CameraCalibration.unrectified(size, intrinsics, model, numbers(tree, "distortionCoeff")[:count])


def _to_last(sockets: Sockets, socket: float) -> tuple[float, NDArray[np.float64]]:
    """Each camera states the transform to the next one. Gives the last of that chain, and the transform to it."""
    transform = np.eye(4)
    for _ in sockets:
        link = section(sockets[socket].get("extrinsics"))
        if (socket_after := number(link, "toCameraSocket", -1)) not in sockets:
            return socket, transform
        step = np.eye(4)
        step[:3, :3] = matrix(numbers(link, "rotationMatrix", 9))
        step[:3, 3] = [number(section(link.get("translation")), axis) / 100 for axis in "xyz"]
        check_rotation(step[:3, :3], "rotationMatrix")
        socket, transform = socket_after, step @ transform
    raise CalibrationError("the cameras' toCameraSocket entries form a loop.")


def _read(documents: Sequence[Document]) -> StereoCalibration:
    tree = only(documents).tree
    rows = [row for row in tree["cameradata"] if isinstance(row, list) and len(row) == 2]
    sockets = {number({"socket": socket}, "socket"): section(camera) for socket, camera in rows}
    stereo = section(tree.get("stereorectificationdata"))
    left, right = number(stereo, "leftCameraSocket", -1), number(stereo, "rightCameraSocket", -1)
    if left == right == -1:  # none is named: CAM_B and CAM_C
        left, right = 1, 2
    if not {left, right} <= sockets.keys():
        raise CalibrationError(f"cameraData lacks the stereo pair, the sockets {left:g} and {right:g}.")
    (left_last, from_left), (right_last, from_right) = _to_last(sockets, left), _to_last(sockets, right)
    if left_last != right_last:
        raise CalibrationError(f"no extrinsics lead from socket {left:g} to socket {right:g}.")

    def variant(size: Size, _colour: bool) -> StereoCalibration:
        """With the right camera's intrinsics in P, as on the device, so that it fits the device's rectified images."""
        cameras = _camera(sockets[left], size), _camera(sockets[right], size)
        pair = StereoCalibration.from_extrinsics(*cameras, np.linalg.inv(from_right) @ from_left)
        k = matrix(pair.right.k)
        first, second = (
            flat(k @ np.column_stack([np.eye(3), (x, 0, 0)])) for x in (0, pair.right.p[3] / pair.right.p[0])
        )
        return StereoCalibration(replace(pair.left, p=first), replace(pair.right, p=second))

    return replace(variant(_size(sockets[left]), False), variant=variant)


DEPTHAI = Format("OAK JSON", lambda document: isinstance(document.tree.get("cameradata"), list), _read)
