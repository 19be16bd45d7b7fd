"""Why two views have no corner in common near the same row: one is turned over, or lies far above the other."""

import numpy as np

from stereo_depth_ros.alignment.drift import Drift
from stereo_depth_ros.alignment.matches import REACH, are_ambiguous, find_matches
from stereo_depth_ros.alignment.rows import Alignment
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.image.pixels import Image, to_grey

_MIN_MATCHES = 24
_FLIPS = (
    ((0, 1), "upside down"),
    ((1,), "mirrored from left to right"),
    ((0,), "mirrored from top to bottom"),
)


def find_mounting_fault(left: Image, right: Image, rig: StereoRig) -> Alignment | None:
    """For a pair whose rows could not be measured. None unless another reading of it gives many matches that agree."""
    left, right = to_grey(left), to_grey(right)
    for axes, how in (((), ""), *_FLIPS):
        turned = np.flip(right, axes).copy()
        matches = find_matches(left, turned, reach=1)
        if len(matches) < _MIN_MATCHES:
            continue
        rise = float(np.median(matches.rise))
        matches = matches[np.abs(matches.rise - rise) < rig.height / 20]
        if not how and abs(rise) < 0.9 * REACH * rig.height:
            return None  # the views are as they should be
        if len(matches) >= _MIN_MATCHES and not are_ambiguous(left, right, matches, rig.offset, turned):
            fault = (
                f"One image is {how}, and the other is not. Check the driver's flip settings, and the mount."
                if how
                else f"The rows are out of line: the vertical error is {abs(rise):.0f} px. Check that both cameras "
                "have the same video mode and crop, and calibrate the pair again."
            )
            return Alignment(matches.vertical_error, matches.vertical_error, Drift(rig), matches, fault)
    return None
