"""The few frames that the report shows: the first and the worst, as pictures."""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.evaluation.comparison import ALL, CONSISTENCY, OURS, PUBLISHED, Comparison, Estimate
from stereo_depth_ros.evaluation.consistency import CONTRADICTION
from stereo_depth_ros.evaluation.datasets.sample import centred_rig
from stereo_depth_ros.evaluation.metrics import Map, Mask

WORST = 5
MOST_PIXELS = 500_000
STEPS = 32767
"""A cloud's disparities are 15 bits, 0 for none; the 16th says that the pixel is published."""
DISPARITY_COLOURS, ERROR_COLOURS = cv2.COLORMAP_TURBO, cv2.COLORMAP_INFERNO
LARGEST_ERROR, LARGEST_DISAGREEMENT = 5.0, 2 * CONTRADICTION
BY_DENSITY, BY_CONSISTENCY, BY_TRUTH = range(3)
NO_VALUE = (88, 88, 88)


@dataclass(frozen=True)
class Exhibit:
    """Pictures are data URLs. `disparities` and `errors` are by method; the former has `truth` too."""

    rank: tuple[int, float]
    """By what the frame was judged, and how bad it is by that."""
    row: dict[str, Any]
    left: str
    disparities: dict[str, str]
    errors: dict[str, str]
    span: tuple[float, float]
    cloud: dict[str, Any]

    @property
    def has_truth(self) -> bool:
        return self.rank[0] == BY_TRUTH

    @property
    def size(self) -> int:
        texts = [self.left, *self.disparities.values(), *self.errors.values(), *self.cloud["maps"].values()]
        return sum(map(len, texts))


class _Kept(NamedTuple):
    """A frame that may be shown. Encoding waits until the end, since most are displaced by worse ones."""

    rank: tuple[int, float]
    row: dict[str, Any]
    pair: Comparison
    """With every `stride`-th row and column, but the whole image's rig."""
    stride: int
    disagreements: dict[str, Map]


class Gallery:
    def __init__(self) -> None:
        self._first: _Kept | None = None
        self._worst: list[_Kept] = []

    def offer(self, pair: Comparison, row: dict[str, Any], disagreements: dict[str, Map]) -> None:
        ours = row[OURS]
        if pair.has_truth:
            rank = BY_TRUTH, ours[ALL].get("bad2", 0.0)
        elif ours[CONSISTENCY]:
            rank = BY_CONSISTENCY, -ours[CONSISTENCY]["score"]
        else:
            rank = BY_DENSITY, -ours[PUBLISHED]["density"]
        if len(self._worst) < WORST or rank > self._worst[-1].rank:
            kept = _Kept(rank, row, *_reduced(pair), disagreements)
            self._first = self._first or kept
            self._worst = sorted([*self._worst, kept], key=lambda each: each.rank, reverse=True)[:WORST]

    def exhibits(self) -> dict[str, Exhibit]:
        """By their role: the first frame, unless it is among the worst, and then those."""
        roles = {f"Worst {place}" if place > 1 else "Worst": each for place, each in enumerate(self._worst, 1)}
        if self._first and not any(each is self._first for each in self._worst):
            roles = {"First": self._first, **roles}
        return {role: _exhibit(*kept) for role, kept in roles.items()}


def _reduced(pair: Comparison) -> tuple[Comparison, int]:
    """Pixels are picked, never averaged: a resized disparity map has flying points of its own."""
    stride = int(np.ceil(np.sqrt(pair.left.shape[0] * pair.left.shape[1] / MOST_PIXELS)))

    def picked(values: NDArray[Any]) -> NDArray[Any]:
        return values[::stride, ::stride].copy()

    estimates = {
        method: Estimate(picked(each.disparity), picked(each.valid)) for method, each in pair.estimates.items()
    }
    left, truth = picked(pair.left), picked(pair.truth) if pair.truth is not None and pair.has_truth else None
    return Comparison(pair.name, left, left, estimates, pair.rig, truth), stride


def _exhibit(
    rank: tuple[int, float], row: dict[str, Any], pair: Comparison, stride: int, disagreements: dict[str, Map]
) -> Exhibit:
    truth = pair.truth
    maps = {method: (each.disparity, each.valid) for method, each in pair.estimates.items()}
    if truth is not None:
        maps["truth"] = truth, np.isfinite(truth)
    shown = np.concatenate([values[valid] for values, valid in maps.values()])
    low, middle, high = (float(each) for each in (np.percentile(shown, (1, 50, 99)) if shown.size else (0, 1, 1)))
    high = max(high, low + 1)

    if truth is None:
        shares = {method: values / LARGEST_DISAGREEMENT for method, values in disagreements.items()}
    else:
        shares = {m: np.abs(each.disparity - truth) / LARGEST_ERROR for m, each in pair.estimates.items()}
    errors = {method: _heat_map(values, np.isfinite(values), ERROR_COLOURS) for method, values in shares.items()}
    disparities = {
        name: _heat_map((values - low) / (high - low), valid, DISPARITY_COLOURS)
        for name, (values, valid) in maps.items()
    }
    return Exhibit(rank, row, data_url(pair.left), disparities, errors, (low, high), _cloud(pair, maps, stride, middle))


def _cloud(pair: Comparison, maps: dict[str, tuple[Map, Mask]], stride: int, middle: float) -> dict[str, Any]:
    """What cloud.js reprojects. Without a calibration any camera gives the shapes, though not the sizes."""
    height, width = pair.left.shape[:2]
    rig = pair.rig or centred_rig(stride * width, 1.0, 0.0, stride * width, stride * height)
    offset = rig.offset
    largest = float(np.clip(max(np.nan_to_num(values).max() for values, _ in maps.values()) - offset, 1, 2 * rig.width))
    packed = {}
    for name, (values, valid) in maps.items():
        steps = np.clip(np.nan_to_num(values - offset) / largest * STEPS, 0, STEPS).round().astype(np.uint16)
        words = (steps | (valid.astype(np.uint16) << 15)).ravel()
        planes = np.concatenate([words >> 8, words & 255]).astype(np.uint8)  # high bytes apart compress better
        packed[name] = base64.b64encode(zlib.compress(planes.tobytes(), 3)).decode()
    return {
        "width": width,
        "height": height,
        "camera": [float(value) / stride for value in (rig.fx, rig.fy, rig.cx, rig.cy)],
        "step": largest / STEPS,
        "focus": max(1.0, middle - offset),
        "maps": packed,
    }


def _heat_map(shares: NDArray[Any], valid: Mask, colours: int) -> str:
    picture = cv2.applyColorMap((255 * np.clip(np.nan_to_num(shares), 0, 1)).astype(np.uint8), colours)
    if 0 < valid.mean() < 0.3:  # lidar: single pixels would be lost
        picture[~valid] = 0
        nearby = np.ones((3, 3), np.uint8)
        picture = np.where(valid[..., None], picture, cv2.dilate(picture, nearby))
        valid = np.asarray(cv2.dilate(valid.astype(np.uint8), nearby), bool)
    picture[~valid] = NO_VALUE
    return data_url(picture[..., ::-1])


def data_url(picture: NDArray[Any]) -> str:
    """Of an RGB or grey picture."""
    stored = np.ascontiguousarray(picture if picture.ndim == 2 else picture[..., ::-1])
    _, encoded = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, 88])
    return "data:image/jpeg;base64," + base64.b64encode(encoded.tobytes()).decode()


def css_gradient(colours: int) -> str:
    ramp = cv2.applyColorMap(np.linspace(0, 255, 16).astype(np.uint8)[None], colours)[0]
    return f"linear-gradient(90deg,{','.join(f'#{r:02x}{g:02x}{b:02x}' for b, g, r in ramp)})"
