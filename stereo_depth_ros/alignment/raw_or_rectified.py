"""Tells from a pair's rows whether it is raw or rectified. A file, unlike a topic, has no name that says so."""

import math
from contextlib import suppress

from stereo_depth_ros.alignment.rows import Alignment, measure_alignment
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError, FrameError
from stereo_depth_ros.image.pixels import Image


def differs_only_by_drift(calibration: StereoCalibration) -> bool:
    """Whether rectifying does no more than auto_align would, as with what `align` writes for a rectified pair."""
    return calibration.left.is_ideal and not any(calibration.right.d)


def is_raw(left: Image, right: Image, calibration: StereoCalibration, baseline: float | None = None) -> bool:
    """Raises FrameError when it matters and the images do not tell."""
    size = left.shape[1], left.shape[0]
    calibration = calibration.for_images(size, colour=left.ndim == 3)
    if calibration.is_ideal:
        return False
    if calibration.raw_only:  # only clear evidence overrules it, and then the calibration is refused
        rectifier = Rectifier(calibration, size, True, baseline)
        as_given, rectified = measure_alignment(left, right, rectifier.rig), _either_way(left, right, rectifier)
        return not (as_given and rectified and as_given.is_clearly_better_than(rectified))
    rectifiers = []
    for raw in (False, True):
        with suppress(CalibrationError):
            rectifiers.append(Rectifier(calibration, size, raw, baseline))
    if len(rectifiers) < 2:  # the calibration serves one kind of image, or none
        return bool(rectifiers) and rectifiers[0].raw
    as_given, rectified = (_either_way(left, right, rectifier) for rectifier in rectifiers)
    if as_given and rectified:
        if rectified.is_clearly_better_than(as_given):
            return True
        if as_given.is_clearly_better_than(rectified):
            return False
        if as_given.fault and rectified.fault:  # wrong either way, which the alignment check goes on to explain
            return rectified.vertical_error < as_given.vertical_error
    elif (measured := as_given or rectified) and not measured.fault:
        return measured is rectified
    if differs_only_by_drift(calibration):
        return True
    raise FrameError("The images do not show whether they are raw or rectified. Pass --rectify or --no-rectify.")


def _either_way(left: Image, right: Image, rectifier: Rectifier) -> Alignment | None:
    """Whether a pair is raw does not depend on whether it is swapped."""
    found = measure_alignment(*rectifier(left, right), rectifier.rig, outlines=math.inf)
    if found and found.fault:
        exchanged = measure_alignment(*rectifier(right, left), rectifier.rig, outlines=math.inf)
        if exchanged and not exchanged.fault:
            return exchanged
    return found
