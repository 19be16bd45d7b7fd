import shutil

import cv2
import numpy as np
import pytest
import torch
from stereo_depth_training.batch import NO_LABEL, Crop
from stereo_depth_training.checkpoint import FILE_NAME
from stereo_depth_training.data.checks import check_matches
from stereo_depth_training.data.frames import Frames
from stereo_depth_training.data.source import PairSource
from stereo_depth_training.trainer import train
from stereo_depth_training.trainer.distributed import Processes
from stereo_depth_training.trainer.loader import Loader

from stereo_depth_ros.errors import DataError, SettingsError
from test.training.pairs import FAR, NEAR, box_pair
from test.training.runs import tiny

CPU = torch.device("cpu")


def source(folder, crop, batch_size=2, **options):
    return PairSource(Frames(str(folder)).open(), [crop], batch_size, 0, CPU, **options)


@pytest.mark.parametrize(
    ("frames", "names"), [(None, "01234"), ("2-4", "123"), ("5", "4"), ("4-", "34"), (" 1 – 2, 5,2", "014")]
)
def test_frames_count_from_one(frames, names, folder):
    assert "".join(sample.name for sample in Frames(str(folder), frames=frames).open()) == names


def test_frames_that_do_not_exist_are_refused(folder):
    for wrong in ("0-3", "3-1", "", "1..3", "-2"):
        with pytest.raises(SettingsError, match="count from 1"):
            Frames(str(folder), frames=wrong)
    with pytest.raises(DataError, match="has 5 pairs"):
        Frames(str(folder), frames="1-6").open()


@pytest.mark.parametrize("augment", [False, True])
def test_a_crops_truth_points_at_its_match(augment, folder):
    batch = source(folder, Crop(32, 96, 32), 16, augment=augment).batch(3)
    assert torch.equal(batch.truth == NEAR, batch.labels == 1)
    left, right = (view.mean(1, keepdim=True) for view in (batch.left, batch.right))
    errors = []
    for wrong_by in (-1, 0, 1):
        columns = torch.arange(96) - batch.truth.long() + wrong_by
        errors.append((left - right.gather(3, columns.clamp(0, 95))).abs()[columns >= 0].median())
    assert errors[1] < 0.8 * min(errors[0], errors[2]) if augment else errors[1] == 0 < errors[0]


def test_an_epoch_shows_every_pair_once_among_the_processes(folder):
    number = {box_pair(seed=seed)[0].sum(): seed for seed in range(5)}
    ranks = [source(folder, Crop(64, 128, 32), 1, augment=False, rank=rank, processes=2) for rank in (0, 1)]
    shown = [number[rank.batch(step).left.long().sum().item()] for step in range(5) for rank in ranks]
    assert sorted(shown[:5]) == sorted(shown[5:]) == [0, 1, 2, 3, 4]
    assert shown[:5] != shown[5:]


def test_an_image_smaller_than_the_crop_is_padded_with_unknowns(folder):
    batch = source(folder, Crop(96, 160, 32)).batch(0)
    assert batch.left.shape == (2, 3, 96, 160)
    assert batch.truth.isfinite().sum() == (batch.labels != NO_LABEL).sum() == 2 * 64 * 128


def test_generated_scenes_take_their_share_of_the_steps_and_bring_no_labels(folder):
    recipe = tiny(folder, {"scene_share": 0.25, "tiles": 8}, schedule={"epochs": 3})
    feed = Loader(recipe, recipe.network.build(), Processes(CPU))
    batches = [feed.batch(step) for step in range(8)]
    real = [set(batch.truth.unique().tolist()) <= {NEAR, FAR} for batch in batches]
    assert real == [True, True, True, False] * 2 == [bool((batch.labels != NO_LABEL).any()) for batch in batches]
    assert feed.scheduler.steps == 10


def cut_short(path):
    path.write_bytes(path.read_bytes()[:200])


def fill(paths, value):
    for path in paths:
        cv2.imwrite(str(path), np.full((64, 128), value))


def swap(root):
    for before, after in (("left", "spare"), ("right", "left"), ("spare", "right")):
        (root / before).rename(root / after)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda root: cut_short(root / "right/3.png"), "right/3.png"),
        (lambda root: cut_short(root / "disparity/4.png"), "disparity/4.png"),
        (lambda root: (root / "right/2.png").unlink(), "right/2.png is missing"),
        (lambda root: shutil.rmtree(root / "disparity"), "no true disparity"),
        (lambda root: shutil.rmtree(root / "labels"), "no training pair has labels"),
        (lambda root: (root / "left").rename(root / "cam0"), "no stereo pairs in a known layout"),
        (lambda root: fill(root.glob("disparity/*"), np.uint16(0)), "no known pixel"),
        (lambda root: fill(root.glob("disparity/*"), np.uint16(60_000)), "below the disparity range of 32"),
        (lambda root: fill(root.glob("disparity/*"), np.uint16(2500)), "not depth"),
        (swap, "not swapped"),
        (lambda root: fill([root / "labels/1.png"], np.uint8(19)), "labels/1.png has the label 19"),
    ],
)
def test_a_wrong_layout_or_a_damaged_file_is_named_before_training(damage, cause, folder, tmp_path):
    damage(shutil.copytree(folder, tmp_path / "pairs"))
    recipe = tiny(
        tmp_path / "pairs", network={"name": "sspcvnet", "width": 0.06}, schedule={"segmentation": 1, "steps": 1}
    )
    with pytest.raises(DataError, match=cause):
        train(recipe, tmp_path / "run")
    assert not (tmp_path / "run" / FILE_NAME).exists()


@pytest.mark.parametrize("name", ["kitti2015", "kitti2012", "middlebury2014", "sceneflow", "tartanair_v2"])
def test_public_datasets_give_batches(name, data):
    check_matches(Frames(str(data / name)).open())
    batch = source(data / name, Crop(256, 512, 192)).batch(0)
    assert 1 < batch.truth.nanmedian() < 192
    assert 0 <= batch.left.min() < batch.left.max() <= 255
