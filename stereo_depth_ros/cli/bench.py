"""`stereo-depth bench`."""

import json
from collections.abc import Iterable, Sequence
from typing import Annotated, Any

import typer

from stereo_depth_ros.cli.options import BackendOption, ModelOption
from stereo_depth_ros.console import log, parse_size


def command(
    size: Annotated[str, typer.Option(metavar="WxH", help="The size of the images.")] = "640x480",
    disparity_range: Annotated[int, typer.Option("--disparity-range", "--range", min=1, help="Disparities.")] = 128,
    threads: Annotated[int, typer.Option(min=1, help="Threads of the CPU backend, and of SGBM.")] = 2,
    model: ModelOption = "default",
    backend: BackendOption = "auto",
    frames: Annotated[int, typer.Option(min=1, help="Frames timed.")] = 30,
    scale: Annotated[bool, typer.Option("--scale", help="Go on up to ten times the pixels.")] = False,
    node: Annotated[
        bool, typer.Option("--node", help="Instead, time the ROS node over DDS, at sizes of its own.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Instead, estimate the time on a Jetson AGX Orin; needs TensorRT-RTX.")
    ] = False,
    as_json: Annotated[bool, typer.Option("--json", help="Print the figures as JSON.")] = False,
) -> None:
    """Measure time and memory, beside SGBM."""
    if node:
        from stereo_depth_ros.ros.benchmark import run as node_benchmark

        result = node_benchmark.run(model, backend)
    else:
        from stereo_depth_ros.evaluation.benchmark import Workload, jetson_estimate, run

        workload = Workload(model, *parse_size(size), disparity_range, threads, backend, frames)
        result = jetson_estimate(workload, log) if estimate else run(workload, log, scale)
    if as_json:
        print(json.dumps(result, indent=2))
    elif node:
        _table(("Figure", "Value"), _flatten(result))
    elif estimate:
        _show_estimate(result)
    else:
        _show(result)


def _show(result: dict[str, Any]) -> None:
    print(f"Model {result['model']}, {result['width']}x{result['height']}, range {result['disparity_range']}")
    print(f"{result['runtime']}; {result['processor']}, {result['threads']} threads; {result['frames']} frames")
    stages = {**result["stages_ms"], "total": result["total_ms"], "SGBM": result["sgbm_ms"]}
    _table(("Stage", "p50 ms", "p99 ms"), ((name, times["p50"], times["p99"]) for name, times in stages.items()))
    print(f"{result['ratio_to_sgbm']:.2f} times SGBM's time, {1e3 / result['total_ms']['p50']:.1f} frames a second")
    print(f"First result after {result['first_result_ms'] / 1e3:.1f} s")
    print(f"Peak memory of the process: {result['peak_memory_mb']:.0f} MB")
    if "scale" in result:
        growth = ("ratio_to_sgbm", "peak_memory_mb", "volume_growth", "time_growth", "memory_growth")
        rows = (
            ("{width}x{height}".format_map(row), row["disparity_range"], row["total_ms"]["p50"], *map(row.get, growth))
            for row in result["scale"]
        )
        _table(("Size", "Range", "p50 ms", "× SGBM", "Peak MB", "× volume", "× time", "× memory"), rows)


def _show_estimate(result: dict[str, Any]) -> None:
    best, worst = result["best_ms"], result["worst_ms"]
    print(f"{result['kernels']} kernels move {result['kernel_bytes'] / 1e6:.0f} MB a frame")
    print(f"The host's copies take {result['host_ms']:.1f} ms on this machine")
    print(
        f"Estimate, not measured, for a {result['device']}: "
        f"{best:.1f} to {worst:.1f} ms a frame, {1e3 / worst:.0f} to {1e3 / best:.0f} Hz"
    )


def _flatten(figures: dict[str, Any], prefix: str = "") -> Iterable[tuple[str, Any]]:
    for name, value in figures.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{name} ")
        else:
            yield f"{prefix}{name}".replace("_", " "), value


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    table = Table(headings[0], *(Column(heading, justify="right") for heading in headings[1:]), box=box.SIMPLE)
    for row in rows:
        table.add_row(*(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row))
    Console(markup=False).print(table)
