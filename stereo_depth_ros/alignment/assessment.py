"""What a calibration promises, and whether a pair of images bears it out."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from stereo_depth_ros.alignment.aligner import Aligner
from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.calibration import StereoCalibration, load_calibration
from stereo_depth_ros.camera.rectification import Rectifier, lens_coefficients
from stereo_depth_ros.camera.rig import Size, StereoRig
from stereo_depth_ros.errors import StereoError
from stereo_depth_ros.image.files import read_pair
from stereo_depth_ros.image.pixels import Views, check_size
from stereo_depth_ros.inference.size import default_range
from stereo_depth_ros.settings import Settings

DISPARITY_ERROR = 0.25  # px; the assumption behind the expected depth errors
_DISTANCES = (0.1, 0.25, 0.5, 1, 2, 5, 10, 20, 50, 100)
_GOOD_ROWS = 0.5  # px of vertical error


@dataclass
class Assessment:
    """As `check --json` prints it. What could not be worked out is None."""

    format_version: int = 1
    usable: bool = False
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    baseline_m: float | None = None
    focal_length_px: float | None = None
    width: int | None = None
    height: int | None = None
    horizontal_fov_deg: float | None = None
    vertical_fov_deg: float | None = None
    disparity_range: int | None = None
    min_depth_m: float | None = None
    max_depth_m: float | None = None
    depth_errors: list[dict[str, float]] = field(default_factory=list)
    pair_is_raw: bool | None = None
    vertical_error_px: float | None = None
    residual_px: float | None = None
    drift: dict[str, float] | None = None


def assess(
    files: Sequence[Path],
    size: Size | None = None,
    pair: tuple[Path, Path] | None = None,
    *,
    rectify: bool | None = None,
    baseline: float | None = None,
    disparity_range: int | None = None,
    auto_align: bool = True,
) -> Assessment:
    """Faults of the files go into `problems`; nothing is raised for them."""
    report = Assessment()
    try:
        calibration = load_calibration(files)
        images = read_pair(*pair) if pair else None
        if images:
            shown = images[0].shape[1], images[0].shape[0]
            if size not in (None, shown):
                report.notes.append(f"The pair's size, {shown[0]}x{shown[1]}, is used in place of --size.")
            size = shown
        if size:
            calibration = calibration.for_images(size, colour=images is not None and images[0].ndim == 3)
        rig = _assess_geometry(report, calibration, size, baseline)
        if rig:
            _describe(report, rig, disparity_range or default_range(rig.width))
        if rig and images:
            report.pair_is_raw = is_raw(*images, calibration, baseline) if rectify is None else rectify
            rectifier = Rectifier(calibration, (rig.width, rig.height), report.pair_is_raw, baseline)
            _assess_pair(report, images, Aligner(calibration, rectifier), rectifier(*images), auto_align)
    except StereoError as error:
        report.problems.append(str(error))
    report.usable = not report.problems
    return report


def _assess_pair(report: Assessment, given: Views, aligner: Aligner, views: Views, auto_align: bool) -> None:
    """Raises what the node would."""
    try:
        report.notes += aligner.align(given, views, None, Settings(auto_align=auto_align)).warnings
    finally:
        if found := aligner.latest:
            report.vertical_error_px, report.residual_px = found.vertical_error, found.residual
            drift = found.drift
            report.drift = {"offset_px": drift.offset, "roll_deg": drift.roll, "scale_percent": 100 * drift.scale}
    if found is None:
        report.problems.append("The pair has too little distinct detail in common to measure its rows.")
    elif aligner.correction:
        report.notes.append(
            "The rows are out of line, which auto_align corrects. `stereo-depth align` writes a corrected calibration."
        )
    elif found.vertical_error > _GOOD_ROWS:
        report.notes.append(f"A vertical error above {_GOOD_ROWS} px costs detail. Calibrating again would help.")


def _assess_geometry(
    report: Assessment, calibration: StereoCalibration, size: Size | None, baseline: float | None
) -> StereoRig | None:
    if calibration.variant:
        report.notes.append("The file may hold several calibrations; --size or --pair picks the one for your images.")
    size = size or calibration.left.image_size
    if not all(size):
        report.notes.append("The calibration states no image size. Pass --size for the field of view and depth range.")
    report.baseline_m = baseline or calibration.stated_baseline
    calibration.baseline(baseline)
    report.focal_length_px = calibration.left.p[0]
    if calibration.raw_only:
        report.notes.append("It describes raw cameras only, so the node needs rectify:=true.")
    else:
        calibration.check_rectified()
    lens_coefficients(calibration.left, "left")
    lens_coefficients(calibration.right, "right")
    if not all(size):
        return None
    check_size(*size)
    return calibration.rig(size, baseline)


def _describe(report: Assessment, rig: StereoRig, disparity_range: int) -> None:
    nearest, farthest = rig.depth_range(disparity_range)
    report.width, report.height, report.focal_length_px = rig.width, rig.height, rig.fx
    report.horizontal_fov_deg, report.vertical_fov_deg = rig.field_of_view
    report.disparity_range, report.min_depth_m, report.max_depth_m = disparity_range, nearest, farthest
    report.depth_errors = [
        {"depth_m": depth, "error_m": rig.depth_error(depth, DISPARITY_ERROR)}
        for depth in _DISTANCES
        if nearest <= depth <= farthest
    ]
