"""The `stereo_depth` executable."""

import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import Any

from stereo_depth_ros.errors import FatalBackendError, StereoError
from stereo_depth_ros.ros.process import run_executable, spin
from stereo_depth_ros.ros.status import CRASHED


def _create_node() -> Any:
    from stereo_depth_ros.ros.stereo_node import StereoDepthNode

    return StereoDepthNode()


def run(arguments: list[str], create_node: Callable[[], Any] = _create_node) -> None:
    """Runs the node until Ctrl-C, SIGTERM or a crash. `arguments` is a whole command line."""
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
