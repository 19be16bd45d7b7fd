import numpy as np
import pytest
from stereo_depth_training import int8
from stereo_depth_training.checkpoint import load_checkpoint
from stereo_depth_training.export import export

from stereo_depth_ros.inference.model_file import load_model
from test.inference.models import channel, write_model


@pytest.fixture(autouse=True)
def few_pairs(monkeypatch):
    monkeypatch.setattr(int8, "_PAIRS", 2)
    monkeypatch.setattr(int8, "_TRIALS", 2)


def test_a_convolution_that_rounding_spoils_stays_in_fp32(tmp_path):
    def body(op):
        def smoothed(image, name, gain):
            return op("Conv", image, op.constant(np.full((1, 1, 3, 3), gain / 9), name=name), pads=[1] * 4)

        red = smoothed(channel(op, "left", 0), "first", 1)
        harmless = smoothed(red, "harmless", 0.01)
        faint = smoothed(op("Add", red, op.constant(1e4)), "faint", 1)  # one step of 8 bits is 40 grey levels
        pointwise = op("Conv", op("Add", harmless, faint), op.constant(np.full((1, 1, 1, 1), 0.1)))
        return pointwise, op("Sigmoid", harmless)

    choice = int8.choose_int8(load_model(write_model(tmp_path / "two.onnx", body)))
    assert (list(choice.ranges), choice.sensitive) == (["harmless"], ["faint"])  # "first" is never a candidate
    assert not choice.ranges["harmless"].signed and 30 < choice.ranges["harmless"].limits[0] <= 255
    assert choice.error < 0.002


def test_an_export_is_calibrated(tmp_path):
    checkpoint, lines = load_checkpoint("fast"), []
    export(checkpoint.network(), checkpoint.recipe, tmp_path / "fast.onnx", log=lines.append)
    ranges = load_model(tmp_path / "fast.onnx").int8
    assert len(ranges) > 10 and f"{len(ranges)} run in INT8" in lines[-1]
