"""The right view's drift as a smooth field: fitted to matches, and undone by a warp."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from stereo_depth_ros.alignment.matches import Floats, Matches
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.image.pixels import Image, Mask

HARMLESS = 0.4  # px of drift that is left alone

_FLOOR = 0.08  # px; no match is trusted more than this
_TRIALS = 150
_CELL = 16  # px between the points at which the warp is solved
_STAND_IN = 2  # px beyond the image for which its outermost pixels match well enough
_GRID = (np.indices((8, 8)).reshape(2, -1).T + 0.5) / 8

_CHOICES = np.array(
    [(1, roll, scale, *keystones) for roll in (0, 1) for scale in (0, 1) for keystones in ((0, 0), (1, 0), (1, 1))]
)
_SHIFTS = _CHOICES[:, None] * np.eye(5)
# A camera that tilts has a keystone in step with its offset.
_TILTS = _SHIFTS[::3] - np.outer(np.eye(5)[4], np.eye(5)[0])
_MODELS = np.concatenate([_SHIFTS, _TILTS])
_PRICES = np.einsum("mii->mi", _MODELS) @ [0, 2, 3, 6, 5]  # what each term must gain, in the fit's cost


@dataclass(frozen=True)
class Drift:
    """Nearly a homography about the right principal point.

    The keystone from left to right moves rows only. A turn of the camera would also move the columns, by more than the
    rows can tell; and in real rigs this term comes from the lenses, where bending the columns makes depth worse.
    The same holds for a scale that hardly shows in the rows.
    """

    rig: StereoRig
    terms: tuple[float, ...] = (0.0,) * 5
    """Offset, roll, scale and both keystones, in units of the focal length."""

    def __bool__(self) -> bool:
        return any(self.terms)

    def __str__(self) -> str:
        return f"offset {self.offset:+.2f} px, roll {self.roll:+.2f} degrees, scale {self.scale:+.2%}"

    @property
    def offset(self) -> float:
        """Pixels by which the right view lies too low, at its principal point."""
        return 0 - self.terms[0] * self.rig.fy  # never -0.0

    @property
    def roll(self) -> float:
        """Degrees by which the right view is turned clockwise."""
        return 0 - math.degrees(math.atan2(self.terms[1], 1 + self.terms[2]))

    @property
    def scale(self) -> float:
        """The fraction by which the right view is too large."""
        return 1 / math.hypot(self.terms[1], 1 + self.terms[2]) - 1

    @cached_property
    def size(self) -> float:
        """The root mean square of the vertical error over the view, in pixels."""
        return self.distance(Drift(self.rig))

    def moved(self, points: Floats) -> Floats:
        """The proper places of points [N, 2] of the drifted right view."""
        shift, roll, scale, across, down = self.terms
        centre, focal = np.array([self.rig.cx_right, self.rig.cy]), np.array([self.rig.fx, self.rig.fy])
        rays = (points - centre) / focal
        widening = scale if abs(scale) * self.rig.height / 2 > HARMLESS else 0
        turned = rays @ [[1 + widening, roll], [-roll, 1 + scale]] + [0, shift]
        moved: Floats = turned / (1 + rays @ [[0, across], [down, down]]) * focal + centre
        return moved

    def corrected(self, matches: Matches) -> Matches:
        return Matches(matches.left, self.moved(matches.right), matches.spread)

    def distance(self, other: "Drift", points: Floats | None = None) -> float:
        """The root mean square of the rows' difference, in pixels: at these points, or over the view."""
        points = _GRID * (self.rig.width, self.rig.height) if points is None else points
        return float(np.sqrt(np.mean((self.moved(points) - other.moved(points))[:, 1] ** 2)))

    def undo(self, right: Image) -> Image:
        """The right view as a sound rig would have seen it; the same array if nothing has drifted."""
        if not self:
            return right
        return np.asarray(cv2.remap(right, *self._sources, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.uint8)

    def undo_mask(self, seen: Mask | None) -> Mask | None:
        """The same of the pixels that the camera sees, None being all. What the warp uncovers is not seen."""
        if not self:
            return seen
        (x, y), margin = self._sources, np.float32(_STAND_IN)
        pixels = np.ones(x.shape, np.uint8) if seen is None else seen.view(np.uint8)
        padded = np.pad(pixels, _STAND_IN, mode="edge")
        return np.asarray(cv2.remap(padded, x + margin, y + margin, cv2.INTER_NEAREST)).view(bool)

    @cached_property
    def _sources(self) -> tuple[Floats, Floats]:
        """Where each proper pixel lies in the drifted view: solved on a coarse grid with a margin, then enlarged."""
        width, height = self.rig.width, self.rig.height
        cells = np.indices((height // _CELL + 3, width // _CELL + 3))
        proper = sources = (cells[::-1].reshape(2, -1).T - 0.5) * _CELL - 0.5
        for _ in range(4):
            sources = sources + proper - self.moved(sources)
        x, y = (
            cv2.resize(plane, None, fx=_CELL, fy=_CELL)[_CELL : _CELL + height, _CELL : _CELL + width].copy()
            for plane in np.ascontiguousarray(sources.T, np.float32).reshape(cells.shape)
        )
        return x, y


def fit_drift(matches: Matches, rig: StereoRig) -> Drift:
    """Wrong matches have no say, and a term that the matches do not clearly show stays 0."""
    design, wanted = drift_equations(matches, rig)
    # The best of many exact fits of offset, roll and scale to three matches.
    triples = np.random.default_rng(0).integers(len(matches), size=(_TRIALS, 3))
    rows = design[triples, :3]
    normal = rows.transpose(0, 2, 1) @ rows + np.diag([1e-3, 10, 10])
    trials = np.linalg.solve(normal, rows.transpose(0, 2, 1) @ wanted[triples, None])[..., 0]
    errors = wanted - trials @ design[:, :3].T
    errors = errors[np.minimum(errors**2, 0.4).sum(1).argmin()]

    # Each model is the full one, with the terms that it lacks projected out.
    terms, _, errors = robust_fit(design @ _MODELS, wanted, matches.spread, errors, 6)
    scaled = errors / np.hypot(matches.spread, _FLOOR)
    noise = max(1.5 * float(np.median(np.abs(scaled), axis=1).min()), 0.7)
    best = (np.log1p((scaled / noise) ** 2 / 4).sum(1) + _PRICES).argmin()
    return Drift(rig, tuple((_MODELS[best] @ terms[best]).tolist()))


def drift_equations(matches: Matches, rig: StereoRig) -> tuple[Floats, Floats]:
    """[N, 5] and [N]: the first times a drift's terms gives the second, in pixels."""
    u, v = ((matches.right - (rig.cx_right, rig.cy)) / (rig.fx, rig.fy)).T
    proper = (matches.left[:, 1] - rig.cy) / rig.fy
    return np.stack([np.ones_like(u), u, v, -u * proper, -v * proper], 1) * rig.fy, -matches.rise


def robust_fit(
    design: Floats, wanted: Floats, spread: Floats, errors: Floats, rounds: int
) -> tuple[Floats, Floats, Floats]:
    """Reweighted least squares from a first fit's `errors`: the terms, their standard errors, and the new errors.

    `design` may be a stack of several models' equations.
    """
    spread = np.hypot(spread, _FLOOR)
    for _ in range(rounds):
        noise = spread * np.maximum(1.5 * np.median(np.abs(errors) / spread, axis=-1, keepdims=True), 0.5)
        weighted = design.swapaxes(-1, -2) / ((noise + errors**2 / noise / 9) ** 2)[..., None, :]
        covariance = np.linalg.inv(weighted @ design + np.eye(design.shape[-1]))
        terms = covariance @ (weighted @ wanted)[..., None]
        errors = wanted - (design @ terms)[..., 0]
    return terms[..., 0], np.sqrt(np.einsum("...ii->...i", covariance)), errors


def nominal_rig(image: Image) -> StereoRig:
    """For a pair that has no calibration: a usual lens, with both principal points in the middle."""
    height, width = image.shape[:2]
    focal, cx = 0.75 * max(width, height), (width - 1) / 2
    return StereoRig(width, height, focal, focal, cx, (height - 1) / 2, cx, 0.1)
