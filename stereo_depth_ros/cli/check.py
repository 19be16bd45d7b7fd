"""`stereo-depth check`: is this calibration sound?"""

import json
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stereo_depth_ros.cli import options
from stereo_depth_ros.console import log, parse_size

if TYPE_CHECKING:
    from stereo_depth_ros.alignment.assessment import Assessment


def command(
    files: Annotated[list[Path], typer.Argument(help="A calibration: one file, two with the left first, or a folder.")],
    size: Annotated[str | None, typer.Option(metavar="WxH", help="The size of one camera's images.")] = None,
    pair: Annotated[
        tuple[Path, Path] | None, typer.Option(metavar="LEFT RIGHT", help="Two images whose rows are measured.")
    ] = None,
    rectify: options.RectifyOption = None,
    baseline: options.BaselineOption = None,
    disparity_range: Annotated[
        int | None, typer.Option("--disparity-range", "--range", min=2, help="By default a fifth of the width.")
    ] = None,
    auto_align: Annotated[bool, typer.Option(help="Pass a pair whose drift the node would correct.")] = True,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Judge a calibration: baseline, field of view, depth range and error. Exit status 1 means unusable."""
    from stereo_depth_ros.alignment.assessment import assess

    wanted = None if size is None else parse_size(size)
    report = assess(
        files, wanted, pair, rectify=rectify, baseline=baseline, disparity_range=disparity_range, auto_align=auto_align
    )
    if as_json:
        print(json.dumps(asdict(report), indent=2))
    else:
        print("\n".join(f"{name:<16}{value}" for name, value in _rows(report)))
    if not report.usable:
        log(f"Error: {' '.join(report.problems)}")
        raise typer.Exit(1)


def _rows(report: "Assessment") -> Iterator[tuple[str, str]]:
    from stereo_depth_ros.alignment.assessment import DISPARITY_ERROR

    if report.baseline_m is not None:
        yield "Baseline", f"{report.baseline_m:.4f} m"
    if report.focal_length_px is not None:
        yield "Focal length", f"{report.focal_length_px:.1f} px"
    if report.width is not None:
        yield "Image size", f"{report.width}x{report.height}"
        yield "Field of view", f"{report.horizontal_fov_deg:.1f} x {report.vertical_fov_deg:.1f} degrees"
        span = f"{report.min_depth_m:.2f} to {report.max_depth_m:.1f} m"
        yield "Depth range", f"{span}, with disparity range {report.disparity_range}"
        errors = [f"{row['error_m'] * 100:.1f} cm at {row['depth_m']:g} m" for row in report.depth_errors]
        yield "Depth error", f"{', '.join(errors)} (for {DISPARITY_ERROR} px of disparity)"
    if report.vertical_error_px is not None:
        kind = "after rectifying the raw pair" if report.pair_is_raw else "taking the pair as rectified"
        yield "Vertical error", f"{report.vertical_error_px:.2f} px, {kind}"
    if report.drift:
        drift = "offset {offset_px:+.2f} px, roll {roll_deg:+.2f} degrees, scale {scale_percent:+.2f} %"
        yield "Drift", f"{drift.format(**report.drift)}; correcting it leaves {report.residual_px:.2f} px"
    for note in report.notes:
        yield "Note", note
    yield "Verdict", "usable" if report.usable else "unusable"
