"""Results as a table on the terminal, and as a file."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Column, Table

from stereo_depth_ros.result_files import replacing_file

FORMAT_VERSION = 1
HEADINGS = {
    "see5": "SEE5",
    "see5_3px": "SEE5 > 3 px",
    "flying": "flying",
    "epe": "EPE",
    "bad3": "> 3 px",
    "d1": "D1",
    "mean_iou": "mean IoU",
}


def print_table(headings: Sequence[str], rows: Iterable[tuple[str, Iterable[float | str | None]]]) -> None:
    """The first heading is that of the rows' names. No figure is ever cut to fit the terminal."""
    table = Table(headings[0], *(Column(heading, justify="right") for heading in headings[1:]), box=box.MARKDOWN)
    for name, figures in rows:
        table.add_row(name, *map(_cell, figures))
    Console(markup=False, highlight=False, width=1000).print(table)


def summarise(runs: Sequence[Mapping[str, float]], name: str) -> float | str | None:
    """One run's score, or the mean and the standard deviation of several runs'."""
    values = [run[name] for run in runs if name in run]
    if len(values) < 2:
        return values[0] if values else None
    return f"{np.mean(values):.2f} ± {np.std(values, ddof=1):.2f}"


def _cell(figure: float | str | None) -> str:
    return "–" if figure is None else figure if isinstance(figure, str) else f"{figure:.2f}"


def write_results(path: Path, results: Mapping[str, Any]) -> None:
    with replacing_file(path) as draft:
        draft.write_text(json.dumps({"format_version": FORMAT_VERSION, **results}, indent=2) + "\n")
