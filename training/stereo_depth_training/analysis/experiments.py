"""The papers' comparisons: runs of one recipe that differ in one thing, scored on one dataset."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from stereo_depth_ros.console import log
from stereo_depth_ros.evaluation.datasets import Sample
from stereo_depth_training.analysis.measures import measure
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.data.checks import check_samples
from stereo_depth_training.estimators import ESTIMATORS
from stereo_depth_training.recipe_file import load_recipe
from stereo_depth_training.trainer import train
from stereo_depth_training.trainer.distributed import choose_device


@dataclass(frozen=True)
class Row:
    title: str
    run: str
    """The folder's name. Rows that differ only in their estimator share one."""
    changes: tuple[str, ...]
    estimator: str
    published: tuple[float | None, ...]
    optional: bool = False


@dataclass(frozen=True)
class Experiment:
    recipe: str
    published: tuple[str, ...]
    """What each row's published figures are."""
    rows: tuple[Row, ...]


def _ablation(title: str, run: str, epe: float, *off: str, optional: bool = True) -> Row:
    changes = ["network.alpha=1" if part == "boundary" else f"network.{part}=false" for part in off]
    if "semantic" in off:
        changes.append("schedule.segmentation=0")
    return Row(title, run, tuple(changes), "full-band", (epe,), optional)


EXPERIMENTS = {
    "chen": Experiment(
        "chen-small",
        ("Middlebury SEE5 > 3 px", "Middlebury > 3 px"),
        (
            Row("regression + FB", "regression", ("loss.kind=smooth-l1",), "full-band", (23.97, 26.36)),
            Row("regression + SM", "regression", ("loss.kind=smooth-l1",), "single-modal", (17.94, 24.14)),
            Row("Laplace + SM", "laplace", ("loss.kind=laplace",), "single-modal", (14.92, 22.11)),
            Row(
                "Laplace of scale 1 + SM",
                "narrow-laplace",
                ("loss.kind=laplace", "loss.scale=1"),
                "single-modal",
                (None, None),
                optional=True,
            ),
            Row("Gaussian + SM", "gaussian", ("loss.kind=gaussian",), "single-modal", (11.94, 19.05)),
        ),
    ),
    "sspcvnet": Experiment(
        "sspcvnet-small",
        ("Scene Flow EPE",),
        (
            _ablation("single volume", "single", 2.12, "semantic", "pyramid", "dilation", optional=False),
            _ablation("+ semantic branch", "semantic", 1.76, "joint", "pyramid", "dilation"),
            _ablation("+ semantic branch, joint", "joint", 1.78, "pyramid", "dilation", optional=False),
            _ablation("+ pyramid volumes", "pyramid", 1.21, "semantic", "dilation", optional=False),
            _ablation("both, no dilation", "undilated", 1.04, "dilation"),
            _ablation("no fusion module", "unfused", 1.07, "fusion"),
            _ablation("no boundary loss", "unbounded", 1.01, "boundary"),
            _ablation("full", "full", 0.98, optional=False),
        ),
    ),
}


def run_rows(
    rows: Sequence[Row],
    recipe: str,
    changes: Sequence[str],
    seeds: int,
    samples: Sequence[Sample],
    folder: Path,
    device: str,
) -> list[list[dict[str, float]]]:
    """Each row's scores for each seed, from the recipe's own upwards. Runs that are in `folder` are resumed."""
    recipes = [load_recipe(recipe, [*changes, *row.changes]) for row in rows]
    check_samples(samples, None, 0)
    scores: list[list[dict[str, float]]] = [[] for _ in rows]
    for offset in range(seeds):
        for row, first, results in zip(rows, recipes, scores, strict=True):
            variant = first.model_copy(update={"seed": first.seed + offset})
            run = folder / (f"{row.run}-seed{variant.seed}" if offset else row.run)
            log(f"== {row.title}, seed {variant.seed}")
            train(variant, run, device=device)
            checkpoint = load_checkpoint(run)
            network = checkpoint.network().to(choose_device(device))
            pairs = (sample.load() for sample in samples)
            measured = measure(network, pairs, ESTIMATORS[row.estimator], False, variant.threshold)
            results.append({"steps": checkpoint.step, **measured})
    return scores
