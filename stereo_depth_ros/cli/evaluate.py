"""`stereo-depth evaluate`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli import options, scoring
from stereo_depth_ros.console import OverwriteOption, log, once
from stereo_depth_ros.result_files import refuse_overwrite, replacing


def command(
    dataset: Annotated[Path, typer.Argument(help="A dataset as downloaded, any folder inside it, or your own pairs.")],
    out: Annotated[Path | None, typer.Option("--out", help="A folder for report.html and metrics.json.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON in place of the tables.")] = False,
    model: options.ModelOption = "default",
    compare: scoring.CompareOption = None,
    split: scoring.SplitOption = None,
    limit: scoring.LimitOption = None,
    disparity_range: Annotated[
        int | None, typer.Option("--disparity-range", "--range", min=1, help="By default what holds a pair's truth.")
    ] = None,
    confidence_threshold: Annotated[float | None, typer.Option(min=0, max=1, help="By default the model's.")] = None,
    score_depth: scoring.ScoreDepthOption = 5.0,
    see: scoring.WindowsOption = None,
    fail_above: scoring.FailAboveOption = None,
    fail_below: scoring.FailBelowOption = None,
    backend: options.BackendOption = "auto",
    threads: options.ThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Score a model against a dataset's truth, beside SGBM: the node's cloud in metres, and the disparities."""
    from stereo_depth_ros.evaluation import evaluate, methods, results
    from stereo_depth_ros.evaluation.datasets import open_dataset
    from stereo_depth_ros.evaluation.gates import windows_needed
    from stereo_depth_ros.evaluation.scoreboard import Scoreboard
    from stereo_depth_ros.settings import Settings

    gates = scoring.parse_gates(fail_above, fail_below)
    chosen = {
        "model": model,
        "backend": backend,
        "threads": threads or 0,
        "disparity_range": disparity_range or 0,
        "confidence_threshold": -1.0 if confidence_threshold is None else confidence_threshold,
    }
    settings = Settings.from_mapping(chosen)
    models = methods.model_settings(settings, compare)
    files = [out / results.METRICS, out / results.REPORT] if out else []
    refuse_overwrite(files, overwrite)
    pairs = open_dataset(dataset, split)[:limit]
    if out:
        out.mkdir(parents=True, exist_ok=True)

    windows = [*(see or ()), *windows_needed(gates)]
    order = [pair.name for pair in pairs]
    with Scoreboard(methods.display_names(models), windows, bool(out), score_depth, order=order) as board:
        with scoring.progress_bar(f"Scoring {len(pairs)} pairs") as progress:
            loaded = evaluate.load_pairs(pairs)
            scores = evaluate.evaluate(loaded, models, board, once(log), lambda done: progress(done / len(pairs)))
        summary = {"command": "evaluate", "source": str(dataset), "kind": pairs.kind, **scores}
        summary["notes"][:0] = evaluate.dataset_notes(pairs)
        if as_json:
            results.write_json(sys.stdout, summary, board.rows())
        else:
            scoring.print_summary(summary)
        if out:
            with replacing(out, [file.name for file in files]) as draft:
                results.write_results(draft, summary, board)
            log(f"Wrote {files[0]} and {files[1]}")
    scoring.enforce(gates, summary)
