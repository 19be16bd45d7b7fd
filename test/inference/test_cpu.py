import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from stereo_depth_ros import StereoMatcher
from test.inference.models import write_model

WATCHED = """
import json, os, sys

seen = []

def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if writes or event in ("socket.connect", "socket.getaddrinfo", "socket.sendto", "urllib.Request", "os.fork",
                           "subprocess.Popen", "os.mkdir"):
        seen.append(f"{event} {arguments}")
        raise PermissionError(event)

sys.addaudithook(watch)
import numpy as np
from stereo_depth_ros import StereoMatcher

image = np.zeros((16, 16), np.uint8)
StereoMatcher(sys.argv[1], backend="cpu").match(image, image)
print(json.dumps([seen, [name for name in sys.modules if "telemetry" in name or name.startswith("torch")]]))
"""


def test_nothing_is_sent_or_written(blocks, tmp_path):
    """In a bare environment, since the vendor's reporting turns itself off where it sees a CI system."""
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PYTHONPATH": str(Path(__file__).parents[2])}
    command = [sys.executable, "-B", "-c", WATCHED, blocks]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert json.loads(done.stdout) == [[], []]
    assert list(tmp_path.iterdir()) == []


def test_convolutions_run_in_fp32(tmp_path):
    def body(op):
        total = op("Conv", "left", op.constant(np.full((1, 3, 1, 1), 0.3337)))
        return total, total

    image = np.full((16, 16), 201, np.uint8)
    result = StereoMatcher(write_model(tmp_path / "sum.onnx", body), backend="cpu").match(image, image)
    np.testing.assert_allclose(result.disparity, 3 * 0.3337 * 201, rtol=1e-6)


def test_ctrl_c_is_no_crash_after_matchers_closed_out_of_order(blocks):
    program = """if True:
        import signal, sys, numpy as np
        from stereo_depth_ros import StereoMatcher
        matchers = [StereoMatcher(sys.argv[1], backend="cpu") for _ in range(2)]
        for matcher in matchers:
            matcher.match(*np.zeros((2, 16, 16), np.uint8))
        for matcher in matchers:
            matcher.close()
        signal.signal(signal.SIGINT, lambda *_: print("interrupted"))
        signal.raise_signal(signal.SIGINT)
    """
    assert subprocess.check_output([sys.executable, "-c", program, blocks], text=True) == "interrupted\n"
