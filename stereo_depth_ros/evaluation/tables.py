"""A summary as tables of plain text, for both the terminal and the report."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from stereo_depth_ros.evaluation.comparison import ALL, CLOUD, CONSISTENCY, PUBLISHED

_OF_PIXELS = {
    "density": "Density %",
    "epe": "EPE px",
    "bad1": "Bad-1 %",
    "bad2": "Bad-2 %",
    "bad3": "Bad-3 %",
    "d1": "D1 %",
    "see5": "SEE5 px",
    "see5_3px": "SEE5 > 3 px %",
    "flying": "Flying %",
    "miou": "Mean IoU %",
    "photometric": "Photometric error",
}
HEADINGS = {
    CLOUD: {
        "covered": "Covered %",
        "wrong": "Wrong %",
        "through": "Through %",
        "veil": "Veil %",
        "phantoms": "Phantom voxels",
    },
    CONSISTENCY: {
        "score": "Score",
        "confirmed": "Confirmed %",
        "contradicted": "Contradicted %",
        "flicker": "Flicker %",
    },
    ALL: _OF_PIXELS,
    PUBLISHED: _OF_PIXELS,
}
"""By group and metric, in the order of the tables."""
HIGHER_IS_BETTER = ("density", "miou", "covered", "score", "confirmed")
UNRANKED = ("density", "photometric", "flicker")
"""These order the methods otherwise than the truth does, so no method is marked as the best in them."""
_CAPTIONS = {
    CLOUD: ("Cloud within {score_depth:g} m", "What the node publishes, against the true depth."),
    CONSISTENCY: ("Consistency", "What another frame and the right image say of the points. It needs no truth."),
    ALL: ("All pixels", "Every pixel has an estimate; holes take the background."),
    PUBLISHED: ("Published pixels", "Only the pixels that reach the cloud."),
}


class Cell(NamedTuple):
    text: str
    best: bool = False


class Table(NamedTuple):
    title: str
    explanation: str
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]


def _heading(group: str, metric: str) -> str:
    if window := re.fullmatch(r"see(\d+)(_3px)?", metric):
        return f"SEE{window[1]} > 3 px %" if window[2] else f"SEE{window[1]} px"
    return HEADINGS[group][metric]


def _cells(values: list[float | None], decimals: int = 2, metric: str = "") -> list[Cell]:
    shown = {round(value, decimals) for value in values if value is not None}
    best = (max if metric in HIGHER_IS_BETTER else min)(shown) if len(shown) > 1 and metric not in UNRANKED else None
    return [Cell("–") if v is None else Cell(f"{v:.{decimals}f}", round(v, decimals) == best) for v in values]


def tables(summary: dict[str, Any]) -> Iterator[Table]:
    """A method is a column, so that the tables stay narrow however many scores there are."""
    methods = list(summary["methods"].values())
    names = [method["name"] for method in methods]
    for group, headings in HEADINGS.items():
        columns = [method for method in methods if method.get(group)]
        scores = [method[group] for method in columns]
        found = dict.fromkeys(metric for each in scores for metric in each)
        rows = [
            (_heading(group, metric), _cells([each.get(metric) for each in scores], metric=metric))
            for metric in dict.fromkeys([*(metric for metric in headings if metric in found), *found])
            if (group, metric) != (ALL, "density")
        ]
        if group == ALL:
            rows.append(("Time ms", _cells([method["milliseconds"] for method in columns], 0)))
        if columns:
            title, explanation = _CAPTIONS[group]
            yield Table(title.format_map(summary), explanation, [method["name"] for method in columns], rows)

    by_distance = [{(e["from_m"], e["to_m"]): e for e in method["depth_error"]} for method in methods]
    rows = []
    for near, far in sorted({span for errors in by_distance for span in errors}, key=lambda span: span[0]):
        entries = [errors.get((near, far)) for errors in by_distance]
        cells = _cells([entry["percent"] if entry else None for entry in entries], 1)
        rows.append(
            (
                f"{near:g}–{far:g} m" if far else f"from {near:g} m",
                [
                    Cell(f"{entry['metres']:.3f} m, {cell.text} %", cell.best) if entry else cell
                    for entry, cell in zip(entries, cells, strict=True)
                ],
            )
        )
    if rows:
        yield Table("Depth error by distance", "The mean over the published pixels.", names, rows)


def facts(summary: dict[str, Any]) -> dict[str, str]:
    """What concerns the input, and not a method."""
    found = {"Pairs": str(summary["pairs"]), "With truth": str(summary["pairs_with_truth"])}
    if "dropped" in summary:
        causes = ", ".join(f"{count} {cause}" for cause, count in summary["dropped_by_cause"].items())
        found["Dropped"] = causes or "0"
    if summary["vertical_error"] is not None:
        found["Vertical misalignment"] = f"{summary['vertical_error']:.2f} px"
    scored = [method for method in summary["methods"].values() if method.get(CONSISTENCY)]
    if scored and not summary["pairs_with_truth"]:
        scored.sort(key=lambda method: -method[CONSISTENCY]["score"])
        found["Best to worst"] = ", ".join(method["name"] for method in scored)
    return found
