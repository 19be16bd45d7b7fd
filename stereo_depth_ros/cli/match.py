"""`stereo-depth match`: one pair of image files."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli import options
from stereo_depth_ros.console import OverwriteOption, RangeOption, log
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.result_files import refuse_overwrite


def command(
    left: Annotated[Path, typer.Argument(help="The left image or, alone, both views side by side.")],
    out: Annotated[Path, typer.Option("--out", help="The folder for the results.")],
    right: Annotated[Path | None, typer.Argument(help="The right image.")] = None,
    calibration: options.CalibrationOption = None,
    rectify: options.RectifyOption = None,
    baseline: options.BaselineOption = None,
    side_by_side: Annotated[bool, typer.Option("--side-by-side", help="LEFT holds both views.")] = False,
    model: options.ModelOption = "default",
    backend: options.BackendOption = "auto",
    threads: options.ThreadsOption = None,
    disparity_range: RangeOption = None,
    confidence_threshold: Annotated[float | None, typer.Option(min=0, max=1, help="By default the model's.")] = None,
    min_depth: Annotated[float, typer.Option(help="Nearer points are left out, in metres.")] = 0.0,
    max_depth: Annotated[float, typer.Option(help="Farther points are left out; 0 is at 2 px of disparity.")] = 0.0,
    scale: Annotated[float, typer.Option(help="Match at this fraction of the size; 0 is the largest possible.")] = 0.0,
    roi: Annotated[str, typer.Option(metavar="X,Y,WIDTH,HEIGHT", help="Only this part of the left image.")] = "",
    mask_file: Annotated[Path | None, typer.Option(help="A picture of the left view; black is left out.")] = None,
    speckle_size: Annotated[int | None, typer.Option(help="Islands of up to this many pixels are left out.")] = None,
    auto_align: Annotated[bool, typer.Option(help="Correct the drift of the right image.")] = True,
    check_alignment: Annotated[bool, typer.Option(help="Refuse a swapped or misaligned pair.")] = True,
    overwrite: OverwriteOption = False,
) -> None:
    """Match one pair: disparity, confidence, a preview and, with a calibration, depth and a PLY cloud."""
    from stereo_depth_ros.pipeline.pair_files import RESULT_NAMES, match_files
    from stereo_depth_ros.settings import Settings, parse_roi

    if side_by_side != (right is None):
        raise SettingsError("Give LEFT and RIGHT, or one image with --side-by-side.")
    if not calibration and (rectify or baseline or min_depth or max_depth):
        raise SettingsError("--rectify, --baseline, --min-depth and --max-depth need a --calibration.")
    settings = Settings(
        model=model,
        backend=backend,
        threads=threads or 0,
        disparity_range=disparity_range or 0,
        confidence_threshold=-1.0 if confidence_threshold is None else confidence_threshold,
        min_depth=min_depth,
        max_depth=max_depth,
        baseline=baseline or 0.0,
        scale=scale,
        roi=parse_roi(roi),
        mask_file=str(mask_file or ""),
        speckle_size=Settings.speckle_size if speckle_size is None else speckle_size,
        auto_align=auto_align,
        check_alignment=check_alignment,
    )
    refuse_overwrite([out / name for name in RESULT_NAMES], overwrite)
    images = [left] if right is None else [left, right]
    print(match_files(images, calibration or [], out, settings, rectify, log))
