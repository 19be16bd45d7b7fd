import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
from types import SimpleNamespace

import pytest
import torch
from stereo_depth_training.checkpoint import FILE_NAME, load_checkpoint
from stereo_depth_training.networks import build_network
from stereo_depth_training.recipe import Schedule
from stereo_depth_training.recipe_file import SHIPPED, load_recipe
from stereo_depth_training.trainer import train
from stereo_depth_training.trainer.distributed import Processes
from stereo_depth_training.trainer.loader import Loader
from stereo_depth_training.trainer.loop import DivergenceError
from stereo_depth_training.trainer.run_directory import inherit, locked
from stereo_depth_training.trainer.scheduler import Scheduler
from stereo_depth_training.trainer.step import TrainStep
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils._python_dispatch import TorchDispatchMode

from stereo_depth_ros.errors import DataError, ModelError, SettingsError
from test.training.runs import COMMAND, assert_same_state, stereo_train, tiny, written

SEMANTIC = {"name": "sspcvnet", "width": 0.0625}


def curves(run):
    return EventAccumulator(str(run / "tensorboard")).Reload()


@pytest.mark.parametrize("recipe", sorted(SHIPPED.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_recipe_passes_the_smoke_test(recipe, tmp_path):
    stereo_train("train", recipe, "--out", tmp_path, "--smoke")
    assert load_checkpoint(tmp_path).step == 2
    assert 0 < curves(tmp_path).Scalars("validation/epe")[-1].value < 64


@pytest.mark.parametrize(
    ("real", "entries"),
    [
        (False, {"optimizer": {"kind": "muon", "clip": 1}, "precision": "bf16"}),
        (True, {"optimizer": {"kind": "rmsprop"}, "data": {"scene_share": 0.5, "tiles": 8}}),
        (True, {"network": SEMANTIC, "schedule": {"segmentation": 2, "steps": 2}, "validation": {"scenes": 1}}),
        (True, {"precision": "fp16"}),
        (True, {"optimizer": {"average": 3}, "data": {"obstacles": 1}, "validation": {"scenes": 1, "every": 2}}),
    ],
    ids=["scenes", "mixed", "two-step", "fp16", "averaged"],
)
def test_a_run_stopped_at_its_time_limit_after_every_step_ends_as_one_that_never_stopped(
    real, entries, folder, tmp_path
):
    recipe = tiny(folder if real else None, **entries)
    assert train(recipe, tmp_path / "whole")
    assert [train(recipe, tmp_path / "parts", seconds=0) for _ in range(5)] == [False, False, False, True, True]
    assert_same_state(tmp_path / "whole", tmp_path / "parts")


def test_a_run_resumes_exactly_after_a_kill_and_after_ctrl_c(tmp_path):
    recipe = tiny(schedule={"steps": 40, "decay": 30}, log_every=1, checkpoint_every=3)
    threads = str(torch.get_num_threads())
    command = [*COMMAND, "train", written(recipe, tmp_path / "r.yaml"), "--out", tmp_path / "cut", "--threads", threads]
    for step, number, status in ((5, signal.SIGKILL, -signal.SIGKILL), (10, signal.SIGINT, 130)):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            next(line for line in process.stderr if line.startswith("step ") and int(line.split()[1]) >= step)
            process.send_signal(number)
            process.stderr.read()
        assert process.returncode == status
    assert 10 <= load_checkpoint(tmp_path / "cut").step < 40
    for run in ("cut", "whole"):
        stereo_train("train", tmp_path / "r.yaml", "--out", tmp_path / run)
    assert_same_state(tmp_path / "whole", tmp_path / "cut")


def test_an_average_of_the_weights_is_what_is_stored_and_leaves_the_training_as_it_was(tmp_path):
    history = []
    for _ in range(4):
        train(tiny(), tmp_path / "plain", seconds=0)
        history.append(load_checkpoint(tmp_path / "plain").weights["sharpness"].item())
    train(tiny(optimizer={"average": 100}), tmp_path / "averaged")
    averaged, mean = load_checkpoint(tmp_path / "averaged"), 1.0
    for step, latest in enumerate(history, 1):
        mean += (latest - mean) / (1 + step / 3)
    assert averaged.optimizer["sharpness.latest"].item() == history[-1]
    assert averaged.weights["sharpness"].item() == pytest.approx(mean, abs=1e-6) != history[-1]


def torchrun(recipe, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = ["train", written(recipe, tmp_path / "r.yaml"), "--out", tmp_path / "two", "--device", "cpu"]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    command = [sys.executable, *launcher, *COMMAND[1:], *arguments]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
    assert result.returncode == 0, result.stderr
    return result.stderr


def test_two_processes_learn_what_one_learns_from_both_their_batches(folder, tmp_path):
    # PDSNet normalises each pair alone, so sharing a batch out changes nothing but rounding.
    entries = {"network": {"name": "pdsnet", "width": 0.0625}, "schedule": {"steps": 1}}
    data = {"crops": [{"height": 64, "width": 128, "disparity_range": 64}], "augment": False}
    torchrun(tiny(folder, data | {"batch_size": 1}, **entries), tmp_path)
    train(tiny(folder, data, **entries), tmp_path / "one")
    two, one = (load_checkpoint(tmp_path / run).optimizer["classifier.1.weight.exp_avg"] for run in ("two", "one"))
    assert (two - one).norm() < 0.01 * one.norm()
    assert curves(tmp_path / "two").Scalars("loss/total")[0].value == pytest.approx(
        curves(tmp_path / "one").Scalars("loss/total")[0].value, rel=1e-3
    )


def test_two_processes_resume_and_cross_from_segmentation_to_joint_training(tmp_path):
    recipe = tiny(network=SEMANTIC, schedule={"segmentation": 3, "steps": 2}, validation={"scenes": 1, "every": 2})
    train(recipe, tmp_path / "two", seconds=0)
    said = torchrun(recipe, tmp_path)
    assert said.count("Resuming at step 1") == said.count("2 × cpu") == 1
    assert load_checkpoint(tmp_path / "two").step == 5


def test_the_first_phase_trains_only_the_segmentation_branch(folder, tmp_path):
    recipe = tiny(folder, network=SEMANTIC, schedule={"segmentation": 1, "steps": 1})
    train(recipe, tmp_path, seconds=0)
    assert {name.split(".")[0] for name in load_checkpoint(tmp_path).optimizer} == {"backbone", "head"}
    train(recipe, tmp_path)
    assert {"classifier", "fusions"} <= {name.split(".")[0] for name in load_checkpoint(tmp_path).optimizer}


def test_tensorboard_gets_curves_and_pictures(folder, tmp_path):
    train(
        tiny(folder, log_every=1, validation={"datasets": [{"path": str(folder), "frames": "5"}], "every": 2}), tmp_path
    )
    events = curves(tmp_path)
    assert [event.step for event in events.Scalars("loss/total")] == [1, 2, 3, 4]
    assert [event.step for event in events.Scalars("validation/d1")] == [2, 4]
    for name in ("left", "disparity", "truth", "error", "confidence"):
        assert [(image.height, image.width) for image in events.Images(f"validation/{name}")] == [(64, 128)] * 2


@pytest.mark.parametrize("poisoned", ["loss", "gradient"])
def test_a_value_that_is_not_finite_stops_the_run_and_keeps_the_last_good_checkpoint(poisoned, monkeypatch, tmp_path):
    recipe = tiny(checkpoint_every=1)
    train(recipe, tmp_path, seconds=0)
    good = (tmp_path / FILE_NAME).read_bytes()

    def forward(self, batch, loss):
        zero = next(self.parameters()).sum() * 0
        return {"volume": zero.log() if poisoned == "loss" else zero.sqrt()}

    monkeypatch.setattr(type(build_network("compact")), "forward", forward)
    with pytest.raises(DivergenceError, match=r"not finite at step 2.*keeps step 1"):
        train(recipe, tmp_path)
    assert (tmp_path / FILE_NAME).read_bytes() == good


def test_a_run_may_be_lengthened_but_not_changed(tmp_path):
    train(tiny(schedule={"steps": 1}), tmp_path)
    with pytest.raises(DataError, match=r"optimizer\.rate was 0\.001 and is 0\.01"):
        train(tiny(optimizer={"rate": 0.01}), tmp_path)
    with pytest.raises(DataError, match="holds a real run"):
        train(tiny(), tmp_path, smoke=True)
    with locked(tmp_path), pytest.raises(DataError, match="another run is training"):
        train(tiny(), tmp_path)
    train(tiny(schedule={"steps": 2, "decay": 1}, log_every=7), tmp_path)
    assert load_checkpoint(tmp_path).step == 2


def test_a_real_run_starts_afresh_where_a_smoke_test_was(tmp_path):
    train(tiny(), tmp_path, smoke=True)
    train(tiny(), tmp_path, seconds=0)
    assert load_checkpoint(tmp_path).step == 1


def test_a_run_does_not_resume_on_other_pairs(folder, tmp_path):
    own = shutil.copytree(folder, tmp_path / "pairs")
    train(tiny(own), tmp_path / "run", seconds=0)
    (own / "left/4.png").unlink()
    (own / "right/4.png").unlink()
    with pytest.raises(DataError, match="had other pairs"):
        train(tiny(own), tmp_path / "run")


def test_fine_tuning_starts_from_the_initial_weights_and_their_description(folder, tmp_path):
    train(tiny(seed=1, confidence_threshold=0.6, schedule={"steps": 1}), tmp_path / "first")
    recipe = tiny(folder, network=None, initial=str(tmp_path / "first"), optimizer={"rate": 1e-9})
    assert [train(recipe, tmp_path / "tuned", seconds=limit) for limit in (0, 600)] == [False, True]
    first, tuned = (load_checkpoint(tmp_path / run) for run in ("first", "tuned"))
    torch.testing.assert_close(tuned.weights, first.weights, atol=1e-6, rtol=0)
    assert (tuned.recipe.network, tuned.recipe.confidence_threshold) == (first.recipe.network, 0.6)
    with pytest.raises(ModelError, match="do not fit"):
        train(tiny(network=SEMANTIC, initial=str(tmp_path / "first")), tmp_path / "other")


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"data": {"crops": [{"height": 40, "width": 64, "disparity_range": 32}]}}, "multiples of 32"),
        ({"data": {"crops": [{"height": 32, "width": 64, "disparity_range": 0}]}}, "multiple of 16"),
        ({"schedule": {"segmentation": 1, "steps": 1}}, "no semantic head"),
        ({"network": SEMANTIC | {"classes": 2}}, "generated scenes have 6 classes"),
    ],
)
def test_a_recipe_that_does_not_fit_its_network_is_refused(entries, cause, tmp_path):
    with pytest.raises(SettingsError, match=cause):
        train(tiny(**entries), tmp_path)


def test_fine_tuning_keeps_the_switches_that_its_recipe_leaves_out():
    source = tiny(network=SEMANTIC | {"dilation": False, "alpha": 0.5})
    options = inherit(tiny(network={"name": "sspcvnet", "alpha": 1}), source).network.options
    assert options == {"width": 0.0625, "dilation": False, "alpha": 1}


def test_a_full_gpu_names_the_setting_to_lower(monkeypatch, tmp_path):
    def forward(self, batch, loss):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(type(build_network("compact")), "forward", forward)
    with pytest.raises(SettingsError, match="gpu_batch_size"):
        train(tiny(), tmp_path)


@pytest.mark.parametrize(("frames", "warned"), [("1-3", False), ("1-4", True)])
def test_validating_on_training_pairs_is_pointed_out(frames, warned, folder, tmp_path, capsys):
    seen, held_out = ({"datasets": [{"path": str(folder), "frames": chosen}]} for chosen in (frames, "4-"))
    train(tiny(folder, seen, validation=held_out), tmp_path, seconds=0)
    assert ("also sees 1 of the validation pairs" in capsys.readouterr().err) == warned


def rates(scheduler):
    return [scheduler.lr_factor(step) for step in range(scheduler.steps)]


def test_the_rate_warms_up_holds_and_decays():
    assert rates(Scheduler(Schedule(steps=8, warmup=2, decay=4))) == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]


def test_in_minutes_the_rate_falls_to_0_with_the_time():
    scheduler = Scheduler(Schedule(minutes=10, warmup=4, decay_share=0.5))
    moments = [(0, 0), (10, 60), (900, 300), (901, 450), (5000, 600)]
    assert [scheduler.lr_factor(*moment) for moment in moments] == [0.25, 1, 1, 0.5, 0]


def test_a_run_in_minutes_counts_its_time_across_stops_and_ends_annealed(monkeypatch, tmp_path):
    ticks = itertools.count()
    monkeypatch.setattr(
        "stereo_depth_training.trainer.loop.time", SimpleNamespace(monotonic=lambda: 12.0 * next(ticks))
    )
    recipe = tiny(schedule={"minutes": 1, "decay_share": 1}, log_every=1)
    assert [train(recipe, tmp_path, seconds=limit) for limit in (0, 0, 9999)] == [False, False, True]
    assert (load_checkpoint(tmp_path).step, load_checkpoint(tmp_path).run["seconds"]) == (5, 60)
    assert [1000 * event.value for event in curves(tmp_path).Scalars("run/rate")] == pytest.approx(
        [1, 0.8, 0.6, 0.4, 0.2]
    )


@pytest.mark.parametrize("name", ["default", "fast"])
def test_a_step_of_64_crops_takes_under_3000_operations_and_none_that_waits_for_the_device(name):
    small = ["data.crops=[{height: 32, width: 32, disparity_range: 16}]", "data.tiles=8", "network.width=0.5"]
    recipe, processes = (
        load_recipe(name, [*small, "data.batch_size=64", "precision=bf16"]),
        Processes(torch.device("cpu")),
    )
    network, operations = recipe.network.build(), []
    loader, step = Loader(recipe, network, processes), TrainStep(recipe, network, processes)
    step(loader.batch(0), 1e-3)

    class Counted(TorchDispatchMode):
        def __torch_dispatch__(self, operation, types, arguments=(), options=None):
            operations.append(operation.__name__.partition(".")[0])
            return operation(*arguments, **options or {})

    with Counted():
        step(loader.batch(1), 1e-3)
    assert 1000 < len(operations) <= 3000
    assert not {"_local_scalar_dense", "nonzero", "masked_select", "linalg_inv_ex", "equal"} & set(operations)


def test_chens_rate_is_halved_at_epochs_6_7_and_8():
    expected = [1] * 18 + [0.5] * 3 + [0.25] * 3 + [0.125] * 6
    assert rates(Scheduler(Schedule(epochs=10, drops=[6, 7, 8]), epoch=3)) == expected


def test_each_phase_drops_the_rate_at_its_own_epochs():
    scheduler = Scheduler(Schedule(segmentation=2, epochs=2, drops=[1]), segmentation_epoch=1, epoch=2)
    assert (scheduler.segmentation_steps, rates(scheduler)) == (2, [1, 0.5, 1, 1, 0.5, 0.5])
