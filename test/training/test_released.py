"""Runs of version 0.1.0, narrowed, with what that version's networks answered to `box_pair`."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from stereo_depth_training.checkpoint import FILE_NAME, load_checkpoint
from stereo_depth_training.trainer import train

from stereo_depth_ros import StereoMatcher
from test.training.pairs import box_pair
from test.training.runs import stereo_train, tiny

RELEASED = Path(__file__).parent / "released"


@pytest.mark.parametrize("name", ["compact", "lean"])
def test_a_released_checkpoint_exports_the_model_that_it_was(name, tmp_path):
    stereo_train("export", RELEASED / f"{name}.safetensors", "--out", tmp_path / "model.onnx")
    with StereoMatcher(tmp_path / "model.onnx", 32, backend="cpu") as matcher:
        result = matcher.match(*box_pair()[:2])
    difference = np.abs(
        np.stack([result.disparity, result.confidence])[:, ::4, ::4] - np.load(RELEASED / f"{name}.npy")
    )
    assert (np.median(difference, (1, 2)) < (0.1, 0.02)).all()


def test_a_released_run_resumes_with_its_optimizer(tmp_path):
    earlier = load_checkpoint(shutil.copy(RELEASED / "lean.safetensors", tmp_path / FILE_NAME))
    recipe = tiny(network={"name": "lean", "width": 0.125}, optimizer={"kind": "muon"}, schedule={"steps": 61})
    assert train(recipe, tmp_path)
    resumed = load_checkpoint(tmp_path)
    assert (earlier.step, resumed.step, resumed.optimizer.keys()) == (60, 61, earlier.optimizer.keys())
    assert all((resumed.optimizer[k] >= 0.98 * v).all() for k, v in earlier.optimizer.items() if k.endswith("square"))
