import numpy as np
import pytest

from stereo_depth_ros.alignment.raw_or_rectified import is_raw
from stereo_depth_ros.camera.calibration import load_calibration
from stereo_depth_ros.camera.rectification import Rectifier
from stereo_depth_ros.errors import DataError
from stereo_depth_ros.image.files import write_png
from test.alignment.scenes import knocked
from test.evaluation.recordings import record, run, stereo
from test.wall import HEIGHT, LENSES, WIDTH, camera_info, raw_wall, wall, write_calibration


def write_folder(folder, pairs, *infos):
    for index, views in enumerate(pairs):
        for side, view in zip(("left", "right"), views, strict=True):
            (folder / side).mkdir(parents=True, exist_ok=True)
            write_png(folder / side / f"{index}.png", view)
    write_calibration(folder, *infos)
    return folder


def assert_restores(out, given, sound):
    """Rectifying `given` with the new files gives the sound rig's images."""
    rectifier = Rectifier(load_calibration(out), (WIDTH, HEIGHT), raw=True)
    assert rectifier.rig.baseline == pytest.approx(0.1)
    for found, expected in zip(rectifier(*given), sound, strict=True):
        assert np.abs(found.astype(int) - expected)[16:-16, 30:-30].mean() < 2.5


def test_a_bag_of_rectified_images(tmp_path, capsys):
    rig = load_calibration(write_calibration(tmp_path)).rig()

    def images(index):
        return knocked(wall(seed=index), down=3, roll=0.5, scale=0.01, rig=rig)

    bag = record(tmp_path / "bag", stereo(images=images))
    assert run("align", bag, "--out", tmp_path / "out") == 0
    assert "roll +0.5" in capsys.readouterr().out
    assert_restores(tmp_path / "out", images(7), wall(seed=7))
    assert is_raw(*images(7), load_calibration(tmp_path / "out"))
    with pytest.raises(DataError, match="--overwrite"):
        run("align", bag, "--out", tmp_path / "out")


@pytest.mark.parametrize("model", LENSES)
def test_a_folder_of_raw_images(tmp_path, model):
    (left, right), infos = raw_wall(model)
    given = left, np.roll(right, 3, 0)
    assert run("align", write_folder(tmp_path / "pairs", [given], *infos), "--out", tmp_path / "out", "--rectify") == 0
    assert_restores(tmp_path / "out", given, [view[60:-60, 60:-60] for view in wall(WIDTH + 120, HEIGHT + 120)])


@pytest.mark.parametrize(
    ("pairs", "cause"),
    [
        ([wall()[::-1]], "swapped"),
        ([wall(rise=3), wall(rise=-2)], "same drift"),
        ([[view * 0 for view in wall()]], "enough distinct detail"),
    ],
)
def test_nothing_is_written_for_what_is_not_one_drift(tmp_path, pairs, cause):
    folder = write_folder(tmp_path / "pairs", pairs, camera_info("left"), camera_info("right"))
    with pytest.raises(DataError, match=cause):
        run("align", folder, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
