"""Measures a pair as it comes from the cameras, and tries the other readings of it before blaming drift."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property

from stereo_depth_ros.alignment.drift import HARMLESS
from stereo_depth_ros.alignment.raw_or_rectified import differs_only_by_drift
from stereo_depth_ros.alignment.rows import CLEAR_OUTLINES, Alignment, measure_alignment
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import CalibrationError
from stereo_depth_ros.image.pixels import Views

_SWAPPED = "The left and right images are swapped: only the other way round do they fit the calibration."
_RAW = "The rows are out of line, because the images are raw: rectified, they fit. Set rectify:=true."
_RECTIFIED = (
    "The rows are out of line, because the images are rectified already: as given, they fit. Set rectify:=false."
)


class Examiner:
    def __init__(self, calibration: StereoCalibration, rectifier: Rectifier) -> None:
        self._calibration, self._rectifier, self._rig = calibration, rectifier, rectifier.rig
        self._has_lens = not differs_only_by_drift(calibration)

    def examine(
        self, given: Views, views: Views, limit: float, correct: bool, thorough: bool, was_swapped: bool
    ) -> Alignment | None:
        """`views` is `given`, rectified. `thorough` adds the tests for faults that do not begin while running."""
        # Once outlines have shown a swap, a scene that shows it less clearly does not end the alarm.
        outlines = 1.0 if was_swapped else CLEAR_OUTLINES if thorough else math.inf
        found = measure_alignment(*views, self._rig, limit, correct=correct, outlines=outlines)
        if not found or not (found.fault or (thorough and found.drift.size > max(HARMLESS, limit / 2))):
            return found
        readings = []
        if self._rectifier.raw:  # swapped raw images get each other's lens, and look out of line
            readings += [(self._rectifier(*given[::-1]), _SWAPPED)] if found.fault else []
            readings += [(given, _RECTIFIED)] if self._has_lens else []
        elif self._for_raw:
            readings += [(self._for_raw(*given), _RAW)]
        # With auto_align off, drift is a fault too; but the readings compete as if it were on.
        fair = found if correct or not readings else measure_alignment(*views, self._rig, limit) or found
        for reading, fault in readings:
            other = measure_alignment(*reading, self._rig, limit, outlines=math.inf)
            if other and other.is_clearly_better_than(fair):
                return replace(found, fault=fault, swapped=fault is _SWAPPED)
        return found

    @cached_property
    def _for_raw(self) -> Rectifier | None:
        if self._has_lens:
            with suppress(CalibrationError):
                return Rectifier(self._calibration, (self._rig.width, self._rig.height), True, self._rig.baseline)
        return None
