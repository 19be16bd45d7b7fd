"""The files that a run leaves."""

from __future__ import annotations

import json
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from stereo_depth_ros.evaluation.report.page import write_report
from stereo_depth_ros.evaluation.scoreboard import Row, Scoreboard

FORMAT_VERSION = 1
METRICS, REPORT, BAG, MAP = "metrics.json", "report.html", "bag", "map.ply"


def write_json(file: IO[str], summary: dict[str, Any], rows: Iterable[Row]) -> None:
    """The summary and then `frames`, one a line, so that they are never all in memory."""
    file.write(json.dumps({"format_version": FORMAT_VERSION, **summary}, indent=2)[:-2] + ',\n  "frames": [')
    for index, row in enumerate(rows):
        file.write(f"{',' * bool(index)}\n    {json.dumps(row)}")
    file.write("\n  ]\n}\n")


def write_results(folder: Path, summary: dict[str, Any], board: Scoreboard) -> None:
    with (folder / METRICS).open("w", encoding="utf-8") as file:
        write_json(file, summary, board.rows())
    write_report(folder / REPORT, summary, board.rows(), board.gallery, board.map_preview)
