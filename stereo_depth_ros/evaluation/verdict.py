"""Whether a new model is better than an old one on some pairs, with a report that shows why."""

from __future__ import annotations

import logging
import math
import statistics
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from stereo_depth_ros.console import once
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.cloud_metrics import SCORE_DEPTH
from stereo_depth_ros.evaluation.comparison import CLOUD, CONSISTENCY, OURS, PUBLISHED, SECOND, SGBM
from stereo_depth_ros.evaluation.consistency import WRONG_POINT_COST
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.evaluate import evaluate
from stereo_depth_ros.evaluation.methods import model_settings
from stereo_depth_ros.evaluation.results import write_results
from stereo_depth_ros.evaluation.scoreboard import Row, Scoreboard
from stereo_depth_ros.settings import Settings

FEWEST_PAIRS = 3
LEAST_GAIN = 0.2
"""Points of a score out of 100. A gain must also be twice its standard error over the pairs."""


class Verdict(NamedTuple):
    better: bool
    text: str
    summary: dict[str, Any]
    """What metrics.json holds, without the frames. The new model is the method `ours`, and the old one `second`."""


def compare_models(
    old: str | Path,
    new: str | Path,
    pairs: Iterable[tuple[str, StereoSample]],
    folder: Path,
    *,
    source: str = "",
    backend: str = "auto",
    threads: int = 0,
    disparity_range: int = 0,
    log: Callable[[str], None] | None = None,
    score_depth: float = SCORE_DEPTH,
    notes: Sequence[str] = (),
) -> Verdict:
    """Writes report.html and metrics.json into `folder`. The named pairs are rectified, and need no truth."""
    settings = Settings(model=str(new), backend=backend, threads=threads, disparity_range=disparity_range)
    models = model_settings(settings, str(old))
    with Scoreboard({OURS: "new", SECOND: "old", SGBM: "SGBM"}, score_depth=score_depth) as board:
        scores = evaluate(pairs, models, board, once(log or logging.getLogger("stereo_depth_ros").info))
        if not board.pairs:
            raise DataError("There are no pairs to compare the models on.")
        better, text = judge(list(board.rows()))
        summary = {"command": "compare", "source": source, "verdict": text, "better": better, **scores}
        summary["notes"][:0] = notes
        summary["settings"]["old_model"] = str(old)
        write_results(folder, summary, board)
    return Verdict(better, text, summary)


def judge(rows: Sequence[Row]) -> tuple[bool, str]:
    """By the best evidence that enough pairs have: truth in metres, truth in pixels, or consistency."""
    for evidence, group, key, score in _EVIDENCE:
        usable = [row for row in rows if any(key in row[method][group] for method in (OURS, SECOND))]
        if len(usable) < FEWEST_PAIRS:
            continue
        new, old = ([score(row[method][group]) for row in usable] for method in (OURS, SECOND))
        gains = [a - b for a, b in zip(new, old, strict=True)]
        gain, margin = statistics.mean(gains), max(LEAST_GAIN, 2 * statistics.stdev(gains) / math.sqrt(len(gains)))
        finding = "better than" if gain > margin else "worse than" if gain < -margin else "no better than"
        return gain > margin, (
            f"The new model is {finding} the old one: {evidence}, it scores {statistics.mean(new):.1f} and the old "
            f"one {statistics.mean(old):.1f}, on {len(usable)} pairs. A difference counts from {margin:.1f}."
        )
    return False, f"The new model is not shown to be better: that takes at least {FEWEST_PAIRS} pairs."


_EVIDENCE: tuple[tuple[str, str, str, Callable[[dict[str, float]], float]], ...] = (
    ("against the true depth", CLOUD, "covered", lambda s: s["covered"] - WRONG_POINT_COST * s["wrong"]),
    (
        "against the true disparity",
        PUBLISHED,
        "d1",
        lambda s: s["density"] * (1 - (1 + WRONG_POINT_COST) * s.get("d1", 0) / 100),
    ),
    ("in consistency", CONSISTENCY, "score", lambda s: s["score"]),
)
