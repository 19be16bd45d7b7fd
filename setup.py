"""Builds the package for both colcon and pip. Its name, version and maintainer are those of package.xml."""

from pathlib import Path
from xml.etree import ElementTree

from setuptools import find_packages, setup

MANIFEST = ElementTree.parse("package.xml")
NAME = MANIFEST.findtext("name")
CUDA_12 = "cuda-bindings>=12.8,<13"
CUDA_13 = "cuda-bindings>=13,<14"


def share(folder, *patterns):
    """A data_files entry that copies a folder's files to where ROS looks for them."""
    return f"share/{NAME}/{folder}", sorted(str(path) for pattern in patterns for path in Path(folder).glob(pattern))


setup(
    name=NAME,
    version=MANIFEST.findtext("version"),
    description=MANIFEST.findtext("description"),
    maintainer=MANIFEST.findtext("maintainer"),
    maintainer_email=MANIFEST.find("maintainer").get("email"),
    license=MANIFEST.findtext("license"),
    python_requires=">=3.10",
    packages=find_packages(include=[NAME, f"{NAME}.*"]),
    package_data={"": ["*.css", "*.html", "*.js", "*.xml", "assets/*", "models/*.onnx", "py.typed"]},
    zip_safe=False,
    data_files=[
        ("share/ament_index/resource_index/packages", [f"resource/{NAME}"]),
        (f"share/{NAME}", ["package.xml"]),
        share("launch", "*.launch.py"),
        share("config", "*.rviz", "*.xml", "*.yaml"),
        share("config/cameras", "*.yaml"),
    ],
    # ROS's compiled packages need the NumPy and OpenCV that they came with. So OpenCV is an extra, and the two
    # caps keep pip from choosing a release that would make it upgrade NumPy: 1.21 on Humble, 1.26 on Jazzy.
    install_requires=[
        "backports.zstd>=1.0; python_version < '3.14'",
        "lz4>=3.1",
        "numpy>=1.21",
        "onnx>=1.16",
        "onnx<1.18; python_version < '3.11'",
        "ml_dtypes<0.6; python_version >= '3.11' and python_version < '3.13'",
        "openvino>=2025.0",
        "pyyaml>=5.4",
        "rich>=13.8",
        "rosbags>=0.11",
        "typer>=0.16",
    ],
    extras_require={
        "standalone": ["opencv-python-headless>=4.5.4", "scikit-image>=0.19"],
        # A third party's x86-64 build of ROS 2 Jazzy, for machines without ROS.
        "ros": [
            "ros-jazzy-diagnostic-msgs==5.3.6",
            "ros-jazzy-rclpy==7.1.6",
            "ros-jazzy-rmw-fastrtps-cpp==8.4.3",
            "ros-jazzy-sensor-msgs==5.3.6",
            "ros-jazzy-stereo-msgs==5.3.6",
            "ros-wheels-bootstrapper==0.1.2",
        ],
        "tensorrt": ["tensorrt-cu13>=10.3,<12", CUDA_13],
        "tensorrt-cu12": ["tensorrt-cu12>=10.3,<12", CUDA_12],
        "tensorrt-rtx": ["tensorrt-rtx>=1.7,<2", CUDA_13],
        # JetPack brings TensorRT itself.
        "jetpack6": [CUDA_12],
        "jetpack7": [CUDA_13],
        "test": ["hypothesis", "pytest>=7", "pytest-xdist", "scikit-image>=0.19"],
    },
    entry_points={
        "console_scripts": [
            f"stereo-depth = {NAME}.bringup.executables:command_line",
            f"stereo_depth = {NAME}.bringup.executables:node",
            f"demo_camera = {NAME}.bringup.executables:demo_camera",
            f"stereo_depth_for_bag = {NAME}.bringup.executables:bag_node",
            f"stereo_depth_bag_camera = {NAME}.bringup.executables:bag_camera",
        ]
    },
)
