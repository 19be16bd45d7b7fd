"""Matches a pair of image files into a folder of results."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.alignment.aligner import CORRECTION
from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.cloud.picture import draw_cloud, draw_disparity
from stereo_depth_ros.cloud.ply import write_ply
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.image.files import read_pair, write_png
from stereo_depth_ros.image.pixels import Image
from stereo_depth_ros.matcher import MatchResult
from stereo_depth_ros.pipeline import Frame, Pipeline
from stereo_depth_ros.result_files import replacing
from stereo_depth_ros.settings import Settings

RESULT_NAMES = (
    *("disparity.pfm", "confidence.png", "valid.png", "preview.png", "labels.png"),
    *("depth.png", "cloud.ply", "cloud.png", "left_rectified.png", "right_rectified.png"),
)
_MOST_POINTS_DRAWN = 1_000_000  # more than the picture has pixels


def match_files(
    images: Sequence[Path],
    calibration_files: Sequence[Path],
    out: Path,
    settings: Settings,
    rectify: bool | None,
    log: Callable[[str], None],
) -> str:
    """Replaces the `RESULT_NAMES` in `out` once all are ready, and returns a summary. `rectify` None finds out."""
    if out.exists() and not out.is_dir():
        raise DataError(f"{out} is a file, but the results need a folder.")
    inputs = [*images, Path(settings.mask_file).expanduser()]
    if clash := {path.resolve() for path in inputs} & {(out / name).resolve() for name in RESULT_NAMES}:
        raise DataError(f"The results would replace the input {clash.pop()}. Choose another folder.")
    left, right = read_pair(*images)
    calibration = load_calibration(calibration_files) if calibration_files else None
    if calibration:
        rectify = is_raw(left, right, calibration, settings.baseline) if rectify is None else rectify
        log("The images are taken as raw, and rectified." if rectify else "The images are taken as rectified.")
    with closing(Pipeline(replace(settings, rectify=bool(rectify)), log)) as pipeline:
        try:
            frame = pipeline.process_images(left, right, calibration)
        except FrameError as error:
            if calibration or "rectify" not in str(error):
                raise
            raise FrameError(f"{error} Without --calibration, the pair is taken as rectified.") from error
    if frame.measures.get(CORRECTION):
        log(f"The rows were {frame.measures[CORRECTION]:.1f} px out of line, and are corrected.")
    if frame.rig.fx < frame.full_rig.fx and not (settings.scale or calibration):  # with one, the pipeline has said so
        log(f"The images are too large to match whole, so the results are {frame.rig.width}x{frame.rig.height}.")
    for warning in frame.warnings:
        log(f"Warning: {warning}")

    with replacing(out, RESULT_NAMES) as draft:
        _write_match(draft, frame.left, frame.result)
        if calibration:
            _write_geometry(draft, frame)
        if rectify or frame.rig != frame.full_rig:
            write_png(draft / "left_rectified.png", frame.left)
            write_png(draft / "right_rectified.png", frame.right)
        written = [name for name in RESULT_NAMES if (draft / name).exists()]
    return f"{frame.result.valid.mean():.1%} of the pixels are valid. Wrote {', '.join(written)} to {out}."


def _write_match(folder: Path, left: Image, result: MatchResult) -> None:
    _write_pfm(folder / "disparity.pfm", result.disparity)
    write_png(folder / "confidence.png", np.rint(result.confidence * 255).astype(np.uint8))
    write_png(folder / "valid.png", result.valid.astype(np.uint8) * 255)
    photograph = left if left.ndim == 3 else np.dstack([left] * 3)
    write_png(folder / "preview.png", np.hstack([photograph, draw_disparity(result.disparity, result.valid)]))
    if result.labels is not None:
        write_png(folder / "labels.png", result.labels.astype(np.uint8))


def _write_geometry(folder: Path, frame: Frame) -> None:
    write_png(folder / "depth.png", frame.depth_millimetres())
    write_ply(folder / "cloud.ply", frame.result.points)
    step = math.ceil(math.sqrt(frame.result.valid.size / _MOST_POINTS_DRAWN))
    write_png(folder / "cloud.png", draw_cloud(frame.result.points[::step, ::step]))


def _write_pfm(path: Path, values: NDArray[np.float32]) -> None:
    height, width = values.shape
    path.write_bytes(f"Pf\n{width} {height}\n-1\n".encode() + values[::-1].astype("<f4").tobytes())
