"""Chooses the Fast DDS profile that carries large clouds. Imports no rclpy, so that launch files can use it."""

import logging
import os
import shutil
from collections.abc import Mapping
from pathlib import Path

PROFILE = Path(__file__).with_name("fastdds.xml")
SEGMENT_BYTES = 64 << 20
# Fast DDS 2 reads the first. Fast DDS 3 reads the second, and ROS then warns of the first.
PROFILE_VARIABLES = ("FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE")
_DISTRIBUTIONS_WITH_FAST_DDS_2 = ("humble", "iron", "jazzy")
_WORKING_DIRECTORY_PROFILES = ("DEFAULT_FASTRTPS_PROFILES.xml", "DEFAULT_FASTDDS_PROFILES.xml")
# Every process of a launch takes a segment, and one that does not fit kills its process with SIGBUS.
_SEGMENTS_TO_FIT = 5

_logger = logging.getLogger(__name__)


def profile_environment(environ: Mapping[str, str], shared_memory: Path = Path("/dev/shm")) -> dict[str, str]:
    """The variables to add to `environ`. Empty where the user has set up the middleware, or uses another one."""
    if _is_set_up(environ) or not shared_memory.is_dir():
        return {}
    megabytes = shutil.disk_usage(shared_memory).free // _SEGMENTS_TO_FIT >> 20
    profile: Path | None = PROFILE
    if megabytes << 20 < SEGMENT_BYTES:
        _logger.warning(
            "%s has room for a DDS segment of only %d MB, so larger clouds may be lost. "
            "In Docker, pass --shm-size=1g or --ipc=host.",
            shared_memory,
            megabytes,
        )
        profile = _smaller_profile(megabytes, environ)
    old_name, new_name = PROFILE_VARIABLES
    distribution = environ.get("ROS_DISTRO") or "jazzy"  # the `ros` extra is Jazzy, and sets no variable
    return {old_name if distribution in _DISTRIBUTIONS_WITH_FAST_DDS_2 else new_name: str(profile)} if profile else {}


def _is_set_up(environ: Mapping[str, str]) -> bool:
    return (
        "fastrtps" not in (environ.get("RMW_IMPLEMENTATION") or "rmw_fastrtps_cpp")
        or any(environ.get(name) for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"))
        or any(Path(name).exists() for name in _WORKING_DIRECTORY_PROFILES)
    )


def _smaller_profile(megabytes: int, environ: Mapping[str, str]) -> Path | None:
    """A copy with a smaller segment, in ROS's own folder. None if it would not help, or cannot be written."""
    if megabytes < 1:
        return None
    path = Path(environ.get("ROS_HOME") or "~/.ros").expanduser() / f"stereo_depth_fastdds_{megabytes}mb.xml"
    partial = path.with_suffix(f".{os.getpid()}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(PROFILE.read_text().replace(str(SEGMENT_BYTES), str(megabytes << 20)))
        return partial.replace(path)
    except OSError:
        return None
