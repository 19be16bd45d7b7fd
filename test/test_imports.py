"""What may import what, read from the source."""

import ast
import re
import sys
from functools import cache
from pathlib import Path
from xml.etree import ElementTree

import pytest

ROOT = Path(__file__).parents[1]
ROBOT, TRAINING = "stereo_depth_ros", "training/stereo_depth_training"

# A folder or module of the robot's package may import only those in the lines above its own.
LAYERS = [
    "errors",
    "text_files result_files console",
    "image cloud",
    "camera inference",
    "result settings",
    "matcher parameter_file sync",
    "alignment",
    "pipeline",
    "messages",
    "bags ros",
    "evaluation",
    "replay",
    "cli bringup",
]
DISTRIBUTIONS = {"cv2": "opencv-python-headless", "skimage": "scikit-image", "yaml": "pyyaml", "cuda": "cuda-bindings"}


@cache
def imports(folder):
    """Each (file, imported module), wherever in the file it stands."""
    found = []
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                found += [(path.relative_to(ROOT), alias.name) for alias in node.names]
            elif isinstance(node, ast.ImportFrom):
                found += [(path.relative_to(ROOT), f"{node.module}.{alias.name}") for alias in node.names]
    return found


def test_the_folders_keep_their_order():
    layer = {name: number for number, names in enumerate(LAYERS) for name in names.split()}
    edges = {
        (Path(path.parts[1]).stem, module.split(".")[1], str(path))
        for path, module in imports(ROBOT)
        if module.startswith(f"{ROBOT}.") and path.parts[1] != "__init__.py"
    }
    assert sorted(edge for edge in edges if edge[0] != edge[1] and layer[edge[1]] >= layer[edge[0]]) == []


def test_only_the_node_and_the_launch_helpers_import_rclpy():
    assert {path.parts[1] for path, module in imports(ROBOT) if module.startswith("rclpy")} <= {"ros", "bringup"}


def test_the_trainer_imports_neither_the_robots_command_line_nor_its_node():
    assert [found for found in imports(TRAINING) if re.match(rf"{ROBOT}\.(cli|ros|bringup)\.", found[1])] == []


def required_in(name):
    """Every requirement's name, extras included."""
    names = re.findall(r'"([A-Za-z][\w.-]*)[\[<>=;"]', (ROOT / name).read_text())
    return {name.lower().replace("_", "-") for name in names}


@pytest.mark.parametrize("folder", [ROBOT, "launch", "examples", TRAINING])
def test_every_import_is_a_declared_dependency(folder):
    declared = required_in("setup.py") | {"stereo-depth-ros"}
    kinds = ("exec_depend", "test_depend") if folder == "examples" else ("exec_depend",)
    manifest = ElementTree.parse(ROOT / "package.xml").getroot()
    declared |= {entry.text.replace("_", "-") for entry in manifest if entry.tag in kinds}
    if folder == TRAINING:
        declared |= required_in("training/pyproject.toml")
    declared |= {name.split(".")[0] for name in declared}
    used = {module.split(".")[0] for _, module in imports(folder)} - {*sys.stdlib_module_names, "compression"}
    assert {DISTRIBUTIONS.get(name, name.replace("_", "-")) for name in used} - declared == set()
