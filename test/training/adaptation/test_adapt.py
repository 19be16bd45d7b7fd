import json
import signal
from dataclasses import replace

import numpy as np
import pytest
import torch
from stereo_depth_training.adaptation.budget import Budget
from stereo_depth_training.adaptation.initial import load_initial
from stereo_depth_training.adaptation.preparation import Prepared
from stereo_depth_training.adaptation.recipe import check_changes
from stereo_depth_training.adaptation.run import Request, _job, _train
from stereo_depth_training.adaptation.threshold import THRESHOLDS, pick
from stereo_depth_training.adaptation.workspace import Workspace
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.cli import app
from stereo_depth_training.trainer.step import TrainStep
from typer.testing import CliRunner

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.errors import DataError, SettingsError
from stereo_depth_ros.inference.model_file import SHIPPED
from stereo_depth_ros.settings import Settings
from test import wall
from test.evaluation.recordings import record, stereo
from test.training.runs import stereo_train, tiny


def test_from_a_bag_to_a_model_with_a_stop_on_the_way(tmp_path, monkeypatch):
    bag, out = record(tmp_path / "bag", stereo(6)), tmp_path / "my model"
    small = ["schedule={steps: 3}", "data.tiles=8", "data.crops=[{height: 32, width: 128, disparity_range: 32}]"]
    command = ["adapt", bag, "--out", out, "--initial", "fast", "--no-int8", *(f"--set={each}" for each in small)]
    monkeypatch.setattr("stereo_depth_training.adaptation.threshold._CROPS", 2)
    step = TrainStep.__call__
    with monkeypatch.context() as patch:
        patch.setattr(TrainStep, "__call__", lambda *given: (signal.raise_signal(signal.SIGINT), step(*given))[1])
        assert CliRunner().invoke(app, list(map(str, command))).exit_code
    assert load_checkpoint(out / "adaptation" / "run").step == 1
    assert not (out / "model.onnx").exists()
    labels = out / "adaptation" / "pairs" / "disparity" / "0.npy"
    assert np.isclose(np.load(labels), wall.DISPARITY, atol=0.3).mean() > 0.7
    labelled = labels.stat().st_mtime_ns

    printed = stereo_train(*command)
    assert (load_checkpoint(out).step, labels.stat().st_mtime_ns) == (3, labelled)
    summary = json.loads((out / "metrics.json").read_text())
    assert [frame["name"] for frame in summary["frames"]] == ["0.300 s", "0.400 s", "0.500 s"]
    assert summary["verdict"] in printed
    assert summary["verdict"] in (out / "report.html").read_text()
    assert ("model:=" in printed) == summary["better"]
    with StereoMatcher(out / "model.onnx", threads=1, backend="cpu") as matcher:
        assert np.median(matcher.match(*wall.wall(seed=9)).disparity) == pytest.approx(wall.DISPARITY, abs=0.3)
        assert matcher.info.confidence_threshold == load_checkpoint(out).recipe.threshold
    assert str(tmp_path).encode() not in (out / "model.onnx").read_bytes()

    assert stereo_train(*command) == printed
    with pytest.raises(DataError, match="another initial model"):
        stereo_train(*command, "--initial", out / "model.onnx")


def test_a_calibration_that_is_written_again_makes_another_job(tmp_path):
    file, initial = tmp_path / "camchain.yaml", load_checkpoint("fast")
    request, jobs = Request(tmp_path / "bag", tmp_path / "out", settings=Settings(calibration_file=str(file))), []
    for text in ("fx: 400", "fx: 400", "fx: 401"):
        file.write_text(text)
        jobs.append(_job(request, initial))
    assert jobs[0] == jobs[1] != jobs[2]


def test_a_run_that_cannot_go_on_starts_again_only_with_overwrite(tmp_path):
    request, moved = Request(tmp_path, tmp_path, device="cpu"), tiny(seed=1, schedule={"steps": 2})
    _train(request, tiny(schedule={"steps": 1}), tmp_path)
    with pytest.raises(DataError, match="--overwrite starts it again"):
        _train(request, moved, tmp_path)
    assert load_checkpoint(tmp_path).step == 1
    _train(replace(request, overwrite=True), moved, tmp_path)
    assert load_checkpoint(tmp_path).recipe.seed == 1


def test_changes_are_checked_against_the_schedule_in_minutes():
    check_changes(["schedule.minutes=5"])
    with pytest.raises(SettingsError, match="either steps or epochs or minutes"):
        check_changes(["schedule.steps=500"])


@pytest.mark.parametrize("name", ["default", "fast"])
def test_an_exported_file_gives_its_weights_back(name):
    recovered, _ = load_initial(str(SHIPPED / f"{name}.onnx"))
    torch.testing.assert_close(recovered.weights, load_checkpoint(name).weights, rtol=0, atol=0)
    assert recovered.recipe.network == load_checkpoint(name).recipe.network


@pytest.mark.parametrize(("name", "overwrite"), [("model.onnx", False), ("adaptation/notes.txt", True)])
def test_a_users_files_are_not_replaced(tmp_path, name, overwrite):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    with pytest.raises(DataError, match="Choose another"):
        Workspace(tmp_path, {}, overwrite)


def test_overwrite_resumes_its_own_job_and_restarts_a_finished_one(tmp_path):
    Workspace(tmp_path, {"recording": 1}, False).update(seconds=5)
    assert Workspace(tmp_path, {"recording": 2}, True).state == {}
    (resumed := Workspace(tmp_path, {"recording": 1}, True)).update(finished=600)
    assert resumed.state == {"seconds": 5, "finished": 600}
    assert Workspace(tmp_path, {"recording": 1}, True).state == {}


@pytest.mark.parametrize(
    ("old_wrong", "old_covered", "expected"),
    [(100, 10, 0.92), (100, 58, 0.88), (100, 68, 0.8), (100, 80, 0.7), (8, 80, 0.9), (100, 200, 0.5), (0, 80, 0.98)],
    ids=["huge gain", "large gain", "small gain", "no loss", "safety", "out of reach", "never safe"],
)
def test_the_threshold_keeps_the_coverage_and_the_refusals(old_wrong, old_covered, expected):
    wrong = np.rint(100 * (1 - THRESHOLDS))
    assert pick(wrong, 50 + wrong, old_wrong, old_covered, unchanged=70) == expected


def test_training_gets_what_the_other_stages_leave():
    quick, slow = (Prepared(10, ["pair"] * 15, 60.0, seconds, 0.3, []) for seconds in (0.5, 5.0))
    budget = Budget(600, int8=True)
    assert 150 <= budget.training(90, slow) < budget.training(90, quick) < 600 - 90 - 30
    assert budget.training(90, quick) - budget.training(100, quick) == 10
    assert Budget(20, int8=True).training(30, quick) == 5
