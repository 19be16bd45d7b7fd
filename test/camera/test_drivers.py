"""CameraInfo as particular drivers fill it, and the topics under which they record it."""

import struct

import cv2
import numpy as np
import pytest
from rosbags import rosbag1

from stereo_depth_ros.bags.messages import CAMERA_INFO, IMAGE, build, typestore
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.camera.calibration import CameraCalibration, StereoCalibration
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.errors import CalibrationError
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.replay.topics import StereoTopics, find_topics
from stereo_depth_ros.settings import Settings
from test import wall
from test.evaluation.recordings import NOETIC, START, floats, messages, plain, record, replay, stereo

SIZE = wall.WIDTH, wall.HEIGHT
K = {"left": [507.0, 0, 103, 0, 506, 44, 0, 0, 1], "right": [500.0, 0, 95.5, 0, 500, 47.5, 0, 0, 1]}
TURN = cv2.Rodrigues(np.array([0.002, -0.01, 0.004]))[0]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_trivial_model(tmp_path_factory.mktemp("models") / "flat.onnx")


def depthai(side, version, reverse=False, raw=False):
    """What depthai-ros publishes for the wall's rig."""
    in_p = K[side if (2, 11) <= version < (3, 0) or (raw and version >= (3, 0)) else "right"]
    p = np.column_stack([np.reshape(in_p, (3, 3)), np.zeros(3)])
    if side == ("right" if reverse else "left"):
        p[0, 3] = -wall.BASELINE * p[0, 0]
    r = np.eye(3) if version >= (3, 0) or (version < (2, 10) and not raw) else TURN.copy()
    if not raw:
        np.fill_diagonal(r, 1)
    return wall.camera_info(
        side,
        header=wall.header(frame_id=f"oak_{side}_camera_optical_frame"),
        distortion_model="rational_polynomial",
        d=[-0.1 * raw] + [0.0] * (13 if version >= (3, 0) else 7),
        k=in_p if version >= (3, 0) else K[side],
        r=r.ravel().tolist(),
        p=p.ravel().tolist(),
    )


def pair(left, right):
    return StereoCalibration(*map(CameraCalibration.from_message, (left, right)))


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("version", [(2, 9), (2, 10), (2, 12), (3, 3)])
def test_an_oak_gives_the_right_cameras_rig(version, reverse):
    rig = Rectifier(pair(*(depthai(side, version, reverse) for side in K)), SIZE, raw=False).rig
    assert (rig.fx, rig.fy, rig.cx, rig.cy, rig.offset) == (500, 500, 95.5, 47.5, 0)
    assert rig.baseline == pytest.approx(0.1)


def test_an_oaks_raw_info_keeps_its_lens_or_is_refused_without_its_rotation():
    raw, rectified = (pair(*(depthai(side, (2, 12), raw=raw) for side in K)) for raw in (True, False))
    assert (raw.rig(), raw.left.k, raw.left.r) == (rectified.rig(), tuple(K["left"]), tuple(TURN.ravel()))
    with pytest.raises(CalibrationError, match="without the rotation"):
        pair(*(depthai(side, (3, 3), raw=True) for side in K)).rig()


@pytest.mark.parametrize(
    ("left", "right", "cause"),
    [
        (wall.camera_info("right"), wall.camera_info("left"), "swapped"),
        (depthai("right", (2, 9), reverse=True), depthai("left", (2, 9), reverse=True), "swapped"),
        (depthai("right", (2, 12)), depthai("left", (2, 12)), r"\(fx\) is 500 on the left"),
        (*(wall.camera_info(side, focal=K[side][0], distortion_model="rational_polynomial") for side in K), "fx"),
    ],
)
def test_swapped_or_unequal_cameras_do_not_pass_for_an_oak(left, right, cause):
    with pytest.raises(CalibrationError, match=cause):
        Rectifier(pair(left, right), SIZE, raw=False)


def depth_in(out):
    return np.nanmedian(floats(messages(out / "bag", "/depth/image_rect")[0]))


def test_an_oak_bag_gives_the_wall_at_two_metres(tmp_path, model):
    """2.10 calls its rectified images image_raw."""
    infos = [{name: vars(depthai(side, (2, 12)))[name] for name in ("distortion_model", *"dkrp")} for side in K]
    replay(
        record(tmp_path / "in", stereo(1, "/oak/left/image_raw", "/oak/right/image_raw", infos=infos)), tmp_path, model
    )
    assert depth_in(tmp_path) == pytest.approx(2)


@pytest.mark.parametrize("depth_units", [b"", struct.pack("<f", 0)])
def test_a_recording_of_the_realsense_sdk_needs_only_its_baseline(tmp_path, model, depth_units):
    info = wall.camera_info("left", distortion_model="Brown Conrady", r=[0.0] * 9, p=[0.0] * 12)
    streams = "sensor_0/Infrared_1", "sensor_0/Infrared_2", "sensor_1/Color_0"
    with rosbag1.Writer(tmp_path / "in.bag") as writer:
        for stream, view in zip(streams, (*wall.wall(), wall.texture(*SIZE)), strict=True):
            for topic, type, time, message, tail in (
                ("info/camera_info", CAMERA_INFO, 1, info, b""),
                ("image/data", IMAGE, 10**7, wall.image_message(view, "8UC1"), depth_units),
            ):
                data = typestore().cdr_to_ros1(typestore().serialize_cdr(build(type, plain(message)), type), type)
                connection = writer.add_connection(f"/device_0/{stream}/{topic}", type, typestore=NOETIC)
                writer.write(connection, time, bytes(data) + tail)
    replay(tmp_path / "in.bag", tmp_path, model, "-p", "baseline:=0.05")
    assert depth_in(tmp_path) == pytest.approx(1)
    with pytest.raises(CalibrationError, match="set baseline"):
        pair(info, info).rig()


@pytest.mark.parametrize(
    ("image", "rectify", "wanted", "other"),
    [
        ("/zed/{}/image_raw_color", False, "/zed/{}/camera_info_raw", "/zed/{}/camera_info"),
        ("/zed/{}/image_rect_color", True, "/zed/{}/camera_info", "/zed/{}/camera_info_raw"),
        ("/zed/{}_raw/image_raw_color", False, "/zed/{}_raw/camera_info", "/zed/{}/camera_info"),
        ("/zed/{}/image_rect_color", False, "/zed/{}/camera_info", "/zed/{}_raw/camera_info"),
        ("/zed/{}/color/rect/image", False, "/zed/{}/color/rect/camera_info", "/zed/{}/color/raw/camera_info"),
        ("/{}/image_raw", False, "/{}/camera_info", "/{}/camera_info_rect"),
        ("/{}/image_rect_raw", False, "/{}/camera_info_rect", "/{}/camera_info"),
        ("/{}/image", True, "/{}/raw/camera_info", "/{}/camera_info"),
        ("/{}/image", False, "/{}/camera_info", "/{}/raw/camera_info"),
        ("/cam/{}_image_raw", False, "/cam/{}_info_raw", "/cam/{}_info"),
    ],
)
def test_images_take_the_camera_info_of_their_kind(tmp_path, image, rectify, wanted, other):
    rows = [(image.format(side), IMAGE, START, plain(wall.image_message(wall.texture(8, 8)))) for side in K]
    rows += [
        (name.format(side), CAMERA_INFO, START, plain(wall.camera_info(side))) for name in (wanted, other) for side in K
    ]
    with Bag(record(tmp_path / "in", rows)) as bag:
        assert find_topics(bag, StereoTopics(), Settings(rectify=rectify))[2:] == tuple(map(wanted.format, K))


def test_calibration_paths_may_hold_commas(tmp_path, model):
    (folder := tmp_path / "rig 2, front,left").mkdir()
    left, right = wall.write_calibration(folder)
    assert Settings(calibration_file=f"{left}, {right}").calibration_paths == [left, right]
    bag = record(tmp_path / "in", stereo(1, infos=()))
    replay(bag, tmp_path, model, "--calibration", left, "--calibration", right)
    assert depth_in(tmp_path) == pytest.approx(2)
