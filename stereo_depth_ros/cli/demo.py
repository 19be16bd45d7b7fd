"""`stereo-depth demo`."""

from itertools import count
from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli.options import BackendOption, ModelOption
from stereo_depth_ros.cli.ros_arguments import ros_arguments
from stereo_depth_ros.console import OverwriteOption
from stereo_depth_ros.result_files import replacing
from stereo_depth_ros.ros import require_ros


def command(
    context: typer.Context,
    out: Annotated[Path, typer.Option(help="Gets cloud.ply and cloud.png; a later run adds cloud-2.ply, and so on.")],
    model: ModelOption = "default",
    backend: BackendOption = "auto",
    overwrite: OverwriteOption = False,
) -> None:
    """Send the Motorcycle pair through the real node over DDS, and save the cloud that comes back."""
    require_ros()
    from stereo_depth_ros.cloud.picture import draw_cloud
    from stereo_depth_ros.cloud.ply import write_ply
    from stereo_depth_ros.image.files import write_png
    from stereo_depth_ros.ros.demo.motorcycle import load_scene
    from stereo_depth_ros.ros.demo.run import receive_cloud

    extra = ros_arguments(context.args)
    out = out.expanduser()
    out.mkdir(parents=True, exist_ok=True)
    points = receive_cloud({"model": model, "backend": backend}, extra)[..., :4]

    for run in count(1):
        ply = out / ("cloud.ply" if run == 1 else f"cloud-{run}.ply")
        picture = ply.with_suffix(".png")
        if overwrite or not (ply.exists() or picture.exists()):
            break
    with replacing(out, [ply.name, picture.name]) as draft:
        valid = write_ply(draft / ply.name, points)
        write_png(draft / picture.name, draw_cloud(points))
    depth = points[..., 2]
    print(f"Received {valid} points, {valid / depth.size:.0%} of the pixels.")
    print(f"Median depth error against the scene's truth: {load_scene().median_error(depth):.2%}")
    print(f"Saved {ply} and {picture}")
