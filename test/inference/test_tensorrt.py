import gc
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from stereo_depth_ros import Limits, StereoMatcher
from stereo_depth_ros.errors import BackendError, FatalBackendError
from stereo_depth_ros.inference.model_file import load_model, write_info
from stereo_depth_ros.inference.tensorrt import builder
from stereo_depth_ros.inference.tensorrt.engines import build_engine
from stereo_depth_ros.inference.trivial import write_trivial_model
from test.inference.models import rig_for, wall


def run(model, width=64, channels=3, disparity_range=16):
    """Match a wall on the fake device, and give the log."""
    lines = []
    with StereoMatcher(model, disparity_range, log=lines.append) as matcher:
        assert matcher.backend == "tensorrt"
        assert matcher.match(*wall(9, width, channels=channels)).disparity[10, 40] == pytest.approx(9, abs=0.01)
    return "\n".join(lines)


def test_each_frame_equals_the_cpus_and_is_one_graph_launch(gpu, blocks):
    matcher, reference = StereoMatcher(blocks, 32), StereoMatcher(blocks, 32, backend="cpu")
    matcher.match(*wall(0))
    gpu.cuda.calls.clear()
    frames = [(*wall(shift), rig_for(wall(0)[0], offset), Limits()) for shift, offset in ((25, 0), (-3, -20.5), (9, 2))]
    for found, frame in [(matcher.reconstruct(*frame), frame) for frame in frames]:
        expected = reference.reconstruct(*frame)
        np.testing.assert_allclose(found.points[:, 30:85, :3], expected.points[:, 30:85, :3], rtol=1e-4)
        assert np.isfinite(found.depth[:, 30:85]).all()
        assert found.points[..., 3].tobytes() == expected.points[..., 3].tobytes()
    assert gpu.cuda.calls.count("cudaGraphLaunch") == 3
    assert set(gpu.cuda.calls) == {"cudaMemcpyAsync", "cudaGraphLaunch", "cudaEventRecord", "cudaEventSynchronize"}
    del matcher
    gc.collect()
    assert gpu.cuda.alive == {}


def test_only_the_wanted_planes_are_downloaded(gpu, blocks):
    matcher, (left, right) = StereoMatcher(blocks, 16), wall(9)
    with_confidence = matcher.reconstruct(left, right, rig_for(left))
    gpu.cuda.downloaded = 0
    without = matcher.reconstruct(left, right, rig_for(left), confidence=False)
    assert gpu.cuda.downloaded == 96 * 24 * (4 + 1) and without.confidence.size == 0
    assert without.points.tobytes() == with_confidence.points.tobytes()


def test_labels_come_through(gpu, tmp_path):
    result = StereoMatcher(write_trivial_model(tmp_path / "labels.onnx", labels=True)).match(*wall(0))
    assert (result.labels == 1).all() and (result.disparity == 25).all()


@pytest.mark.parametrize("version", ["10.3.0", "11.0.0.114"])
def test_full_tensorrt_is_preferred(gpu, fakes, blocks, monkeypatch, version):
    monkeypatch.setitem(sys.modules, "tensorrt", fakes.FakeTensorRt(gpu.cuda, "tensorrt", version))
    assert f"TensorRT {version} on Fake RTX" in run(blocks)
    gpu.cuda.name = b"Another GPU"
    assert "Building" in run(blocks)
    assert gpu.builds == 0


@pytest.mark.parametrize("kind", ["Builder", "Runtime"])
def test_tensorrt_for_another_cuda_version_says_what_to_install(gpu, blocks, kind):
    def fail(logger):
        logger.log(gpu.ILogger.Severity.ERROR, "CUDA initialization failure with error: 35")
        raise TypeError("pybind11::init(): factory function returned nullptr")

    setattr(gpu, kind, fail)
    with pytest.raises(BackendError, match=r"error: 35.*pip install tensorrt-cu12"):
        run(blocks)
    assert gpu.cuda.alive == {}


def test_an_engine_is_built_and_checked_once(gpu, blocks, monkeypatch):
    monkeypatch.setattr(builder, "PROGRESS_SECONDS", 0.01)
    log = run(blocks)
    assert "Building an engine for 64x24" in log and "Still building" in log and "agrees with the CPU" in log
    assert "CUDA graph" not in log
    assert "engine" not in run(blocks)
    assert gpu.builds == gpu.compilations == 1
    assert gpu.cuda.alive == {}


def test_the_same_graph_under_another_name_shares_the_engine(gpu, blocks, tmp_path):
    model = load_model(blocks)
    write_info(model.proto, replace(model.info, name="renamed"))
    (tmp_path / "renamed.onnx").write_bytes(model.proto.SerializeToString())
    run(blocks)
    run(tmp_path / "renamed.onnx")
    assert gpu.builds == 1


def test_a_build_has_a_quarter_of_the_memory_and_the_timings_of_the_last(gpu, fakes, blocks, cache, monkeypatch):
    full, limits = fakes.FakeTensorRt(gpu.cuda, "tensorrt", "10.3.0"), []
    monkeypatch.setitem(sys.modules, "tensorrt", full)
    full.while_building = lambda config: limits.append(config.get_memory_pool_limit(gpu.MemoryPoolType.WORKSPACE))
    run(blocks)
    run(blocks, width=65)
    (timings,) = cache.glob("*.timings")
    assert timings.read_bytes().endswith(b"\ntick tick ")
    assert limits == [2 << 30] * 2


def test_ctrl_c_ends_a_build(gpu, blocks, cache):
    def interrupt(config):
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        deadline = time.monotonic() + 10
        while config.progress_monitor.wanted and time.monotonic() < deadline:
            time.sleep(0.01)

    gpu.while_building = interrupt
    with pytest.raises(KeyboardInterrupt):
        run(blocks)
    assert gpu.builds == 1 and not gpu.graphs, "TensorRT gave up"
    assert not list(cache.glob("*.engine"))


def test_model_size_range_gpu_and_version_each_have_their_engine(gpu, blocks, tmp_path, cache):
    run(blocks)
    run(write_trivial_model(tmp_path / "blocks.onnx", 9))
    run(blocks, width=65)
    run(blocks, channels=1)
    run(blocks, disparity_range=32)
    gpu.cuda.capability = 8, 6
    run(blocks)
    gpu.__version__ = "1.99"
    run(blocks)
    assert gpu.builds == len(list(cache.glob("*.engine"))) == 7


@pytest.mark.parametrize(
    "damage", [lambda old: b"", lambda old: old[:-100], lambda old: old[:-1] + bytes([old[-1] ^ 1])]
)
def test_a_damaged_engine_is_rebuilt(gpu, blocks, cache, damage):
    run(blocks)
    (path,) = cache.glob("*.engine")
    path.write_bytes(damage(path.read_bytes()))
    assert "damaged" in run(blocks)
    run(blocks)
    assert gpu.builds == 2


def test_an_engine_that_tensorrt_no_longer_loads_is_rebuilt(gpu, blocks):
    run(blocks)
    gpu.graphs.clear()
    assert "plan file is not compatible" in run(blocks)
    assert gpu.builds == 2
    assert gpu.cuda.alive == {}


@pytest.mark.parametrize(
    ("plane", "change", "message"),
    [
        ("disparity", np.nan, "NaN"),
        ("disparity", 0.15, "disparity disagrees"),
        ("confidence", -0.03, "confidence disagrees"),
        ("valid", 1, "valid disagrees"),
    ],
)
def test_a_wrong_engine_is_built_once_and_refused_with_evidence(gpu, blocks, cache, plane, change, message):
    gpu.spoil = lambda planes: np.add(planes[plane], change, out=planes[plane])
    for _ in range(2):
        with pytest.raises(FatalBackendError, match=f"refused.*{message}.*bug report.*refused.npz"):
            run(blocks)
    assert gpu.builds == 1
    assert gpu.cuda.alive == {}
    with np.load(*cache.glob("*.refused.npz")) as evidence:
        assert message in str(evidence["reason"]) and "Fake RTX" in str(evidence["runtime"])
        assert evidence[f"engine_{plane}"].shape == evidence["left"].shape[:2] == (24, 64)


def test_an_engine_built_elsewhere_is_checked_when_it_first_runs(gpu, blocks):
    build_engine(blocks, 64, 24, disparity_range=16, target="sm89")
    assert not gpu.cuda.calls
    assert "agrees with the CPU" in run(blocks)
    assert "agrees with the CPU" not in run(blocks)
    assert gpu.builds == 1


def test_two_builds_at_once_share_one_engine(gpu, blocks, cache):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: build_engine(blocks, 64, 24, target="sm89"), range(2))
    assert first == second
    assert gpu.builds == 1
    assert sorted(path.suffix for path in cache.iterdir()) == [".engine", ".lock"]


def test_a_cache_that_cannot_be_written_costs_only_time(gpu, blocks, cache):
    cache.write_text("a file in the way")
    assert "STEREO_DEPTH_CACHE" in run(blocks)


def test_an_engine_that_allocates_while_it_is_captured_still_runs(gpu, blocks):
    gpu.while_building = lambda config: config.clear_flag(gpu.BuilderFlag.REQUIRE_USER_ALLOCATION)
    assert "without a CUDA graph" in run(blocks)
    assert "cudaGraphLaunch" not in gpu.cuda.calls


@pytest.mark.parametrize("function", ["cudaMemcpyAsync", "cudaGraphLaunch", "cudaEventSynchronize"])
def test_a_passing_fault_gives_no_result_and_the_next_frame_starts_afresh(gpu, blocks, function):
    matcher = StereoMatcher(blocks, 16)
    matcher.match(*wall(5))
    gpu.cuda.failing[function] = gpu.cuda.cudaError_t.cudaErrorInvalidValue
    with pytest.raises(BackendError, match=f"{function} failed with cudaErrorInvalidValue") as caught:
        matcher.match(*wall(7))
    assert caught.type is BackendError and gpu.cuda.alive == {}
    gpu.cuda.failing.clear()
    assert matcher.match(*wall(9)).disparity[10, 40] == pytest.approx(9, abs=0.01)


@pytest.mark.parametrize(
    ("function", "code"), [("cudaGraphLaunch", 700), ("cudaEventSynchronize", 710), ("cudaStreamEndCapture", 719)]
)
def test_a_sticky_error_is_fatal_for_good(gpu, blocks, function, code):
    matcher, status = StereoMatcher(blocks, 16), gpu.cuda.cudaError_t(code)
    gpu.cuda.failing[function] = status
    for _ in range(2):
        with pytest.raises(FatalBackendError, match=f"{status.name}.*restart"):
            matcher.match(*wall(7))
        gpu.cuda.failing.clear()
    assert gpu.builds == 1


def test_a_sticky_error_that_only_tensorrt_has_met_is_fatal(gpu, blocks, monkeypatch):
    run(blocks)

    def fail(plan):
        gpu.cuda.lost = gpu.cuda.cudaError_t.cudaErrorIllegalAddress

    monkeypatch.setattr(gpu, "Runtime", lambda logger: SimpleNamespace(deserialize_cuda_engine=fail), raising=False)
    with pytest.raises(FatalBackendError, match=r"cannot load the engine.*cudaErrorIllegalAddress"):
        run(blocks)
    assert gpu.builds == 1


def test_lack_of_memory_leaks_nothing(gpu, blocks):
    gpu.cuda.failing["cudaMalloc"] = gpu.cuda.cudaError_t.cudaErrorMemoryAllocation
    with pytest.raises(BackendError, match="cudaErrorMemoryAllocation"):
        run(blocks)
    assert gpu.cuda.alive == {}
