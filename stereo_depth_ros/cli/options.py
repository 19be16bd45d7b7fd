"""Options that several commands of `stereo-depth` share."""

from pathlib import Path
from typing import Annotated

import typer

ModelOption = Annotated[str, typer.Option("--model", help="default, fast, or the path of an exported ONNX file.")]
BackendOption = Annotated[str, typer.Option("--backend", help="auto, tensorrt or cpu.")]
ThreadsOption = Annotated[int | None, typer.Option("--threads", min=1, help="Threads of the CPU backend.")]
CalibrationOption = Annotated[
    list[Path] | None,
    typer.Option("--calibration", help="A calibration file or folder. Repeat it for two files, the left one first."),
]
BaselineOption = Annotated[
    float | None, typer.Option("--baseline", help="Replaces the calibration's baseline, in metres.")
]
RectifyOption = Annotated[
    bool | None,
    typer.Option("--rectify/--no-rectify", help="The images are raw, or rectified. By default their rows tell which."),
]
