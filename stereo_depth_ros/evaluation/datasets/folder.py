"""A user's own pairs: `left/` and `right/` folders, or files with `left` and `right` in their names."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets.maps import read_npy, read_pfm, read_picture, read_pose_matrices
from stereo_depth_ros.evaluation.datasets.sample import Layout, MapFile, Sample, existing
from stereo_depth_ros.evaluation.metrics import Map

LEFT = r"(?<![A-Za-z])(?:left|Left|LEFT)(?![A-Za-z])"
IMAGE = r"\.(?i:png|jpe?g|bmp|ppm|pgm|tiff?|webp)"
NOT_A_VIEW = r"(?![^/]*(?i:disp|depth|label|instance|mask))"
MAP_FOLDERS = {"disparity", "disp", "camera_disparity", "labels", "instances"}
MAP_SUFFIXES = (".pfm", ".npy", ".png", ".tiff", ".tif")
SPLITS = {"val": "val", "validation": "val", "test": "test", "testing": "test"}


def _read_disparity(path: Path) -> Map:
    if path.suffix in (".pfm", ".npy"):
        return read_pfm(path) if path.suffix == ".pfm" else read_npy(path)
    stored = read_picture(path)
    if stored.dtype not in (np.uint16, np.float32):
        raise DataError(f"{path} holds {stored.dtype}, whose scale is unknown: save PFM, NPY or 16-bit PNG in 1/256 px")
    return np.asarray(stored / (256 if stored.dtype == np.uint16 else 1), np.float32)


def _read_labels(path: Path) -> NDArray[np.uint8]:
    return read_picture(path, np.uint8)


def _read_instances(path: Path) -> NDArray[np.int32]:
    return read_picture(path).astype(np.int32)


def _renamed(name: str, word: str) -> str:
    """`name` with `word` in place of `left`, in the same case."""
    return re.sub(LEFT, lambda left: {"left": word, "Left": word.title(), "LEFT": word.upper()}[left[0]], name)


def _calibration_files(root: Path) -> tuple[Path, ...]:
    for names in (("left.yaml", "right.yaml"), ("calibration.yaml",), ("calib.txt",), ("ost.txt",)):
        if found := existing(*(root / name for name in names)):
            return found
    return ()


def _samples(lefts: Sequence[Path]) -> list[Sample]:
    folder = lefts[0].parent
    sided = bool(re.search(LEFT, folder.name)) and (
        folder.name.lower() == "left" or folder.with_name(_renamed(folder.name, "right")).is_dir()
    )
    root = folder.parent if sided else folder
    if MAP_FOLDERS & {folder.name, root.name}:
        return []
    rights = root / _renamed(folder.name, "right") if sided else folder

    def beside(left: Path, words: Sequence[str], read: Callable[[Path], NDArray[Any]]) -> MapFile:
        stems = [root / word / stem for word in words for stem in (left.stem, _renamed(left.stem, word))]
        if not sided:
            stems += [root / _renamed(left.stem, word) for word in words]
        found = (path for stem in stems for suffix in MAP_SUFFIXES if (path := Path(f"{stem}{suffix}")).exists())
        return MapFile(next(found, Path(f"{stems[0] if sided else stems[-len(words)]}.png")), read)

    lefts = [left for left in lefts if sided or re.search(LEFT, left.stem)]
    if not lefts:
        return []
    poses = None
    if (root / "poses.txt").exists():
        poses = read_pose_matrices(root / "poses.txt")
        if len(poses) != len(lefts):
            raise DataError(f"{root / 'poses.txt'} has {len(poses)} rows for {len(lefts)} pairs")
    calibration = _calibration_files(root)
    return [
        Sample(
            left,
            (existing(rights / _renamed(left.name, "right")) or (rights / _right_name(left, sided),))[0],
            beside(left, ("disparity", "disp"), _read_disparity),
            beside(left, ("labels",), _read_labels),
            beside(left, ("instances",), _read_instances),
            name=left.stem,
            split=SPLITS.get(root.name, "train"),
            calibration_files=calibration,
            raw=None,
            pose=None if poses is None else poses[index],
            camera_disparity=beside(left, ("camera_disparity",), _read_disparity),
        )
        for index, left in enumerate(lefts)
    ]


def _right_name(left: Path, sided: bool) -> str:
    return left.name if sided else _renamed(left.name, "right")


LAYOUTS = (Layout("folder", rf"/{NOT_A_VIEW}[^/]*{LEFT}[^/]*(/[^/]+)?{IMAGE}", _samples),)
