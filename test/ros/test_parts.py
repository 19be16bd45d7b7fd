"""The parts of the node that need no ROS."""

import queue
import threading
from pathlib import Path
from types import SimpleNamespace

import pytest

from stereo_depth_ros.ros import dds
from stereo_depth_ros.ros.faults import ERROR, WARN, Fault, Faults
from stereo_depth_ros.ros.worker import Worker

PATIENCE = 60


def test_the_worker_takes_the_newest_job_and_publishes_while_it_computes():
    computing, publishing = queue.Queue(), queue.Queue()
    computed, published = threading.Semaphore(0), threading.Semaphore(0)
    worker = Worker(
        lambda job: computing.put(job) or computed.acquire(timeout=PATIENCE),
        lambda job, _: publishing.put(job) or published.acquire(timeout=PATIENCE),
    )
    worker.submit(1)
    assert computing.get(timeout=PATIENCE) == 1
    assert [worker.submit(job) for job in range(2, 12)] == [False] + [True] * 9
    computed.release()
    assert computing.get(timeout=PATIENCE) == 11
    assert publishing.get(timeout=PATIENCE) == 1

    worker.submit(12)
    published.release()
    assert not worker.stop(0.01)
    computed.release()
    assert worker.stop(PATIENCE) and publishing.empty() and computing.empty()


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
