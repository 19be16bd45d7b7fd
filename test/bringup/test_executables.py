"""The system's Python runs the package, as after a plain `colcon build`."""

import os
import shutil
import subprocess
import sys
import venv

import pytest

from test.bringup.test_plan import ROOT

SYSTEM_PYTHON = f"{sys.base_prefix}/bin/python{sys.version_info.major}.{sys.version_info.minor}"
REPORT = """
import sys
from stereo_depth_ros.bringup.executables import enter_environment
enter_environment()
print(sys.prefix, *sys.argv[1:], sep="|")
"""


@pytest.fixture
def workspace(tmp_path):
    package = tmp_path / "my ws" / "install" / "stereo_depth_ros"
    shutil.copytree(ROOT / "stereo_depth_ros" / "bringup", package / "bringup")
    return tmp_path / "my ws"


def make_environment(folder, packages=("stereo_depth_ros-0.1.0.dist-info", "onnx", "openvino", "rosbags")):
    venv.create(folder, symlinks=True)
    (site,) = folder.glob("lib/*/site-packages")
    for name in packages:
        (site / name).mkdir()
    return folder


def run(workspace, *options, **variables):
    command = [SYSTEM_PYTHON, *options, "-c", REPORT, "--ros-args", "a b"]
    return subprocess.run(command, cwd=workspace / "install", env=variables, capture_output=True, text=True)


def test_it_moves_to_the_workspaces_environment_with_its_arguments(workspace):
    environment = make_environment(workspace / ".venv")
    assert run(workspace).stdout == f"{environment}|--ros-args|a b\n"


def test_an_active_environment_comes_first_if_it_has_the_package(workspace, tmp_path):
    own, active = make_environment(workspace / ".venv"), make_environment(tmp_path / "active")
    unrelated = make_environment(tmp_path / "unrelated", ["onnx"])
    assert run(workspace, VIRTUAL_ENV=str(active)).stdout.startswith(f"{active}|")
    assert run(workspace, VIRTUAL_ENV=str(unrelated)).stdout.startswith(f"{own}|")


def test_without_an_environment_one_line_gives_the_readmes_commands(workspace):
    result = run(workspace, "-S")
    (line,) = result.stderr.splitlines()
    assert result.returncode == 1
    assert "has no onnx, openvino, rosbags" in line
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    assert all(step.removeprefix(".venv/bin/") in readme for step in line.partition("run: ")[2].split(" && "))


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a folder away")
def test_another_users_environment_is_not_run(workspace):
    os.chown(make_environment(workspace.parent / ".venv"), 4321, 4321)
    assert run(workspace, "-S").stderr.startswith(f"Error: {SYSTEM_PYTHON} has no onnx")
