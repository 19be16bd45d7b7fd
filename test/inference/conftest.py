import sys

import pytest

from stereo_depth_ros.inference.tensorrt import device
from test.inference.models import block_matcher, mirror, write_model


@pytest.fixture(autouse=True)
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("STEREO_DEPTH_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def blocks(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "blocks.onnx", block_matcher)


@pytest.fixture(scope="session")
def mirror_model(tmp_path_factory):
    return write_model(tmp_path_factory.mktemp("models") / "mirror.onnx", mirror)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """The root folder of a machine with no GPU, no CUDA and no TensorRT."""
    monkeypatch.setattr(device, "ROOT", tmp_path / "root")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    for name in ("cuda.bindings.runtime", "tensorrt", "tensorrt_rtx"):
        monkeypatch.setitem(sys.modules, name, None)
    return device.ROOT


@pytest.fixture(scope="session")
def fakes():
    pytest.importorskip("tensorrt_rtx")
    pytest.importorskip("cuda.bindings.runtime")
    from test.inference import fake_device

    return fake_device


@pytest.fixture
def gpu(fakes, machine, monkeypatch):
    """TensorRT-RTX on a fake device, which is `gpu.cuda`."""
    library = fakes.FakeTensorRt(fakes.FakeCuda())
    monkeypatch.setitem(sys.modules, "cuda.bindings.runtime", library.cuda)
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", library)
    return library
