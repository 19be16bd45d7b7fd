"""`stereo-train analyse`."""

import re
from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.console import OverwriteOption, log
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.evaluation.metrics import LARGEST_WINDOW
from stereo_depth_ros.result_files import refuse_overwrite, replacing
from stereo_depth_training.cli.options import (
    CheckpointArgument,
    DeviceOption,
    FramesOption,
    SplitOption,
    TorchThreadsOption,
    prepare_torch,
)


def command(
    checkpoint: CheckpointArgument,
    dataset: Annotated[str, typer.Argument(help="A folder of pairs with truth.")],
    out: Annotated[Path | None, typer.Option(help="A folder for analysis.json and the plots.")] = None,
    pixel: Annotated[
        list[str] | None, typer.Option(metavar="X,Y", help="Plot this pixel's distribution, in the first chosen pair.")
    ] = None,
    split: SplitOption = None,
    frames: FramesOption = None,
    device: DeviceOption = "auto",
    threads: TorchThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Score a checkpoint with each estimator: errors, SEE for every window, mode counts and mean IoU."""
    pixels = [_parse_pixel(text) for text in pixel or ()]
    if pixels and out is None:
        raise SettingsError("--pixel needs --out, the folder for its plot")
    plots = {place: "pixel_{}_{}.png".format(*place) for place in pixels}
    files = ["analysis.json", "see.png", *plots.values()]
    refuse_overwrite([out / file for file in files] if out else [], overwrite)
    from stereo_depth_training.analysis.measures import measure
    from stereo_depth_training.analysis.plots import distribution_figure, sweep_figure
    from stereo_depth_training.analysis.results import write_results
    from stereo_depth_training.checkpoint import load_checkpoint
    from stereo_depth_training.data.frames import Frames
    from stereo_depth_training.estimators import ESTIMATORS
    from stereo_depth_training.trainer.distributed import choose_device

    prepare_torch(threads)
    stored = load_checkpoint(checkpoint)
    network = stored.network().to(choose_device(device))
    samples = Frames(dataset, split, frames).open()
    figures = {file: distribution_figure(network, samples[0].load(), *place) for place, file in plots.items()}
    scores = {}
    for name, estimator in ESTIMATORS.items():
        log(f"Scoring {name} on {len(samples)} pairs, {samples[0].name} to {samples[-1].name}")
        scores[name] = measure(network, (sample.load() for sample in samples), estimator, True, stored.recipe.threshold)
    _print(scores)
    if out:
        if "see5" in scores["single-modal"]:
            figures["see.png"] = sweep_figure(scores)
        with replacing(out, files) as draft:
            write_results(draft / files[0], {"checkpoint": checkpoint, "dataset": dataset, "estimators": scores})
            for file, figure in figures.items():
                figure.savefig(draft / file)


def _parse_pixel(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d+)\s*,\s*(\d+)\s*", text)
    if not found:
        raise SettingsError(f"a pixel is written as X,Y, such as 320,240, not {text!r}")
    return int(found[1]), int(found[2])


def _print(scores: dict[str, dict[str, float]]) -> None:
    from stereo_depth_training.analysis.measures import MODE_NAMES
    from stereo_depth_training.analysis.results import HEADINGS, print_table

    ours = scores["single-modal"]
    shown = [name for name in HEADINGS if name in ours]
    print_table(["", *map(HEADINGS.__getitem__, shown)], ((name, map(row.get, shown)) for name, row in scores.items()))
    if "see5" in ours:
        print_table(
            ["window", *(f"{name}: {what}" for name in scores for what in ("SEE", "SEE > 3 px"))],
            (
                (str(k), [row[key] for row in scores.values() for key in (f"see{k}", f"see{k}_3px")])
                for k in range(1, LARGEST_WINDOW + 1)
            ),
        )
    print_table(
        ["modes, % of pixels", *MODE_NAMES],
        ((region, [ours.get(f"modes_{region}_{name}") for name in MODE_NAMES]) for region in ("all", "edges")),
    )
