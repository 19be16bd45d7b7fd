"""`stereo-depth engine`."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli.options import ModelOption
from stereo_depth_ros.console import OverwriteOption, RangeOption, log, parse_size


def command(
    size: Annotated[str, typer.Option(metavar="WxH", help="The size of the rectified images.")],
    target: Annotated[
        str | None, typer.Option(help="Build with TensorRT-RTX for a GPU that is not here, such as sm89.")
    ] = None,
    out: Annotated[Path | None, typer.Option(help="Also write the bare engine to this file.")] = None,
    model: ModelOption = "default",
    disparity_range: RangeOption = None,
    grey: Annotated[bool, typer.Option("--grey", help="For a grey or infrared camera.")] = False,
    overwrite: OverwriteOption = False,
) -> None:
    """Build a TensorRT engine ahead of time, so that the node starts at once. Prints the engine's path."""
    from stereo_depth_ros.inference.tensorrt.engines import build_engine

    width, height = parse_size(size)
    path = build_engine(
        model,
        width,
        height,
        disparity_range=disparity_range,
        grey=grey,
        target=target,
        out=out,
        overwrite=overwrite,
        log=log,
    )
    print(path)
