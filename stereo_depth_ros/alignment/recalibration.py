"""Measures a rig's drift over many pairs, and moves it into the right camera's calibration."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from stereo_depth_ros.alignment.aligner import Aligner
from stereo_depth_ros.alignment.drift import Drift, fit_drift
from stereo_depth_ros.alignment.matches import Floats, Matches
from stereo_depth_ros.alignment.rows import Alignment
from stereo_depth_ros.camera.pinhole import CameraCalibration, flat, matrix
from stereo_depth_ros.camera.rectification import FISHEYE, Rectifier, lens_coefficients
from stereo_depth_ros.camera.stereo import StereoCalibration
from stereo_depth_ros.errors import DataError, FrameError
from stereo_depth_ros.image.pixels import Views
from stereo_depth_ros.settings import Settings

_AGREEING = 0.5  # px between one pair's drift and that of all
_NEEDED = 0.8  # of the pairs that can tell


@dataclass(frozen=True)
class Recalibration:
    left: CameraCalibration
    right: CameraCalibration
    drift: Drift
    pairs: int
    """Those that the drift rests on."""
    error_before: float
    error_after: float
    """Median vertical errors, in pixels."""


def recalibrate(
    pairs: Sequence[Views], calibration: StereoCalibration, raw: bool, baseline: float | None = None
) -> Recalibration:
    """Raises DataError unless most pairs show one and the same drift, and no other fault."""
    size = pairs[0][0].shape[1], pairs[0][0].shape[0]
    rectifier = Rectifier(calibration, size, raw, baseline)
    aligner, settings = Aligner(calibration, rectifier), Settings()
    found: list[Alignment] = []
    faults = []
    for given in pairs:
        try:
            aligner.align(given, rectifier(*given), None, settings)
        except FrameError as error:
            faults.append(str(error))
        else:
            found += [aligner.latest] if aligner.latest else []
    telling = len(found) + len(faults)
    if not telling:
        raise DataError("No pair has enough distinct detail to measure its rows. Record a scene with more texture.")
    if len(found) < _NEEDED * telling:
        raise DataError(f"{len(faults)} of {telling} pairs have a fault that is not drift. The first: {faults[0]}")
    drift = fit_drift(Matches.joined([each.matches for each in found]), rectifier.rig)
    agreeing = [each for each in found if each.drift.distance(drift, each.matches.right) < _AGREEING]
    if len(agreeing) < _NEEDED * len(found):
        raise DataError(
            f"Only {len(agreeing)} of {len(found)} pairs show the same drift. Either the rig was knocked during the "
            "recording, or one camera lags or is loose. Use pairs from after the knock."
        )
    matches = Matches.joined([each.matches for each in agreeing])
    drift = fit_drift(matches, rectifier.rig)
    left, right = calibration.left.fitted(size, "left"), calibration.right.fitted(size, "right")
    # The rows that the rectifier gives both views, and the baseline where ROS has it.
    projection = [*left.p[:3], 0, *left.p[4:7], 0, 0, 0, 1, 0]
    left = replace(left, p=flat(projection))
    projection[2:4] = right.p[2], -rectifier.rig.fx * rectifier.rig.baseline
    drifted = replace(right, p=flat(projection))
    right = _absorbing(drifted, drift)
    corrected = drift.corrected(matches)
    unmet = (_raw_pixels(drifted, matches.right) - _raw_pixels(right, corrected.right))[:, 1]
    after = float(np.median(np.abs(corrected.rise + unmet)))
    return Recalibration(left, right, drift, len(agreeing), matches.vertical_error, after)


def _absorbing(camera: CameraCalibration, drift: Drift) -> CameraCalibration:
    """The camera whose rectified view is this one's with the drift undone. K, D and R change; P does not."""
    grid = np.indices((24, 24)).reshape(2, -1).T / 23 * (camera.width - 1, camera.height - 1)
    raw = _raw_pixels(camera, grid)
    seen = ((raw > -0.1 * camera.width) & (raw < np.multiply(camera.image_size, 1.1))).all(1)
    raw, proper = raw[seen], drift.moved(grid[seen])
    if camera.distortion_model in FISHEYE:
        bending = 2
    else:  # a keystone of the rows alone takes the tangential terms
        bending = 4 if any(camera.d) or drift.terms[3] else 0
        camera = replace(camera, d=camera.d + (0.0,) * (5 - len(camera.d)))

    def changed(by: Floats) -> CameraCalibration:
        k, d = np.array(camera.k), np.array(camera.d)
        k[[0, 4, 2, 5]] += by[3:7] * camera.k[0]
        d[:bending] += by[7:]
        return replace(camera, k=flat(k), d=flat(d), r=flat(cv2.Rodrigues(by[:3])[0] @ matrix(camera.r)))

    def errors(by: Floats) -> Floats:
        """Columns count more: what is left in the rows, auto_align can still see."""
        return np.ravel((_raw_pixels(changed(by), proper) - raw) * (3, 1))

    change = np.zeros(7 + bending)
    for _ in range(4):  # Gauss-Newton
        now = errors(change)
        slopes = np.transpose([(errors(change + step) - now) / 1e-6 for step in 1e-6 * np.eye(len(change))])
        change = change - np.linalg.lstsq(slopes, now, rcond=1e-6)[0]
    return changed(change)


def _raw_pixels(camera: CameraCalibration, rectified: Floats) -> Floats:
    unproject = np.linalg.inv(matrix(camera.p)[:, :3] @ matrix(camera.r))
    rays = (rectified @ unproject[:, :2].T + unproject[:, 2])[:, None]
    project = cv2.fisheye.projectPoints if camera.distortion_model in FISHEYE else cv2.projectPoints
    return np.asarray(project(rays, np.zeros(3), np.zeros(3), matrix(camera.k), lens_coefficients(camera, "right"))[0])[
        :, 0
    ]
