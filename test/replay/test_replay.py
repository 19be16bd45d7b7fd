import json
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from stereo_depth_ros.bags.messages import IMAGE
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.replay.topics import StereoTopics, find_topics
from stereo_depth_ros.settings import Settings
from stereo_depth_ros.sync.stamps import stamp_of
from test import wall
from test.evaluation.recordings import START, floats, link, messages, plain, record, replay, start_replay, stereo


@pytest.fixture(scope="module")
def bag(tmp_path_factory):
    return record(tmp_path_factory.mktemp("bags") / "wall", stereo(6))


def tenths(bag, topic="/disparity"):
    return [round((stamp_of(message) / 1e9 - START) * 10) for message in messages(bag, topic)]


@pytest.mark.parametrize(("storage", "ending"), [("mcap", ""), ("sqlite3", "/compressed"), ("ros1", "")])
def test_the_wall_comes_out_at_two_metres_with_its_stamps_and_tf(tmp_path, model, storage, ending):
    rows = [
        *stereo(3, f"/stereo/left/image_rect{ending}", f"/stereo/right/image_rect{ending}", lag=0.003),
        link("base", "left_optical", shift=(1, 0, 0), topic="/tf_static"),
        link("base", "wheel", START + 0.1),
    ]
    out = tmp_path / "out"
    metrics = replay(record(tmp_path / "in", rows, storage), out, model, "--storage", storage.replace("ros1", "mcap"))
    assert sorted(file.name for file in out.iterdir()) == ["bag", "metrics.json", "report.html"]
    for topic in ("/disparity", "/depth/image_rect", "/depth/camera_info", "/confidence", "/points2"):
        assert tenths(out / "bag", topic) == [0, 1, 2]
    cloud = messages(out / "bag", "/points2")[0]
    assert (cloud.header.frame_id, np.nanmedian(floats(cloud)[..., 2])) == ("left_optical", pytest.approx(2))
    assert messages(out / "bag", "/tf_static")[0].transforms[0].transform.translation.x == 1
    assert messages(out / "bag", "/tf")[0].transforms[0].child_frame_id == "wheel"

    assert [metrics[key] for key in ("format_version", "complete", "pairs", "dropped")] == [1, True, 3, 0]
    assert metrics["vertical_error"] < 0.1
    ours, sgbm = (metrics["methods"][method]["published"] for method in ("ours", "sgbm"))
    assert ours == pytest.approx({"density": 100 * (1 - 25 / wall.WIDTH), "photometric": 0}, abs=1e-3)
    assert sgbm["photometric"] < 1
    assert [frame["time"] for frame in metrics["frames"]] == pytest.approx([0, 0.1, 0.2], abs=1e-5)


@pytest.mark.parametrize("step", [0, 3, None], ids=["still", "moving", "unrelated"])
def test_without_truth_or_poses_a_wrong_model_ranks_below_sgbm_and_a_right_one(tmp_path, model, step, capsys):
    wide = wall.wall(wall.WIDTH + 6)

    def images(index):
        return (
            wall.wall(seed=index)
            if step is None
            else [view[:, step * index :][:, : wall.WIDTH].copy() for view in wide]
        )

    wrong = write_trivial_model(tmp_path / "wrong.onnx", 20)
    bag = record(tmp_path / "in", stereo(3, images=images))
    methods = replay(bag, tmp_path / "out", model, "--compare", wrong, "--fail-above", "contradicted=0.1")["methods"]
    assert re.search("Best to worst: (flat, SGBM|SGBM, flat), wrong", capsys.readouterr().out)
    assert methods["ours"]["consistency"]["confirmed"] == pytest.approx(85.5, abs=1.5)
    assert methods["second"]["consistency"]["contradicted"] > 80
    assert ("of 3 frames, by the motion" in (tmp_path / "out/report.html").read_text()) == (step is not None)


@pytest.mark.parametrize("shape", [(1, 1), (40, 3), (1, 1300), (33, 47)])
def test_tiny_and_blank_images_are_scored(tmp_path, model, shape):
    blank = np.zeros((*shape, 3), np.uint8)
    metrics = replay(record(tmp_path / "in", stereo(2, images=lambda _: (blank, blank))), tmp_path / "out", model)
    assert (metrics["pairs"], metrics["methods"]["sgbm"]["published"]["density"]) == (2, 0)


def test_a_time_span_and_a_stride_keep_what_was_latched_before(tmp_path, model):
    source = record(tmp_path / "in", [*stereo(9), link("base", "left_optical", topic="/tf_static")])
    replay(source, tmp_path / "out", model, "--start", 0.15, "--end", 0.75, "--stride", 2)
    assert tenths(tmp_path / "out/bag") == [2, 4, 6]
    assert len(messages(tmp_path / "out/bag", "/tf_static")) == 1
    with pytest.raises(SettingsError, match=r"0\.80 s long"):
        replay(source, tmp_path / "late", model, "--start", 5)


def test_the_nodes_parameter_file_applies_and_options_rule_over_it(tmp_path, bag, model):
    file = tmp_path / "node.yaml"
    file.write_text("/**:\n  ros__parameters:\n    max_depth: 1.5\n    model: fast\n    use_sim_time: true\n")
    for out, extra, density in (("a", (), 0), ("b", ("-p", "max_depth:=2.5"), 87)):
        metrics = replay(bag, tmp_path / out, model, "--params-file", file, "--end", 0.05, *extra)
        assert metrics["methods"]["ours"]["published"]["density"] == pytest.approx(density, abs=0.1)


def test_a_second_model_is_scored_and_limits_set_the_exit_status(tmp_path, bag, model, capsys):
    wrong = write_trivial_model(tmp_path / "[bold]wrong.onnx", 20)
    limits = ("--end", 0.05, "--fail-above", "photometric=1", "--fail-below", "density=80")
    methods = replay(bag, tmp_path / "a", model, "--compare", wrong, *limits)["methods"]
    assert methods["second"]["all"]["photometric"] > 10 > methods["ours"]["all"]["photometric"]
    assert "[bold]wrong" in capsys.readouterr().out
    replay(bag, tmp_path / "b", wrong, *limits, "--fail-above", "bad2=50", status=3)
    printed = capsys.readouterr().err
    assert "above the limit of 1." in printed
    assert "all.bad2 was not measured" in printed
    for limit in ("bad2", "10", "speed=3", "bad2=1,5"):
        with pytest.raises(SettingsError):
            replay(bag, tmp_path / "c", model, "--fail-above", limit)
    assert not (tmp_path / "c").exists()


def test_lost_and_refused_pairs_are_counted_and_the_rest_goes_on(tmp_path, model):
    rows = list(stereo(5))
    rows[8][3]["data"] = rows[8][3]["data"][:100]
    del rows[5]
    metrics = replay(record(tmp_path / "in", rows), tmp_path / "out", model)
    assert tenths(tmp_path / "out/bag") == [0, 2, 4]
    assert (metrics["dropped"], metrics["dropped_by_cause"]) == (2, {"unpaired": 1, "refused": 1})


def test_losses_on_both_sides_add_up_and_images_that_miss_each_other_are_one(tmp_path, model):
    rows = list(stereo(7))
    rows[13][3]["header"] = plain(wall.header(START + 0.52))
    del rows[7], rows[4]
    metrics = replay(record(tmp_path / "in", rows), tmp_path / "out", model)
    assert (tenths(tmp_path / "out/bag"), metrics["dropped"]) == ([0, 3, 4, 6], 3)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        (stereo(8, lag=0.02), "20.0 ms after.*approximate_sync_tolerance_seconds"),
        (stereo(infos=({}, {"baseline": 0})), "baseline"),
        (stereo(images=lambda _: wall.wall(rise=12)), "rows are out of line"),
        (stereo(infos=()), "No CameraInfo.*--calibration"),
    ],
)
def test_a_bag_that_gives_no_depth_says_why_and_keeps_earlier_results(tmp_path, model, rows, cause):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/report.html").write_text("earlier")
    with pytest.raises(DataError, match=cause):
        replay(record(tmp_path / "in", rows), tmp_path / "out", model, "--overwrite")
    assert {file.name: file.read_text() for file in (tmp_path / "out").iterdir()} == {"report.html": "earlier"}


def test_a_disk_that_fills_up_at_the_report_keeps_the_bag(tmp_path, bag, model, monkeypatch):
    monkeypatch.setattr(
        "stereo_depth_ros.evaluation.results.write_report", lambda *_: Path("/dev/full").write_text("a")
    )
    with pytest.raises(DataError, match=r"holds 2 pairs.*No space left"):
        replay(bag, tmp_path, model, "--end", 0.15)
    assert ([file.name for file in tmp_path.iterdir()], tenths(tmp_path / "bag")) == (["bag"], [0, 1])


def test_side_by_side_frames_with_a_calibration_file(tmp_path, model):
    (tmp_path / "calib.txt").write_text(
        "cam0=[500 0 96; 0 500 48; 0 0 1]\ncam1=[500 0 96; 0 500 48; 0 0 1]\nbaseline=100"
    )
    rows = [("/usb/image_raw", IMAGE, START, plain(wall.image_message(np.hstack(wall.wall()))))]
    options = ("-p", "side_by_side:=true", "--calibration", tmp_path / "calib.txt")
    replay(record(tmp_path / "in", rows), tmp_path / "out", model, *options)
    depth = floats(messages(tmp_path / "out/bag", "/depth/image_rect")[0])
    assert (depth.shape[1], np.nanmedian(depth)) == (wall.WIDTH, pytest.approx(2))


def test_earlier_results_are_replaced_only_when_asked(tmp_path, bag, model):
    out = tmp_path / "out"
    replay(bag, out, model, "--end", 0.15)
    (out / "notes.txt").write_text("mine")
    (out / "map.ply").write_text("of another bag")
    with pytest.raises(DataError, match="--overwrite"):
        replay(bag, out, model)
    with pytest.raises(DataError, match="would replace"):
        replay(out / "bag", out, model, "--overwrite")
    assert tenths(out / "bag") == [0, 1]
    replay(bag, out, model, "--end", 0.05, "--overwrite")
    assert tenths(out / "bag") == [0]
    assert sorted(file.name for file in out.iterdir()) == ["bag", "metrics.json", "notes.txt", "report.html"]
    (out / "bag/recording_0.mcap").write_text("a recording")
    with pytest.raises(DataError, match="did not write"):
        replay(bag, out, model, "--overwrite")


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_bag_cut_off_by_a_crash_gives_its_first_frames_and_says_so(tmp_path, model, storage, capsys):
    path = record(tmp_path / "in", stereo(4), storage)
    (tmp_path / "in/metadata.yaml").unlink(missing_ok=True)
    file = path if path.is_file() else next(path.iterdir())
    os.truncate(file, file.stat().st_size * 2 // 3)
    metrics = replay(path, tmp_path / "out", model)
    assert (tenths(tmp_path / "out/bag"), metrics["complete"]) == ([0, 1], False)
    for text in (capsys.readouterr().out, (tmp_path / "out/report.html").read_text(), " ".join(metrics["notes"])):
        assert "is cut off" in text


@pytest.fixture(scope="module")
def journeys(tmp_path_factory):
    """15 and 150 frames of a camera that moves along the wall, with truth."""
    folder, pair = tmp_path_factory.mktemp("journeys"), wall.wall()
    depth = plain(wall.image_message(pair[0], "16UC1")) | {
        "data": np.full(pair[0].shape[:2], 2000, "<u2").view("u1").ravel()
    }
    for count in (15, 150):
        rows = list(stereo(count, images=lambda _: pair))
        for index in range(count):
            stamp = START + index / 10
            rows.append(link("odom", "left_optical", stamp, (0.7 * index, 0, 0)))
            rows.append(("/truth/depth", IMAGE, stamp, depth | {"header": plain(wall.header(stamp))}))
        record(folder / str(count), rows)
    return folder


def test_memory_does_not_grow_with_the_bag(tmp_path, journeys, model):
    peaks = []
    for count in (15, 150):
        process = start_replay(journeys / str(count), tmp_path / str(count), model, "--map-voxel", "0.002")
        peaks.append(int(process.communicate()[0].split()[-1]))
        metrics = json.loads((tmp_path / f"{count}/metrics.json").read_text())
        assert (process.returncode, metrics["pairs_with_truth"]) == (0, count)
        assert metrics["map"]["points"] > 10_000 * count
    assert peaks[1] < 1.1 * peaks[0]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_replay_leaves_a_readable_bag(tmp_path, journeys, model, number):
    process = start_replay(journeys / "150", tmp_path, model)
    written = tmp_path / "bag/bag.db3"
    while process.poll() is None and not (written.exists() and written.stat().st_size > 2_000_000):
        time.sleep(0.01)
    process.send_signal(number)
    process.communicate()
    if number == signal.SIGKILL:
        with Bag(tmp_path / "bag") as left_over:
            assert np.nanmedian(floats(left_over.first("/depth/image_rect"))) == pytest.approx(2)
        return
    assert process.returncode == 130
    metrics = json.loads((tmp_path / "metrics.json").read_text())
    assert 0 < metrics["pairs"] < 150
    assert tenths(tmp_path / "bag", "/points2") == list(range(metrics["pairs"]))
    assert not metrics["complete"]
    assert "was interrupted" in (tmp_path / "report.html").read_text()


def cameras(path, *pairs):
    return Bag(record(path, [row for pair in pairs for row in stereo(1, *pair, images=lambda _: wall.wall(8, 8))]))


@pytest.mark.parametrize(
    "pair",
    [
        ("/camera/camera/infra1/image_rect_raw", "/camera/camera/infra2/image_rect_raw"),
        ("/zed/zed_node/left/image_rect_color/compressed", "/zed/zed_node/right/image_rect_color/compressed"),
        ("/cam0/image_raw", "/cam1/image_raw"),
        ("/kitti/camera_gray_left/image_raw", "/kitti/camera_gray_right/image_raw"),
        ("/front/leftCamera/image", "/front/rightCamera/image"),
        ("cam_l/image", "cam_r/image"),
    ],
)
def test_the_stereo_topics_are_found_among_others(tmp_path, pair):
    with cameras(tmp_path / "in", pair, ("/camera/color/image_raw", "/camera/depth/image_rect_raw")) as bag:
        found = find_topics(bag, StereoTopics(), Settings())
    infos = (topic.removesuffix("/compressed").rpartition("/")[0] + "/camera_info" for topic in pair)
    assert found == (*pair, *infos)


def test_one_cameras_variants_follow_the_settings(tmp_path):
    names = ("image_raw", "image_rect/compressed", "image_rect")
    with cameras(tmp_path / "in", *((f"/left/{name}", f"/right/{name}") for name in names)) as bag:
        choices = Settings(rectify=True), Settings(image_transport="compressed"), Settings()
        assert [find_topics(bag, StereoTopics(), each).left for each in choices] == [f"/left/{name}" for name in names]


def test_several_cameras_are_listed_and_one_name_chooses(tmp_path):
    pairs = [(f"/{end}/left/image", f"/{end}/right/image") for end in ("front", "rear")]
    with cameras(tmp_path / "in", *pairs) as bag:
        with pytest.raises(DataError, match=r"--left /front/left/image --right /front/right/image\n  --left /rear"):
            find_topics(bag, StereoTopics(), Settings())
        assert find_topics(bag, StereoTopics("rear/left/image"), Settings()).right_info == "/rear/right/camera_info"
        with pytest.raises(DataError, match=r"on /typo\. It has them on: /front/left/image"):
            find_topics(bag, StereoTopics("/typo"), Settings())
