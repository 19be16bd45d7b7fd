"""A bag's depth images, disparity images or lidar clouds, as a disparity map for each frame."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from stereo_depth_ros.bags.messages import CLOUD, COMPRESSED_IMAGE, DISPARITY_IMAGE, IMAGE
from stereo_depth_ros.bags.poses import Pose, TransformTree, transform
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.camera.pinhole import CameraCalibration, matrix
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.evaluation.reprojection import project, raw_rays
from stereo_depth_ros.replay.depth_messages import ENCODINGS, cloud_points, image_values, is_depth_image
from stereo_depth_ros.replay.depth_topics import CALLED_DISPARITY
from stereo_depth_ros.replay.motion import MARGIN
from stereo_depth_ros.replay.topics import info_topic, is_rectified
from stereo_depth_ros.sync.stamps import stamp_of

IMAGE_TOLERANCE, LIDAR_TOLERANCE = 0.01, 0.05
"""Seconds between a frame and the message that belongs to it."""


class DepthStream:
    """Follows one topic through the bag. `misses` counts the frames that got no values, by reason."""

    def __init__(self, bag: Bag, topic: str, start: int, tolerance: float | None, raw: bool, notes: list[str]) -> None:
        """`raw` says that the camera's own images are."""
        self.topic, self._type, self._notes = topic, bag.types[topic], notes
        self.misses: Counter[str] = Counter()
        if self._type in (IMAGE, COMPRESSED_IMAGE) and not is_depth_image(bag.first(topic)):
            raise DataError(f"{topic} holds pictures, not depths: a depth image is {ENCODINGS}.")
        default = LIDAR_TOLERANCE if self._type == CLOUD else IMAGE_TOLERANCE
        self._tolerance = default if tolerance is None else tolerance
        info = info_topic(bag, topic) if self._type != CLOUD else None
        self._info = CameraCalibration.from_message(bag.first(info)) if info else None
        self._is_disparity = self._type == DISPARITY_IMAGE or bool(CALLED_DISPARITY.search(topic))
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
                disparity = self._convert(message, pose, header.frame_id, rig)
        except FrameError as error:
            self.misses[str(error)] += 1
            return None
        if not np.isfinite(disparity).any():
            self.misses["it has no value in the camera's view"] += 1
        return disparity

    def _convert(self, message: Any, pose: Pose | None, frame: str, rig: StereoRig) -> Map:
        unlinked = f"TF does not lead from {message.header.frame_id} to {frame}"
        if self._type == CLOUD:
            if pose is None:
                raise FrameError(unlinked)
            return project(transform(pose, cloud_points(message)), rig)

        parallax = self._parallax(message, rig)
        ours = np.array([[rig.fx, 0, rig.cx], [0, rig.fy, rig.cy], [0, 0, 1]])
        same_size = parallax.shape == (rig.height, rig.width)
        info = self._info if self._info and (self._info.height, self._info.width) == parallax.shape else None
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
            return parallax + np.float32(rig.offset)
        if pose is None:
            raise FrameError(unlinked)
        rows, columns = np.nonzero(np.isfinite(parallax))
        if not len(rows):
            return project(np.empty((0, 3)), rig)
        if not (np.isfinite(camera).all() and camera.diagonal().all()):
            raise FrameError("its CameraInfo has no focal length")
        pixels = np.column_stack([columns, rows, np.ones(len(rows))])
        rays = raw_rays(raw, pixels[:, :2].astype(np.float64)) if raw else pixels @ np.linalg.inv(camera).T
        return project(transform(pose, rays * rig.fx * rig.baseline / parallax[rows, columns, None]), rig)

    def _parallax(self, message: Any, rig: StereoRig) -> Map:
        """An image's values as fx × baseline / depth of our rig."""
        product = rig.fx * rig.baseline
        if self._type == DISPARITY_IMAGE:
            values = image_values(message.image)
            # f and t are float32: a rounding error must not change the values of a map that is already ours.
            scale = product / abs(message.f * message.t) if message.f * message.t else 1.0
            parallax = np.where(values >= message.min_disparity, values, np.nan) * round(scale, 5)
        else:
            values = image_values(message)
            whole = values.dtype.kind == "u"
            if not self._is_disparity:
                parallax = product / (values / 1000 if whole else values)
            elif whole:
                raise FrameError("the scale of 16-bit disparities is unknown; record them as 32FC1 pixels")
            else:
                parallax = np.where(values > 0, values - rig.offset, np.nan)
        return np.where(np.isfinite(parallax) & (parallax > 0), parallax, np.nan).astype(np.float32)


def _between(tree: TransformTree, camera: str, stamp: int, sensor: str, taken: int) -> Pose | None:
    """From the sensor when it measured to the camera when it did, with the motion in between if that is known."""
    if world := tree.world_of(camera):
        there, back = tree.lookup(world, sensor, taken), tree.lookup(camera, world, stamp)
        if there is not None and back is not None:
            return back @ there
    return tree.lookup(camera, sensor, stamp)
