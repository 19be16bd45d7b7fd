"""One pair, as each method sees it, and its scores against the truth. A disparity is x_left - x_right."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from stereo_depth_ros.bags.poses import Pose
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.evaluation.cloud_metrics import depth_of, score_cloud
from stereo_depth_ros.evaluation.metrics import Map, Mask, percent, score
from stereo_depth_ros.image.pixels import Image, to_grey

OURS, SECOND, SGBM, CAMERA, NODE = "ours", "second", "sgbm", "camera", "node"
ALL, PUBLISHED, CLOUD, CONSISTENCY = GROUPS = "all", "published", "cloud", "consistency"
DISTANCES = (0.0, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0)
"""Metres at which the classes of the depth error begin."""


@dataclass(frozen=True)
class Estimate:
    disparity: Map
    """With no holes."""
    valid: Mask
    seconds: float | None = None
    labels: NDArray[np.int32] | None = None

    @cached_property
    def published(self) -> Map:
        return np.where(self.valid, self.disparity, np.float32("nan"))


Estimates = dict[str, Estimate]
"""By method."""


@dataclass(frozen=True)
class Comparison:
    name: str
    left: Image
    right: Image
    estimates: Estimates
    rig: StereoRig | None = None
    truth: Map | None = None
    labels: NDArray[np.uint8] | None = None
    instances: NDArray[np.int32] | None = None
    vertical_error: float | None = None
    time: float | None = None
    """Seconds since the start of the bag."""
    pose: Pose | None = None
    """Of the left camera, in the map's frame."""
    by_node: Comparison | None = None
    """What the node publishes, where `estimates` come from a benchmark's search."""
    match_again: Callable[[Image, Image], Estimates] | None = None
    """The same methods on other images of this size."""

    @cached_property
    def has_truth(self) -> bool:
        return self.truth is not None and bool(np.isfinite(self.truth).any())

    @cached_property
    def grey(self) -> tuple[Image, Image]:
        return to_grey(self.left), to_grey(self.right)

    @cached_property
    def true_depth(self) -> Map | None:
        return None if self.rig is None or self.truth is None else depth_of(self.truth, self.rig)

    def pixel_scores(self, method: str, windows: Sequence[int] = ()) -> dict[str, dict[str, float]]:
        """For all pixels and for the published ones. Without truth, density is a share of the whole image."""
        estimate = self.estimates[method]
        mismatch, inside = self._photometric_error(estimate.disparity)
        groups = {}
        for group, disparity in ((ALL, estimate.disparity), (PUBLISHED, estimate.published)):
            given = np.isfinite(disparity)
            scores = {"density": percent(given)}
            if self.truth is not None:
                scores.update(score(disparity, self.truth, self.instances, windows))
            if (seen := given & inside).any():
                scores["photometric"] = cv2.mean(mismatch, seen.view(np.uint8))[0]
            groups[group] = scores
        return groups

    def cloud_scores(self, method: str, max_depth: float) -> dict[str, float]:
        """Of what the node publishes. There are none without a calibration and truth."""
        if self.by_node:
            return self.by_node.cloud_scores(method, max_depth)
        if self.rig is None or self.true_depth is None or method not in self.estimates:
            return {}
        return score_cloud(depth_of(self.estimates[method].published, self.rig), self.true_depth, self.rig, max_depth)

    def depth_errors(self, method: str) -> NDArray[np.float64]:
        """[3, distances] sums over the published pixels of each distance: 1, the error in metres, and as a share."""
        if self.rig is None or self.true_depth is None:
            return np.zeros((3, len(DISTANCES)))
        errors = np.abs(depth_of(self.estimates[method].published, self.rig) - self.true_depth)
        both = np.isfinite(errors)
        error, true_depth = errors[both], self.true_depth[both]
        classes = np.digitize(true_depth, DISTANCES) - 1
        return np.array([np.bincount(classes, each, len(DISTANCES)) for each in (None, error, error / true_depth)])

    def _photometric_error(self, disparity: Map) -> tuple[Map, Mask]:
        """Grey levels between each left pixel and its match, and whether the match lies inside the right image."""
        left, right = (image.astype(np.float32) for image in self.grey)
        columns = matched_columns(disparity)
        return np.abs(left - warp_to_left(right, columns)), (columns >= 0) & (columns <= disparity.shape[1] - 1)


def matched_columns(disparity: Map) -> Map:
    """x_right of each left pixel."""
    return np.arange(disparity.shape[1], dtype=np.float32) - disparity


def warp_to_left(right: Map, columns: Map) -> Map:
    height, width = columns.shape
    rows = np.repeat(np.arange(height, dtype=np.float32)[:, None], width, axis=1)
    return np.asarray(cv2.remap(right, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE), np.float32)
