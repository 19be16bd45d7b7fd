"""`stereo-train experiment`."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.console import OverwriteOption
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.metrics import mean_scores
from stereo_depth_ros.result_files import refuse_overwrite
from stereo_depth_training.cli.options import (
    DeviceOption,
    FramesOption,
    SetOption,
    SplitOption,
    TorchThreadsOption,
    prepare_torch,
)

_SCORES = ("see5", "see5_3px", "flying", "epe", "bad3")


def command(
    paper: Annotated[str, typer.Argument(help="chen or sspcvnet.")],
    dataset: Annotated[str, typer.Argument(help="The folder to score on, such as Middlebury's.")],
    out: Annotated[Path, typer.Option(help="Holds a run for each row, and results.json. Runs in it are resumed.")],
    recipe: Annotated[str | None, typer.Option(help="Replaces the scaled-down recipe.")] = None,
    every_row: Annotated[bool, typer.Option("--every-row", help="Also the rows that are optional.")] = False,
    seeds: Annotated[int, typer.Option(min=1, help="Trains each row from this many seeds.")] = 1,
    changes: SetOption = None,
    split: SplitOption = None,
    frames: FramesOption = None,
    device: DeviceOption = "auto",
    threads: TorchThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Train the rows of a paper's comparison, and print their scores beside the paper's."""
    refuse_overwrite([out / "results.json"], overwrite)
    from stereo_depth_training.analysis.experiments import EXPERIMENTS, run_rows
    from stereo_depth_training.analysis.results import HEADINGS, print_table, summarise, write_results
    from stereo_depth_training.data.frames import Frames

    if paper not in EXPERIMENTS:
        raise SettingsError(f"there is no experiment {paper!r}; choose from {', '.join(EXPERIMENTS)}")
    prepare_torch(threads)
    experiment = EXPERIMENTS[paper]
    recipe = recipe or experiment.recipe
    rows = [row for row in experiment.rows if every_row or not row.optional]
    samples = Frames(dataset, split, frames).open()
    scored = list(zip(rows, run_rows(rows, recipe, changes or (), seeds, samples, out, device), strict=True))
    results = {
        row.title: {
            "measured": mean_scores(runs),
            "seeds": runs,
            "published": dict(zip(experiment.published, row.published, strict=True)),
        }
        for row, runs in scored
    }
    write_results(
        out / "results.json", {"recipe": recipe, "changes": changes or [], "dataset": dataset, "rows": results}
    )
    print_table(
        ["", *(HEADINGS[name] for name in _SCORES), *(f"paper: {heading}" for heading in experiment.published)],
        ((row.title, [*(summarise(runs, name) for name in _SCORES), *row.published]) for row, runs in scored),
    )
    print(f"Measured with the recipe {recipe} on {len(samples)} pairs of {dataset}.")
    if seeds > 1:
        print(f"Each figure is the mean ± the standard deviation of {seeds} seeds.")
    print("The paper's figures are quoted, not reproduced: they are of the full-size network, trained on Scene Flow.")
