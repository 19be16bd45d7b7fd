"""CameraInfo that a known driver fills in its own way, put as ROS defines it. Any other pair passes unchanged."""

from dataclasses import replace

import numpy as np

from stereo_depth_ros.camera.pinhole import IDENTITY, CameraCalibration, flat, matrix
from stereo_depth_ros.errors import CalibrationError

Cameras = tuple[CameraCalibration, CameraCalibration]


def standardised(left: CameraCalibration, right: CameraCalibration) -> Cameras:
    if all(any(camera.k) and not any(camera.p) and not any(camera.d) for camera in (left, right)):
        # The RealSense SDK records its rectified infrared views with K alone.
        return _rectified(left, left.k, 0.0), _rectified(right, right.k, 0.0)
    if _is_depthai(left, right):
        return _from_depthai(left, right)
    return left, right


def check_driver(left: CameraCalibration, right: CameraCalibration) -> None:
    unturned = all(_is_raw_of_depthai_3(camera) and camera.r == IDENTITY for camera in (left, right))
    if unturned and left.p[0] != right.p[0] and (left.p[3] < 0 or _is_named_oak(left)):
        raise CalibrationError(
            "The CameraInfo describes two raw cameras without the rotation between them (R), as depthai-ros 3 does. "
            "Publish the rectified images and not the raw ones, or set calibration_file to the camera's JSON file."
        )


def _is_depthai(left: CameraCalibration, right: CameraCalibration) -> bool:
    """depthai-ros puts -fx * baseline into the left P[3], where it looks like two swapped cameras.

    What tells it from those is a right P that is the raw K, the lens model's name and the left camera's frame.
    """
    if {left.distortion_model, right.distortion_model} != {"rational_polynomial"} or not _has_k_in_p(right):
        return False
    if "right" in left.frame_id.lower() or not left.p[0] > 0 or _is_raw_of_depthai_3(left):
        return False
    own_intrinsics = _has_k_in_p(left) and any(left.p[index] != right.p[index] for index in (0, 5, 6))
    if left.p[3] < 0 and right.p[3] == 0:
        return own_intrinsics or left.p[2] == right.p[2]
    # With i_reverse_stereo_socket_order the baseline is where ROS has it, and only the intrinsics are amiss.
    return own_intrinsics and _is_named_oak(left) and left.p[3] == 0 and not any(left.d + right.d)


def _from_depthai(left: CameraCalibration, right: CameraCalibration) -> Cameras:
    """The device rectifies both views to the right camera's intrinsics, whatever the left P says (from 2.11 on)."""
    tx = right.p[3] or left.p[3] / left.p[0] * right.p[0]
    ideal = _rectified(left, right.k, 0.0), _rectified(right, right.k, tx)
    if not any(left.d + right.d):  # of the rectified images; K and R are leftovers of the raw ones
        return ideal
    return replace(left, p=ideal[0].p), replace(right, p=ideal[1].p)


def _is_named_oak(left: CameraCalibration) -> bool:
    return "oak" in left.frame_id or left.frame_id.endswith("left_camera_optical_frame")


def _is_raw_of_depthai_3(camera: CameraCalibration) -> bool:
    """Earlier releases give 8 distortion terms."""
    return len(camera.d) == 14 and any(camera.d) and _has_k_in_p(camera)


def _has_k_in_p(camera: CameraCalibration) -> bool:
    return any(camera.k) and np.allclose(matrix(camera.k), matrix(camera.p)[:, :3], rtol=0, atol=1e-3)


def _rectified(camera: CameraCalibration, k: tuple[float, ...], tx: float) -> CameraCalibration:
    p = flat(np.column_stack([matrix(k), (tx, 0, 0)]))
    return replace(camera, distortion_model="plumb_bob", d=(0.0,) * 5, k=k, r=IDENTITY, p=p)
