"""True disparities for a frame, from a bag's depth images, disparity images or lidar clouds."""

from __future__ import annotations

import re
import struct
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.bags.messages import CLOUD, COMPRESSED_IMAGE, DISPARITY_IMAGE, IMAGE
from stereo_depth_ros.bags.poses import Pose, TransformTree, transform
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.camera.pinhole import CameraCalibration, matrix
from stereo_depth_ros.camera.rectification import lens_coefficients
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import CalibrationError, DataError, FrameError
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.replay.motion import MARGIN
from stereo_depth_ros.replay.topics import StereoTopics, info_topic, is_rectified, named_topic
from stereo_depth_ros.sync.stamps import stamp_of

TYPES = (IMAGE, COMPRESSED_IMAGE, DISPARITY_IMAGE, CLOUD)
IMAGE_TOLERANCE, LIDAR_TOLERANCE = 0.01, 0.05
"""Seconds between a frame and its truth."""
_PIXEL_TYPES = {"32FC1": "f4", "64FC1": "f8", "16UC1": "u2", "mono16": "u2"}
_FIELD_TYPES = {7: "f4", 8: "f8"}
_CALLED_TRUTH = re.compile(r"truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_CALLED_DISPARITY = re.compile(r"dispar|(?<![a-z])disp(?![a-z])", re.IGNORECASE)
_NOT_A_DISTANCE = re.compile(r"confidence|label|segment|semantic|instance|mask", re.IGNORECASE)
_STEREO_OUTPUT = re.compile(
    r"(^|/)(disparity|disparity_image|points2|depth/color/points|points2_\w+|depth/image_rect(_raw)?|\w+_registered|aligned_depth_to_\w+/\w+)"
    r"(/compressedDepth)?$"
)
"""The estimates of stereo_image_proc, RealSense, ZED and this node, which are the truth only if the user says so."""


def find_truth(bag: Bag, given: str | None, camera: StereoTopics, notes: list[str]) -> str | None:
    """The topic that the user names, or the only one that can serve."""
    if given:
        return None if given.lower() == "none" else named_topic(bag, given, *TYPES)
    offered = bag.topics_of(DISPARITY_IMAGE, CLOUD) + [
        topic
        for topic in bag.topics_of(IMAGE, COMPRESSED_IMAGE)
        if topic not in camera and _is_named_as_a_map(topic) and _is_map(bag.first(topic))
    ]
    estimates = list(filter(_is_an_estimate, offered))
    offered = [topic for topic in offered if topic not in estimates]
    if estimates and not offered:
        notes.append(
            f"No truth is used, since these are another matcher's estimates: {', '.join(estimates)}. "
            "To score against one all the same, name it with --truth."
        )
    offered = list(filter(_CALLED_TRUTH.search, offered)) or offered
    if len(offered) > 1:
        notes.append(
            f"No truth is used, since several topics could be it. Name one with --truth: {', '.join(offered)}."
        )
    elif offered and not _CALLED_TRUTH.search(offered[0]):
        notes.append(f"{offered[0]} is taken as the truth. If it is only another estimate, pass --truth none.")
    return offered[0] if len(offered) == 1 else None


def _is_named_as_a_map(topic: str) -> bool:
    depth = re.search("depth(?!ai)", topic.replace("stereo_depth/", "/"), re.IGNORECASE)
    return bool(depth or _CALLED_DISPARITY.search(topic) or _CALLED_TRUTH.search(topic)) and not (
        _NOT_A_DISTANCE.search(topic)
    )


def _is_an_estimate(topic: str) -> bool:
    return bool(_STEREO_OUTPUT.search(topic)) and not _CALLED_TRUTH.search(topic)


def _is_map(image: Any) -> bool:
    return image.encoding in _PIXEL_TYPES if hasattr(image, "encoding") else "compressedDepth" in image.format


def _values(image: Any) -> NDArray[Any]:
    if not _is_map(image):
        raise FrameError(f"its encoding is not one of {', '.join(_PIXEL_TYPES)} and compressedDepth")
    if not hasattr(image, "encoding"):
        return _compressed_depth(image)
    kind = np.dtype((">" if image.is_bigendian else "<") + _PIXEL_TYPES[image.encoding])
    if not 0 < image.width * kind.itemsize <= image.step or not 0 < image.height * image.step <= len(image.data):
        raise FrameError("its data is cut off")
    return np.ndarray((image.height, image.width), kind, image.data, strides=(image.step, kind.itemsize))


def _compressed_depth(image: Any) -> NDArray[Any]:
    """Twelve bytes of header, then a PNG: millimetres, or a quantised inverse depth for 32FC1."""
    stored = cv2.imdecode(image.data[12:], cv2.IMREAD_UNCHANGED) if len(image.data) > 12 else None
    if stored is None:
        raise FrameError("its compressed depth is not a PNG")
    if "32FC1" not in image.format:
        return stored
    _, scale, shift = struct.unpack("<iff", bytes(image.data[:12]))
    return np.where(stored > 0, scale / (stored - shift), np.nan)


def _points(cloud: Any) -> NDArray[np.float64]:
    fields = {field.name: field for field in cloud.fields if field.datatype in _FIELD_TYPES}
    order, shape = ">" if cloud.is_bigendian else "<", (cloud.height, cloud.width)
    strides = (cloud.row_step, cloud.point_step)
    try:
        axes = [
            np.ndarray(shape, order + _FIELD_TYPES[fields[axis].datatype], cloud.data, fields[axis].offset, strides)
            for axis in "xyz"
        ]
    except (KeyError, ValueError, TypeError) as error:
        raise FrameError("it has no floating-point x, y and z, or is cut off") from error
    return np.stack(axes, axis=-1).reshape(-1, 3).astype(np.float64)


def _rays(camera: CameraCalibration, pixels: NDArray[np.float64]) -> NDArray[np.float64]:
    """[N,3] for [N,2] pixels of a raw image: in the rectified frame, and as long as a depth of 1 in the raw one."""
    try:
        lens = lens_coefficients(camera, "truth")
    except CalibrationError as error:
        raise FrameError(str(error)) from error
    undistort: Any = cv2.fisheye.undistortPoints if len(lens) == 4 else cv2.undistortPoints
    plane = undistort(pixels[:, None], matrix(camera.k), lens)[:, 0]
    return np.asarray(np.column_stack([plane, np.ones(len(plane))]) @ matrix(camera.r).T)


def project(points: NDArray[np.float64], rig: StereoRig) -> Map:
    """The disparities of [N,3] points in the left camera's frame, without those that nearer ones hide from it."""
    x, y, z = points[np.isfinite(points).all(axis=1) & (points[:, 2] > 0.01)].T
    columns, rows = np.rint(rig.fx * x / z + rig.cx), np.rint(rig.fy * y / z + rig.cy)
    inside = (columns >= 0) & (columns < rig.width) & (rows >= 0) & (rows < rig.height)
    disparity = np.zeros((rig.height, rig.width), np.float32)
    np.maximum.at(disparity, (rows[inside].astype(int), columns[inside].astype(int)), rig.fx * rig.baseline / z[inside])
    # A sensor that sits elsewhere sees past edges: its far points then show through the gaps of a near surface.
    cover = cv2.morphologyEx(disparity, cv2.MORPH_CLOSE, np.ones((9, 9), np.uint8))
    hidden = cover - disparity > np.maximum(3, 0.2 * cover)
    return np.where((disparity > 0) & ~hidden, disparity + np.float32(rig.offset), np.float32("nan"))


class Truth:
    """Follows one topic through the bag. `misses` counts the frames that got no truth, by reason."""

    def __init__(self, bag: Bag, topic: str, start: int, tolerance: float | None, raw: bool, notes: list[str]) -> None:
        """`raw` says that the camera's own images are."""
        self.topic, self._type, self._notes = topic, bag.types[topic], notes
        self.misses: Counter[str] = Counter()
        if self._type in (IMAGE, COMPRESSED_IMAGE) and not _is_map(bag.first(topic)):
            raise DataError(
                f"{topic} holds pictures, not depths: a truth is {', '.join(_PIXEL_TYPES)} or compressedDepth."
            )
        default = LIDAR_TOLERANCE if self._type == CLOUD else IMAGE_TOLERANCE
        self._tolerance = default if tolerance is None else tolerance
        info = info_topic(bag, topic) if self._type != CLOUD else None
        self._info = CameraCalibration.from_message(bag.first(info)) if info else None
        self._is_disparity = self._type == DISPARITY_IMAGE or bool(_CALLED_DISPARITY.search(topic))
        self._may_be_raw, self._camera_is_raw = not (self._is_disparity or is_rectified(topic)), raw
        self._upcoming = self._messages(bag, start)
        self._window: list[tuple[int, Any]] = []

    def _messages(self, bag: Bag, start: int) -> Iterator[tuple[int, Any]]:
        for record in bag.records([self.topic], max(0, start - MARGIN)):
            with suppress(FrameError):
                yield record.time, record.message()

    def nearest(self, time: int, stamp: int) -> Any | None:
        """The message that belongs to a frame. At most two are held: the one before the stamp, and the one after."""
        while not self._window or stamp_of(self._window[-1][1]) < stamp or self._window[-1][0] < time - MARGIN:
            if (self._window and self._window[-1][0] > time + MARGIN) or not (entry := next(self._upcoming, None)):
                break
            self._window = [*self._window[-1:], entry]
        near = [message for _, message in self._window if abs(stamp_of(message) - stamp) <= self._tolerance * 1e9]
        return min(near, key=lambda message: abs(stamp_of(message) - stamp), default=None)

    def disparity(self, time: int, header: Any, rig: StereoRig, tree: TransformTree) -> Map | None:
        """x_left - x_right for the frame with this header, recorded at `time`."""
        stamp = header.stamp.sec * 10**9 + header.stamp.nanosec
        try:
            if not stamp:
                raise FrameError("the images have no stamps")
            message = self.nearest(time, stamp)
            if message is None:
                raise FrameError(f"none is stamped within {self._tolerance:g} s (--truth-tolerance)")
            pose = _between(tree, header.frame_id, stamp, message.header.frame_id, stamp_of(message))
            with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
                truth = self._convert(message, pose, header.frame_id, rig)
            if not np.isfinite(truth).any():
                raise FrameError("it has no value in the camera's view")
        except FrameError as error:
            self.misses[str(error)] += 1
            return None
        return truth

    def _convert(self, message: Any, pose: Pose | None, frame: str, rig: StereoRig) -> Map:
        unlinked = f"TF does not lead from {message.header.frame_id} to {frame}"
        if self._type == CLOUD:
            if pose is None:
                raise FrameError(unlinked)
            return project(transform(pose, _points(message)), rig)

        disparity = self._from_infinity(message, rig)
        ours = np.array([[rig.fx, 0, rig.cx], [0, rig.fy, rig.cy], [0, 0, 1]])
        same_size = disparity.shape == (rig.height, rig.width)
        info = self._info if self._info and (self._info.height, self._info.width) == disparity.shape else None
        if info is None and not same_size:
            raise FrameError("it is not of the images' size, and has no CameraInfo beside it")
        if info is None and self._may_be_raw and self._camera_is_raw:
            raise FrameError("without a CameraInfo beside it or `rect` in its name, it may be raw or rectified")
        camera = ours if info is None else matrix(info.p if info.p[0] else info.k)[:, :3]
        aligned = same_size and np.allclose(camera, ours, atol=0.05)
        # A depth image that shares a rectified camera's CameraInfo is rectified, whatever distortion that states.
        raw = info if info and self._may_be_raw and not info.is_ideal and (self._camera_is_raw or not aligned) else None
        if aligned and not raw and (pose is None or np.allclose(pose, np.eye(4), atol=1e-4)):
            note = f"{unlinked}, so {self.topic} is taken to be aligned with the left image."
            if pose is None and note not in self._notes:
                self._notes.append(note)
            return disparity + np.float32(rig.offset)
        if pose is None:
            raise FrameError(unlinked)
        rows, columns = np.nonzero(np.isfinite(disparity))
        if not len(rows):
            return disparity
        if not (np.isfinite(camera).all() and camera.diagonal().all()):
            raise FrameError("its CameraInfo has no focal length")
        pixels = np.column_stack([columns, rows, np.ones(len(rows))])
        rays = _rays(raw, pixels[:, :2].astype(np.float64)) if raw else pixels @ np.linalg.inv(camera).T
        return project(transform(pose, rays * rig.fx * rig.baseline / disparity[rows, columns, None]), rig)

    def _from_infinity(self, message: Any, rig: StereoRig) -> Map:
        """An image's values as fx × baseline / depth of our rig."""
        product = rig.fx * rig.baseline
        if self._type == DISPARITY_IMAGE:
            values = _values(message.image)
            # f and t are float32: a rounding error must not change the values of a map that is already ours.
            scale = product / abs(message.f * message.t) if message.f * message.t else 1.0
            disparity = np.where(values >= message.min_disparity, values, np.nan) * round(scale, 5)
        else:
            values = _values(message)
            whole = values.dtype.kind == "u"
            if not self._is_disparity:
                disparity = product / (values / 1000 if whole else values)
            elif whole:
                raise FrameError("the scale of 16-bit disparities is unknown; record them as 32FC1 pixels")
            else:
                disparity = np.where(values > 0, values - rig.offset, np.nan)
        return np.where(np.isfinite(disparity) & (disparity > 0), disparity, np.nan).astype(np.float32)


def _between(tree: TransformTree, camera: str, stamp: int, sensor: str, taken: int) -> Pose | None:
    """From the sensor when it measured to the camera when it did, with the motion in between if that is known."""
    if world := tree.world_of(camera):
        there, back = tree.lookup(world, sensor, taken), tree.lookup(camera, world, stamp)
        if there is not None and back is not None:
            return back @ there
    return tree.lookup(camera, sensor, stamp)
