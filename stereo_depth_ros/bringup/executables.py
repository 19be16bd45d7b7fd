"""The package's entry points.

A plain `colcon build` ties executables to the system's Python, which lacks what pip installed. So each one first moves
to the virtual environment that has it.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

_PACKAGE = "stereo_depth_ros"
_FROM_PIP = ("onnx", "openvino", "rosbags")
_INSTALL = f"python3 -m venv --system-site-packages .venv && .venv/bin/pip install ./src/{_PACKAGE}"


def enter_environment() -> None:
    """On the system's Python, starts this process again in the package's environment. Exits if nothing has it."""
    if sys.prefix == sys.base_prefix and (python := _environment_python()):
        os.execv(python, [str(python), *sys.orig_argv[1:]])
    if missing := [name for name in _FROM_PIP if find_spec(name) is None]:
        sys.exit(f"Error: {sys.executable} has no {', '.join(missing)}. In your ROS workspace, run: {_INSTALL}")


def _environment_python() -> Path | None:
    """That of the active environment or else of the workspace's .venv, if pip has installed this package there."""
    here = Path(__file__).resolve()
    # Anyone could have made /tmp/.venv.
    nearby = [venv for folder in here.parents for venv in folder.glob(".venv") if _owner(venv) in (0, _owner(here))]
    active = [Path(os.environ["VIRTUAL_ENV"])] if os.environ.get("VIRTUAL_ENV") else []
    installed = f"lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages/{_PACKAGE}-*.dist-info"
    for venv in (*active, *nearby):
        if (venv / "pyvenv.cfg").is_file() and any(venv.glob(installed)):
            return venv / "bin" / "python"
    return None


def _owner(path: Path) -> int:
    return path.stat().st_uid


def _executable(module: str) -> Callable[[], None]:
    def main() -> None:
        enter_environment()
        import_module(f"{_PACKAGE}.{module}").main()

    return main


command_line = _executable("cli.main")
node = _executable("ros.node")
demo_camera = _executable("ros.demo.camera")
bag_node = _executable("bringup.bag_node")
bag_camera = _executable("bringup.bag_camera")
