import sys

import pytest

from stereo_depth_ros.errors import BackendError
from stereo_depth_ros.inference.backends import choose_backend
from stereo_depth_ros.inference.model_file import load_model


def choose(wanted="auto"):
    lines = []
    return choose_backend(wanted, load_model("fast"), 1, lines.append).name, "\n".join(lines)


def plant(root, sign):
    (root / sign).parent.mkdir(parents=True)
    (root / sign).touch()


def test_without_a_gpu_the_cpu_runs_and_says_why(machine):
    name, log = choose()
    assert name == "cpu"
    assert "OpenVINO" in log and "no NVIDIA GPU was found" in log
    with pytest.raises(BackendError, match="no NVIDIA GPU was found"):
        choose("tensorrt")


@pytest.mark.parametrize(
    ("sign", "advice"),
    [
        ("dev/nvidia0", "pip install tensorrt-cu12"),
        ("usr/lib/wsl/lib/libcuda.so.1", "pip install tensorrt-cu12"),
        ("etc/nv_tegra_release", "apt install python3-libnvinfer"),
    ],
)
def test_a_gpu_without_bindings_is_an_error(machine, sign, advice):
    plant(machine, sign)
    with pytest.raises(BackendError, match=f"pip install 'cuda-bindings.*{advice}.*backend:=cpu"):
        choose()
    assert choose("cpu")[0] == "cpu"


def test_bindings_too_new_for_the_driver_do_not_pass_for_no_gpu(gpu, machine):
    gpu.cuda.failing["cudaGetDeviceCount"] = gpu.cuda.cudaError_t.cudaErrorInsufficientDriver
    assert choose()[0] == "cpu"
    plant(machine, "dev/nvgpu")
    with pytest.raises(BackendError, match=r"cudaErrorInsufficientDriver.*12\.\*' for CUDA 12 and JetPack 6"):
        choose()


def test_a_gpu_is_used_unless_it_is_hidden(gpu, monkeypatch):
    name, log = choose()
    assert name == "tensorrt"
    assert "TensorRT-RTX" in log and "Fake RTX" in log and "an NVIDIA GPU was found" in log
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    name, log = choose()
    assert name == "cpu" and "CUDA_VISIBLE_DEVICES" in log


def test_a_gpu_without_usable_tensorrt_is_an_error(gpu, fakes, monkeypatch):
    gpu.cuda.capability = 8, 7
    with pytest.raises(BackendError, match=r"tensorrt does not load.*does not support sm87.*Install TensorRT 10\.3"):
        choose()
    monkeypatch.setitem(sys.modules, "tensorrt", fakes.FakeTensorRt(gpu.cuda, "tensorrt", "8.6.2"))
    with pytest.raises(BackendError, match=r"8\.6\.2 is too old"):
        choose()
