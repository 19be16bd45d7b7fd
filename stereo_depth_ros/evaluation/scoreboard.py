"""Gathers the scores of a run, in memory that hardly grows with its length."""

from __future__ import annotations

import json
import math
import os
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.cloud_metrics import SCORE_DEPTH
from stereo_depth_ros.evaluation.comparison import ALL, CLOUD, CONSISTENCY, DISTANCES, GROUPS, OURS, Comparison
from stereo_depth_ros.evaluation.consistency import ConsistencyCheck
from stereo_depth_ros.evaluation.metrics import confusion, mean_iou
from stereo_depth_ros.evaluation.report.fused_map import MapPreview
from stereo_depth_ros.evaluation.report.gallery import Gallery

Row = dict[str, Any]


class Scoreboard:
    """`names` has the methods' names for display, where they differ from their keys.

    The pairs' rows wait in a temporary file. They come back as they were added, or in the `order` of these names.
    """

    def __init__(
        self,
        names: dict[str, str],
        windows: Sequence[int] = (),
        pictures: bool = True,
        score_depth: float = SCORE_DEPTH,
        map_preview: MapPreview | None = None,
        order: Sequence[str] = (),
    ) -> None:
        if not 0 < score_depth < math.inf:
            raise SettingsError(f"--score-depth must be a number of metres above 0, not {score_depth:g}.")
        self._names, self._windows, self._score_depth = dict(names), windows, score_depth
        self.pairs = self.pairs_with_truth = self._pairs_in_metres = 0
        self.gallery = Gallery() if pictures else None
        self.map_preview = (map_preview or MapPreview()) if pictures else None
        self._consistency = ConsistencyCheck()
        self._rows = tempfile.TemporaryFile()  # noqa: SIM115
        self._positions: list[tuple[int, int]] = []
        self._order = {name: place for place, name in enumerate(order)}
        self._sums: defaultdict[tuple[str, ...], float] = defaultdict(float)
        self._counts: Counter[tuple[str, ...]] = Counter()
        self._depth_errors: defaultdict[str, Any] = defaultdict(lambda: np.zeros((3, len(DISTANCES))))
        self._confusion: dict[str, Any] = {}

    def add(self, pair: Comparison) -> None:
        if pair.has_truth and not self.pairs_with_truth:
            for key in [key for key in self._counts if key[-1] == "density"]:
                del self._sums[key], self._counts[key]
        self.pairs += 1
        self.pairs_with_truth += pair.has_truth
        self._pairs_in_metres += pair.has_truth and pair.rig is not None
        row: Row = {"name": pair.name, "time": pair.time, "vertical_error": pair.vertical_error}
        self._count(("vertical_error",), pair.vertical_error)
        consistency = self._consistency.add(pair)
        for method, estimate in pair.estimates.items():
            self._names.setdefault(method, method)
            groups = pair.pixel_scores(method, self._windows)
            groups[CLOUD] = pair.cloud_scores(method, self._score_depth)
            groups[CONSISTENCY] = consistency[method].scores if method in consistency else {}
            milliseconds = None if estimate.seconds is None else 1000 * estimate.seconds
            row[method] = {**groups, "milliseconds": milliseconds}
            self._count((method, "milliseconds"), milliseconds)
            for group, scores in groups.items():
                for name, value in scores.items():
                    # Density means a share of the truth as soon as there is any.
                    if name != "density" or pair.has_truth or not self.pairs_with_truth:
                        self._count((method, group, name), value)
            self._depth_errors[method] += pair.depth_errors(method)
            if pair.labels is not None and estimate.labels is not None:
                self._confusion[method] = self._confusion.get(method, 0) + confusion(estimate.labels, pair.labels)
        self._positions.append((self._order.get(pair.name, 0), self._rows.seek(0, os.SEEK_END)))
        self._rows.write(json.dumps(rounded(row)).encode() + b"\n")
        if self.gallery:
            self.gallery.offer(pair, row, {method: each.disagreement for method, each in consistency.items()})
        if self.map_preview:
            self.map_preview.add(pair, self._consistency.motion)

    def _count(self, key: tuple[str, ...], value: float | None) -> None:
        if value is not None and np.isfinite(value):
            self._sums[key] += value
            self._counts[key] += 1

    def rows(self) -> Iterator[Row]:
        for _, position in sorted(self._positions):
            self._rows.seek(position)
            yield json.loads(self._rows.readline())

    def summary(self) -> dict[str, Any]:
        """Each figure is the mean over the pairs that have it, except depth errors and IoU, which pool the pixels."""
        means = {key: self._sums[key] / count for key, count in self._counts.items()}
        methods = {}
        for method, name in self._names.items():
            entry: Row = {"name": name, "milliseconds": means.get((method, "milliseconds"))}
            for group in GROUPS:
                entry[group] = {key[2]: value for key, value in means.items() if key[:2] == (method, group)}
            if method in self._confusion and self._confusion[method].any():
                entry[ALL]["miou"] = mean_iou(self._confusion[method])
            entry["depth_error"] = [
                {
                    "from_m": near,
                    "to_m": far,
                    "pixels": int(count),
                    "metres": metres / count,
                    "percent": 100 * s / count,
                }
                for near, far, (count, metres, s) in zip(
                    DISTANCES, (*DISTANCES[1:], None), self._depth_errors[method].T, strict=True
                )
                if count
            ]
            methods[method] = entry
        return {
            "notes": list(self._notes()),
            "pairs": self.pairs,
            "pairs_with_truth": self.pairs_with_truth,
            "score_depth": self._score_depth,
            "vertical_error": rounded(means.get(("vertical_error",))),
            "methods": rounded(methods),
        }

    def _notes(self) -> Iterator[str]:
        if beyond := self._pairs_in_metres - self._counts[OURS, CLOUD, "covered"]:
            yield f"{beyond} pairs have no truth within {self._score_depth:g} m. --score-depth sets that distance."
        checked = self._counts[OURS, CONSISTENCY, "score"]
        if not self.pairs_with_truth and not checked:
            yield "The methods are not ranked: that takes truth, or at least two pairs."
        elif 0 < checked < self.pairs - 1:
            yield f"Consistency is that of {checked} pairs. For the others, the camera's motion was not found."

    def __enter__(self) -> Scoreboard:
        return self

    def __exit__(self, *_: object) -> None:
        self._rows.close()


def rounded(value: Any) -> Any:
    """Fit for JSON: six decimals, and no NaN."""
    if isinstance(value, dict):
        return {key: rounded(each) for key, each in value.items()}
    if isinstance(value, list):
        return [rounded(each) for each in value]
    if isinstance(value, float | np.floating):
        return round(float(value), 6) if np.isfinite(value) else None
    return value
