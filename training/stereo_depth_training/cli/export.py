"""`stereo-train export`."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.console import OverwriteOption, RangeOption, log, parse_size
from stereo_depth_ros.result_files import refuse_overwrite, replacing
from stereo_depth_training.cli.options import CheckpointArgument


def command(
    checkpoint: CheckpointArgument,
    out: Annotated[Path, typer.Option(help="The ONNX file to write.")],
    name: Annotated[str | None, typer.Option(help="Replaces the recipe's.")] = None,
    estimator: Annotated[str | None, typer.Option(help="single-modal or full-band; replaces the recipe's.")] = None,
    confidence_threshold: Annotated[float | None, typer.Option(help="Replaces the recipe's.")] = None,
    int8: Annotated[bool, typer.Option(help="Calibrate for INT8, which is faster on most x86 processors.")] = True,
    engine: Annotated[bool, typer.Option("--engine", help="Also build a TensorRT engine, beside the file.")] = False,
    size: Annotated[str, typer.Option(metavar="WxH", help="The engine's image size.")] = "640x480",
    disparity_range: RangeOption = None,
    target: Annotated[str | None, typer.Option(help="The engine's GPU, such as sm89, if it is not here.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Write the model file that the node runs, checked against torch."""
    width, height = parse_size(size)
    engine_file = out.with_name(f"{out.stem}.{width}x{height}.engine")
    files = [out, engine_file] if engine else [out]
    refuse_overwrite(files, overwrite)
    from stereo_depth_ros.inference.tensorrt.engines import build_engine
    from stereo_depth_training.checkpoint import load_checkpoint
    from stereo_depth_training.export import TOLERANCE, export
    from stereo_depth_training.recipe_file import parse_recipe

    stored = load_checkpoint(checkpoint)
    given = {"name": name, "estimator": estimator, "confidence_threshold": confidence_threshold}
    recipe = parse_recipe(stored.recipe.model_dump() | {k: v for k, v in given.items() if v is not None}, "the options")
    with replacing(out.parent, [file.name for file in files]) as draft:  # a new model never lies beside an old engine
        model = draft / out.name
        agreement = export(stored.network(), recipe, model, int8, log)
        if engine:
            build_engine(
                model,
                width,
                height,
                disparity_range=disparity_range,
                target=target,
                out=draft / engine_file.name,
                log=log,
            )
    log(f"{agreement.share:.2%} of pixels are within {TOLERANCE} px of torch; the median is {agreement.median:.1g} px.")
    print(*files, sep="\n")
