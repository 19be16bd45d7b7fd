"""`stereo-depth replay`."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from stereo_depth_ros.cli import options, scoring
from stereo_depth_ros.console import OverwriteOption, RangeOption, log
from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.result_files import draft_of, refuse_overwrite, replacing

if TYPE_CHECKING:
    from stereo_depth_ros.settings import Settings

INTERRUPTED = 130


def _option(panel: str, help: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel=panel, **details)


def command(
    bag: Annotated[Path, typer.Argument(help="A bag's folder, or one .mcap, .db3 or .bag file.")],
    out: Annotated[Path, typer.Option("--out", help="The folder for bag, metrics.json, report.html and map.ply.")],
    params_file: Annotated[
        Path | None, _option("Node", "The node's parameter file.", "--params-file", "--params")
    ] = None,
    namespace: Annotated[
        str | None, _option("Node", "The node's namespace, which picks its part of that file.")
    ] = None,
    param: Annotated[
        list[str] | None, _option("Node", "Any of its parameters. Repeatable.", "--param", "-p", metavar="NAME:=VALUE")
    ] = None,
    model: Annotated[str | None, _option("Node", "default, fast, or the path of an exported ONNX file.")] = None,
    backend: Annotated[str | None, _option("Node", "auto, tensorrt or cpu.")] = None,
    threads: options.ThreadsOption = None,
    disparity_range: RangeOption = None,
    calibration: options.CalibrationOption = None,
    rectify: Annotated[
        bool | None, _option("Input", "The images are raw, or not; by default found out.", "--rectify/--no-rectify")
    ] = None,
    left: Annotated[str | None, _option("Input", "The left image topic, where it is not found.")] = None,
    right: Annotated[str | None, _option("Input", "The right image topic.")] = None,
    left_info: Annotated[str | None, _option("Input", "The left CameraInfo topic.")] = None,
    right_info: Annotated[str | None, _option("Input", "The right CameraInfo topic.")] = None,
    start: Annotated[float, _option("Input", "Seconds into the bag at which to begin.", min=0, max=1e8)] = 0.0,
    end: Annotated[float | None, _option("Input", "Seconds into the bag at which to stop.", min=0, max=1e8)] = None,
    stride: Annotated[int, _option("Input", "Take every n-th pair.", min=1)] = 1,
    truth: Annotated[str | None, _option("Truth", "A depth, disparity or lidar topic, or none.")] = None,
    truth_tolerance: Annotated[float | None, _option("Truth", "Seconds between a pair and its truth.", min=0)] = None,
    camera_depth: Annotated[str | None, _option("Truth", "The camera's own depth topic to score too, or none.")] = None,
    benchmark: Annotated[bool, _option("Truth", "Score a packed dataset as evaluate does, beside the node.")] = True,
    odometry: Annotated[str | None, _option("Map", "An Odometry topic to take the poses from.")] = None,
    map_frame: Annotated[str | None, _option("Map", "The map's frame; by default the root of TF.")] = None,
    map_voxel: Annotated[float, _option("Map", "One point a cube of this edge, in metres.", min=0.001)] = 0.05,
    map_depth: Annotated[float | None, _option("Map", "Metres; by default at 8 px of disparity.", min=0)] = None,
    compare: scoring.CompareOption = None,
    score_depth: scoring.ScoreDepthOption = 5.0,
    see: scoring.WindowsOption = None,
    fail_above: scoring.FailAboveOption = None,
    fail_below: scoring.FailBelowOption = None,
    storage: scoring.StorageOption = "sqlite3",
    overwrite: OverwriteOption = False,
) -> None:
    """Run a recording through the node's pipeline, with no ROS, and see how good the depth is beside SGBM's."""
    from stereo_depth_ros.bags.reader import Bag
    from stereo_depth_ros.bags.writer import check_storage
    from stereo_depth_ros.evaluation import results
    from stereo_depth_ros.evaluation.gates import windows_needed
    from stereo_depth_ros.replay.options import ReplayOptions
    from stereo_depth_ros.replay.run import Replay
    from stereo_depth_ros.replay.topics import StereoTopics

    gates = scoring.parse_gates(fail_above, fail_below)
    given = {"model": model, "backend": backend, "threads": threads, "disparity_range": disparity_range}
    settings = _settings(params_file, namespace, param or [], {**given, "calibration_file": calibration or None})
    asked = ReplayOptions(
        topics=StereoTopics(left, right, left_info, right_info),
        rectify=rectify,
        start=start,
        end=end,
        stride=stride,
        second_model=compare,
        truth=truth,
        truth_tolerance=truth_tolerance,
        camera_depth=camera_depth,
        score_depth=score_depth,
        benchmark=benchmark,
        odometry=odometry,
        map_frame=map_frame,
        map_voxel=map_voxel,
        map_depth=map_depth,
        storage=storage,
        windows=[*(see or ()), *windows_needed(gates)],
    )
    files = [out / name for name in (results.BAG, results.METRICS, results.REPORT, results.MAP)]
    if bag.resolve().is_relative_to(files[0].resolve()):
        raise DataError(f"The results would replace {bag} itself. Choose another --out.")
    check_storage(files[0], storage)
    refuse_overwrite(files, overwrite)

    with Bag(bag) as recording:
        replay = Replay(recording, settings, asked, log)

        def stop() -> None:
            if not replay.done:
                raise KeyboardInterrupt
            replay.interrupted = True

        names = [file.name for file in files]
        with _on_signals(stop), replacing(out, names, keep_unfinished=True) as draft:
            with scoring.progress_bar("Replaying") as progress:
                summary = replay.run(draft, draft_of(out, names), progress)
            if draft != out and replay.failure:
                raise DataError(f"The new results are not whole, so the earlier ones are kept. {replay.failure}")
            if draft != out and replay.interrupted:
                with replacing(out / "interrupted", names) as aside:
                    for file in list(draft.iterdir()):
                        file.rename(aside / file.name)
                scoring.print_summary(summary)
                log(f"The earlier results are kept. What was done is in {out / 'interrupted'}.")
                raise typer.Exit(INTERRUPTED)
    scoring.print_summary(summary)
    log(f"Wrote {', '.join(str(file) for file in files if file.exists())}")
    if replay.interrupted:
        raise typer.Exit(INTERRUPTED)
    if replay.failure:
        raise DataError(replay.failure)
    if truth and "truth" in summary["topics"] and not summary["pairs_with_truth"]:
        raise DataError(f"No pair got its truth from {truth}; the note above says why.")
    scoring.enforce(gates, summary)


def _settings(file: Path | None, namespace: str | None, assignments: list[str], given: dict[str, Any]) -> "Settings":
    """Options rule over `--param`, which rules over the file."""
    from stereo_depth_ros.parameter_file import read_settings
    from stereo_depth_ros.settings import Settings

    values = asdict(read_settings(file, namespace, log) if file else Settings())
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise SettingsError(f"--param takes NAME:=VALUE, such as max_depth:=20, not {assignment!r}.")
        values[name.rstrip(": ").lstrip()] = value
    return Settings.from_mapping(values | {name: value for name, value in given.items() if value is not None})


@contextmanager
def _on_signals(stop: Callable[[], None]) -> Iterator[None]:
    """Ctrl-C, a kill and a closed terminal end a replay in order. An ignored signal, as under nohup, stays so."""
    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)]
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
