"""`stereo-depth align`: a calibration with the rig's drift corrected."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli import options
from stereo_depth_ros.console import OverwriteOption
from stereo_depth_ros.result_files import refuse_overwrite, replacing

_PAIRS = 30
_NAMES = "left.yaml", "right.yaml"


def command(
    source: Annotated[Path, typer.Argument(help="A bag, or a folder of pairs as `evaluate` takes it.")],
    out: Annotated[Path, typer.Option("--out", help="The folder for left.yaml and right.yaml.")],
    calibration: options.CalibrationOption = None,
    rectify: options.RectifyOption = None,
    baseline: options.BaselineOption = None,
    left: Annotated[str | None, typer.Option(help="A bag's left image topic, where it is not found.")] = None,
    right: Annotated[str | None, typer.Option(help="The right image topic.")] = None,
    left_info: Annotated[str | None, typer.Option(help="The left CameraInfo topic.")] = None,
    right_info: Annotated[str | None, typer.Option(help="The right CameraInfo topic.")] = None,
    side_by_side: Annotated[bool, typer.Option("--side-by-side", help="One topic holds both views.")] = False,
    start: Annotated[float, typer.Option(min=0, max=1e8, help="Seconds into a bag at which to begin.")] = 0.0,
    overwrite: OverwriteOption = False,
) -> None:
    """Measure how a rig has drifted, and write its corrected calibration."""
    from stereo_depth_ros.alignment.recalibration import recalibrate
    from stereo_depth_ros.camera.formats.ros import as_yaml
    from stereo_depth_ros.replay.recording import read_recording
    from stereo_depth_ros.replay.topics import StereoTopics
    from stereo_depth_ros.settings import Settings

    refuse_overwrite([out / name for name in _NAMES], overwrite)
    settings = Settings.from_mapping(
        {"calibration_file": calibration or "", "baseline": baseline or 0.0, "side_by_side": side_by_side}
    )
    topics = StereoTopics(left, right, left_info, right_info)
    recording = read_recording(source, settings, rectify, _PAIRS, topics, start)
    result = recalibrate(*recording, baseline)
    with replacing(out, _NAMES) as draft:
        for name, camera in zip(_NAMES, (result.left, result.right), strict=True):
            (draft / name).write_text(as_yaml(camera, Path(name).stem))
    if recording.raw or not recording.calibration.is_ideal:
        use = "Give them to the camera's driver, or to the node with raw images, rectify:=true and calibration_file."
    else:
        use = "Give them to the node as calibration_file, with rectify:=true on these same images."
    print(f"{'Pairs':<16}{result.pairs} of {len(recording.pairs)}, taken as {'raw' if recording.raw else 'rectified'}")
    print(f"{'Drift':<16}{result.drift}")
    print(f"{'Vertical error':<16}{result.error_before:.2f} px before, {result.error_after:.2f} px after")
    print(f"Wrote {out / _NAMES[0]} and {out / _NAMES[1]}. {use}")
    print("A sideways knock does not show in the rows: check one known distance.")
