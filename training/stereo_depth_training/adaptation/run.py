"""One adaptation: label, train, set the threshold, export and compare, all within a time limit."""

import hashlib
import json
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from safetensors.torch import save

from stereo_depth_ros.console import log
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.cloud_metrics import SCORE_DEPTH
from stereo_depth_ros.evaluation.datasets import StereoSample
from stereo_depth_ros.evaluation.results import METRICS
from stereo_depth_ros.evaluation.verdict import FEWEST_PAIRS, compare_models
from stereo_depth_ros.replay.options import ReplayOptions
from stereo_depth_ros.replay.recording import is_folder_of_pairs
from stereo_depth_ros.result_files import locked, replacing
from stereo_depth_ros.settings import Settings
from stereo_depth_training.adaptation.budget import Budget
from stereo_depth_training.adaptation.initial import load_initial
from stereo_depth_training.adaptation.pairs import PairPicker, from_infinity
from stereo_depth_training.adaptation.preparation import TRAINING, Prepared, load_held_out, prepare
from stereo_depth_training.adaptation.recipe import check_changes, make_recipe
from stereo_depth_training.adaptation.recording import open_recording
from stereo_depth_training.adaptation.threshold import choose_threshold
from stereo_depth_training.adaptation.workspace import FOLDER, MODEL, RESULTS, Workspace
from stereo_depth_training.checkpoint import FILE_NAME, Checkpoint, load_checkpoint
from stereo_depth_training.export import export
from stereo_depth_training.recipe import Recipe
from stereo_depth_training.trainer import train
from stereo_depth_training.trainer.distributed import choose_device

_OLD_WEIGHTS, _OLD_MODEL, _RUN = "old.safetensors", "old.onnx", "run"
_SCORED_DISPARITY = 10
"""Pixels. A rig with a long baseline is scored out to this, since it may see nothing within a few metres."""


@dataclass(frozen=True)
class Request:
    source: Path
    out: Path
    initial: str = "default"
    seconds: float = 600.0
    settings: Settings = field(default_factory=Settings)
    options: ReplayOptions = field(default_factory=ReplayOptions)
    changes: Sequence[str] = ()
    """To the recipe, as `--set` gives them."""
    device: str = "auto"
    int8: bool = True
    overwrite: bool = False


def adapt(request: Request, started: float) -> dict[str, Any]:
    """Gives what metrics.json holds. The time limit counts from `started`, by `time.monotonic`."""
    _check(request)
    initial, exported = load_initial(request.initial)
    job = _job(request, initial)
    with locked(request.out / ".lock", f"Another run is at work in {request.out}."):
        workspace = Workspace(request.out, job, request.overwrite)
        state, folder = workspace.state, workspace.folder
        if state.get("finished", 0) >= request.seconds and all((request.out / name).exists() for name in RESULTS):
            log(f"The adaptation in {request.out} is complete. A longer --time-limit trains it further.")
            return dict(json.loads((request.out / METRICS).read_text()))
        budget = Budget(request.seconds, request.int8)
        if not state:
            prepared = _prepare(request, workspace, initial, exported, started + budget.labelling)
            workspace.update(prepared=asdict(prepared), seconds=time.monotonic() - started)
        prepared = Prepared(**state["prepared"])
        seconds = budget.training(state["seconds"], prepared)
        log(f"Training for {seconds:.0f} s in all. Ctrl-C stops it, and the same command resumes.")
        recipe = make_recipe(
            folder / _OLD_WEIGHTS, folder / TRAINING, prepared.largest_disparity, seconds, request.changes
        )
        _train(request, recipe, folder / _RUN)
        spent = min(time.monotonic() - started, state["seconds"] + seconds + budget.start_up(prepared))
        summary = _finish(request, initial, folder, prepared, time.monotonic() + request.seconds - spent)
        workspace.update(finished=request.seconds)
    return summary


def _check(request: Request) -> None:
    """What would otherwise fail only after the labelling."""
    source, out = request.source.resolve(), request.out.resolve()
    if not source.exists():
        raise DataError(f"{request.source} does not exist.")
    if out.exists() and not out.is_dir():
        raise DataError(f"{request.out} is a file, but the results need a folder.")
    if source.is_relative_to(out / FOLDER) or (is_folder_of_pairs(source) and out.is_relative_to(source)):
        raise DataError(f"The pairs of {request.source} would mix with those in {request.out}. Choose another --out.")
    choose_device(request.device)
    check_changes(request.changes)


def _job(request: Request, initial: Checkpoint) -> dict[str, Any]:
    source, settings, options = request.source.resolve(), request.settings, request.options
    files = source.glob("**/[!.]*" if is_folder_of_pairs(source) else "[!.]*") if source.is_dir() else [source]
    size = sum(file.stat().st_size for file in files if file.is_file())
    return {
        "recording": [str(source), size],
        "initial model": hashlib.sha256(save(initial.weights)).hexdigest(),
        "calibration": [_digest(settings.calibration_paths), settings.baseline, options.rectify],
        "choice of topics": [options.topics, options.truth, options.truth_tolerance, settings.side_by_side],
        "time span": [options.start, options.end],
        "scale or range": [settings.scale, settings.disparity_range],
        "recipe": request.changes,
    }


def _digest(paths: Sequence[Path]) -> str:
    """Of these files, and of those in these folders. A user who calibrates again keeps the names."""
    files = (file for path in paths for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path]))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files if file.is_file())).hexdigest()


def _train(request: Request, recipe: Recipe, run: Path) -> None:
    try:
        train(recipe, run, device=request.device)
    except DataError as error:
        if not (run / FILE_NAME).exists():
            raise
        if not request.overwrite:
            raise DataError(f"The training cannot go on; --overwrite starts it again. The reason: {error}") from error
        (run / FILE_NAME).unlink()
        train(recipe, run, device=request.device)


def _prepare(
    request: Request, workspace: Workspace, initial: Checkpoint, exported: Path | None, deadline: float
) -> Prepared:
    folder, model = workspace.folder, exported.read_bytes() if exported else None
    with open_recording(request.source, request.settings, request.options) as recording:
        picker = PairPicker(recording, request.settings)
        workspace.begin()
        initial.save(folder / _OLD_WEIGHTS)
        if model:
            (folder / _OLD_MODEL).write_bytes(model)
        else:
            export(initial.network(), initial.recipe, folder / _OLD_MODEL, int8=False)
        # The small network learns from the large one.
        old = str(folder / _OLD_MODEL)
        teachers = ("default", old) if initial.recipe.network.name == "lean" else (old, "fast")
        log(f"Labelling pairs of the {len(recording)} in {request.source}.")
        return prepare(picker, teachers, folder, deadline, request.settings.threads)


def _finish(request: Request, initial: Checkpoint, folder: Path, prepared: Prepared, deadline: float) -> dict[str, Any]:
    trained = load_checkpoint(folder / _RUN)
    held_out = list(load_held_out(folder, prepared))
    views = [from_infinity(sample)[0] for _, sample in held_out]
    threshold = choose_threshold(initial, trained, views, choose_device(request.device))
    log(f"The confidence threshold is {threshold:.2f}; the old model's is {initial.recipe.threshold:.2f}.")
    trained = replace(trained, recipe=trained.recipe.model_copy(update={"confidence_threshold": threshold}))
    rig = held_out[0][1].rig

    def pairs() -> Iterator[tuple[str, StereoSample]]:
        for number, pair in enumerate(held_out):
            if number >= FEWEST_PAIRS and time.monotonic() + Budget.comparing(prepared, 2) > deadline:
                return
            log(f"Comparing the old model with the new one on {pair[0]}.")
            yield pair

    with replacing(request.out, RESULTS) as draft:
        trained.weights_only().save(draft / FILE_NAME)
        export(trained.network(), trained.recipe, draft / MODEL, request.int8, log)
        verdict = compare_models(
            folder / _OLD_MODEL,
            draft / MODEL,
            pairs(),
            draft,
            source=str(request.source),
            backend="cpu",
            threads=request.settings.threads,
            disparity_range=request.settings.disparity_range,
            score_depth=max(SCORE_DEPTH, round(rig.depth_at(_SCORED_DISPARITY))) if rig else SCORE_DEPTH,
            notes=prepared.notes,
        )
    return verdict.summary
