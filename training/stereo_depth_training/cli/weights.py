"""`stereo-train weights`."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.console import OverwriteOption
from stereo_depth_ros.result_files import refuse_overwrite
from stereo_depth_training.cli.options import CheckpointArgument


def command(
    checkpoint: CheckpointArgument,
    out: Annotated[Path, typer.Option(help="The safetensors file to write.")],
    overwrite: OverwriteOption = False,
) -> None:
    """Copy a checkpoint without its optimizer and its paths, for others to export or fine-tune."""
    refuse_overwrite([out], overwrite)
    from stereo_depth_training.checkpoint import load_checkpoint

    load_checkpoint(checkpoint).weights_only().save(out)
    print(out)
