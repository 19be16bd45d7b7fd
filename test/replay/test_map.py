from types import SimpleNamespace

import numpy as np
import pytest

from stereo_depth_ros.bags.messages import ODOMETRY
from stereo_depth_ros.bags.poses import Track, TransformTree, pose_matrix, quaternion_of
from test import wall
from test.evaluation.recordings import START, link, plain, read_ply, record, replay, stereo

MOUNT = link("base", "left_optical", turn=(-0.5, 0.5, -0.5, 0.5), topic="/tf_static")


def odometry(time, position):
    still = dict.fromkeys("xyz", 0.0)
    pose = {"position": dict(zip("xyz", position, strict=True)), "orientation": still | {"w": 1.0}}
    fields = {
        "header": plain(wall.header(time, "odom")),
        "child_frame_id": "base",
        "pose": {"pose": pose, "covariance": np.zeros(36)},
        "twist": {"twist": {"linear": still, "angular": still}, "covariance": np.zeros(36)},
    }
    return "/odom", ODOMETRY, time, fields


def through_tf(time, position):
    return link("odom", "base", time, position)


@pytest.mark.parametrize(("pose", "north"), [(through_tf, 0), (odometry, 0), (through_tf, 5_000_000)])
def test_clouds_fuse_into_one_wall_with_a_point_a_voxel(tmp_path, model, pose, north):
    """The robot drives along the wall at 2 m/s. Its poses come between the frames, and end before the last."""
    poses = [pose(START + time, (1.01, north + 2 * time, 0)) for time in (-0.05, 0.25, 0.35)]
    metrics = replay(record(tmp_path / "in", [*stereo(5), MOUNT, *poses]), tmp_path / "out", model)
    points = read_ply(tmp_path / "out/map.ply")
    assert metrics["map"] == {"frame": "odom", "points": len(points)}
    assert "1 clouds have no pose" in metrics["notes"][0]
    assert points[:, 0] == pytest.approx(3.01)
    assert (points[:, 1].min(), points[:, 1].max()) == pytest.approx((-0.382, 0.282 + 0.6), abs=0.05)
    assert len(np.unique(np.floor(points.astype(float) / 0.05), axis=0)) == len(points) > 150


def test_poses_under_two_parents_are_not_interpolated():
    tree = TransformTree()
    for time, parent, x in ((1, "odom", 0), (2, "map", 100)):
        shift, turn = SimpleNamespace(x=x, y=0, z=0), SimpleNamespace(x=0, y=0, z=0, w=1)
        tree.add(wall.header(time, parent), "base", shift, turn)
    assert tree.lookup("map", "base", 1_500_000_000) is None
    assert tree.lookup("map", "base", 2_000_000_000)[0, 3] == 100


def test_quaternions_and_matrices_convert_both_ways():
    half_turns = np.eye(4)
    for quaternion in [*np.random.default_rng(0).normal(size=(50, 4)), *half_turns]:
        pose = pose_matrix((1, 2, 3), quaternion)
        np.testing.assert_allclose(pose_matrix((1, 2, 3), quaternion_of(pose)), pose, atol=1e-6)
    assert pose_matrix((0, 0, 0), (0, 0, 1, 1)) @ (1, 0, 0, 1) == pytest.approx((0, 1, 0, 1))


def test_a_track_turns_the_short_way_and_bridges_no_long_gap():
    track = Track()
    for stamp, quaternion in ((10, (0, 0, -(0.5**0.5), -(0.5**0.5))), (0, (0, 0, 0, 1)), (10**10, (0, 0, 0, 1))):
        track.add(stamp, (0, 0, 0), quaternion)
    assert track.at(5)[:2, 0] == pytest.approx((0.5**0.5, 0.5**0.5))
    assert [track.at(stamp) for stamp in (-1, 11, 10**10 + 1)] == [None] * 3
