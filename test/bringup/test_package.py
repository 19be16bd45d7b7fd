import ast
import sys
from xml.etree import ElementTree

from test.bringup.test_plan import ROOT

ROSDEP_KEYS = {
    "cv2": "python3-opencv",
    **{name: f"python3-{name}" for name in ("numpy", "rich", "skimage", "typer", "yaml")},
}
# What pip brings: the rest of setup.py, with its own dependencies.
PIP_ONLY = {"backports", "cuda", "google", "lz4", "onnx", "openvino", "rosbags", "tensorrt", "tensorrt_rtx", "apsw"}


def imported(*folders):
    names = set()
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                names |= {alias.name for alias in node.names}
            elif isinstance(node, ast.ImportFrom) and not node.level:
                names.add(node.module)
    return {name.partition(".")[0] for name in names} - sys.stdlib_module_names - {"compression", "stereo_depth_ros"}


def declared(*tags):
    return {entry.text for tag in tags for entry in ElementTree.parse(ROOT / "package.xml").iter(tag)}


def test_package_xml_declares_all_that_the_robot_imports():
    needed = {ROSDEP_KEYS.get(name, name) for name in imported("stereo_depth_ros", "launch") - PIP_ONLY}
    assert needed - declared("exec_depend") == set()


def test_package_xml_declares_all_that_the_examples_import():
    needed = {ROSDEP_KEYS.get(name, name) for name in imported("examples") - PIP_ONLY}
    assert needed - declared("exec_depend", "test_depend") == set()
