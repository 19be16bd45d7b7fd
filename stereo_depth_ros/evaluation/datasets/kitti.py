"""KITTI's stereo benchmarks of 2012 and 2015, its odometry sequences and its drives."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from stereo_depth_ros.bags.poses import UPRIGHT_FROM_OPTICAL
from stereo_depth_ros.evaluation.datasets.maps import read_fixed_point, read_pose_matrices, read_table, row_for
from stereo_depth_ros.evaluation.datasets.sample import Layout, MapFile, Sample, existing
from stereo_depth_ros.evaluation.datasets.semantics import read_kitti_instances, read_labels

RIGHT = {"image_0": "image_1", "image_2": "image_3", "colored_0": "colored_1"}


def _benchmark(lefts: Sequence[Path]) -> list[Sample]:
    camera, root = lefts[0].parent.name, lefts[0].parents[1]
    if camera == "image_0" and (root / "colored_0").is_dir():
        return []
    year = "_0" if camera == "image_2" else ""
    # One set is scored by one kind of truth: with occluded pixels if that is as complete, else without.
    truth = max(
        (root / f"disp_occ{year}", root / f"disp_noc{year}"),
        key=lambda folder: len(existing(*(folder / left.name for left in lefts))),
    )
    # The semantics archive has a `training` folder too; unpacked apart, it lies beside the stereo archive's.
    semantics = [root, *(parent / "data_semantics" / root.name for parent in list(root.parents)[:2] if year)]
    labelled = next((folder for folder in semantics if existing(folder / "semantic", folder / "instance")), root)
    return [
        Sample(
            left,
            root / RIGHT[camera] / left.name,
            MapFile(truth / left.name, read_fixed_point),
            MapFile(labelled / "semantic" / left.name, read_labels),
            MapFile(labelled / "instance" / left.name, read_kitti_instances),
            name=left.stem,
            split="test" if root.name == "testing" else "train",
            calibration_files=existing(root / ("calib_cam_to_cam" if year else "calib") / f"{left.stem[:-3]}.txt"),
        )
        for left in lefts
    ]


def _odometry(lefts: Sequence[Path]) -> list[Sample]:
    camera, root = lefts[0].parent.name, lefts[0].parents[1]
    if camera == "image_2" and (root / "image_0").is_dir():
        return []
    times = existing(root / "times.txt")
    poses = existing(root / "poses.txt", root.parent.parent / "poses" / f"{root.name}.txt")
    seconds = read_table(times[0], 1) if times else None
    matrices = read_pose_matrices(poses[0]) if poses else None
    samples = []
    for left in lefts:
        pose = None
        if matrices is not None:
            pose = UPRIGHT_FROM_OPTICAL @ row_for(matrices, left, poses[0])
        samples.append(
            Sample(
                left,
                root / RIGHT[camera] / left.name,
                name=left.stem,
                calibration_files=existing(root / "calib.txt"),
                stamp=None if seconds is None else round(1e9 * row_for(seconds, left, times[0])[0]),
                pose=pose,
            )
        )
    return samples


def _drive(lefts: Sequence[Path]) -> list[Sample]:
    """A rectified (`_sync`) drive of the raw data. The calibration lies in the folder of its day."""
    camera, root = lefts[0].parents[1].name, lefts[0].parents[2]
    if camera == "image_00" and (root / "image_02").is_dir():
        return []
    rights = root / ("image_03" if camera == "image_02" else "image_01") / "data"
    calibration = existing(root / "calib_cam_to_cam.txt", root.parent / "calib_cam_to_cam.txt")[:1]
    return [Sample(left, rights / left.name, name=left.stem, calibration_files=calibration) for left in lefts]


LAYOUTS = (
    Layout("kitti2015", r"(?<!/data_semantics)/[^/]*/image_2/\d+_10\.png", _benchmark),
    Layout("kitti2012", r"/(colored_0|image_0)/\d+_10\.png", _benchmark),
    Layout("kitti_odometry", r"/image_[02]/\d+\.png", _odometry),
    Layout("kitti_raw", r"(?<!_extract)/image_0[02]/data/\d+\.png", _drive),
)
