"""A pair's labels: the disparity on which independent estimates agree, and no answer where they do not."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.evaluation.metrics import Map, Mask
from stereo_depth_ros.evaluation.sgbm import sgbm
from stereo_depth_ros.image.pixels import Image
from stereo_depth_training.adaptation import vetoes

NO_ANSWER = 10_000.0
"""Beyond any range, so the trainer teaches a low confidence there."""
_SHARE, _LEAST, _MOST = 0.05, 0.25, 1.0
"""Two estimates agree within this share of the disparity, held between these pixels."""
_VOTES = 3
_SMALLEST = 1.0
"""Pixels. A pattern that two sensors share matches at a disparity of 0."""
_DOUBT = 0.05
"""Of the pixels without agreement, the share that is marked. The loss weighs a mark as four labels."""


class Estimate(NamedTuple):
    disparity: Map
    confident: Mask


def tolerance(disparity: Map) -> Map:
    return np.asarray((_SHARE * disparity).clip(_LEAST, _MOST), np.float32)


class Teachers:
    """Two models, and SGBM. The first model makes other mistakes upside down, and others again at half the size."""

    def __init__(self, first: str, second: str, disparity_range: int, threads: int | None = None) -> None:
        self._range = disparity_range
        searches = (first, disparity_range), (second, disparity_range), (first, -(-disparity_range // 2))
        self._matchers = [StereoMatcher(model, searched, threads, "cpu") for model, searched in searches]

    def label(self, left: Image, right: Image) -> Map:
        first, second, halved = self._matchers
        estimates = [_estimate(first, left, right), _estimate(first, left, right, -1), _estimate(second, left, right)]
        small: Any = (cv2.resize(view, None, None, 0.5, 0.5, cv2.INTER_AREA) for view in (left, right))
        coarse = 2 * cv2.resize(halved.match(*small).disparity, left.shape[1::-1])
        witnesses = [sgbm(left, right, self._range), np.asarray(coarse, np.float32)]
        return make_labels(left, right, estimates, witnesses, self._range)

    def close(self) -> None:
        for matcher in self._matchers:
            matcher.close()


def _estimate(matcher: StereoMatcher, left: Image, right: Image, step: int = 1) -> Estimate:
    result = matcher.match(np.ascontiguousarray(left[::step]), np.ascontiguousarray(right[::step]))
    return Estimate(result.disparity[::step], result.confidence[::step] >= matcher.info.confidence_threshold)


def make_labels(
    left: Image, right: Image, estimates: Sequence[Estimate], witnesses: Sequence[Map], disparity_range: int
) -> Map:
    """x_left - x_right, NO_ANSWER, or NaN for a pixel that teaches nothing. `witnesses` are too coarse but to vote.

    Labels alone would lie only where matching is easy, and so teach the network to be confident everywhere.
    """
    disparity, agreed, confident = _vote(estimates, witnesses)
    alike, unlike = vetoes.compare_views(left, right, disparity)
    trap = unlike | vetoes.is_plain_and_thin(left) | vetoes.repeats(left, disparity_range)
    trusted = agreed & (confident | alike) & ~trap & (disparity <= np.arange(left.shape[1]))
    doubted = ~trusted & ~confident
    trusted &= (disparity >= _SMALLEST) & ~vetoes.is_near_an_edge(disparity, tolerance(disparity))
    marked = doubted & (np.random.default_rng(0).random(doubted.shape, np.float32) < _DOUBT)
    return np.where(trusted, disparity, np.where(marked, NO_ANSWER, np.nan)).astype(np.float32)


def _vote(estimates: Sequence[Estimate], witnesses: Sequence[Map]) -> tuple[Map, Mask, Mask]:
    """The mean of the largest group of estimates that agree; whether it has the votes; whether two are confident."""
    maps = np.stack([estimate.disparity for estimate in estimates])
    near = np.abs(maps[:, None] - np.stack([*maps, *witnesses])) <= tolerance(maps)[:, None]
    votes = near.sum(1, dtype=np.uint8)
    group: Any = np.take_along_axis(near[:, : len(maps)], votes.argmax(0)[None, None], 0)[0]
    confident = (group & np.stack([estimate.confident for estimate in estimates])).sum(0) >= 2
    return (maps * group).sum(0) / group.sum(0, dtype=np.float32), votes.max(0) >= _VOTES, confident


def is_label(labels: Map) -> Mask:
    return labels < NO_ANSWER


def with_truth(labels: Map, truth: Map) -> Map:
    """A measured disparity replaces the label. One that contradicts it also removes the labels around it."""
    contradicted = is_label(labels) & (np.abs(labels - truth) > 2 * tolerance(truth))
    around = cv2.dilate(contradicted.view(np.uint8), np.ones((9, 9), np.uint8)) > 0
    return np.where(np.isfinite(truth), truth, np.where(around & is_label(labels), np.nan, labels)).astype(np.float32)
