import os
import signal
import socket
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import pytest

from stereo_depth_ros.bringup.executables import enter_environment
from stereo_depth_ros.ros.child import keep_to_localhost
from stereo_depth_ros.ros.dds import PROFILE_VARIABLES

# `colcon test` on a robot finds neither.
collect_ignore = [] if find_spec("torch") and find_spec("stereo_depth_training") else ["training"]


def pytest_configure():
    enter_environment()  # `colcon test` starts the system's Python
    # A shell's background job ignores SIGINT, and so would every process that a test starts and interrupts.
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="module")
def localhost():
    """Keeps ROS on this machine, in a domain that no other test run has, and without the user's DDS profile."""
    with socket.socket(socket.AF_UNIX) as claim, mock.patch.dict(os.environ):
        for domain in range(101, 50, -1):
            with suppress(OSError):
                claim.bind(f"\0stereo_depth_test_domain_{domain}")
                break
        else:
            pytest.fail("Other test runs hold every domain.")
        keep_to_localhost(domain)
        for name in (*PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS"):
            os.environ.pop(name, None)
        yield


@pytest.fixture(scope="session")
def data():
    """The folder of real stereo data."""
    if "STEREO_DEPTH_DATA" not in os.environ:
        pytest.skip("STEREO_DEPTH_DATA is not set")
    return Path(os.environ["STEREO_DEPTH_DATA"])
