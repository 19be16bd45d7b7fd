from contextlib import contextmanager

import cv2
import numpy as np
import pytest
from stereo_depth_training.adaptation.pairs import PairPicker, from_infinity
from stereo_depth_training.adaptation.recording import open_recording

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.replay.options import ReplayOptions
from stereo_depth_ros.settings import Settings
from test import wall
from test.evaluation.recordings import START, lidar, link, plain, record, stereo


@contextmanager
def picking(source, scale=0.0, **options):
    with open_recording(source, Settings(), ReplayOptions(**options)) as recording:
        yield PairPicker(recording, Settings(scale=scale))


def first_pair(source, **options):
    with picking(source, **options) as picker:
        return next(picker.varied(lambda: True)).sample


def mismatch(sample, disparity):
    return np.abs(sample.left[8:-8, disparity + 8 : -8].astype(int) - sample.right[8:-8, 8 : -disparity - 8]).mean()


def seconds(pairs):
    return [float(pair.name.removesuffix(" s")) for pair in pairs]


@pytest.mark.parametrize(("storage", "listed"), [("mcap", 10), ("sqlite3", 600), ("ros1", 10)])
def test_pairs_span_the_bag_and_its_end_is_held_out(tmp_path, storage, listed, monkeypatch):
    monkeypatch.setattr("stereo_depth_training.adaptation.recording._MOST_LISTED", listed)
    later = link("map", "base", START + 60)
    with picking(record(tmp_path / "bag", [*stereo(25), later], storage)) as picker:
        assert seconds(picker.varied(lambda: False)) == [0.0, 1.6, 0.8]
        assert seconds(picker.held_out()) == [2.0, 2.1, 2.2, 2.3, 2.4]


def test_beside_a_grey_view_a_colour_one_turns_grey(tmp_path):
    rows = list(stereo(6))
    for index, (*_, fields) in enumerate(row for row in rows if row[0] == "/right/image_rect"):
        fields |= plain(wall.image_message(wall.wall(seed=index)[1], "mono8", START + index / 10))
    sample = first_pair(record(tmp_path / "bag", rows))
    assert sample.left.ndim == sample.right.ndim == 2 and mismatch(sample, wall.DISPARITY) < 1


def test_a_stop_gives_one_pair_and_darkness_none(tmp_path):
    def images(index):
        return [view // (20 if index == 9 else 1) for view in wall.wall(seed=index if index > 4 or index < 1 else 1)]

    with picking(record(tmp_path / "bag", stereo(15, images=images))) as picker:
        assert sorted(seconds(picker.varied(lambda: True))) == [0.0, 0.4, 0.5, 0.6, 0.7, 0.8, 1.0]
        assert any("left out. It is too dark" in note for note in picker.notes())


@pytest.mark.parametrize(
    ("count", "change", "reason"),
    [
        (5, lambda views: views, "too short: it has 5 pairs"),
        (8, lambda views: [view // 20 for view in views], "too dark"),
        (8, lambda views: views[::-1], "swapped"),
    ],
)
def test_a_useless_bag_is_refused_with_the_reason(tmp_path, count, change, reason):
    bag = record(tmp_path / "bag", stereo(count, images=lambda index: change(wall.wall(seed=index))))
    with pytest.raises(DataError, match=reason):
        first_pair(bag)


def test_rows_are_corrected(tmp_path):
    bag = record(tmp_path / "bag", stereo(6, images=lambda index: wall.wall(rise=3, seed=index)))
    assert mismatch(first_pair(bag), wall.DISPARITY) < 1.5


def test_disparities_count_from_infinity(tmp_path):
    infos = {"cx": 80}, {"cx": 110}
    bag = record(tmp_path / "bag", stereo(6, images=lambda index: wall.wall(disparity=-5, seed=index), infos=infos))
    sample, shift = from_infinity(first_pair(bag))
    assert shift == -30
    assert mismatch(sample, wall.DISPARITY) == 0


def test_lidar_becomes_truth_at_the_scale_that_is_matched(tmp_path):
    points = [(x, y, wall.DEPTH) for x in np.linspace(-0.3, 0.3, 40) for y in np.linspace(-0.1, 0.1, 20)]
    rows = [*stereo(6), lidar("/points", points), link("left_optical", "lidar", topic="/tf_static")]
    bag = record(tmp_path / "bag", rows)
    truth = first_pair(bag, scale=0.5).truth
    assert truth.shape == (wall.HEIGHT // 2, wall.WIDTH // 2)
    assert np.unique(truth[np.isfinite(truth)]).tolist() == [wall.DISPARITY / 2]
    assert first_pair(bag, truth="none").truth is None


def test_a_folder_of_raw_pairs_is_rectified(tmp_path):
    views, infos = wall.raw_wall()
    wall.write_calibration(tmp_path, *infos)
    for side, view in zip(("left", "right"), views, strict=True):
        for number in range(6):
            cv2.imwrite(str(tmp_path / f"{side}{number}.png"), view)
    with picking(tmp_path) as picker:
        assert max(mismatch(pair.sample, wall.DISPARITY) for pair in picker.varied(lambda: True)) < 3
        assert len(picker.held_out()) == 3
        assert [note[:18] for note in picker.notes()] == ["The images are raw", "The camera hardly "]
