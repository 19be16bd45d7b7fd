"""`stereo-train adapt`."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from stereo_depth_ros.console import OverwriteOption, RangeOption
from stereo_depth_ros.errors import SettingsError
from stereo_depth_training.cli.options import DeviceOption, SetOption, TorchThreadsOption, parse_duration, prepare_torch


def _input(help: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Input", **details)


def command(
    source: Annotated[Path, typer.Argument(help="A bag, or a folder of pairs; raw or rectified, with truth or not.")],
    out: Annotated[Path, typer.Option(help="The folder for model.onnx and report.html. A run in it is resumed.")],
    initial: Annotated[
        str, typer.Option(help="default, fast, an exported ONNX file, a checkpoint, or a run's folder.")
    ] = "default",
    time_limit: Annotated[str, typer.Option(help="How long all of it may take, such as 10m or 2h.")] = "10m",
    scale: Annotated[float, typer.Option(help="The node's `scale`, if you set it.")] = 0.0,
    disparity_range: RangeOption = None,
    calibration: Annotated[
        list[Path] | None, _input("A calibration file or folder. Repeat it for two files, the left one first.")
    ] = None,
    baseline: Annotated[float | None, _input("Replaces the calibration's baseline, in metres.")] = None,
    rectify: Annotated[
        bool | None, _input("The images are raw, or not; by default found out.", "--rectify/--no-rectify")
    ] = None,
    left: Annotated[str | None, _input("The left image topic, where it is not found.")] = None,
    right: Annotated[str | None, _input("The right image topic.")] = None,
    left_info: Annotated[str | None, _input("The left CameraInfo topic.")] = None,
    right_info: Annotated[str | None, _input("The right CameraInfo topic.")] = None,
    side_by_side: Annotated[bool, _input("One topic holds both views.", "--side-by-side")] = False,
    start: Annotated[float, _input("Seconds into the bag at which to begin.", min=0, max=1e8)] = 0.0,
    end: Annotated[float | None, _input("Seconds into the bag at which to stop.", min=0, max=1e8)] = None,
    truth: Annotated[str | None, _input("A depth, disparity or lidar topic, or none.")] = None,
    truth_tolerance: Annotated[float | None, _input("Seconds between a pair and its truth.", min=0)] = None,
    int8: Annotated[bool, typer.Option(help="Calibrate for INT8, which is faster on most x86 processors.")] = True,
    changes: SetOption = None,
    device: DeviceOption = "auto",
    threads: TorchThreadsOption = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Adapt a model to your camera from a recording, and compare it with the old one."""
    started, seconds = time.monotonic(), parse_duration(time_limit)
    if not seconds:
        raise SettingsError("The time limit must be above 0, such as 10m.")
    prepare_torch(threads)
    from stereo_depth_ros.evaluation.results import REPORT
    from stereo_depth_ros.replay.options import ReplayOptions
    from stereo_depth_ros.replay.topics import StereoTopics
    from stereo_depth_ros.settings import Settings
    from stereo_depth_training.adaptation.run import Request, adapt
    from stereo_depth_training.adaptation.workspace import MODEL

    given = {"scale": scale, "disparity_range": disparity_range, "calibration_file": calibration, "baseline": baseline}
    given |= {"side_by_side": side_by_side, "threads": threads}
    settings = Settings.from_mapping({name: value for name, value in given.items() if value})
    topics = StereoTopics(left, right, left_info, right_info)
    options = ReplayOptions(topics, rectify, start, end, truth=truth, truth_tolerance=truth_tolerance)
    request = Request(
        source.expanduser(), out, initial, seconds, settings, options, changes or [], device, int8, overwrite
    )
    summary = adapt(request, started)
    for note in summary["notes"]:
        print(f"Note: {note}")
    print(summary["verdict"])
    print(f"The report is {out / REPORT}.")
    if summary["better"]:
        print(f"Give the node model:={(out / MODEL).resolve()}")
    else:
        print(f"Keep the old model. The new one is {out / MODEL}; a longer recording or --time-limit may improve it.")
