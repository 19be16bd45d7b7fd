"""The parts of the node that need no ROS."""

import queue
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from stereo_depth_ros.pipeline import Pipeline
from stereo_depth_ros.ros import calibrations, dds
from stereo_depth_ros.ros.faults import ERROR, WARN, Fault, Faults
from stereo_depth_ros.ros.job import Job
from stereo_depth_ros.ros.worker import Worker
from stereo_depth_ros.settings import Settings
from test import wall

PATIENCE = 60
LEFT = wall.wall(32, 16)[0]


def job_at(stamp):
    return Job(wall.compressed_message(LEFT, stamp=stamp), wall.image_message(LEFT, "bgr8", stamp=stamp))


def test_the_worker_takes_the_newest_pair_and_overlaps_its_three_stages():
    preparing, computing, publishing = queue.Queue(), queue.Queue(), queue.Queue()
    computed, published = threading.Semaphore(0), threading.Semaphore(0)
    worker = Worker(
        preparing.put,
        lambda job: computing.put(job) or computed.acquire(timeout=PATIENCE),
        lambda job, _: publishing.put(job) or published.acquire(timeout=PATIENCE),
    )
    jobs = [job_at(stamp) for stamp in range(12)]
    worker.submit(jobs[0])
    assert computing.get(timeout=PATIENCE) is jobs[0]
    assert [worker.submit(job) for job in jobs[1:11]] == [False] + [True] * 9
    computed.release()
    assert publishing.get(timeout=PATIENCE) is jobs[0]
    assert computing.get(timeout=PATIENCE) is jobs[10]

    jobs[11].received += 1000  # no other is expected before this computation ends
    worker.submit(jobs[11])
    while preparing.get(timeout=PATIENCE) is not jobs[11]:
        pass

    published.release()
    assert not worker.stop(0.01)
    computed.release()
    assert worker.stop(PATIENCE) and publishing.empty() and computing.empty()


def test_preparing_ahead_leaves_a_bad_pair_to_the_pipeline():
    good, bad, pipeline = job_at(1), job_at(2), Pipeline(Settings(model="fast", backend="cpu"))
    bad.right.encoding = "hsv8"
    for job in (good, bad):
        job.prepare(pipeline.prepare)
    assert np.array_equal(good.prepared().right, LEFT) and bad.prepared() is None


def feed():
    released, dropped = [], []
    return calibrations.Calibrations(("left", "right"), released.append, dropped.append), released, dropped


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.lists(st.permutations(["left", "right", "pair"]), min_size=1, max_size=5))
def test_a_pair_gets_its_own_camera_info_in_any_order_of_arrival(orders):
    source, released, dropped = feed()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(calibrations, "_WAIT_FOR_OWN", PATIENCE)
        patch.setattr(calibrations, "_WAIT_FOR_FIRST", PATIENCE)
        for stamp, order in enumerate(orders, 1):
            for arrival in order:
                if arrival == "pair":
                    source.add_job(job_at(stamp))
                else:
                    source.add_info(arrival, wall.camera_info(arrival, stamp=stamp))
    stamps = [[message.header.stamp.sec for message in (job.left, *job.infos.values())] for job in released]
    assert stamps == [[stamp] * 3 for stamp in range(1, len(orders) + 1)] and not dropped


def test_a_pair_waits_only_so_long_for_camera_info():
    source, released, dropped = feed()
    old, first, second = job_at(1), job_at(2), job_at(3)
    old.received -= 3
    source.add_job(old)
    for side in ("left", "right"):
        source.add_info(side, wall.camera_info(side, stamp=2))
    assert (released, dropped) == ([], ["no calibration"])
    first.received = time.monotonic()
    source.add_job(first)
    second.received = time.monotonic() - 0.2  # its own never comes
    source.add_job(second)
    assert released == [first, second] and second.infos == first.infos


def test_a_fault_is_logged_once_and_reported_even_if_it_has_passed():
    logged, now = [], [0.0]
    faults = Faults(logged.append, lambda: now[0])
    for pixels in (5.1, 4.9, 12):
        faults.set("pair", f"Rows are {pixels} px out of line.")
        faults.set("pair", None)
    faults.set("topic", "Silent.", WARN)
    assert faults.report() == [Fault(ERROR, "Rows are 12 px out of line."), Fault(WARN, "Silent.")]
    assert faults.report() == [Fault(WARN, "Silent.")]
    now[0] = 60
    faults.set("topic", "Silent.", WARN)
    faults.set("pair", "Rows are 3 px out of line.")
    assert [fault.text for fault in logged] == ["Rows are 5.1 px out of line.", "Silent.", "Rows are 3 px out of line."]


@pytest.fixture
def free_megabytes(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    return lambda count: monkeypatch.setattr(dds.shutil, "disk_usage", lambda _: SimpleNamespace(free=count << 20))


def test_the_profile_is_the_default_and_is_the_one_in_config(free_megabytes):
    free_megabytes(1000)
    (path,) = set(dds.profile_environment({"RMW_IMPLEMENTATION": "rmw_fastrtps_cpp"}).values())
    assert Path(path).read_text() == (Path(__file__).parents[2] / "config/fastdds.xml").read_text()


@pytest.mark.parametrize(
    ("distribution", "prefix"), [("", "FASTRTPS"), ("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS")]
)
def test_each_distribution_gets_only_the_variable_that_it_reads(free_megabytes, distribution, prefix):
    free_megabytes(1000)
    assert list(dds.profile_environment({"ROS_DISTRO": distribution})) == [f"{prefix}_DEFAULT_PROFILES_FILE"]


@pytest.mark.parametrize("variable", [*dds.PROFILE_VARIABLES, "FASTDDS_BUILTIN_TRANSPORTS", "RMW_IMPLEMENTATION"])
def test_a_users_own_set_up_is_left_alone(free_megabytes, variable):
    free_megabytes(1000)
    assert dds.profile_environment({variable: "mine"}) == {}


def test_a_profile_in_the_working_directory_is_left_alone(free_megabytes):
    free_megabytes(1000)
    Path("DEFAULT_FASTRTPS_PROFILES.xml").touch()
    assert dds.profile_environment({}) == {}


def test_the_segment_shrinks_to_fit_dockers_shared_memory(free_megabytes, tmp_path, caplog):
    free_megabytes(64)
    (path,) = set(dds.profile_environment({"ROS_HOME": str(tmp_path)}).values())
    assert f"<segment_size>{12 << 20}</segment_size>" in Path(path).read_text()
    assert "--shm-size" in caplog.text
    free_megabytes(2)
    assert dds.profile_environment({"ROS_HOME": str(tmp_path)}) == {}
