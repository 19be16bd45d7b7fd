import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("rclpy")

from stereo_depth_ros.ros.segments import remove_dead_segments

NODE = """
import os, sys
from pathlib import Path
from stereo_depth_ros.ros.process import start_ros
start_ros([])
import rclpy
from stereo_depth_ros.ros.stereo_node import StereoDepthNode

node = StereoDepthNode() if sys.argv[1] == "ours" else rclpy.create_node("other")
held = (os.path.realpath(path) for path in Path("/proc/self/fd").iterdir())
print(*(path.removesuffix("_el") for path in held if path.endswith("_el") and "_port" not in path), flush=True)
sys.stdin.read()
"""


def test_only_a_killed_nodes_shared_memory_is_removed(localhost):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        subprocess.Popen([sys.executable, "-c", NODE, "ours"], **pipes) as ours,
        subprocess.Popen([sys.executable, "-c", NODE, "other"], **pipes) as other,
    ):
        our_files, other_files = ([Path(name) for name in job.stdout.readline().split()] for job in (ours, other))
        remove_dead_segments()
        assert max(path.stat().st_size for path in our_files) > 1 << 20
        for job in (ours, other):
            job.kill()
    remove_dead_segments()
    assert [left for path in our_files for left in path.parent.glob(f"*{path.name}*")] == []
    assert other_files
    for path in other_files:
        assert path.exists()
        path.unlink()
        path.with_name(f"{path.name}_el").unlink()
