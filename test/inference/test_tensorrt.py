import gc
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from stereo_depth_ros import Limits, StereoMatcher
from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.graph import build as graph
from stereo_depth_ros.inference.tensorrt import library
from stereo_depth_ros.inference.tensorrt.engines import build_engine
from stereo_depth_ros.inference.tensorrt.runner import GpuRunner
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


def camera(shift):
    """A wall in contiguous memory, as the node's images are. No other can be staged."""
    return [image.copy() for image in wall(shift)]


def meanwhile(monkeypatch, action):
    """Runs `action` while each frame is on the device."""
    collect = GpuRunner.collect
    monkeypatch.setattr(GpuRunner, "collect", lambda runner, planes: (action(), collect(runner, planes)))


def test_the_next_pair_uploads_during_an_inference_and_no_frames_mix(gpu, blocks, monkeypatch):
    matcher, pairs = StereoMatcher(blocks, 16), [camera(shift) for shift in range(3, 9)]
    matcher.match(*wall(0))
    coming, order, uploads = iter([*pairs[1:], pairs[0]]), [], []
    gpu.spoil = lambda _: order.append("inferred")
    meanwhile(monkeypatch, lambda: (matcher.stage(*next(coming)), order.append("uploaded")))
    upload = GpuRunner._upload
    monkeypatch.setattr(GpuRunner, "_upload", lambda *given: (uploads.append(given[1].ndim), upload(*given)))
    assert [matcher.match(*pair).disparity[10, 40] for pair in pairs] == pytest.approx(range(3, 9), abs=0.01)
    assert order == ["uploaded", "inferred"] * 6
    assert uploads.count(4) == 2 * 7, "no image is uploaded twice"
    matcher.close()
    matcher.stage(*pairs[0])
    assert gpu.cuda.alive == {}


def test_a_staged_pair_never_stands_in_for_another(gpu, blocks):
    matcher, pairs = StereoMatcher(blocks, 16), [camera(shift) for shift in range(3, 7)]
    others, random = [wall(9, 70), wall(9, channels=1)], np.random.default_rng(0)
    for _ in range(30):
        for index in random.integers(6, size=random.integers(3)):
            matcher.stage(*[*pairs, *others][index])
        index = random.integers(4)
        assert matcher.match(*pairs[index]).disparity[10, 40] == pytest.approx(3 + index, abs=0.01)


@pytest.mark.parametrize("function", ["cudaMemcpyAsync", "cudaEventRecord", "cudaEventSynchronize"])
def test_a_pair_that_fails_to_stage_is_uploaded_at_its_turn(gpu, blocks, function):
    matcher, first, second = StereoMatcher(blocks, 16), camera(5), camera(7)
    matcher.match(*first)
    matcher.stage(*first)
    gpu.cuda.failing[function] = gpu.cuda.cudaError_t.cudaErrorInvalidValue
    matcher.stage(*second)
    gpu.cuda.failing.clear()
    assert [matcher.match(*pair).disparity[10, 40] for pair in (second, first)] == pytest.approx([7, 5], abs=0.01)
    matcher.close()
    assert gpu.cuda.alive == {}


def test_reprojecting_in_bands_changes_nothing(gpu, blocks, monkeypatch):
    left, right = wall(9, 75, 33)
    expected = StereoMatcher(blocks, 16, backend="cpu").reconstruct(left, right, rig_for(left))
    monkeypatch.setattr(graph, "_BAND_PIXELS", 600)  # 9, 9, 9 and 6 rows
    for backend in ("cpu", "tensorrt"):
        found = StereoMatcher(blocks, 16, backend=backend).reconstruct(left, right, rig_for(left))
        for name in ("disparity", "valid", "confidence", "depth", "points"):
            np.testing.assert_allclose(getattr(found, name)[:, 15:70], getattr(expected, name)[:, 15:70], rtol=1e-3)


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
    monkeypatch.setattr(library, "PROGRESS_SECONDS", 0)
    log = run(blocks)
    assert "Building an FP16 engine for 64x24" in log and "Still building" in log and "agrees with the CPU" in log
    assert "engine" not in run(blocks)
    assert gpu.builds == 1
    assert gpu.cuda.alive == {}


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
    [("dense", np.nan, "NaN"), ("dense", 1, "dense disagrees"), ("confidence", -0.3, "confidence"), ("x", 1, "its x")],
)
def test_a_wrong_engine_is_refused_and_not_cached(gpu, blocks, cache, plane, change, message):
    gpu.spoil = lambda planes: np.add(planes[plane], change, out=planes[plane])
    with pytest.raises(BackendError, match=f"refused.*{message}"):
        run(blocks)
    assert not list(cache.glob("*.engine"))
    assert gpu.cuda.alive == {}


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


def test_an_engine_that_cannot_be_captured_still_runs(gpu, blocks):
    gpu.cuda.failing["cudaStreamEndCapture"] = gpu.cuda.cudaError_t.cudaErrorStreamCaptureInvalidated
    assert "without a CUDA graph" in run(blocks)
    assert "cudaGraphLaunch" not in gpu.cuda.calls


@pytest.mark.parametrize("function", ["cudaMemcpyAsync", "cudaGraphLaunch", "cudaEventSynchronize"])
def test_a_fault_gives_no_result_and_the_next_frame_starts_afresh(gpu, blocks, function):
    matcher = StereoMatcher(blocks, 16)
    matcher.match(*wall(5))
    gpu.cuda.failing[function] = gpu.cuda.cudaError_t.cudaErrorLaunchFailure
    with pytest.raises(BackendError, match=f"{function} failed with cudaErrorLaunchFailure"):
        matcher.match(*wall(7))
    assert gpu.cuda.alive == {}
    gpu.cuda.failing.clear()
    assert matcher.match(*wall(9)).disparity[10, 40] == pytest.approx(9, abs=0.01)


def test_lack_of_memory_leaks_nothing(gpu, blocks):
    gpu.cuda.failing["cudaMalloc"] = gpu.cuda.cudaError_t.cudaErrorMemoryAllocation
    with pytest.raises(BackendError, match="cudaErrorMemoryAllocation"):
        run(blocks)
    assert gpu.cuda.alive == {}
