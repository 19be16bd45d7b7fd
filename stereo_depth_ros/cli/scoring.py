"""What `evaluate`, `replay` and `pack` share: options, the progress bar and the printed scores."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stereo_depth_ros.console import log

if TYPE_CHECKING:
    from stereo_depth_ros.evaluation.gates import Gate

LIMIT_BROKEN = 3
"""The exit status when a figure breaks a limit; 1 is an error, and 2 a wrong option."""

CompareOption = Annotated[str | None, typer.Option("--compare", help="A second model, to score beside the first.")]
SplitOption = Annotated[str | None, typer.Option("--split", help="train, val or test; by default all with truth.")]
LimitOption = Annotated[int | None, typer.Option("--limit", min=1, help="Take only the first pairs.")]
StorageOption = Annotated[
    str, typer.Option("--storage", help="sqlite3 plays on every ROS 2; mcap is compressed, but Humble needs a plugin.")
]
ScoreDepthOption = Annotated[
    float, typer.Option("--score-depth", metavar="METRES", help="Score the cloud against the truth out to this depth.")
]
WindowsOption = Annotated[
    list[int] | None, typer.Option("--see", min=1, max=15, help="Also the soft edge error in this window. Repeatable.")
]
FailAboveOption = Annotated[
    list[str] | None,
    typer.Option("--fail-above", metavar="METRIC=LIMIT", help="Exit with 3 above this, as in wrong=1. Repeatable."),
]
FailBelowOption = Annotated[
    list[str] | None, typer.Option("--fail-below", metavar="METRIC=LIMIT", help="Likewise, as in covered=80.")
]


def parse_gates(above: list[str] | None, below: list[str] | None) -> list[Gate]:
    from stereo_depth_ros.evaluation.gates import Gate

    return [Gate.parse(text, texts is above) for texts in (above, below) for text in texts or ()]


def enforce(gates: list[Gate], summary: dict[str, Any]) -> None:
    if failures := [failure for gate in gates if (failure := gate.failure(summary))]:
        log("\n".join(f"Failed: {failure}" for failure in failures))
        raise typer.Exit(LIMIT_BROKEN)


@contextmanager
def progress_bar(description: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done."""
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), redirect_stdout=False) as progress:
        task = progress.add_task(description, total=1)
        yield lambda share: progress.update(task, completed=share)


def print_summary(summary: dict[str, Any]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from stereo_depth_ros.evaluation.tables import facts, tables

    for table in tables(summary):
        shown = Table(table.title, box=box.SIMPLE_HEAD)
        for name in table.columns:
            shown.add_column(Text(name), justify="right", overflow="fold")
        for label, cells in table.rows:
            shown.add_row(Text(label), *(Text(cell.text, "bold" if cell.best else "") for cell in cells))
        Console().print(shown)
    print("; ".join(f"{name}: {text}" for name, text in facts(summary).items()))
    if "verdict" in summary:
        print(summary["verdict"])
    for note in summary["notes"]:
        print(f"Note: {note}")
