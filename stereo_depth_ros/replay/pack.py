"""Writes a dataset or an image sequence as the bag that a camera would have given."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.bags.messages import CAMERA_INFO, DISPARITY_IMAGE, IMAGE, TEXT, TF, header_fields
from stereo_depth_ros.bags.poses import UPRIGHT_FROM_OPTICAL, Pose, quaternion_of
from stereo_depth_ros.bags.writer import BagWriter
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration
from stereo_depth_ros.camera.pinhole import matrix
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets import Dataset, Sample
from stereo_depth_ros.evaluation.datasets.sample import centred_rig
from stereo_depth_ros.evaluation.metrics import Map
from stereo_depth_ros.messages import outputs

WORLD, BODY, OPTICAL = "map", "camera_link", "left_optical_frame"
TRUTH_TOPIC, BENCHMARK_TOPIC = "/truth/disparity", "/benchmark/pair"
CAMERA_TOPIC = "/camera/disparity"
SECOND = 10**9


@dataclass(frozen=True)
class Camera:
    """What the user knows of the camera, beyond or instead of what the dataset says."""

    calibration_files: Sequence[Path] = ()
    focal: float | None = None
    baseline: float | None = None
    raw: bool | None = None
    rate: float = 10.0

    def calibration(self, sample: Sample, left: NDArray[np.uint8]) -> StereoCalibration:
        height, width = left.shape[:2]
        if self.focal is not None and self.baseline is not None:
            return StereoCalibration.from_rig(centred_rig(self.focal, self.baseline, -0.5, width, height))
        if self.calibration_files:
            sample = replace(sample, calibration_files=tuple(self.calibration_files), make_rig=None)
        if calibration := sample.calibration(left):
            return calibration
        raise DataError(f"No calibration was found for {sample.left}. Pass --calibration, or --focal and --baseline.")


def is_one_sequence(dataset: Dataset) -> bool:
    """Only then do the stamps and poses belong together."""
    return len({sample.left.parent for sample in dataset}) == 1


def pack(dataset: Dataset, bag: BagWriter, camera: Camera) -> Iterator[Sample]:
    """Yields each sample once it is written."""
    raw = camera.raw if camera.raw is not None else dataset[0].raw
    sequence = is_one_sequence(dataset)
    # ROS takes a stamp of 0 for "any time".
    epoch = SECOND if not sequence or (dataset[0].stamp or 0) < SECOND else 0
    for index, sample in enumerate(dataset):
        left, right = sample.images()
        calibration = camera.calibration(sample, left)
        if raw is None:
            raw = sample.truth is None and is_raw(left, right, calibration)
        if not raw:
            calibration.check_rectified()
        own = sample.stamp if sequence else None
        stamp = epoch + (round(index * SECOND / camera.rate) if own is None else own)
        header = header_fields(stamp, OPTICAL)

        messages: list[tuple[str, str, outputs.Fields]] = []
        if index == 0:
            messages.append(("/tf_static", TF, _link(stamp, BODY, OPTICAL, UPRIGHT_FROM_OPTICAL)))
        if sequence and sample.pose is not None:
            # Clouds are in the rectified camera's frame, which R turns against the raw one.
            rectified = np.eye(4)
            rectified[:3, :3] = matrix(calibration.left.r).T if raw else np.eye(3)
            messages.append(("/tf", TF, _link(stamp, WORLD, BODY, sample.pose @ rectified @ UPRIGHT_FROM_OPTICAL.T)))
        if (truth := sample.read_truth(left)) is not None and not raw:
            messages.append((BENCHMARK_TOPIC, TEXT, {"data": sample.name}))
            messages.append((TRUTH_TOPIC, DISPARITY_IMAGE, _disparity_image(truth, calibration.rig(), header)))
        if (own_estimate := sample.read_camera_disparity(left)) is not None and not raw:
            messages.append((CAMERA_TOPIC, DISPARITY_IMAGE, _disparity_image(own_estimate, calibration.rig(), header)))
        for side, each in (("left", calibration.left), ("right", calibration.right)):
            messages.append((f"/{side}/camera_info", CAMERA_INFO, _info(each, header)))
        for side, image in (("left", left), ("right", right)):
            fields = outputs.image_fields(image, "rgb8" if image.ndim == 3 else "mono8", header)
            messages.append((f"/{side}/image_{'raw' if raw else 'rect'}", IMAGE, fields))
        for order, (topic, type, fields) in enumerate(messages):
            bag.write(topic, type, stamp + order, fields)
        yield sample


def _link(stamp: int, parent: str, child: str, pose: Pose) -> outputs.Fields:
    step = {
        "translation": dict(zip("xyz", pose[:3, 3], strict=True)),
        "rotation": dict(zip("xyzw", quaternion_of(pose), strict=True)),
    }
    return {"transforms": [{"header": header_fields(stamp, parent), "child_frame_id": child, "transform": step}]}


def _info(camera: CameraCalibration, header: outputs.Fields) -> outputs.Fields:
    return {
        **outputs.camera_info_fields(camera.width, camera.height, matrix(camera.p), header),
        **{name: np.array(getattr(camera, name), np.float64) for name in "dkr"},
        "distortion_model": camera.distortion_model,
        "binning_x": camera.binning[0],
        "binning_y": camera.binning[1],
        "roi": {**camera.roi._asdict(), "do_rectify": False},
    }


def _disparity_image(disparity: Map, rig: StereoRig, header: outputs.Fields) -> dict[str, Any]:
    """Counted from infinity, as the node's disparities are."""
    values = np.nan_to_num(disparity - np.float32(rig.offset), nan=-1)
    return {
        "header": header,
        "image": outputs.image_fields(values, "32FC1", header),
        "f": rig.fx,
        "t": rig.baseline,
        "valid_window": {"x_offset": 0, "y_offset": 0, "width": rig.width, "height": rig.height, "do_rectify": False},
        "min_disparity": 0.0,
        "max_disparity": float(values.max()),
        "delta_d": 1 / 256,
    }
