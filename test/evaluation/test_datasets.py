# ruff: noqa: E501
import json
import shutil

import cv2
import numpy as np
import pytest

from stereo_depth_ros.bags.poses import UPRIGHT_FROM_OPTICAL
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.comparison import Comparison, Estimate
from stereo_depth_ros.evaluation.datasets import CLASSES, open_dataset
from stereo_depth_ros.evaluation.datasets.maps import read_pfm
from test.evaluation.recordings import write_pfm

SHAPE = (4, 6)
CAR, ROAD, SIDEWALK = 26, 7, 8


def put(path, value, dtype=np.uint8, shape=SHAPE):
    """A file of one value, or of one row; a tuple is a pixel in OpenCV's channel order."""
    path.parent.mkdir(parents=True, exist_ok=True)
    values = np.full((*shape, len(value)) if isinstance(value, tuple) else shape, value, dtype)
    if path.suffix == ".pfm":
        write_pfm(path, values)
    elif path.suffix == ".npy":
        np.save(path, values)
    else:
        assert cv2.imwrite(str(path), values)


def put_pair(root, left, right, shape=SHAPE):
    for name, level in ((left, 10), (right, 20)):
        put(root / name, level if name.endswith("pgm") else (level,) * 3, shape=shape)


PFM = (12.5, np.float32)
FIXED = (3200, np.uint16)
# The kind, the left and right image, and the file that holds a disparity of 12.5 with its stored value.
LAYOUTS = [
    ("sceneflow", "frames_cleanpass/TRAIN/A/0000/{}/0006.png", "left right", "disparity/TRAIN/A/0000/left/0006.pfm", PFM),
    ("sceneflow", "m/frames_finalpass/funnyworld_x2/{}/0000.png", "left right", "m/disparity/funnyworld_x2/left/0000.pfm", PFM),
    ("sceneflow", "driving__frames_cleanpass/frames_cleanpass/15mm_focallength/scene_forwards/fast/{}/0001.png", "left right", "driving__disparity/disparity/15mm_focallength/scene_forwards/fast/left/0001.pfm", PFM),
    ("sceneflow", "train/image_clean/{}/0000000.png", "left right", "train/disparity/left/0000000.pfm", (-12.5, np.float32)),
    ("kitti2015", "training/image_{}/000000_10.png", "2 3", "training/disp_occ_0/000000_10.png", FIXED),
    ("kitti2012", "training/colored_{}/000000_10.png", "0 1", "training/disp_occ/000000_10.png", FIXED),
    ("kitti2012", "training/image_{}/000000_10.png", "0 1", "training/disp_noc/000000_10.png", FIXED),
    ("middlebury", "MiddEval3/trainingQ/Piano/im{}.png", "0 1", "MiddEval3/trainingQ/Piano/disp0GT.pfm", PFM),
    ("middlebury", "Piano-perfect/im{}.png", "0 1", "Piano-perfect/disp0.pfm", PFM),
    ("middlebury", "venus/im{}.ppm", "2 6", "venus/disp2.pgm", (100,)),
    ("middlebury", "map/im{}.pgm", "0 1", "map/disp0.pgm", (100,)),
    ("middlebury", "tsukuba/scene1.row3.col{}.ppm", "3 4", "tsukuba/truedisp.row3.col3.pgm", (200,)),
    ("middlebury", "cones/im{}.png", "2 6", "cones/disp2.png", (50, np.uint8, (4, 450))),
    ("middlebury", "conesH/im{}.ppm", "2 6", "conesH/disp2.pgm", (25, np.uint8, (4, 900))),
    ("middlebury", "Art/Illum1/Exp1/view{}.png", "1 5", "Art/disp1.png", (25, np.uint8, (4, 695))),
    ("eth3d", "two_view_training/forest_1s/im{}.png", "0 1", "two_view_training_gt/forest_1s/disp0GT.pfm", PFM),
    ("eth3d", "forest_1s/im{}.png", "0 1", "forest_1s/disp0GT.pfm", PFM),
    ("sintel", "training/clean_{}/alley_1/frame_0001.png", "left right", "training/disparities/alley_1/frame_0001.png", ((0, 32, 3),)),
    ("cityscapes", "{0}Img8bit/val/ulm/ulm_000000_000019_{0}Img8bit.png", "left right", "disparity/val/ulm/ulm_000000_000019_disparity.png", (3201, np.uint16)),
    ("cityscapes", "{0}Img8bit_trainvaltest/{0}Img8bit/val/ulm/ulm_0_1_{0}Img8bit.png", "left right", "disparity_trainvaltest/disparity/val/ulm/ulm_0_1_disparity.png", (3201, np.uint16)),
    ("tartanair", "office/Easy/P000/image_{0}/000000_{0}.png", "left right", "office/Easy/P000/depth_left/000000_left_depth.npy", (6.4, np.float32)),
    ("tartanair", "P000/image_{0}cam_front/000000_{0}cam_front.png", "l r", "P000/depth_lcam_front/000000_lcam_front_depth.png", (tuple(np.float32(6.4).tobytes()),)),
    ("folder", "{}/a.b.jpg", "left right", "disparity/a.b.pfm", PFM),
    ("folder", "day 1/{}/ü.png", "Left Right", "day 1/disp/ü.npy", PFM),
    ("folder", "{0}/{0}_07.png", "left right", "disparity/disparity_07.png", FIXED),
    ("folder", "{0}/{0}_07.png", "left right", "disparity/left_07.png", FIXED),
    ("folder", "07_{}.png", "left right", "07_disp.png", FIXED),
    ("folder", "kitchen/{}.png", "left right", "kitchen/disparity.tiff", PFM),
]  # fmt: skip


@pytest.mark.parametrize(("kind", "images", "sides", "truth", "stored"), LAYOUTS, ids=[row[1] for row in LAYOUTS])
def test_a_layout_is_found_from_every_level(tmp_path_factory, kind, images, sides, truth, stored):
    root = tmp_path_factory.mktemp("set")
    left, right = map(images.format, sides.split())
    put_pair(root, left, right, *stored[2:])
    put(root / truth, *stored)
    (root / left).with_name(f"._{(root / left).name}").write_bytes(b"a resource fork")
    for level in [level for level in (root / left).parents if level.is_relative_to(root)]:
        dataset = open_dataset(level)
        pair = dataset[0].load()
        assert (dataset.kind, len(dataset)) == (kind, 1)
        assert (pair.left.shape[2], pair.left.max(), pair.right.min()) == (3, 10, 20)
        assert pair.truth.dtype == np.float32
        np.testing.assert_allclose(pair.truth, 12.5, rtol=1e-6)


@pytest.mark.parametrize(
    ("folder", "count"),
    [("middlebury2001", 1), ("middlebury2003", 2), ("middlebury2006", 1), ("middlebury2014", 15), ("kitti2012", 1),
     ("kitti2015", 10), ("sceneflow", 2), ("tartanair_v2", 3)],
)  # fmt: skip
def test_real_truth_explains_the_images(data, folder, count):
    dataset = open_dataset(data / folder)
    pair = dataset[0].load()
    known = np.isfinite(pair.truth)
    scaled = {str(scale): Estimate(np.nan_to_num(pair.truth) * scale, known) for scale in (0.9, 1, 1.1)}
    errors = [Comparison("", pair.left, pair.right, scaled).pixel_scores(s)["published"]["photometric"] for s in scaled]
    assert (len(dataset), np.argmin(errors)) == (count, 1)


def test_real_calibrations_and_poses(data):
    rig = open_dataset(data / "middlebury2014/MiddEval3/trainingQ/ArtL")[0].load().rig
    assert (rig.fx, rig.baseline, rig.offset) == pytest.approx((935, 0.16, -50))
    eth3d = open_dataset(data / "eth3d_no_gt")[1].load()
    assert (eth3d.truth, eth3d.rig.baseline) == (None, pytest.approx(0.0595549))
    street = open_dataset(data / "sequences/kitti_odometry")
    assert street[1].pose[:3, 3] == pytest.approx((1.0007, -0.0515, 0.0242), abs=1e-3)
    with pytest.raises(DataError, match=r"several datasets.*euroc in"):
        open_dataset(data / "sequences")


def test_a_publishers_further_views_are_passed_over(tmp_path):
    for view in range(9):
        put(tmp_path / f"old/cones/im{view}.png", view)
    for camera in ("lcam_front", "rcam_front", "lcam_left"):
        put(tmp_path / f"air/image_{camera}/000000_{camera}.png", 0)
    for camera in range(4):
        put(tmp_path / f"day/drive_sync/image_0{camera}/data/0000000000.png", camera)
    found = [[sample.right.parts[-3:] for sample in open_dataset(tmp_path / name)] for name in ("old", "air", "day")]
    assert found == [
        [("old", "cones", "im6.png")],
        [("air", "image_rcam_front", "000000_rcam_front.png")],
        [("image_03", "data", "0000000000.png")],
    ]


@pytest.fixture
def kitti(tmp_path):
    for split in ("training", "testing"):
        for name in ("000000_10", "000000_11", "000001_10"):
            put_pair(tmp_path / split, f"image_2/{name}.png", f"image_3/{name}.png")
    for name in ("000000_10", "000001_10"):
        put(tmp_path / f"training/disp_noc_0/{name}.png", [0, 256, 256, 256, 256, 256], np.uint16)
    return tmp_path


def test_splits_without_truth_are_taken_only_when_named(kitti):
    assert [sample.name for sample in open_dataset(kitti)] == ["000000_10", "000001_10"]
    assert np.isnan(open_dataset(kitti, "training")[0].load().truth[:, 0]).all()
    assert [sample.load().truth for sample in open_dataset(kitti, "test")] == [None, None]
    with pytest.raises(DataError, match="no split 'val', only test, train"):
        open_dataset(kitti, "val")


def test_one_kind_of_kitti_truth_serves_the_whole_set(kitti):
    for name, expected in (("000000_10", "disp_noc_0"), ("000001_10", "disp_occ_0")):
        put(kitti / f"training/disp_occ_0/{name}.png", *FIXED)
        assert {sample.truth.path.parent.name for sample in open_dataset(kitti)} == {expected}


@pytest.mark.parametrize("folder", ["training", "data_semantics/training"])
def test_kitti_labels_and_instances(kitti, folder):
    classes = np.array([ROAD, SIDEWALK, 6, CAR, CAR, 0])
    put(kitti / folder / "image_2/000000_10.png", (10, 10, 10))
    put(kitti / folder / "semantic/000000_10.png", classes)
    put(kitti / folder / "instance/000000_10.png", classes * 256 + (0, 0, 0, 1, 2, 0), np.uint16)
    first, second = (sample.load() for sample in open_dataset(kitti))
    assert first.labels[0].tolist() == [0, 1, 255, CLASSES.index("car"), CLASSES.index("car"), 255]
    assert (np.diff(first.instances[0]) != 0).tolist() == [False, False, True, True, True]
    assert second.labels is None


def test_cityscapes_labels_instances_and_camera(tmp_path):
    name = "train/ulm/ulm_000000_000019"
    put_pair(tmp_path, f"leftImg8bit/{name}_leftImg8bit.png", f"rightImg8bit/{name}_rightImg8bit.png")
    put(tmp_path / f"disparity/{name}_disparity.png", [0, 1, 257, 257, 257, 257], np.uint16)
    put(tmp_path / f"gtFine/{name}_gtFine_labelIds.png", CAR)
    put(tmp_path / f"gtFine/{name}_gtFine_instanceIds.png", [ROAD, SIDEWALK, 26000, 26001, 26001, 11], np.uint16)
    (tmp_path / "camera/train/ulm").mkdir(parents=True)
    camera = {"extrinsic": {"baseline": 0.21}, "intrinsic": {"fx": 2262.5, "fy": 2265.3, "u0": 3, "v0": 2}}
    (tmp_path / f"camera/{name}_camera.json").write_text(json.dumps(camera))
    pair = open_dataset(tmp_path)[0].load()
    np.testing.assert_array_equal(pair.truth[0, :3], [np.nan, np.nan, 1])
    assert (CLASSES[pair.labels[0, 0]], pair.rig.fx, pair.rig.baseline) == ("car", 2262.5, 0.21)
    assert (np.diff(pair.instances[0]) != 0).tolist() == [False, True, True, False, True]


def test_tartanair_poses_turn_from_ned_to_an_optical_frame_in_an_upright_world(tmp_path):
    put_pair(tmp_path, "image_left/000001_left.png", "image_right/000001_right.png")
    (tmp_path / "pose_left.txt").write_text("0 0 0 0 0 0 1\n1 2 3 0 0 0 1\n")
    pose = open_dataset(tmp_path)[0].pose
    np.testing.assert_allclose(pose[:3], np.column_stack([UPRIGHT_FROM_OPTICAL[:3, :3], (1, -2, -3)]))


def test_euroc_poses_are_the_cameras_at_its_stamps(tmp_path):
    for stamp in (1500, 9000):
        put_pair(tmp_path, f"mav0/cam0/data/{stamp}.png", f"mav0/cam1/data/{stamp}.png")
    put(tmp_path / "mav0/cam0/data/1600.png", 0)
    (tmp_path / "mav0/cam0/sensor.yaml").write_text("%YAML:1.0\nT_BS:\n  data: [1,0,0,1, 0,1,0,0, 0,0,1,0, 0,0,0,1]")
    (tmp_path / "mav0/state_groundtruth_estimate0").mkdir()
    half_turn = "#timestamp,x,y,z,w,x,y,z,...\n1000,0,0,0,0,0,0,1{0}\n2000,0,4,0,0,0,0,1{0}\n".format(",9" * 9)
    (tmp_path / "mav0/state_groundtruth_estimate0/data.csv").write_text(half_turn)
    inside, beyond = open_dataset(tmp_path)
    assert (inside.raw, inside.stamp, beyond.pose) == (True, 1500, None)
    assert inside.pose[:3, 3] == pytest.approx((-1, 2, 0))


def test_own_pairs_come_in_natural_order_with_their_splits_through_links(tmp_path):
    for name in ("train/{}/10.png", "train/{}/9.png", "val/{}/9.png"):
        put_pair(tmp_path / "disk", name.format("left"), name.format("right"))
    (tmp_path / "set").mkdir()
    (tmp_path / "set/link").symlink_to(tmp_path / "disk")
    (tmp_path / "disk/circle").symlink_to(tmp_path / "set")
    assert [sample.name for sample in open_dataset(tmp_path / "set", "train")] == ["9", "10"]
    assert len({sample.name for sample in open_dataset(tmp_path / "set")}) == 3


@pytest.mark.parametrize(
    ("name", "spoil", "message"),
    [
        ("image_3/000001_10.png", lambda path: path.unlink(), "is missing: it is the right image"),
        ("disp_noc_0/000001_10.png", lambda path: path.unlink(), "is missing: 1 of 2 pairs"),
        ("image_2/000001_10.png", lambda path: path.write_bytes(path.read_bytes()[:40]), ""),
        ("image_3/000001_10.png", lambda path: put(path, 0, shape=(5, 7)), "7x5"),
        ("disp_noc_0/000001_10.png", lambda path: path.write_bytes(b""), "damaged"),
        ("disp_noc_0/000001_10.png", lambda path: put(path, 9), "uint8, not 1 of uint16"),
        ("disp_noc_0/000001_10.png", lambda path: put(path, 9, np.uint16, (5, 7)), "is 7x5, but"),
    ],
)
def test_a_missing_or_damaged_file_is_named(kitti, name, spoil, message):
    spoil(kitti / "training" / name)
    with pytest.raises(DataError, match=f"{name}.*{message}"):
        [sample.load() for sample in open_dataset(kitti)]


def test_a_wrong_layout_is_named(tmp_path):
    put_pair(tmp_path, "a.png", "b.png")
    with pytest.raises(DataError, match=r"no stereo pairs.*`left` and `right`"):
        open_dataset(tmp_path)
    put_pair(tmp_path, "trainingQ/Piano/im0.png", "trainingQ/Piano/im1.png")
    shutil.copytree(tmp_path / "trainingQ", tmp_path / "trainingH")
    with pytest.raises(DataError, match=r"several sizes.*trainingH.*trainingQ"):
        open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("\ufeff# from the robot\r\n1 0 0 5\t0 1 0 6  0 0 1 7 \r\n\r\n", None),
        ("0 1 0 0 5 0 1 0 6 0 0 1 7", "has 13 columns"),
        ("1 0 0 0 1 0 0 0 1 5 6 7", "row 1 of .* is not a 3x4 pose"),
        ("1 0 0 5 0 1 0 6 0 0 1 7\n" * 2, "2 rows for 1 pairs"),
    ],
)
def test_own_poses_are_read_right_or_refused(tmp_path, text, error):
    put_pair(tmp_path, "left/a.png", "right/a.png")
    (tmp_path / "poses.txt").write_bytes(text.encode())
    if error:
        with pytest.raises(DataError, match=error):
            open_dataset(tmp_path)
    else:
        assert open_dataset(tmp_path)[0].pose[:, 3].tolist() == [5, 6, 7, 1]


def test_eight_bit_truth_of_unknown_scale_is_refused(tmp_path):
    put_pair(tmp_path, "left/a.png", "right/a.png")
    put(tmp_path / "disparity/a.png", 50)
    with pytest.raises(DataError, match="scale is unknown"):
        open_dataset(tmp_path)[0].load()


@pytest.mark.parametrize("scale", ["-1.0", "1.0", "-0.003922"])
def test_a_pfm_scale_gives_only_the_byte_order(tmp_path, scale):
    values = np.random.default_rng(0).uniform(1, 99, SHAPE).astype(np.float32)
    write_pfm(tmp_path / "a.pfm", values, scale)
    np.testing.assert_array_equal(read_pfm(tmp_path / "a.pfm"), values)
    (tmp_path / "a.pfm").write_bytes((tmp_path / "a.pfm").read_bytes()[:-1])
    with pytest.raises(DataError, match=r"a\.pfm is cut off"):
        read_pfm(tmp_path / "a.pfm")
