import shutil
import sqlite3
import struct
import tracemalloc
from contextlib import closing

import numpy as np
import pytest
import yaml

from stereo_depth_ros.bags.messages import IMAGE, TEXT
from stereo_depth_ros.bags.reader import Bag
from stereo_depth_ros.bags.writer import BagWriter
from stereo_depth_ros.errors import DataError
from test.evaluation.recordings import link, record, stereo

LEFT = "/left/image_rect"
ROWS = list(stereo(16))
PIXELS = [fields["data"].tobytes() for topic, _, _, fields in ROWS if topic == LEFT]
FORMATS = [
    *(("mcap", compression) for compression in (None, "STORAGE", "FILE", "MESSAGE")),
    *(("sqlite3", compression) for compression in (None, "FILE", "MESSAGE")),
    *(("ros1", compression) for compression in (None, "LZ4", "BZ2")),
]


def read(path):
    with Bag(path) as bag:
        return [each.message().data.tobytes() for each in bag.records([LEFT])], bag.damage


def storage_file(path):
    return path if path.is_file() else next(file for file in path.iterdir() if file.name != "metadata.yaml")


@pytest.mark.parametrize(("storage", "compression"), FORMATS)
def test_every_format_reads_whole_and_gives_its_first_frames_when_cut_off(tmp_path, storage, compression):
    path = record(tmp_path / "bag", ROWS, storage, compression)
    file = storage_file(path)
    assert read(path) == read(file) == (PIXELS, [])

    content = file.read_bytes()
    (tmp_path / "bag/metadata.yaml").unlink(missing_ok=True)
    for share in (0.45, 0.8):
        file.write_bytes(content[: int(share * len(content))])
        pixels, damage = read(path)
        assert pixels == PIXELS[: len(pixels)]
        assert share - 0.25 < len(pixels) / len(PIXELS) < 1
        assert f"{file} is cut off" in damage[-1]
        assert file.read_bytes() == content[: int(share * len(content))]


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_cut_anywhere_gives_true_frames_or_a_clear_error(tmp_path, storage):
    file = storage_file(record(tmp_path / "bag", ROWS[:8], storage))
    content = file.read_bytes()
    for length in [0, 5, 20, *np.random.default_rng(0).integers(len(content), size=15)]:
        for padding in (b"", bytes(4096)):
            file.write_bytes(content[:length] + padding)
            try:
                pixels, damage = read(file)
            except DataError as error:
                assert "holds no messages" in str(error)
            else:
                assert pixels[:-1] == PIXELS[: len(pixels)][:-1]
                assert damage or len(pixels) == 3


def test_a_ros1_recording_that_is_still_active_gives_its_open_chunk(tmp_path):
    content = bytearray(record(tmp_path / "whole", ROWS[:4], "ros1").read_bytes())
    index = content.index(b"index_pos=") + len(b"index_pos=")
    content[index : index + 8] = bytes(8)
    chunk = content.index(b"compression=none")
    size = content.index(b"size=", chunk) + len(b"size=")
    (length,) = struct.unpack_from("<I", content, size)
    content[size : size + 8] = bytes(8)
    (tmp_path / "run.bag.active").write_bytes(content[: size + 8 + length])
    pixels, damage = read(tmp_path / "run.bag.active")
    assert (pixels, "cut off" in damage[0]) == (PIXELS[:1], True)


def test_messages_that_are_still_in_sqlites_log_are_read_and_the_files_left_alone(tmp_path):
    file = storage_file(record(tmp_path / "bag", ROWS[:4], "sqlite3"))
    with closing(sqlite3.connect(file)) as database:
        database.execute("PRAGMA journal_mode = WAL")
        database.execute("INSERT INTO messages SELECT NULL, topic_id, timestamp + 99, data FROM messages")
        database.commit()
        crashed = shutil.copytree(tmp_path / "bag", tmp_path / "crashed")
    before = {file: file.read_bytes() for file in crashed.iterdir()}
    pixels, damage = read(crashed)
    assert (pixels, "was not closed" in damage[0]) == (PIXELS[:1] * 2, True)
    assert {file: file.read_bytes() for file in crashed.iterdir()} == before


@pytest.mark.parametrize("storage", ["mcap", "sqlite3", "ros1"])
def test_a_split_bag_is_read_in_order(tmp_path, storage):
    (tmp_path / "run").mkdir()
    for number, rows in ((9, ROWS[:11]), (10, ROWS[11:])):
        file = storage_file(record(tmp_path / f"part{number}", rows, storage))
        file.rename(tmp_path / f"run/run_{number}{file.suffix}")
    listed = [f"run/run_{number}{file.suffix}" for number in (9, 10)]
    (tmp_path / "run/metadata.yaml").write_text(
        yaml.dump({"rosbag2_bagfile_information": {"relative_file_paths": listed}})
    )
    assert read(tmp_path / "run") == (PIXELS, [])
    if storage != "ros1":
        (tmp_path / listed[1]).unlink()
        assert read(tmp_path / "run") == (PIXELS[:5], [f"{tmp_path / listed[1]} is missing from the bag."])


def test_a_humble_bag_without_definitions_reads_from_an_awkward_path(tmp_path):
    path = record(tmp_path / "bag", ROWS, "sqlite3")
    with closing(sqlite3.connect(storage_file(path))) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    assert read(path) == read(path.rename(tmp_path / "run #2 at 50%?")) == (PIXELS, [])


def test_what_is_no_bag_is_named(tmp_path):
    (tmp_path / "notes.mcap").write_text("hello")
    record(tmp_path / "day/run", ROWS[:4])
    for path, message in (("notes.mcap", "not an MCAP"), ("gone", "does not exist"), ("day", "Name one of .*day/run")):
        with pytest.raises(DataError, match=message):
            Bag(tmp_path / path)


@pytest.mark.parametrize("storage", ["sqlite3", "mcap"])
def test_written_metadata_is_what_humble_and_jazzy_decode(tmp_path, storage):
    """Both read the QoS profiles of version 8 as text that holds a list, with the policies as numbers."""
    with BagWriter(tmp_path / "bag", storage) as writer:
        writer.write("/tf_static", link("a", "b")[1], 5, link("a", "b")[3])
        writer.write(LEFT, IMAGE, 9, ROWS[2][3])
    info = yaml.safe_load((tmp_path / "bag/metadata.yaml").read_text())["rosbag2_bagfile_information"]
    assert (info["version"], info["storage_identifier"], info["message_count"]) == (8, storage, 2)
    assert (info["starting_time"], info["duration"]) == ({"nanoseconds_since_epoch": 5}, {"nanoseconds": 4})
    assert (info["compression_format"], info["compression_mode"], type(info["custom_data"])) == ("", "", dict)
    assert (
        info["relative_file_paths"] == [file["path"] for file in info["files"]] == [storage_file(tmp_path / "bag").name]
    )
    static, image = (each["topic_metadata"] for each in info["topics_with_message_count"])
    (latched,) = yaml.safe_load(static["offered_qos_profiles"])
    assert (latched["reliability"], latched["durability"], latched["deadline"]) == (1, 1, {"sec": 0, "nsec": 0})
    assert not yaml.safe_load(image["offered_qos_profiles"])
    assert (image["type"], image["serialization_format"], image["type_description_hash"][:7]) == (
        IMAGE,
        "cdr",
        "RIHS01_",
    )
    assert read(tmp_path / "bag") == (PIXELS[:1], [])


def test_a_busy_topic_of_a_ros1_bag_that_is_not_read_takes_no_memory(tmp_path):
    busy = [("/chatter", TEXT, 101 + index / 1000, {"data": "a" * 200}) for index in range(10_000)]
    path = record(tmp_path / "in", [*stereo(1), *busy], "ros1")
    tracemalloc.start()
    try:
        with Bag(path) as bag:
            assert (bag.counts["/chatter"], len(list(bag.records([LEFT])))) == (10_000, 1)
        assert tracemalloc.get_traced_memory()[1] < 600_000
    finally:
        tracemalloc.stop()


def test_the_backup_that_rosbag_leaves_is_not_read_too(tmp_path):
    shutil.copy(record(tmp_path / "drive", ROWS, "ros1"), tmp_path / "drive.orig.bag")
    assert read(tmp_path) == (PIXELS, [])
