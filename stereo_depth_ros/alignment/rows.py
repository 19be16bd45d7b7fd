"""Whether one rectified pair is what the matcher takes it for: left on the left, and a point in the same row."""

import math
from dataclasses import dataclass, replace

import numpy as np

from stereo_depth_ros.alignment.drift import HARMLESS, Drift, drift_equations, fit_drift, robust_fit
from stereo_depth_ros.alignment.matches import Floats, Matches, are_ambiguous, find_matches
from stereo_depth_ros.alignment.occlusions import outline_evidence
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.image.pixels import Image, Mask
from stereo_depth_ros.settings import Settings

SAME_IMAGE = "Both inputs show the same image. Check that the left and the right one come from different cameras."
CLEAR_OUTLINES = 3.0  # standard deviations

_MIN_MATCHES = 12
_BEYOND_INFINITY = -2.0  # px of disparity that calibration errors do not explain
_LARGEST_DRIFT = 0.02  # of the focal length, which is about a degree; but never less than
_ALWAYS_CORRECTED = 10.0  # px
_LARGEST_KEYSTONE = 0.025  # radians
_LARGEST_BARREL = 0.08  # as the distortion coefficient -k1
_LARGEST_ADVANCE = 0.3  # baselines by which one camera may seem to stand ahead of the other
_CERTAIN = 5  # standard errors


@dataclass(frozen=True, eq=False)
class Alignment:
    vertical_error: float
    """The median of |y_right - y_left| as given, in pixels."""
    residual: float
    """The same once `drift` is undone."""
    drift: Drift
    matches: Matches
    fault: str | None = None
    swapped: bool = False

    def is_clearly_better_than(self, other: "Alignment") -> bool:
        """Of two readings of the same cameras. A small error may be chance where both have drifted."""
        if self.fault or other.fault:
            return not self.fault
        if 1.5 * self.residual + 0.03 < other.residual:
            return True
        factor = 1.5 if self.drift.size < HARMLESS else 4
        return (
            factor * self.vertical_error + 0.03 < other.vertical_error and self.residual < 1.3 * other.residual + 0.03
        )


def measure_alignment(
    left: Image,
    right: Image,
    rig: StereoRig,
    limit: float = Settings.max_vertical_error,
    *,
    correct: bool = True,
    outlines: float = CLEAR_OUTLINES,
) -> Alignment | None:
    """None when the scene cannot tell.

    `limit` is the vertical error allowed: after undoing the drift or, if it is not to be corrected, as given.
    `outlines` is the evidence at which they show a swap; infinity saves that slow test.
    """
    found = find_matches(left, right)
    if len(found) < _MIN_MATCHES:
        return None
    drift = fit_drift(found, rig)
    # True matches lie near one smooth field; chance ones, and those of a chessboard's other squares, scatter.
    matches = found[np.abs(drift.corrected(found).rise) <= max(rig.height / 50, 4)]
    if len(matches) < max(_MIN_MATCHES, len(found) / 2):
        return None
    corrected = drift.corrected(matches)
    result = Alignment(matches.vertical_error, corrected.vertical_error, drift, matches)
    if rig.offset < -1 and np.quantile(np.abs(matches.right - matches.left).max(1), 0.9) < 0.15:
        return replace(result, fault=SAME_IMAGE)

    cause = _other_cause(result, rig) if drift.size > max(HARMLESS, limit / 2) else None
    behind = _behind(corrected, rig.offset)
    if behind.any() and not cause:
        fault = (
            "The left and right images seem swapped: the scene lies beyond infinity (median disparity "
            f"{np.median(corrected.disparity[behind]) - rig.offset:.1f} px). Exchange the two topics or files; if they "
            "are the right way round, they are raw and need rectify:=true, or the principal points are wrong."
        )
        ambiguous = are_ambiguous(left, right, matches[behind], rig.offset)
        return None if ambiguous else replace(result, fault=fault, swapped=True)
    rows = cause or _rows_fault(result, corrected if correct else matches, limit, correct)
    # In a pattern, the matches may all be one period out.
    far_out = np.abs(matches.rise) > 4
    if far_out.mean() > 0.25 and are_ambiguous(left, right, matches[far_out], rig.offset):
        return None
    if rows:
        return replace(result, fault=rows)
    if outlines < math.inf and _looks_inside_out(left, right, result, outlines):
        fault = (
            "The left and right images seem swapped: near things are hidden behind far ones. "
            "Exchange the two topics or files."
        )
        return replace(result, fault=fault, swapped=True)
    return result


def _behind(matches: Matches, offset: float) -> Mask:
    """The points beyond infinity, if they are enough to show a swap. Those that fit either way round have no say."""
    given, exchanged = matches.disparity - offset, -matches.disparity - offset
    behind, ahead = given < _BEYOND_INFINITY, (given > -_BEYOND_INFINITY) & (exchanged < _BEYOND_INFINITY)
    enough = behind.sum() >= max(_MIN_MATCHES, 3 * ahead.sum(), len(matches) / 4)
    return behind if enough else np.zeros_like(behind)


def _looks_inside_out(left: Image, right: Image, found: Alignment, needed: float) -> bool:
    """With cx_right above cx_left, a swapped pair may lie wholly before infinity, with near and far exchanged."""
    matches, offset = found.drift.corrected(found.matches), found.drift.rig.offset
    disparity = matches.disparity[np.abs(matches.rise) < 1]
    if offset > _BEYOND_INFINITY or len(disparity) < _MIN_MATCHES:
        return False
    if np.mean(-disparity - offset < _BEYOND_INFINITY) > 0.1:  # it would not fit the other way round
        return False
    lowest, highest = np.quantile(disparity, [0.02, 0.98])
    if np.mean(disparity - offset < _BEYOND_INFINITY) > 0.08:
        needed /= 2
    return highest - lowest > 2 and outline_evidence(left, found.drift.undo(right), lowest, highest) < -needed


def _other_cause(found: Alignment, rig: StereoRig) -> str | None:
    """Raw images and a camera that lags can pass for drift in the rows, but leave the columns wrong."""
    drift, matches = found.drift, found.drift.corrected(found.matches)
    x, y = ((matches.left - (rig.cx, rig.cy)) / (rig.fx, rig.fy)).T
    x_right = (matches.right[:, 0] - rig.cx_right) / rig.fx
    # Both make the error depend on a point's disparity, as no turn of a camera does.
    lens = max(_evidence(found, y * (x_right**2 - x**2) * rig.fy, _LARGEST_BARREL), 0)
    advance = abs(_evidence(found, y * (matches.disparity - rig.offset), _LARGEST_ADVANCE))
    stated = f"The rows are out of line: the vertical error is {found.vertical_error:.1f} px ({drift})"
    if advance > lens:
        return (
            f"{stated}, and greater for near things. One camera lags behind the other while the rig moves. "
            "Trigger both cameras together, and check their stamps."
        )
    if lens:
        return (
            f"{stated}, and bent as by a lens. Raw images need rectify:=true and a calibration that describes the "
            "lenses. If the images are rectified, one camera lags or the pair must be calibrated again."
        )
    if drift.size > max(_LARGEST_DRIFT * rig.fy, _ALWAYS_CORRECTED) or _has_keystone(found):
        return (
            f"{stated}, which is more than drift explains. Either one camera lags behind the other, or the images "
            "are raw and need rectify:=true, or the pair must be calibrated again."
        )
    return None


def _has_keystone(found: Alignment) -> bool:
    """Only one that shows in the rows counts: a narrow view leaves the angle vague."""
    drift = found.drift
    without = Drift(drift.rig, (*drift.terms[:3], 0.0, 0.0))
    return (
        max(map(abs, drift.terms[3:])) > _LARGEST_KEYSTONE and drift.distance(without, found.matches.right) > HARMLESS
    )


def _evidence(found: Alignment, effect: Floats, largest: float) -> float:
    """In standard errors, how surely the rows hold more than `largest` times this effect or its opposite; else 0."""
    design, wanted = drift_equations(found.matches, found.drift.rig)
    errors = wanted - design @ found.drift.terms
    design[:, 2] = found.matches.left[:, 1] - found.drift.rig.cy  # with both views' y, any error could be fitted
    terms, deviations, _ = robust_fit(np.column_stack([design, effect]), wanted, found.matches.spread, errors, 4)
    evidence = float(terms[-1] / deviations[-1])
    return evidence if abs(terms[-1]) > largest and abs(evidence) > _CERTAIN else 0.0


def _rows_fault(found: Alignment, matches: Matches, limit: float, correct: bool) -> str | None:
    """The median decides, unless a quarter of the view is out by twice as much."""
    error, where = matches.vertical_error, ""
    allowed = max(limit, 2 * float(np.median(matches.spread)))  # noise in the matches is not the rig's fault
    if error <= allowed:
        places = matches.left @ [1, 1j]
        neighbours = np.argpartition(np.abs(places[:, None] - places), 7)[:, :7]
        error, where = float(np.quantile(np.abs(np.median(matches.rise[neighbours], 1)), 0.75)), " in part of the view"
        if error <= 2 * allowed:
            return None
    stated = f"The rows are out of line: the vertical error is {error:.1f} px{where}"
    if correct:
        return (
            f"{stated} even after correcting the drift ({found.drift}), and max_vertical_error {limit:g}. Raw images "
            "need rectify:=true, and the cameras must expose together; otherwise calibrate the pair again."
        )
    return f"{stated} ({found.drift}), and max_vertical_error {limit:g}. Set auto_align:=true, or calibrate again."
