"""The model answers 25 px, or 2 m. The truths put the wall at 2.5 m, which is 20 px."""

import struct

import cv2
import numpy as np
import pytest

from stereo_depth_ros.bags.messages import CAMERA_INFO, COMPRESSED_IMAGE, DISPARITY_IMAGE, IMAGE
from stereo_depth_ros.bags.poses import TransformTree
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.reprojection import project
from stereo_depth_ros.messages import outputs
from stereo_depth_ros.replay.depth_stream import DepthStream
from test import wall
from test.evaluation.recordings import START, lidar, link, plain, record, replay, stereo

SHAPE = (wall.HEIGHT, wall.WIDTH)
HEADER = plain(wall.header(START))
OPTICAL_IN_BODY = (-0.5, 0.5, -0.5, 0.5)


def image(topic, value, dtype, encoding, header=HEADER, shape=SHAPE):
    return topic, IMAGE, START, outputs.image_fields(np.full(shape, value, dtype), encoding, header)


def compressed_depth(encoding, stored, scale=0.0, shift=0.0):
    png = cv2.imencode(".png", np.full(SHAPE, stored, np.uint16))[1].tobytes()
    data = np.frombuffer(struct.pack("<iff", 0, scale, shift) + png, np.uint8)
    fields = {"header": HEADER, "format": f"{encoding}; compressedDepth png", "data": data}
    return "/depth/image/compressedDepth", COMPRESSED_IMAGE, START, fields


def disparity_of_another_baseline():
    window = {"x_offset": 0, "y_offset": 0, "width": 0, "height": 0, "do_rectify": False}
    fields = {"header": HEADER, "image": image("", 40, "f4", "32FC1")[3], "f": 500, "t": 0.2, "valid_window": window}
    return (
        "/scanner/disparities",
        DISPARITY_IMAGE,
        START,
        fields | {"min_disparity": 0, "max_disparity": 64, "delta_d": 0.1},
    )


def scan(distance, time=START):
    """In a frame whose x is ahead."""
    sideways, up = np.meshgrid(np.linspace(-0.3, 0.3, 30), np.linspace(-0.2, 0.2, 8))
    return lidar("/velodyne_points", np.column_stack([np.full(240, distance), sideways.ravel(), up.ravel()]), time)


MOUNTS = [
    link("base", "left_optical", shift=(0.5, 0, 0), turn=OPTICAL_IN_BODY, topic="/tf_static"),
    link("base", "lidar", shift=(-1, 0, 0), topic="/tf_static"),
]
DRIVING = [link("odom", "base", START + time, (10 * time, 0, 0)) for time in (-0.1, 0.1)]
TRUTHS = {
    "metres": [image("/depth/image", 2.5, "f4", "32FC1")],
    "millimetres": [image("/depth/image", 2500, "u2", "16UC1")],
    "not a disparity": [image("/display/depth", 2.5, "f4", "32FC1"), image("/gt/labels", 7, "u2", "mono16")],
    "big-endian": [(*image("/gt", 0, "u2", "")[:3], image("", 2500, ">u2", "16UC1")[3] | {"is_bigendian": 1})],
    "compressed millimetres": [compressed_depth("16UC1", 2500)],
    "compressed metres": [compressed_depth("32FC1", 3000, 10000, -1000)],
    "plain disparities": [image("/gt/disparity", 20, "f4", "32FC1")],
    "disparity image": [disparity_of_another_baseline()],
    "another camera": [
        image("/tof/depth", 3, "f4", "32FC1", plain(wall.header(START, "tof")), (30, 40)),
        ("/tof/camera_info", CAMERA_INFO, START, plain(wall.camera_info("left", 40, 30, focal=120))),
        link("left_optical", "tof", shift=(0, 0, -0.5), topic="/tf_static"),
    ],
    "lidar": [scan(4), *MOUNTS],
    "lidar beside the camera's own depth": [scan(4), *MOUNTS, image("/zed/depth/depth_registered", 9, "f4", "32FC1")],
    "lidar 30 ms earlier at 10 m/s": [scan(4.3, START - 0.03), scan(9, START + 0.07), *MOUNTS, *DRIVING],
}


@pytest.mark.parametrize("kind", TRUTHS)
def test_each_kind_of_truth_is_found_and_scores_alike(tmp_path, model, kind):
    ours = replay(record(tmp_path / "in", [*stereo(1), *TRUTHS[kind]]), tmp_path / "out", model)["methods"]["ours"]
    assert [ours["all"][name] for name in ("epe", "bad2", "d1")] == pytest.approx([5, 100, 100], abs=1e-3)
    (error,) = ours["depth_error"]
    assert [error[name] for name in ("from_m", "to_m", "metres", "percent")] == pytest.approx([2, 5, 0.5, 20], abs=1e-2)
    assert "see5" not in ours["all"]
    assert [ours["cloud"][name] for name in ("covered", "wrong", "through")] == [0, 100, 0]


def test_the_cameras_own_depth_is_a_column_and_the_clouds_scores_have_limits(tmp_path, model, capsys):
    """The truth is 2 m here. The camera has no depth on the left, and is 1 m too far on the right."""
    own = np.repeat([0, 2000, 2000, 3000], wall.WIDTH // 4)
    copies = [
        image("/camera/aligned_depth_to_color/image_raw", 1, "u2", "16UC1"),
        lidar("/camera/points2", [[0, 0, 1]]),
    ]
    rows = [*stereo(1), image("/gt", 2, "f4", "32FC1"), image("/camera/depth/image_rect_raw", own, "u2", "16UC1")]
    bag = record(tmp_path / "in", [*rows, *copies])
    metrics = replay(bag, tmp_path / "a", model, "--fail-above", "wrong=0", "--fail-below", "covered=90", status=3)
    assert "cloud.covered is 86.98, below the limit of 90" in capsys.readouterr().err
    assert metrics["topics"]["camera_depth"] == "/camera/depth/image_rect_raw"
    expected = {"covered": 50, "wrong": 100 / 3, "through": 100 / 3, "veil": 0, "phantoms": 0}
    assert metrics["methods"]["camera"]["cloud"] == pytest.approx(expected)

    options = ("--camera-depth", "none", "--score-depth", 1.5, "--fail-above", "wrong=1")
    metrics = replay(bag, tmp_path / "b", model, *options, status=3)
    assert (list(metrics["methods"]), metrics["score_depth"]) == (["ours", "sgbm"], 1.5)
    assert "1 pairs have no truth within 1.5 m" in metrics["notes"][0]


def test_the_truth_follows_the_nodes_crop_and_scale(tmp_path, model):
    """At half the size, the model's 25 px are 1 m."""
    depth = np.where(np.arange(wall.WIDTH) < 128, 2, 1)
    bag = record(tmp_path / "in", [*stereo(1), image("/gt", depth, "f4", "32FC1")])
    metrics = replay(bag, tmp_path / "out", model, "-p", "roi:=[96, 0, 96, 96]", "-p", "scale:=0.5")
    assert metrics["methods"]["ours"]["cloud"]["covered"] == pytest.approx(200 / 3)


def test_dense_truth_gives_edge_scores_also_with_principal_points_apart(tmp_path, model):
    depth = np.where(np.arange(wall.WIDTH) < 100, 2.5, 1.25)
    rows = stereo(2, images=lambda _: wall.wall(disparity=15), infos=({"cx": 90}, {"cx": 100}))
    metrics = replay(record(tmp_path / "in", [*rows, image("/gt", depth, "f4", "32FC1")]), tmp_path / "out", model)
    ours, sgbm = (metrics["methods"][method]["published"] for method in ("ours", "sgbm"))
    assert (ours["flying"], ours["see5"], ours["photometric"]) == pytest.approx((100, 5, 0), abs=1e-3)
    assert sgbm["epe"] == pytest.approx(ours["epe"], abs=0.5)
    assert (metrics["pairs"], metrics["pairs_with_truth"]) == (2, 1)
    assert "1 pairs have no truth from /gt: none is stamped within 0.01 s" in metrics["notes"][0]


def test_a_choice_of_truths_is_the_users_and_one_that_cannot_serve_says_why(tmp_path, model, capsys):
    bag = record(tmp_path / "in", [*stereo(1), *TRUTHS["metres"], scan(4)])
    metrics = replay(bag, tmp_path / "a", model)
    assert metrics["pairs_with_truth"] == 0
    assert "--truth: /velodyne_points, /depth/image" in metrics["notes"][0]
    with pytest.raises(DataError, match="No pair got its truth"):
        replay(bag, tmp_path / "b", model, "--truth", "/velodyne_points")
    assert "TF does not lead from lidar to left_optical" in capsys.readouterr().out


def test_another_matchers_output_is_the_truth_only_when_named(tmp_path, model):
    topic = "/camera/depth/image_rect_raw"
    others = [image(name, 2500, "u2", "16UC1") for name in (topic, "/stereo_depth/left/view")]
    bag = record(tmp_path / "in", [*stereo(1), *others])
    metrics = replay(bag, tmp_path / "a", model)
    assert metrics["pairs_with_truth"] == 0
    assert f"estimates: {topic}. " in metrics["notes"][0]
    assert replay(bag, tmp_path / "b", model, "--truth", topic)["methods"]["ours"]["all"]["epe"] == pytest.approx(5)


@pytest.mark.parametrize("lens", [("plumb_bob", [-0.3, 0.1, 0, 0, 0]), ("equidistant", [0.1, 0, 0, 0])])
def test_a_raw_depth_image_is_rectified(tmp_path, lens):
    """A slanted plane, which misplaced pixels would bend."""
    rig = StereoRig(wall.WIDTH, wall.HEIGHT, 150, 150, (wall.WIDTH - 1) / 2, (wall.HEIGHT - 1) / 2, 95.5, 0.5)
    turn = cv2.Rodrigues(np.array([0, 0.05, 0]))[0]
    info = wall.camera_info("left", focal=150, distortion_model=lens[0], d=lens[1], r=turn.ravel())
    grid = np.stack(np.meshgrid(np.linspace(-1.2, 1.2, 900), np.linspace(-0.6, 0.6, 450), [1.0]), -1).reshape(-1, 3)
    points = grid * (75 / (25 + 20 * grid[:, :1])) @ turn
    through = cv2.fisheye.projectPoints if lens[0] == "equidistant" else cv2.projectPoints
    pixels = through(points[:, None], np.zeros(3), np.zeros(3), np.reshape(info.k, (3, 3)), np.array(lens[1], float))[0]
    columns, rows = np.rint(pixels.reshape(-1, 2).T).astype(int)
    inside = (columns >= 0) & (columns < wall.WIDTH) & (rows >= 0) & (rows < wall.HEIGHT)
    depth = np.zeros(SHAPE)
    depth[rows[inside], columns[inside]] = points[inside, 2]
    rows = [image(topic, depth, "f4", "32FC1") for topic in ("/left/depth", "/depth")]
    with Bag(record(tmp_path / "in", [*rows, ("/left/camera_info", CAMERA_INFO, START, plain(info))])) as bag:
        found, unknown = (
            DepthStream(bag, topic, 0, None, True, []).disparity(bag.start, wall.header(START), rig, TransformTree())
            for topic in ("/left/depth", "/depth")
        )
    assert unknown is None
    assert np.isfinite(found).mean() > 0.5
    assert np.nanpercentile(abs(found - 25 - 20 * (np.arange(wall.WIDTH) - rig.cx) / 150), 95) < 0.2


def test_lidar_points_behind_a_nearer_surface_are_no_truth():
    rig = StereoRig(100, 100, 100, 100, 0, 0, 0, 0.5)
    board = [(x / 50, y / 50, 2) for x in range(20, 50, 2) for y in range(20, 50, 6)]
    truth = project(np.array([*board, (3.1, 2.9, 10), (7, 3, 10), (0, 0, -1), (np.nan, 0, 1)]), rig)
    assert (np.isfinite(truth).sum(), truth[20, 20], truth[30, 70]) == (len(board) + 1, 25, 5)
