"""The few frames that the report shows: the first and the worst, kept as encoded pictures."""

from __future__ import annotations

import base64
import zlib
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.evaluation.comparison import ALL, CONSISTENCY, OURS, PUBLISHED, Comparison
from stereo_depth_ros.evaluation.consistency import CONTRADICTION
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


class Gallery:
    def __init__(self) -> None:
        self.first: Exhibit | None = None
        self.worst: list[Exhibit] = []

    def offer(self, pair: Comparison, row: dict[str, Any], disagreements: dict[str, Map]) -> None:
        ours = row[OURS]
        if pair.has_truth:
            rank = BY_TRUTH, ours[ALL].get("bad2", 0.0)
        elif ours[CONSISTENCY]:
            rank = BY_CONSISTENCY, -ours[CONSISTENCY]["score"]
        else:
            rank = BY_DENSITY, -ours[PUBLISHED]["density"]
        if len(self.worst) < WORST or rank > self.worst[-1].rank:
            exhibit = _exhibit(pair, row, rank, disagreements)
            self.first = self.first or exhibit
            self.worst = sorted([*self.worst, exhibit], key=lambda each: each.rank, reverse=True)[:WORST]


def _exhibit(pair: Comparison, row: dict[str, Any], rank: tuple[int, float], disagreements: dict[str, Map]) -> Exhibit:
    height, width = pair.left.shape[:2]
    # Pixels are picked, never averaged: a resized disparity map has flying points of its own.
    stride = int(np.ceil(np.sqrt(height * width / MOST_PIXELS)))
    picked = np.s_[::stride, ::stride]
    truth = pair.truth if pair.has_truth else None
    maps = {method: (each.disparity[picked], each.valid[picked]) for method, each in pair.estimates.items()}
    if truth is not None:
        maps["truth"] = truth[picked], np.isfinite(truth[picked])
    shown = np.concatenate([values[valid] for values, valid in maps.values()])
    low, middle, high = (float(each) for each in (np.percentile(shown, (1, 50, 99)) if shown.size else (0, 1, 1)))
    high = max(high, low + 1)

    if truth is None:
        shares = {method: values / LARGEST_DISAGREEMENT for method, values in disagreements.items()}
    else:
        shares = {
            m: np.abs(each.disparity[picked] - truth[picked]) / LARGEST_ERROR for m, each in pair.estimates.items()
        }
    errors = {method: _heat_map(values, np.isfinite(values), ERROR_COLOURS) for method, values in shares.items()}
    disparities = {
        name: _heat_map((values - low) / (high - low), valid, DISPARITY_COLOURS)
        for name, (values, valid) in maps.items()
    }
    left = pair.left[picked]
    left_url = data_url(left)
    return Exhibit(rank, row, left_url, disparities, errors, (low, high), _cloud(pair, maps, stride, middle))


def _cloud(pair: Comparison, maps: dict[str, tuple[Map, Mask]], stride: int, middle: float) -> dict[str, Any]:
    """What cloud.js reprojects. Without a calibration any camera gives the shapes, though not the sizes."""
    height, width = pair.left.shape[:2]
    rig = pair.rig
    fx, fy, cx, cy = (rig.fx, rig.fy, rig.cx, rig.cy) if rig else (width, width, width / 2, height / 2)
    offset = rig.offset if rig else 0.0
    largest = float(np.clip(max(np.nan_to_num(values).max() for values, _ in maps.values()) - offset, 1, 2 * width))
    packed = {}
    for name, (values, valid) in maps.items():
        steps = np.clip(np.nan_to_num(values - offset) / largest * STEPS, 0, STEPS).round().astype(np.uint16)
        words = (steps | (valid.astype(np.uint16) << 15)).ravel()
        planes = np.concatenate([words >> 8, words & 255]).astype(np.uint8)  # high bytes apart compress better
        packed[name] = base64.b64encode(zlib.compress(planes.tobytes(), 3)).decode()
    return {
        "width": len(range(0, width, stride)),
        "height": len(range(0, height, stride)),
        "camera": [float(value) / stride for value in (fx, fy, cx, cy)],
        "step": largest / STEPS,
        "focus": max(1.0, middle - offset),
        "maps": packed,
    }


def _heat_map(shares: NDArray[Any], valid: Mask, colours: int) -> str:
    picture = cv2.applyColorMap((255 * np.clip(np.nan_to_num(shares), 0, 1)).astype(np.uint8), colours)
    if valid.mean() < 0.3:  # lidar: single pixels would be lost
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
