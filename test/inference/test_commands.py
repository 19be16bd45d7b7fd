import json

import pytest
from typer.testing import CliRunner

from stereo_depth_ros.cli.main import app
from stereo_depth_ros.errors import BackendError, DataError, FrameError, SettingsError
from stereo_depth_ros.inference.tensorrt.engines import build_engine
from test.inference.models import channel, write_model


def command(*words):
    return CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False).stdout


def test_engine_builds_for_a_named_gpu_and_overwrites_nothing(fakes, blocks, tmp_path, cache):
    words = ("engine", "--size", "64x48", "--target", "SM_89", "--model", blocks)
    printed = command(*words)
    (cached,) = cache.glob("64x48*sm89*.engine")
    assert str(cached) in printed

    out = tmp_path / "earlier.plan"
    out.write_text("mine")
    with pytest.raises(DataError, match="--overwrite"):
        command(*words, "--out", out)
    with pytest.raises(DataError, match="the model itself"):
        command(*words, "--out", blocks, "--overwrite")
    assert out.read_text() == "mine"
    command(*words, "--out", out, "--overwrite")
    assert out.read_bytes() == cached.read_bytes().partition(b"\n")[2]


def test_engine_builds_for_this_gpu(gpu, blocks):
    header = json.loads(build_engine(blocks, 64, 48, grey=True).read_bytes().partition(b"\n")[0])
    assert (header["checked"], header["gpu"], header["size"]) == (True, "sm89", "64x48 grey, range 64")
    assert gpu.cuda.alive == {}


def test_engine_says_what_is_missing(machine, blocks):
    with pytest.raises(BackendError, match=r"no NVIDIA GPU.*--target sm89"):
        build_engine(blocks, 64, 48)
    with pytest.raises(BackendError, match="pip install tensorrt-rtx"):
        build_engine(blocks, 64, 48, target="sm89")


def test_engine_names_the_targets_and_the_parsers_reason(fakes, blocks, tmp_path):
    with pytest.raises(SettingsError, match=r"sm89.*not 'sm87'.*Jetson"):
        build_engine(blocks, 64, 48, target="sm87")

    def body(op):
        return [op("Resize", channel(op, "left", 0), "", op.constant([1, 1, 1, 1]), mode="linear", antialias=1)] * 2

    with pytest.raises(BackendError, match=r"cannot read the model.*[Aa]ntialias"):
        build_engine(write_model(tmp_path / "odd.onnx", body), 64, 48, target="sm89")


def test_bench_gives_figures_that_agree_with_each_other(blocks):
    words = ("bench", "--model", blocks, "--size", "32x16", "--range", 10, "--frames", 1, "--backend", "cpu", "--scale")
    printed = command(*words, "--json")
    result = json.loads(printed[printed.index("{") :])
    assert (result["disparity_range"], result["threads"], result["backend"]) == (16, 2, "cpu")
    assert result["ratio_to_sgbm"] == pytest.approx(result["total_ms"]["p50"] / result["sgbm_ms"]["p50"])
    assert 0 < sum(stage["p50"] for stage in result["stages_ms"].values()) <= result["total_ms"]["p99"]
    assert result["peak_memory_mb"] > 20
    assert [row["volume_growth"] for row in result["scale"]] == pytest.approx([1, 2, 4, 10], rel=0.02)
    text = command(*words)
    assert "times SGBM's time" in text and "102x51" in text


def test_the_estimate_follows_from_the_engines_kernels(fakes, mirror_model):
    words = ("bench", "--estimate", "--model", mirror_model, "--size", "800x800")
    result = json.loads(command(*words, "--json"))
    images_and_planes = 800 * 800 * (2 * 3 + 9)
    assert images_and_planes <= result["kernel_bytes"] <= 6 * images_and_planes
    moved = result["kernel_bytes"] + 2 * images_and_planes
    assert result["worst_ms"] - result["host_ms"] == pytest.approx(moved / (0.4 * 204.8e9) * 1e3)
    assert "Estimate, not measured" in command(*words)


def test_bench_refuses_a_scale_past_the_limit_at_once(blocks):
    with pytest.raises(FrameError, match="16 megapixels"):
        command("bench", "--model", blocks, "--size", "2000x1000", "--scale")
