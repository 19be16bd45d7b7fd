"""Matches a pair of image files into a folder of results."""

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.alignment.aligner import CORRECTION
from stereo_depth_ros.alignment.drift import nominal_rig
from stereo_depth_ros.alignment.pair import align_views
from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.camera.rectification import Image
from stereo_depth_ros.cloud.picture import draw_cloud, draw_disparity
from stereo_depth_ros.cloud.ply import write_ply
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.image.files import read_pair, write_png
from stereo_depth_ros.matcher import MatchResult
from stereo_depth_ros.pipeline import Frame, Pipeline, matcher_for
from stereo_depth_ros.pipeline.filters import ViewFilter
from stereo_depth_ros.pipeline.window import Window
from stereo_depth_ros.result_files import replacing
from stereo_depth_ros.settings import Settings

RESULT_NAMES = (
    *("disparity.pfm", "confidence.png", "valid.png", "preview.png", "labels.png"),
    *("depth.png", "cloud.ply", "cloud.png", "left_rectified.png", "right_rectified.png"),
)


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
    if clash := {path.resolve() for path in images} & {(out / name).resolve() for name in RESULT_NAMES}:
        raise DataError(f"The results would replace the input {clash.pop()}. Choose another folder.")
    left, right = read_pair(*images)
    frame = None
    if calibration_files:
        calibration = load_calibration(calibration_files)
        rectify = is_raw(left, right, calibration, settings.baseline) if rectify is None else rectify
        log("The images are taken as raw, and rectified." if rectify else "The images are taken as rectified.")
        with closing(Pipeline(replace(settings, rectify=rectify), log)) as pipeline:
            frame = pipeline.process_images(left, right, calibration)
        _log_alignment(frame.measures, frame.warnings, log)
        result: MatchResult = frame.result
        left = frame.left
    else:
        result = _match_uncalibrated(left, right, settings, log)

    with replacing(out, RESULT_NAMES) as draft:
        _write_match(draft, left, result)
        if frame:
            _write_geometry(draft, frame, bool(rectify))
        written = [name for name in RESULT_NAMES if (draft / name).exists()]
    return f"{result.valid.mean():.1%} of the pixels are valid. Wrote {', '.join(written)} to {out}."


def _match_uncalibrated(left: Image, right: Image, settings: Settings, log: Callable[[str], None]) -> MatchResult:
    rig = nominal_rig(left)
    try:
        aligned = align_views((left, right), rig, settings)
    except FrameError as error:
        raise FrameError(f"{error} Without --calibration, the pair is taken as rectified.") from error
    _log_alignment(aligned.measures, aligned.warnings, log)
    with matcher_for(settings, log) as matcher:
        return ViewFilter(Window(rig, (), 1, 0), *aligned.seen, None)(matcher.match(*aligned.views))


def _log_alignment(measures: dict[str, float], warnings: list[str], log: Callable[[str], None]) -> None:
    if measures.get(CORRECTION):
        log(f"The rows were {measures[CORRECTION]:.1f} px out of line, and are corrected.")
    for warning in warnings:
        log(f"Warning: {warning}")


def _write_match(folder: Path, left: Image, result: MatchResult) -> None:
    _write_pfm(folder / "disparity.pfm", result.disparity)
    write_png(folder / "confidence.png", np.rint(result.confidence * 255).astype(np.uint8))
    write_png(folder / "valid.png", result.valid.astype(np.uint8) * 255)
    photograph = left if left.ndim == 3 else np.dstack([left] * 3)
    write_png(folder / "preview.png", np.hstack([photograph, draw_disparity(result.disparity, result.valid)]))
    if result.labels is not None:
        write_png(folder / "labels.png", result.labels.astype(np.uint8))


def _write_geometry(folder: Path, frame: Frame, rectified_here: bool) -> None:
    write_png(folder / "depth.png", frame.depth_millimetres())
    write_ply(folder / "cloud.ply", frame.result.points)
    write_png(folder / "cloud.png", draw_cloud(frame.result.points))
    if rectified_here:
        write_png(folder / "left_rectified.png", frame.left)
        write_png(folder / "right_rectified.png", frame.right)


def _write_pfm(path: Path, values: NDArray[np.float32]) -> None:
    height, width = values.shape
    path.write_bytes(f"Pf\n{width} {height}\n-1\n".encode() + values[::-1].astype("<f4").tobytes())
