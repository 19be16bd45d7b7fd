import json
from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from stereo_depth_training.analysis.experiments import EXPERIMENTS
from stereo_depth_training.analysis.measures import count_modes, measure
from stereo_depth_training.analysis.plots import distribution_figure
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.estimators import full_band, single_modal
from stereo_depth_training.networks.volume import Logits, VolumeNetwork
from stereo_depth_training.recipe_file import load_recipe
from stereo_depth_training.trainer import train

from stereo_depth_ros.camera.rig import StereoRig
from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.evaluation.datasets import StereoSample
from test.training.runs import stereo_train, tiny


@pytest.mark.parametrize(
    ("weights", "modes"),
    [
        ([1, 1, 1, 1], 1),
        ([1, 5, 5, 1], 1),
        ([5, 3, 3, 1], 1),
        ([5, 1, 1, 5], 2),
        ([1, 2, 2, 3, 0, 4, 4, 0, 1], 3),
        ([100, 0, 1, 0], 1),
    ],
)
def test_modes_are_counted_once_each_and_ripples_not_at_all(weights, modes):
    assert count_modes(torch.tensor(weights).view(1, -1, 1, 1) / sum(weights)).item() == modes


class Unsure(VolumeNetwork):
    """Of a step from 10 to 30 px: sure everywhere but in column 32, which it gives 60 : 40 to the wrong side."""

    def __init__(self):
        super().__init__()
        probability = torch.zeros(1, 64, 64, 64)
        probability[:, 10, :, :32] = probability[:, 30, :, 33:] = 1
        probability[:, 10, :, 32], probability[:, 30, :, 32] = 0.6, 0.4
        self.volume = torch.nn.Parameter(probability.log())

    def logits(self, views, disparities):
        return Logits([self.volume], torch.stack([self.volume[:, 10], self.volume[:, 30]], 1))


def step(sparse=False):
    image, near = np.zeros((60, 60, 3), np.uint8), np.broadcast_to(np.arange(60) >= 32, (60, 60))
    truth = np.where(near, 30, 10).astype(np.float32)
    if sparse:
        truth[:, :29] = truth[:, 35:] = np.nan
    return StereoSample(image, image, truth, near.astype(np.uint8), near.astype(np.int32))


@pytest.mark.parametrize("sparse", [False, True], ids=["truth's edges", "instances' edges"])
def test_the_measures_of_a_known_edge(sparse):
    modal, mean = (
        measure(Unsure(), [step(sparse)], estimator, detailed=True) for estimator in (single_modal, full_band)
    )
    # One of the band's four columns is off: by 20 px on the other surface, or by 8 px from either.
    assert (modal["see1"], modal["see3"], modal["see15"], modal["flying"]) == pytest.approx((5, 0, 0, 0))
    assert (mean["see1"], mean["see15"], mean["see5_3px"], mean["flying"]) == pytest.approx((3, 2, 25, 25))
    assert (modal["modes_edges_1"], modal["modes_edges_2"], modal["modes_edges_more"]) == (75, 25, 0)
    assert modal["modes_all_2"] == pytest.approx(100 / (6 if sparse else 60))
    assert modal["mean_iou"] == pytest.approx(50 * (32 / 33 + 27 / 28))


def test_a_pair_with_a_rig_is_scored_in_metres_above_the_threshold():
    """The step is from 3 m to 1 m. The first 10 columns have no match, and the mean puts column 32 at 1.67 m."""
    pairs = [replace(step(), rig=StereoRig(60, 60, 300, 300, 29.5, 29.5, 29.5, 0.1))]
    loose, strict = (measure(Unsure(), pairs, full_band, confidence_threshold=each) for each in (0, 0.9))
    assert [loose[name] for name in ("covered", "wrong", "through", "veil")] == pytest.approx(
        [4900 / 60, 2, 0, 100 / 7]
    )
    assert [strict[name] for name in ("covered", "wrong", "veil", "phantoms")] == pytest.approx([4900 / 60, 0, 0, 0])
    assert measure(Unsure(), pairs, full_band, score_depth=2)["covered"] == pytest.approx(2700 / 28)
    assert "covered" not in measure(Unsure(), [step()], full_band)


def test_the_plot_of_a_pixel_marks_each_estimate_and_the_truth():
    curve, *marks = distribution_figure(Unsure(), step(), 32, 5).axes[1].lines
    assert curve.get_ydata()[[10, 30]] == pytest.approx([0.6, 0.4])
    assert [mark.get_label() for mark in marks] == ["single-modal: 10.00", "full-band: 18.00", "truth: 30.00"]
    with pytest.raises(SettingsError, match="outside the image"):
        distribution_figure(Unsure(), step(), 60, 5)


def test_analyse_prints_and_writes_its_results(folder, tmp_path):
    train(tiny(schedule={"steps": 1}), tmp_path / "run")
    arguments = ["analyse", tmp_path / "run", folder, "--frames", "2", "--pixel", "64,20", "--out", tmp_path]
    printed = stereo_train(*arguments)
    scores = json.loads((tmp_path / "analysis.json").read_text())["estimators"]["single-modal"]
    sweep = [scores[f"see{k}"] for k in range(1, 16)]
    assert sweep == sorted(sweep, reverse=True) and f"{sweep[-1]:.2f}" in printed
    assert sum(scores[f"modes_edges_{count}"] for count in (1, 2, 3, "more")) == pytest.approx(100)
    assert all(cv2.imread(str(tmp_path / name)).std() > 10 for name in ("see.png", "pixel_64_20.png"))
    with pytest.raises(DataError, match="--overwrite"):
        stereo_train(*arguments)


def small_run(folder):
    changes = [
        "schedule={steps: 1}",
        "network.width=0.06",
        f"data.datasets=[{{path: {folder}}}]",
        "validation.scenes=0",
    ]
    return ["--frames=1", *(f"--set={change}" for change in changes)]


@pytest.mark.parametrize(
    ("paper", "runs", "quoted"),
    [
        ("chen", {"regression", "laplace", "gaussian"}, "11.94"),
        ("sspcvnet", {"single", "joint", "pyramid", "full"}, "0.98"),
    ],
)
def test_an_experiment_trains_its_rows_equally_and_prints_them_beside_the_papers(paper, runs, quoted, folder, tmp_path):
    printed = stereo_train("experiment", paper, folder, "--out", tmp_path, *small_run(folder))
    recipes = {path.name: load_checkpoint(path).recipe for path in tmp_path.iterdir() if path.is_dir()}
    assert recipes.keys() == runs
    assert len({repr((recipe.loss, recipe.network)) for recipe in recipes.values()}) == len(runs)
    rows = json.loads((tmp_path / "results.json").read_text())["rows"]
    for title, row in rows.items():
        line = next(line for line in printed.splitlines() if line.startswith(f"| {title} "))
        assert row["measured"]["steps"] == 1 and f"{row['measured']['epe']:.2f}" in line
    assert quoted in line and "not reproduced" in printed


def test_an_experiment_gives_the_mean_and_the_spread_of_its_seeds(folder, tmp_path, monkeypatch):
    monkeypatch.setitem(EXPERIMENTS, "chen", replace(EXPERIMENTS["chen"], rows=EXPERIMENTS["chen"].rows[-1:]))
    printed = stereo_train(
        "experiment", "chen", folder, "--out", tmp_path, "--seeds=2", "--set=seed=5", *small_run(folder)
    )
    assert [load_checkpoint(tmp_path / run).recipe.seed for run in ("gaussian", "gaussian-seed6")] == [5, 6]
    (row,) = json.loads((tmp_path / "results.json").read_text())["rows"].values()
    first, second = (run["epe"] for run in row["seeds"])
    assert first != second and row["measured"]["epe"] == pytest.approx((first + second) / 2)
    assert f"{(first + second) / 2:.2f} ± {abs(first - second) / 2**0.5:.2f}" in printed


def test_every_row_of_the_ablation_is_another_network():
    rows = EXPERIMENTS["sspcvnet"].rows
    assert len({repr(load_recipe("sspcvnet", row.changes).network) for row in rows}) == 8
