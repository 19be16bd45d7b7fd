"""The rendered datasets: Scene Flow, Sintel and TartanAir."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np

from stereo_depth_ros.bags.poses import pose_matrix
from stereo_depth_ros.evaluation.datasets.maps import read_npy, read_pfm, read_picture, read_table, row_for
from stereo_depth_ros.evaluation.datasets.sample import Layout, MapFile, Sample, centred_rig, substitute
from stereo_depth_ros.evaluation.metrics import Map

PASS = r"(?:frames_(?:clean|final)pass(?:_webp)?|image_clean)"
TARTANAIR_FOCAL, TARTANAIR_BASELINE = 320.0, 0.25
UPRIGHT_FROM_NED = np.diag([1.0, -1.0, -1.0, 1.0])
NED_FROM_OPTICAL = np.eye(4)[[2, 0, 1, 3]]


def _read_unsigned(path: Path) -> Map:
    """The FlyingThings3D subset stores the left view's disparities as negative numbers."""
    return np.abs(read_pfm(path))


def _scene_flow(lefts: Sequence[Path]) -> list[Sample]:
    folder = lefts[0].parent
    truth = substitute(folder, PASS, "disparity")
    read = _read_unsigned if folder.parent.name == "image_clean" else read_pfm
    split = "test" if "TEST" in folder.parts[-4:] else "val" if folder.parts[-3] == "val" else "train"
    make_rig = partial(centred_rig, 450.0 if "15mm_focallength" in folder.parts else 1050.0, 1.0, -0.5)
    return [
        Sample(
            left,
            folder.with_name("right") / left.name,
            MapFile(truth / f"{left.stem}.pfm", read),
            split=split,
            make_rig=make_rig,
        )
        for left in lefts
    ]


def _read_sintel(path: Path) -> Map:
    """A 24-bit number in 1/16384 px, with red as its highest byte."""
    return np.asarray(read_picture(path, np.uint8, 3) @ np.array([1, 1 << 8, 1 << 16]) / 16384, np.float32)


def _sintel(lefts: Sequence[Path]) -> list[Sample]:
    scene, rendering = lefts[0].parent.name, lefts[0].parents[1]
    right, truth = rendering.with_name(rendering.name.replace("_left", "_right")), rendering.with_name("disparities")
    return [Sample(left, right / scene / left.name, MapFile(truth / scene / left.name, _read_sintel)) for left in lefts]


def _read_tartanair(path: Path) -> Map:
    """Depth in metres: an array in the first version, the four bytes of each float as a PNG in the second."""
    depth = read_npy(path) if path.suffix == ".npy" else read_picture(path, np.uint8, 4).view("<f4")[..., 0]
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(TARTANAIR_FOCAL * TARTANAIR_BASELINE / depth, np.float32)


def _tartanair(lefts: Sequence[Path]) -> list[Sample]:
    root, camera = lefts[0].parents[1], lefts[0].parent.name.removeprefix("image_")
    other, suffix = ("right", "npy") if camera == "left" else (camera.replace("lcam", "rcam"), "png")
    track = root / f"pose_{camera}.txt"
    poses = read_table(track, 7) if track.exists() else None
    samples = []
    for left in lefts:
        pose = None
        if poses is not None:
            row = row_for(poses, left, track)
            pose = UPRIGHT_FROM_NED @ pose_matrix(row[:3], row[3:]) @ NED_FROM_OPTICAL
        samples.append(
            Sample(
                left,
                root / f"image_{other}" / left.name.replace(camera, other),
                MapFile(root / f"depth_{camera}" / f"{left.stem}_depth.{suffix}", _read_tartanair),
                make_rig=partial(centred_rig, TARTANAIR_FOCAL, TARTANAIR_BASELINE, 0.0),
                pose=pose,
            )
        )
    return samples


LAYOUTS = (
    Layout("sceneflow", rf"{PASS}/(.+/)?left/\d+\.(png|webp)", _scene_flow),
    Layout("sintel", r"/(clean|final)_left/[^/]+/frame_\d+\.png", _sintel),
    Layout("tartanair", r"/image_(left/\d+_left|lcam_front/\d+_lcam_front)\.png", _tartanair),
)
