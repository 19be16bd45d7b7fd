"""Writes a ROS 2 bag that Humble, Jazzy and Foxglove play."""

from __future__ import annotations

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from rosbags.interfaces import Connection, Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import CompressionFormat, CompressionMode, StoragePlugin, Writer

from stereo_depth_ros.bags.messages import build, typestore
from stereo_depth_ros.errors import DataError, SettingsError

STORAGES = {"sqlite3": StoragePlugin.SQLITE3, "mcap": StoragePlugin.MCAP}
_DEFAULT = QosTime(0, 0)
LATCHED = Qos(
    QosHistory.KEEP_LAST, 100, QosReliability.RELIABLE, QosDurability.TRANSIENT_LOCAL,
    _DEFAULT, _DEFAULT, QosLiveliness.AUTOMATIC, _DEFAULT, False,
)  # fmt: skip


def check_storage(path: Path, storage: str) -> None:
    if storage not in STORAGES:
        raise SettingsError(f"--storage must be {' or '.join(STORAGES)}, not {storage!r}.")
    # rosbags puts the path into a URI as it is, and would write somewhere else.
    if storage == "sqlite3" and set("?#%") & set(str(path)):
        raise DataError(f"An SQLite bag's path cannot hold ?, # or %: choose another than {path}, or --storage mcap.")


class BagWriter:
    """However the `with` block ends, it leaves a whole bag of what was written."""

    def __init__(self, path: Path, storage: str = "sqlite3") -> None:
        check_storage(path, storage)
        # Version 8 is the last in which QoS profiles are text; Humble cannot parse those of version 9.
        self._writer = Writer(path, version=8, storage_plugin=STORAGES[storage])
        if storage == "mcap":
            self._writer.set_compression(CompressionMode.STORAGE, CompressionFormat.ZSTD)
        self._writer.set_custom_data("stereo_depth_format_version", "1")
        self._connections: dict[str, Connection] = {}

    def write(self, topic: str, type: str, time: int, fields: dict[str, Any]) -> None:
        self.write_cdr(topic, type, time, typestore().serialize_cdr(build(type, fields), type))

    def write_cdr(self, topic: str, type: str, time: int, data: bytes | memoryview) -> None:
        with self._reporting():
            if topic not in self._connections:
                qos = [LATCHED] if topic.endswith("tf_static") else []
                self._connections[topic] = self._writer.add_connection(
                    topic, type, typestore=typestore(), offered_qos_profiles=qos
                )
            self._writer.write(self._connections[topic], time, data)

    def flush(self) -> None:
        """rosbags keeps a whole SQLite bag in one transaction, which a kill or a full disk would undo."""
        if database := getattr(self._writer.storage, "conn", None):
            with self._reporting():
                database.commit()

    def __enter__(self) -> BagWriter:
        with self._reporting():
            self._writer.open()
        if database := getattr(self._writer.storage, "conn", None):
            database.execute("PRAGMA synchronous = OFF")
        return self

    def __exit__(self, *_: object) -> None:
        with self._reporting():
            self._writer.close()

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise DataError(f"Cannot write the bag: {error}.") from error
