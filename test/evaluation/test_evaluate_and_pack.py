import json
import shutil

import cv2
import numpy as np
import pytest

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.evaluation.datasets import open_dataset
from stereo_depth_ros.evaluation.evaluate import load_pairs
from stereo_depth_ros.evaluation.metrics import score
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import stamp_of
from stereo_depth_ros.sync.synchroniser import Pair
from test import wall
from test.evaluation.recordings import ON_THE_CPU, floats, messages, read_ply, replay, run, write_pfm


@pytest.fixture
def pairs(tmp_path):
    """Two pairs of the wall, whose truths say 25 and 22 px."""
    for name, disparity in (("a", 25), ("b", 22)):
        labels = np.broadcast_to(np.arange(wall.WIDTH) >= wall.WIDTH // 4, (wall.HEIGHT, wall.WIDTH)).astype(np.uint8)
        for folder, image in zip(("left", "right", "labels"), (*wall.wall(), labels), strict=True):
            (tmp_path / "pairs" / folder).mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(tmp_path / f"pairs/{folder}/{name}.png"), image)
        write_pfm(tmp_path / f"pairs/disparity/{name}.pfm", np.full(labels.shape, disparity))
    return tmp_path / "pairs"


def evaluate(capsys, *arguments):
    capsys.readouterr()
    assert run("evaluate", *arguments, *ON_THE_CPU, "--json") == 0
    return json.loads(capsys.readouterr().out)


def test_evaluate_gives_means_over_pairs_for_two_models_and_sgbm(tmp_path, pairs, model, capsys):
    labelled = write_trivial_model(tmp_path / "labelled.onnx", 22, labels=True)
    result = evaluate(capsys, pairs, "--model", model, "--compare", labelled, "--out", tmp_path / "out")
    assert result == json.loads((tmp_path / "out/metrics.json").read_text())
    ours, second, sgbm = result["methods"].values()
    assert (ours["name"], ours["all"]["epe"], ours["all"]["bad2"], ours["all"]["density"]) == ("flat", 1.5, 50, 100)
    assert ours["published"]["density"] == pytest.approx(100 * (1 - 25 / wall.WIDTH))
    assert (second["all"]["miou"], sgbm["published"]["epe"]) == pytest.approx((37.5, 1.5), abs=0.3)
    assert [(frame["name"], frame["second"]["all"]["epe"]) for frame in result["frames"]] == [("a", 3), ("b", 0)]
    with pytest.raises(DataError, match="--overwrite"):
        run("evaluate", pairs, "--model", model, "--out", tmp_path / "out")


def test_evaluate_prints_tables_and_fails_above_a_limit(pairs, model, capsys):
    assert run("evaluate", pairs, "--model", model, *ON_THE_CPU, "--fail-above", "published.bad-2=49%") == 3
    printed = capsys.readouterr()
    lines = [line.split() for line in printed.out.splitlines()]
    assert ["Published", "pixels", "flat", "SGBM"] in lines
    assert [line[2] for line in lines if line[:1] == ["EPE"]] == ["1.50", "1.50"]
    assert "published.bad2 is 50, above the limit of 49" in printed.err


def test_pairs_are_matched_range_by_range_and_listed_in_their_own_order(pairs, model, capsys):
    for folder in ("left", "right"):
        shutil.copy(pairs / folder / "a.png", pairs / folder / "c.png")
    for name, disparity in (("b", 70), ("c", 26)):
        write_pfm(pairs / f"disparity/{name}.pfm", np.full((wall.HEIGHT, wall.WIDTH), disparity))
    assert [name for name, _ in load_pairs(open_dataset(pairs))] == ["a", "c", "b"]
    frames = evaluate(capsys, pairs, "--model", model)["frames"]
    assert [(frame["name"], frame["ours"]["all"]["epe"]) for frame in frames] == [("a", 0), ("b", 45), ("c", 1)]


def test_a_calibrated_folder_is_scored_in_metres_beside_its_camera_and_so_is_its_bag(tmp_path, pairs, model, capsys):
    """The model and the camera say 2 m and 2.27 m; the truths say 2 m and 2.27 m in turn."""
    (pairs / "calib.txt").write_text("cam0=[500 0 96; 0 500 48; 0 0 1]\ncam1=[500 0 96; 0 500 48; 0 0 1]\nbaseline=100")
    write_pfm(pairs / "camera_disparity/a.pfm", np.full((wall.HEIGHT, wall.WIDTH), 22))
    with pytest.raises(DataError, match=r"camera_disparity/b\.png is missing"):
        evaluate(capsys, pairs, "--model", model)
    shutil.copy(pairs / "camera_disparity/a.pfm", pairs / "camera_disparity/b.pfm")
    folder = evaluate(capsys, pairs, "--model", model)["methods"]
    assert [folder["ours"]["cloud"][name] for name in ("covered", "wrong")] == pytest.approx([50 * 167 / 192, 50])
    assert [folder["camera"]["cloud"][name] for name in ("covered", "wrong", "through")] == [50, 50, 50]
    run("pack", pairs, "--out", tmp_path / "bag")
    bag = replay(tmp_path / "bag", tmp_path / "out", model)["methods"]
    assert {method: bag[method]["cloud"] for method in folder} == {method: folder[method]["cloud"] for method in folder}


def test_a_pair_that_the_node_refuses_covers_nothing(pairs, model, capsys):
    (pairs / "calib.txt").write_text("cam0=[500 0 96; 0 500 48; 0 0 1]\ncam1=[500 0 96; 0 500 48; 0 0 1]\nbaseline=100")
    for folder in ("left", "right"):
        (pairs / folder).rename(pairs / folder[0])
    for folder, other in (("left", "r"), ("right", "l")):
        (pairs / other).rename(pairs / folder)
    result = evaluate(capsys, pairs, "--model", model)
    assert result["methods"]["ours"]["cloud"]["covered"] == 0
    assert "no cloud for 2 pairs" in result["notes"][0]
    assert "swapped" in result["notes"][0]


def test_pack_needs_a_calibration_and_spares_what_exists(tmp_path, pairs, model):
    with pytest.raises(DataError, match="--calibration, or --focal and --baseline"):
        run("pack", pairs, "--out", tmp_path / "bag")
    assert not (tmp_path / "bag").exists()
    camera = ("--focal", 500, "--baseline", 0.1, "--rate", 2)
    run("pack", pairs, "--out", tmp_path / "bag", *camera)
    images = messages(tmp_path / "bag", "/left/image_rect")
    assert [stamp_of(image) / 1e9 for image in images] == [1, 1.5]
    assert images[0].data.tobytes() == wall.wall()[0][..., ::-1].tobytes()
    assert replay(tmp_path / "bag", tmp_path / "out", model)["methods"]["ours"]["all"]["epe"] == 1.5
    with pytest.raises(DataError, match="--overwrite"):
        run("pack", pairs, "--out", tmp_path / "bag", *camera)
    with pytest.raises(DataError, match="did not write"):
        run("pack", pairs, "--out", pairs, *camera, "--overwrite")


def test_middlebury_packed_as_a_bag_scores_as_its_folder_and_as_the_matcher(tmp_path, data, capsys):
    """ArtL's principal points are 50 px apart, and Teddy has another size."""
    for scene in ("ArtL", "Teddy"):
        shutil.copytree(data / "middlebury2014/MiddEval3/trainingQ" / scene, tmp_path / "scenes" / scene)
    folder = evaluate(capsys, tmp_path / "scenes", "--model", "fast", "--see", 3)
    run("pack", tmp_path / "scenes", "--out", tmp_path / "bag")
    bag = replay(tmp_path / "bag", tmp_path / "out", "fast", "--see", 3)
    assert [frame["name"] for frame in bag["frames"]] == ["ArtL", "Teddy"]
    for method in ("ours", "sgbm"):
        for group in ("all", "published", "cloud"):
            assert bag["methods"][method][group] == pytest.approx(folder["methods"][method][group], abs=0.02)

    pair = open_dataset(tmp_path / "scenes")[0].load()
    result = StereoMatcher("fast", 64, 1, "cpu").match(pair.left, pair.right)
    for group, disparity in (
        ("all", result.disparity),
        ("published", np.where(result.valid, result.disparity, np.nan)),
    ):
        expected = score(disparity, pair.truth)
        assert {name: folder["frames"][0]["ours"][group][name] for name in expected} == pytest.approx(
            expected, abs=1e-4
        )

    # The same run's bag holds what the node makes of the same messages, and `node` scores just that.
    node = Pipeline(Settings(model="fast", backend="cpu", threads=1))
    infos = {side: messages(tmp_path / "bag", f"/{side}/camera_info")[0] for side in ("left", "right")}
    frame = node.process(Pair(*(messages(tmp_path / "bag", f"/{side}/image_rect")[0] for side in infos), infos))
    written = floats(messages(tmp_path / "out/bag", "/disparity")[0].image)[..., 0]
    np.testing.assert_array_equal(written, frame.result.parallax)
    epe = score(np.where(written > 0, written - 50, np.nan), pair.truth)["epe"]
    assert bag["frames"][0]["node"]["published"]["epe"] == pytest.approx(epe, abs=1e-4)


def test_evaluate_refuses_a_folder_of_raw_pairs(tmp_path, data, model):
    sample = open_dataset(data / "sequences/euroc")[0]
    for side, image in (("left", sample.left), ("right", sample.right)):
        shutil.copy(image, tmp_path / f"{side}.png")
    for side, sensor in zip(("left", "right"), sample.calibration_files, strict=True):
        shutil.copy(sensor, tmp_path / f"{side}.yaml")
    with pytest.raises(DataError, match="holds raw images"):
        run("evaluate", tmp_path, "--model", model, *ON_THE_CPU)


def test_the_kitti_sequence_gives_twenty_clouds_and_a_map_of_the_street(tmp_path, data):
    run("pack", data / "sequences/kitti_odometry", "--out", tmp_path / "bag")
    metrics = replay(tmp_path / "bag", tmp_path / "out", "fast", "--range", 96)
    clouds = [np.isfinite(floats(cloud)[..., 2]).mean() for cloud in messages(tmp_path / "out/bag", "/points2")]
    assert (len(clouds), metrics["map"]["frame"], metrics["notes"]) == (20, "map", [])
    assert min(clouds) > 0.25
    ours, sgbm = (method["consistency"] for method in metrics["methods"].values())
    assert ours["contradicted"] < sgbm["contradicted"] < 20
    assert "The fused map <small>of 20 frames, by the bag's poses" in (tmp_path / "out/report.html").read_text()
    points = read_ply(tmp_path / "out/map.ply")
    # The road lies 1.65 m under the camera, along the whole way; from one place alone it would be seen from 6 m on.
    for sample in open_dataset(data / "sequences/kitti_odometry")[9::5]:
        x, y, z = sample.pose[:3, 3]
        road = points[np.hypot(points[:, 0] - x, points[:, 1] - y) < 1, 2]
        assert len(road) > 500
        assert z - np.median(road) == pytest.approx(1.65, abs=0.25)


def test_the_raw_euroc_sequence_is_packed_raw_and_rectified_in_replay(tmp_path, data):
    run("pack", data / "sequences/euroc", "--out", tmp_path / "bag")
    assert messages(tmp_path / "bag", "/left/camera_info")[0].d[0] == pytest.approx(-0.28340811)
    metrics = replay(tmp_path / "bag", tmp_path / "out", "fast", "--stride", 5, "--range", 64)
    assert (metrics["pairs"], metrics["settings"]["rectify"]) == (2, True)
    assert metrics["vertical_error"] < 0.3
    depth = messages(tmp_path / "out/bag", "/depth/image_rect")[0]
    assert stamp_of(depth) == 1403715277512143104
    assert 1.5 < np.nanmedian(floats(depth)) < 3.5
