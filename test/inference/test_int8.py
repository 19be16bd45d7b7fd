import json
import os
import subprocess
import sys

import numpy as np
import pytest

from stereo_depth_ros import StereoMatcher
from stereo_depth_ros.errors import ModelError
from stereo_depth_ros.inference import cpu
from stereo_depth_ros.inference.model_file import InputRange, load_model, write_int8
from test.inference.models import write_model

WHITE = np.full((16, 16, 3), 255, np.uint8)


def calibrated(path, limits, lowest=0):
    """The disparity is the mean of a 3x3 window, less `lowest`, plus 200."""

    def body(op):
        window = op.constant(np.full((1, 3, 3, 3), 1 / 27), name="window")
        mean = op("Conv", op("Add", "left", op.constant(lowest)), window, op.constant([200]), pads=[1] * 4)
        return mean, mean

    proto = load_model(write_model(path, body)).proto
    write_int8(proto, {"window": InputRange(lowest < 0, limits)})
    path.write_bytes(proto.SerializeToString())
    return path


@pytest.mark.parametrize(("faster", "precision", "mean"), [(True, "INT8", (102 + 102 + 85) / 3), (False, "FP32", 101)])
def test_each_channel_is_rounded_and_clipped_only_where_int8_is_faster(tmp_path, monkeypatch, faster, precision, mean):
    monkeypatch.setattr(cpu, "int8_is_faster", lambda: faster)
    matcher = StereoMatcher(calibrated(tmp_path / "m.onnx", [765, 765, 85]), backend="cpu")
    image = np.full_like(WHITE, 101)
    assert matcher.runtime.endswith(precision)
    assert matcher.match(image, image).disparity[8, 8] == pytest.approx(200 + mean, abs=0.01)


def test_the_largest_products_do_not_saturate_without_vnni(tmp_path):
    models = [calibrated(tmp_path / "u.onnx", [255] * 3), calibrated(tmp_path / "s.onnx", [127] * 3, -128)]
    program = """if True:
        import sys, numpy as np
        from stereo_depth_ros import StereoMatcher
        white = np.full((16, 16, 3), 255, np.uint8)
        print([float(StereoMatcher(path, backend="cpu").match(white, white).disparity[8, 8]) for path in sys.argv[1:]])
    """
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", program, *models], env=environment)
    assert json.loads(printed) == pytest.approx([200 + 255, 200 + 127], abs=0.01)


@pytest.mark.parametrize("limits", [[255, 0, 255], [255, float("nan"), 255], "many", [255, 255]])
def test_damaged_ranges_are_refused(tmp_path, monkeypatch, limits):
    monkeypatch.setattr(cpu, "int8_is_faster", lambda: True)
    with pytest.raises(ModelError, match="export it again"):
        StereoMatcher(calibrated(tmp_path / "m.onnx", limits), backend="cpu").match(WHITE, WHITE)
