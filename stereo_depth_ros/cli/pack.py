"""`stereo-depth pack`."""

from pathlib import Path
from typing import Annotated

import typer

from stereo_depth_ros.cli import options, scoring
from stereo_depth_ros.console import OverwriteOption, log
from stereo_depth_ros.errors import SettingsError
from stereo_depth_ros.result_files import refuse_overwrite, replacing


def command(
    dataset: Annotated[Path, typer.Argument(help="A dataset or an image sequence, as `evaluate` takes it.")],
    out: Annotated[Path, typer.Option("--out", help="The bag's folder.")],
    calibration: options.CalibrationOption = None,
    focal: Annotated[float | None, typer.Option(help="With --baseline, in place of a calibration: pixels.")] = None,
    baseline: Annotated[float | None, typer.Option(help="With --focal: metres.")] = None,
    raw: options.RectifyOption = None,
    rate: Annotated[float, typer.Option(min=0.01, max=1000, help="Pairs a second, where there are no stamps.")] = 10.0,
    split: scoring.SplitOption = None,
    limit: scoring.LimitOption = None,
    storage: scoring.StorageOption = "sqlite3",
    overwrite: OverwriteOption = False,
) -> None:
    """Pack a dataset or an image sequence into a ROS 2 bag, with its calibration, truth and poses."""
    from stereo_depth_ros.bags.writer import BagWriter, check_storage
    from stereo_depth_ros.evaluation.datasets import open_dataset
    from stereo_depth_ros.replay.pack import Camera, is_one_sequence, pack

    if (focal is None) != (baseline is None) or (focal is not None and calibration):
        raise SettingsError("Give either --calibration, or both --focal and --baseline.")
    check_storage(out, storage)
    if not out.is_dir() or any(out.iterdir()):
        refuse_overwrite([out], overwrite)
    if out.resolve() == Path.cwd():
        raise SettingsError("--out is the bag's own folder; name a new one.")
    pairs = open_dataset(dataset, split)[:limit]
    if not is_one_sequence(pairs) and (pairs[0].pose is not None or pairs[0].stamp is not None):
        log(f"{dataset} holds several sequences, so their stamps and poses are left out. Name one to keep them.")
    camera = Camera(calibration or (), focal, baseline, raw, rate)
    with (
        replacing(out.parent, [out.name]) as draft,
        BagWriter(draft / out.name, storage) as bag,
        scoring.progress_bar("Packing") as progress,
    ):
        for count, _ in enumerate(pack(pairs, bag, camera), 1):
            progress(count / len(pairs))
    print(f"Wrote {len(pairs)} pairs to {out}")
