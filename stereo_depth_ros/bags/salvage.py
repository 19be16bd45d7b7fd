"""Reads a bag file from its start, for when a crash left it without the index that rosbags needs.

Each reader yields every whole message and then, if the file ends before it should, raises EOFError.
"""

from __future__ import annotations

import bz2
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from io import BytesIO
from pathlib import Path
from typing import IO, Any

import lz4.frame  # type: ignore[import-untyped]

from stereo_depth_ros.bags.messages import Record, type_name

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["read_mcap", "read_ros1", "read_sqlite", "zstd"]

MCAP_MAGIC, ROS1_MAGIC, SQLITE_MAGIC = b"\x89MCAP0\r\n", b"#ROSBAG V2.0\n", b"SQLite format 3\0"
LARGEST_RECORD = 1 << 31
_DECOMPRESSORS: dict[bytes, Callable[[], Any]] = {
    b"zstd": zstd.ZstdDecompressor,
    b"lz4": lz4.frame.LZ4FrameDecompressor,
    b"bz2": bz2.BZ2Decompressor,
}


def _at_most(file: IO[bytes], size: int) -> bytes:
    if size > LARGEST_RECORD:
        raise EOFError
    return file.read(size)


def _exactly(file: IO[bytes], size: int) -> bytes:
    data = _at_most(file, size)
    if len(data) < size:
        raise EOFError
    return data


def _numbers(file: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", _exactly(file, struct.calcsize(f"<{layout}")))


def _sized(file: IO[bytes]) -> bytes:
    return _exactly(file, _numbers(file, "I")[0])


def _inflate(compression: bytes, data: bytes) -> bytes:
    """As much of a chunk as its bytes give."""
    return data if compression in (b"", b"none") else bytes(_DECOMPRESSORS[compression]().decompress(data))


def _mcap_records(file: IO[bytes], end: int) -> Iterator[tuple[int, BytesIO]]:
    while file.tell() < end:
        kind, size = _numbers(file, "BQ")
        if kind == 0:  # blocks that were allotted but never written
            raise EOFError
        if kind != 6:
            yield kind, BytesIO(_exactly(file, size))
            continue
        chunk = BytesIO(_at_most(file, size))
        _, _, inflated, _ = _numbers(chunk, "QQQI")
        compression, (stored,) = _sized(chunk), _numbers(chunk, "Q")
        yield from _mcap_records(BytesIO(_inflate(compression, chunk.read(stored))), inflated)


def read_mcap(path: Path) -> Iterator[Record]:
    types: dict[int, str] = {}
    channels: dict[int, tuple[str, str, bool]] = {}
    with path.open("rb") as file:
        file.seek(len(MCAP_MAGIC))
        for kind, record in _mcap_records(file, path.stat().st_size):
            if kind == 3:
                (schema,) = _numbers(record, "H")
                types[schema] = type_name(_sized(record).decode())
            elif kind == 4:
                channel, schema = _numbers(record, "HH")
                channels[channel] = _sized(record).decode(), types.get(schema, ""), _sized(record) == b"ros1"
            elif kind == 5:
                channel, _, time, _ = _numbers(record, "HIQQ")
                topic, type, ros1 = channels[channel]
                yield Record(topic, type, time, record.read(), ros1)
            elif kind == 2:
                return
    raise EOFError


def _ros1_fields(data: bytes) -> dict[bytes, bytes]:
    fields, file = {}, BytesIO(data)
    while file.tell() < len(data):
        name, _, value = _sized(file).partition(b"=")
        fields[name] = value
    return fields


def _ros1_records(file: IO[bytes], end: int) -> Iterator[tuple[dict[bytes, bytes], bytes]]:
    while file.tell() < end:
        header = _ros1_fields(_sized(file))
        if header[b"op"] != b"\x05":
            yield header, _sized(file)
            continue
        # A chunk's size is filled in when it is closed, so an open one runs to the end of the file.
        chunk = _inflate(header[b"compression"], _at_most(file, _numbers(file, "I")[0] or end - file.tell()))
        yield from _ros1_records(BytesIO(chunk), len(chunk))


def read_ros1(path: Path) -> Iterator[Record]:
    connections: dict[bytes, tuple[str, str]] = {}
    with path.open("rb") as file:
        file.seek(len(ROS1_MAGIC))
        for header, data in _ros1_records(file, path.stat().st_size):
            if header[b"op"] == b"\x07":
                type = type_name(_ros1_fields(data)[b"type"].decode())
                connections[header[b"conn"]] = header[b"topic"].decode(), type
            elif header[b"op"] == b"\x02":
                seconds, nanoseconds = struct.unpack("<II", header[b"time"])
                yield Record(*connections[header[b"conn"]], seconds * 10**9 + nanoseconds, data, ros1=True)
    raise EOFError


def read_sqlite(path: Path, scratch_copy: bool = False) -> Iterator[Record]:
    """Only on a `scratch_copy` may SQLite apply the journal that lies beside the file."""
    with closing(sqlite3.connect(path.absolute().as_uri() + ("" if scratch_copy else "?immutable=1"), uri=True)) as db:
        db.execute("PRAGMA writable_schema = ON")  # opens a file that is shorter than its header says
        topics = {key: (name, type) for key, name, type in db.execute("SELECT id, name, type FROM topics")}
        last = -1
        # One row a query: a cursor reads ahead, and would lose the last good row with the first bad one.
        query = "SELECT id, topic_id, timestamp, data FROM messages WHERE id >= ? ORDER BY id LIMIT 1"
        while row := db.execute(query, (last + 1,)).fetchone():
            last, topic, time, data = row
            yield Record(*topics[topic], time, data)
