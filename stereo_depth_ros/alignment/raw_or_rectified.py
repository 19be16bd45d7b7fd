"""Tells from a pair's rows whether it is raw or rectified. A file, unlike a topic, has no name that says so."""

from contextlib import suppress

from stereo_depth_ros.alignment.rows import Alignment, alignment_of, measure_alignment
from stereo_depth_ros.camera.rectification import Image, Rectifier
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError, FrameError


def _is_clearly_better(one: Alignment, other: Alignment) -> bool:
    return 1.5 * one.vertical_error + 0.03 < other.vertical_error


def is_raw(left: Image, right: Image, calibration: StereoCalibration, baseline: float | None = None) -> bool:
    """Raises FrameError when it matters and the images do not tell."""
    size = left.shape[1], left.shape[0]
    calibration = calibration.for_images(size, colour=left.ndim == 3)
    if calibration.is_ideal:
        return False
    if calibration.raw_only:  # only clear evidence overrules it, and then the calibration is refused
        as_given = measure_alignment(left, right)
        rectified = alignment_of(left, right, Rectifier(calibration, size, True, baseline))
        return not (as_given and rectified and not as_given.fault and _is_clearly_better(as_given, rectified))
    rectifiers = []
    for raw in (False, True):
        with suppress(CalibrationError):
            rectifiers.append(Rectifier(calibration, size, raw, baseline))
    if len(rectifiers) < 2:  # the calibration serves one kind of image, or none
        return bool(rectifiers) and rectifiers[0].raw
    as_given, rectified = (alignment_of(left, right, rectifier) for rectifier in rectifiers)
    if as_given and rectified:
        if _is_clearly_better(rectified, as_given):
            return True
        if _is_clearly_better(as_given, rectified):
            return False
        if as_given.fault and rectified.fault:  # wrong either way, which the alignment check goes on to explain
            return rectified.vertical_error < as_given.vertical_error
    elif (measured := as_given or rectified) and not measured.fault:
        return measured is rectified
    raise FrameError("The images do not show whether they are raw or rectified. Pass --rectify or --no-rectify.")
