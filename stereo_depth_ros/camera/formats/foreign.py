"""Files that users take for a calibration, but that are not read: what each is, and what to do."""

import re

_TO_OPENCV = "Save the matrices M1, D1, M2, D2, R and T, and image_width and image_height, with cv2.FileStorage"
_BINARY = (
    (rb"\x93NUMPY|PK\x03\x04.{26}[^\0]{1,200}?\.npy", f"it is a NumPy file. {_TO_OPENCV}"),
    (rb"MATLAB", f"it is a MATLAB file. {_TO_OPENCV}"),
    (rb"\x80[\x02-\x05]", f"it is a Python pickle. {_TO_OPENCV}"),
    (rb"\x1f\x8b|PK\x03\x04|.{257}ustar", "it is an archive. Unpack it into a folder, and give that"),
    (rb"\x89PNG|\xff\xd8\xff", "it is an image"),
    (rb"#ROSBAG|\x89MCAP|SQLite format", "it is a bag. `stereo-depth replay` takes the calibration from it"),
    (rb"%PDF", "it is a PDF document"),
    (rb"(?!\xff\xfe|\xfe\xff).*\0", "it is not a text file"),
)
_TEXT = (
    (
        r"^[ \t]*(projection_parameters|body_T_cam\d)\s*:",
        "it is of VINS or camodocal, whose camera files lack the pose between the two cameras",
    ),
    (r"^[ \t]*Camera\d?\.fx\s*:", "it holds ORB-SLAM settings, but lacks LEFT.K, LEFT.D, LEFT.R, LEFT.P and RIGHT.*"),
    (r'"T_imu_cam"', "it is of Basalt"),
    (r"^[ \t]*Camera-system parameters", "it is Kalibr's report. Give the camchain YAML file beside it"),
    (r"^[ \t]*ros__parameters\s*:", "it is a ROS parameter file"),
)


def describe_binary(start: bytes) -> str | None:
    """From a file's first bytes; None if they may be text."""
    return next((what for pattern, what in _BINARY if re.match(pattern, start, re.DOTALL)), None)


def describe_text(text: str) -> str | None:
    return next((what for pattern, what in _TEXT if re.search(pattern, text, re.MULTILINE)), None)
