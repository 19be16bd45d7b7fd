"""The `stereo_depth` executable."""

import ctypes
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from stereo_depth_ros.errors import FatalBackendError, StereoError
from stereo_depth_ros.ros.process import run_executable, spin
from stereo_depth_ros.ros.status import CRASHED

_MALLOC_OPTIONS = {-1: 256 << 20, -2: 64 << 20, -3: 32 << 20}  # M_TRIM_THRESHOLD, M_TOP_PAD, M_MMAP_THRESHOLD


def _create_node() -> Any:
    from stereo_depth_ros.ros.stereo_node import StereoDepthNode

    return StereoDepthNode()


def _keep_freed_memory() -> None:
    """glibc would give each frame's images and messages back to the system, and page them in again for the next."""
    for option, size in _MALLOC_OPTIONS.items():
        ctypes.CDLL(None).mallopt(option, size)


def run(arguments: list[str], create_node: Callable[[], Any] = _create_node) -> None:
    """Runs the node until Ctrl-C, SIGTERM or a crash. `arguments` is a whole command line."""
    _keep_freed_memory()
    status = CRASHED
    try:
        spin(create_node, arguments)
        status = 0
    except FatalBackendError as error:
        print(f"Error: {error}", file=sys.stderr)
    except (StereoError, OSError):
        raise  # only the start raises these, and a restart would not help
    except Exception:
        traceback.print_exc()
    if status or any(thread.name == "compute" for thread in threading.enumerate()):
        # Python would unload the runtime from under a thread that is still inside it, or wait for a lost device.
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)


def main() -> None:
    run_executable(run)


if __name__ == "__main__":
    main()
