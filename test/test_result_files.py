"""Earlier results survive whatever ends a run. The disk is filled by a limit on the size of files."""

import os
import resource
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import pytest

from stereo_depth_ros.errors import DataError
from stereo_depth_ros.image.files import write_png
from stereo_depth_ros.inference.trivial import write_trivial_model
from stereo_depth_ros.result_files import replacing, replacing_file
from test import wall
from test.evaluation.recordings import ON_THE_CPU, record, replay, run, start_replay, stereo, write_pfm

NAMES = ["bag", "metrics.json", "map.ply"]
EARLIER = {"bag/bag.db3": b"old", "metrics.json": b"old", "map.ply": b"old", "notes.txt": b"mine"}
NEW = {"bag/bag.db3": b"new", "metrics.json": b"new", "notes.txt": b"mine"}

# Forks a run for each step that changes the disk, and kills it at that step.
KILLED_RUNS = f"""
import itertools, os, pathlib, shutil, signal, sys
from stereo_depth_ros.result_files import replacing

earlier = pathlib.Path(sys.argv[1])
for last in itertools.count():
    out = shutil.copytree(earlier, earlier.with_name(str(last)))
    if not os.fork():
        steps = itertools.count()
        def kill(event, _):
            if event in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir") and next(steps) == last:
                os.kill(os.getpid(), signal.SIGKILL)
        sys.addaudithook(kill)
        with replacing(out, {NAMES}) as draft:
            (draft / "bag").mkdir()
            for name in ("bag/bag.db3", "metrics.json"):
                (draft / name).write_text("new")
        os._exit(0)
    if not os.WIFSIGNALED(os.wait()[1]):
        break
"""


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    return folder


@contextmanager
def room_for(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_trivial_model(tmp_path_factory.mktemp("models") / "flat.onnx")


def test_a_kill_at_any_step_leaves_the_earlier_or_the_new_results_and_the_next_run_tidies_up(tmp_path):
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
    subprocess.run([sys.executable, "-c", KILLED_RUNS, fill(tmp_path / "old", EARLIER)], env=environment, check=True)
    outcomes = []
    for out in sorted(tmp_path.glob("[0-9]*"), key=lambda path: int(path.name)):
        if not list(out.glob(".*/whole")):
            assert {name: data for name, data in contents(out).items() if name[0] != "."} in (EARLIER, NEW)
        with pytest.raises(ZeroDivisionError), replacing(out, NAMES):
            _ = 1 / 0
        assert not list(out.glob(".*"))
        outcomes.append([EARLIER, NEW].index(contents(out)))
    assert outcomes == sorted(outcomes)
    assert min(outcomes.count(0), outcomes.count(1)) > 5


def test_a_living_run_keeps_its_draft_and_a_second_one_for_the_same_file_is_refused(tmp_path):
    fill(tmp_path, {".partial-killed.onnx/new/killed.onnx": b"half"})
    with replacing_file(tmp_path / "a.onnx") as first:
        first.write_text("a")
        with replacing_file(tmp_path / "b.onnx") as second:
            second.write_text("b")
        with pytest.raises(DataError, match="Another run"), replacing_file(tmp_path / "a.onnx"):
            pass
    assert contents(tmp_path) == {"a.onnx": b"a", "b.onnx": b"b"}


def test_only_files_and_bags_are_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    fill(tmp_path, {"bag/thesis.tex": b"mine"})
    for name, cause in (("pipe", "not a plain file"), ("bag", "did not write")):
        with pytest.raises(DataError, match=cause), replacing(tmp_path, [name]):
            pass
    assert contents(tmp_path) == {"bag/thesis.tex": b"mine"}


@pytest.mark.parametrize("command", ["replay", "replay mcap", "match", "evaluate", "pack"])
def test_a_full_disk_keeps_the_earlier_results(tmp_path, model, command):
    pairs, out, matching = tmp_path / "pairs", tmp_path / "out", ("--model", model, *ON_THE_CPU)
    for side, image in zip(("left", "right"), wall.wall(), strict=True):
        (pairs / side).mkdir(parents=True)
        write_png(pairs / side / "0.png", image)
    write_pfm(pairs / "disparity/0.pfm", image[..., 0] * 0 + 25.0)
    bag = record(tmp_path / "in", stereo(3))
    arguments = {
        "replay": ("replay", bag, *matching),
        "replay mcap": ("replay", bag, "--storage", "mcap", *matching),
        "match": ("match", pairs / "left/0.png", pairs / "right/0.png", *matching),
        "evaluate": ("evaluate", pairs, *matching),
        "pack": ("pack", pairs, "--focal", 500, "--baseline", 0.1),
    }[command]
    assert run(*arguments, "--out", out) == 0
    earlier = contents(tmp_path)
    with (
        pytest.raises(DataError, match=r"too large|Cannot write"),
        room_for(max(map(len, contents(out).values())) * 3 // 4),
    ):
        run(*arguments, "--out", out, "--overwrite")
    assert contents(tmp_path) == earlier


def test_a_first_replay_that_is_killed_leaves_nothing_hidden_for_good(tmp_path, model):
    pair, out = wall.wall(), tmp_path / "out"
    bag = record(tmp_path / "in", stereo(100, images=lambda _: pair))
    process = start_replay(bag, out, model)
    while process.poll() is None and not (out / "bag").exists():
        time.sleep(0.01)
    process.kill()
    process.communicate()
    assert list(out.glob(".*"))
    replay(bag, out, model, "--end", 0.15, "--overwrite")
    assert not list(out.glob(".*"))


def test_a_replay_that_is_killed_or_interrupted_keeps_the_earlier_results(tmp_path, model):
    pair, out = wall.wall(), tmp_path / "out"
    bag = record(tmp_path / "in", stereo(100, images=lambda _: pair))
    replay(bag, out, model, "--end", 0.15)
    earlier = contents(out)
    for number, size in ((signal.SIGKILL, 1e6), (signal.SIGINT, 4e6)):
        process = start_replay(bag, out, model, "--overwrite")
        while process.poll() is None:
            with suppress(FileNotFoundError):
                if (out / ".partial-bag/new/bag/bag.db3").stat().st_size > size:
                    break
            time.sleep(0.01)
        process.send_signal(number)
        process.communicate()
        assert earlier.items() < contents(out).items()
    assert process.returncode == 130
    assert sorted(path.name for path in out.iterdir()) == ["bag", "interrupted", "metrics.json", "report.html"]
    assert "was interrupted" in (out / "interrupted/report.html").read_text()
